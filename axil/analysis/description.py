"""What `axil describe` prints: tables for people, and JSON for tools."""

from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import Any

from axil.analysis.events import Member, outbox_of
from axil.analysis.targets import Spec
from axil.analysis.text import plural
from axil.declarations import CompensationSpec, MethodSpec, SagaSpec, ServiceSpec, StepSpec
from axil.declarations.compatibility import show
from axil.declarations.render import FORMAT, duration, notes, waits

Row = tuple[str, str, str, str]


def schema() -> str:
    """Return the JSON Schema of what `document` returns."""
    return (files("axil.analysis") / "describe.schema.json").read_text("utf-8")


def document(specs: list[Spec]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "sagas": [spec.to_dict() for spec in specs if isinstance(spec, SagaSpec)],
        "services": [spec.to_dict() for spec in specs if isinstance(spec, ServiceSpec)],
    }


def title(spec: Spec) -> str:
    kind = "Saga" if isinstance(spec, SagaSpec) else "Service"
    return f"{kind} {spec.name} ({spec.cls.__module__}:{spec.cls.__qualname__})"


def summary(spec: Spec) -> list[str]:
    lines: list[object] = [spec.doc and spec.doc.splitlines()[0]]
    if isinstance(spec, SagaSpec):
        facts = [
            f"Input: {show(spec.input_type) if spec.input_name else 'none'}.",
            spec.timeout and f"Deadline: {duration(spec.timeout)}.",
            spec.key and "One run at a time for each key.",
            spec.on_event and f"Started by {spec.on_event.type}.",
        ]
        lines.append(" ".join(_present(facts)))
    return _present(lines)


def tables(spec: Spec) -> Iterator[list[Row]]:
    """Yield the tables of a saga or service. The first row of each has its headings."""
    if isinstance(spec, SagaSpec):
        rows = [row for step in spec.steps for row in _step(step)]
        for retired in spec.retired:
            rows += [(retired.name, "", "", "retired"), *_undo(retired.compensation)]
        yield [("STEP", "AFTER", "RESULT", "OPTIONS"), *rows]
    if spec.methods:
        yield [("METHOD", "HANDLES", "PAYLOAD", "OPTIONS"), *map(_method, spec.methods)]


def _step(step: StepSpec) -> Iterator[Row]:
    options = [*notes(step), *_options(step), *(f"was {name}" for name in step.was)]
    yield step.name, ", ".join(step.depends_on), show(step.result_type), ", ".join(options)
    if lookup := step.lookup:
        yield f"  lookup: {lookup.method}", "", "", ", ".join(_options(lookup))
    yield from _undo(step.compensation)


def _undo(undo: CompensationSpec | None) -> Iterator[Row]:
    if undo is not None:
        options = [*["always"] * undo.always, *waits(undo.wait), *_options(undo)]
        yield f"  undo: {undo.method}", "", "", ", ".join(options)


def _method(method: MethodSpec) -> Row:
    inbox = method.inbox and "inbox" + (f" for {duration(t)}" if (t := method.inbox.ttl) else "")
    handles = (method.on_event.type, show(method.payload_type)) if method.on_event else ("", "")
    return method.name, *handles, ", ".join([*_present([inbox]), *_options(method)])


def _options(member: Member) -> list[str]:
    retry, outbox = member.retry, outbox_of(member)
    attempts = retry.attempts if retry else 1
    return _present(
        [
            attempts != 1 and (plural(attempts, "attempt") if attempts else "unlimited attempts"),
            retry and retry.manual and "retried by hand",
            member.timeout and f"timeout {duration(member.timeout)}",
            member.transaction and "transaction",
            outbox and not outbox.emits and "outbox",
            *(f"emits {type}" for type in (outbox and outbox.emits) or ()),
        ]
    )


def _present(texts: Iterable[object]) -> list[str]:
    return [text for text in texts if isinstance(text, str)]
