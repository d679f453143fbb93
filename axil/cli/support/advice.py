"""The commands that would move a run on, from what it and its history say."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from axil import BlockingRuntime, Entry, Run, RunNotFound
from axil.analysis.holds import Finding, Hold, holds, resume_limit
from axil.cli.support.options import Target

_MOST = 3
"""How many items or children of one step get advice. The others would only repeat it."""
_RESTING = ("stuck", "waiting", "retrying", "compensating")
PLACEHOLDERS = ("<what you found>", "<how>", "<why>")
_FOUND = "--note '<what you found>'"
_CONDITIONS = {
    "happened": "If {} took effect",
    "not-happened": "If {} had no effect",
    "undone": "If you have undone {} by hand",
    "kept": "If whatever {} did may stay",
}


class Advice(NamedTuple):
    when: str
    command: str


def advise(
    runtime: BlockingRuntime, target: Target, run: Run, history: Sequence[Entry]
) -> list[Advice]:
    found = list(_Adviser(runtime, target, run, history).everything())
    unique: dict[str, Advice] = {}
    for advice in found:
        unique.setdefault(advice.command, advice)
    return list(unique.values())


class _Adviser:
    def __init__(
        self, runtime: BlockingRuntime, target: Target, run: Run, history: Sequence[Entry]
    ) -> None:
        self._runtime, self._target, self._run = runtime, target, run
        self._holds = holds(run, history)

    def _advice(self, when: str, verb: str, *step: str, options: str = "") -> Advice:
        command = self._target.spell(f"runs {verb}", self._run.id, *step, options=options)
        return Advice(when, command)

    def everything(self) -> Iterator[Advice]:
        run = self._run
        if run.blocked and run.status == "pending" and run.blocked.isprintable():
            with suppress(RunNotFound):  # Then it is a reason, and not an id.
                show = self._target.spell("runs show", self._runtime.get(run.blocked).id)
                yield Advice("To see the run that holds its key", show)
        if run.status == "suspended" or (run.blocked and "resume" in run.actions):
            yield self._advice("To go on from where it rests", "resume")
        for name, step in run.steps.items():
            if name in run.children:
                if step.status in _RESTING or name in run.unconfirmed:
                    yield from self._children(name)
                continue
            held = [hold for hold in self._holds if hold.entry.step == name]
            stuck = [hold for hold in held if hold.state == "stuck"]
            for hold in (stuck or held)[:_MOST]:
                needs_a_person = hold.state in ("stuck", "unconfirmed")
                yield from (self._stuck if needs_a_person else self._resting)(name, hold)
        if resume_limit(run) == "unknown" and not any(hold.child for hold in self._holds):
            when = "Only after a deploy has added a lookup, or a compensation that copes"
            yield self._advice(when, "resume")
        if "cancel" in run.actions and run.status != "running" and run.parent is None:
            yield self._advice("To give up, and undo what has been done", "cancel")

    def _children(self, step: str) -> Iterator[Advice]:
        left = _MOST
        for id in self._run.children[step]:
            child = self._runtime.get(id)
            if left and (
                child.status in ("stuck", "suspended", "waiting")
                or child.unconfirmed
                or child.failing
            ):
                left -= 1
                for when, command in advise(
                    self._runtime, self._target, child, self._runtime.history(id)
                ):
                    yield Advice(f"In the child {id}, {when[0].lower()}{when[1:]}", command)
            if not left:
                return

    def _stuck(self, name: str, hold: Hold) -> Iterator[Advice]:
        if hold.trouble == "late":
            when = f"If the effect of {named(hold)} is still there, to run its compensation again"
            yield self._advice(when, "retry", name, options=_item(hold).strip())
        elif "retry" in hold.actions:
            yield self._advice("If the cause has gone, to try again", "resume")
        for finding in hold.findings:
            if finding.name in _CONDITIONS:
                yield self._resolve(name, hold, finding)

    def _resolve(self, name: str, hold: Hold, finding: Finding) -> Advice:
        when, options = _CONDITIONS[finding.name].format(named(hold)), _FOUND
        if hold.trouble == "late":
            when, options = f"If nothing of {named(hold)} is left", f"--compensation {_FOUND}"
        elif finding.compensation:
            options = "--compensation --note '<how>'"
        elif finding.happened:
            when += f" ({finding.effect.lower().rstrip('.')})"
            options = "--happened " + "--result '<JSON>' " * hold.needs_result + _FOUND
        elif finding.happened is False:
            options = f"--not-happened {_FOUND}"
        return self._advice(when, "resolve", name, options=_item(hold) + options)

    def _resting(self, name: str, hold: Hold) -> Iterator[Advice]:
        undo = hold.compensation
        what = named(hold) if hold.subject == "step" else f"the {hold.subject} of {named(hold)}"
        item = _item(hold).strip()
        if hold.state == "settling":
            when = f"Only if you know that the request of {named(hold)} can no longer land"
            yield self._advice(when, "retry", name, options=item)
            return
        if hold.state == "retrying":
            yield self._advice(f"To try {what} again now", "retry", name, options=item)
            return
        which = "--compensation " * undo
        if hold.token is not None:
            which += f"--token {hold.token} "
        result = "--result '<JSON>'" * (not undo and hold.needs_result)
        when = f"If {what} succeeded, and its answer was lost"
        yield self._advice(when, "complete", name, options=(which + result).strip())
        when = f"If {what} was refused, and nothing happened"
        yield self._advice(when, "fail", name, options=f"{which}--reason '<why>'")
        yield self._advice(f"To send the request of {what} again", "retry", name)


def named(hold: Hold) -> str:
    step, item = hold.entry.step or "", hold.entry.item
    return step if item is None else f"item {item} of {step}"


def _item(hold: Hold) -> str:
    return "" if hold.entry.item is None else f"--item {hold.entry.item} "
