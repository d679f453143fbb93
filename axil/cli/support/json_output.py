"""The JSON that `--json` prints. Scripts rely on it: add keys, and never change one."""

import base64
from typing import Any

import attrs
import msgspec

from axil import DeadLetter, Entry, PayloadError, Run, RunError
from axil.analysis.diagnosis import readable
from axil.analysis.text import redact
from axil.codec import Codec

_PLAIN = Codec()


def value(data: Any) -> msgspec.Raw:
    """Encode a value as the codec does, with a tag on whatever JSON has no type for."""
    try:
        return msgspec.Raw(_PLAIN.encode(data))
    except PayloadError:
        if not isinstance(data, list):
            raise
        # The items of a step are each within the limits, which their list need not be.
        return msgspec.Raw(msgspec.json.encode([value(item) for item in data]))


def error(found: RunError | None) -> dict[str, Any] | None:
    if found is None:
        return None
    texts = {"message": redact(found.message), "traceback": redact(found.traceback)}
    return attrs.asdict(found, recurse=False) | texts | {"details": value(dict(found.details))}


def summary(run: Run) -> dict[str, Any]:
    return {
        "id": run.id,
        "saga": run.saga,
        "status": run.status,
        "started_at": run.started_at if readable(run) else None,
        "updated_at": run.updated_at if readable(run) else None,
        "parent": run.parent,
        "blocked": run.blocked,
        "error": error(run.error),
        "owed": list(run.owed),
        "unconfirmed": run.unconfirmed,
        "failing": run.failing,
        "actions": sorted(run.actions),
    }


def details(run: Run) -> dict[str, Any]:
    steps = {
        name: {
            "status": step.status,
            "attempts": step.attempts,
            "error": error(step.error),
            "compensation_error": error(step.compensation_error),
            "lookup_error": error(step.lookup_error),
            "token": run.token(name),
            "compensation_token": run.token(name, compensation=True),
            "children": list(run.children.get(name, ())),
        }
        for name, step in run.steps.items()
    }
    return summary(run) | {
        "input": value(run.input) if readable(run) else None,
        "result": value(run.result) if readable(run) else None,
        "results": {name: value(it) for name, it in run.results.items()} if steps else {},
        "steps": steps,
    }


def entry(found: Entry) -> dict[str, Any]:
    own = {"result": value(found.result), "error": error(found.error)}
    return attrs.asdict(found, recurse=False) | own


def dead_letter(letter: DeadLetter) -> dict[str, Any]:
    return attrs.asdict(letter) | {
        "reason": redact(letter.reason),
        "body": letter.body.decode(errors="replace"),
        "body_base64": base64.b64encode(letter.body).decode(),
    }
