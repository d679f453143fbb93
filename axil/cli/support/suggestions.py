"""Suggests the commands that would move a run on, from its state and its history."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from axil import BlockingRuntime, Entry, Run, RunNotFound
from axil.analysis.open_tasks import OpenTask, Resolution, open_tasks, resume_limit
from axil.cli.support.options import StoreOptions

_MOST = 3
"""How many items or children of one step get suggestions. More would only repeat them."""
_RESTING = ("stuck", "waiting", "retrying", "compensating")
PLACEHOLDERS = ("<what you found>", "<how>", "<why>")
_FOUND = "--note '<what you found>'"
_CONDITIONS = {
    "happened": "If {} took effect",
    "not-happened": "If {} had no effect",
    "undone": "If you have undone {} by hand",
    "kept": "If whatever {} did may stay",
}


class Suggestion(NamedTuple):
    when: str
    command: str


def suggest_commands(
    runtime: BlockingRuntime, store: StoreOptions, run: Run, history: Sequence[Entry]
) -> list[Suggestion]:
    unique: dict[str, Suggestion] = {}
    for found in _Suggester(runtime, store, run, history).everything():
        unique.setdefault(found.command, found)
    return list(unique.values())


class _Suggester:
    def __init__(
        self, runtime: BlockingRuntime, store: StoreOptions, run: Run, history: Sequence[Entry]
    ) -> None:
        self._runtime, self._store, self._run = runtime, store, run
        self._tasks = open_tasks(run, history)

    def _suggest(self, when: str, verb: str, *step: str, options: str = "") -> Suggestion:
        command = self._store.command_line(f"runs {verb}", self._run.id, *step, options=options)
        return Suggestion(when, command)

    def everything(self) -> Iterator[Suggestion]:
        run = self._run
        if run.blocked and run.status == "pending" and run.blocked.isprintable():
            with suppress(RunNotFound):  # Then it is a reason, and not an id.
                show = self._store.command_line("runs show", self._runtime.get(run.blocked).id)
                yield Suggestion("To see the run that holds its key", show)
        if run.status == "suspended" or (run.blocked and "resume" in run.actions):
            yield self._suggest("To go on from where it rests", "resume")
        for name, step in run.steps.items():
            if name in run.children:
                if step.status in _RESTING or name in run.unconfirmed:
                    yield from self._children(name)
                continue
            held = [task for task in self._tasks if task.entry.step == name]
            stuck = [task for task in held if task.state == "stuck"]
            for task in (stuck or held)[:_MOST]:
                needs_a_person = task.state in ("stuck", "unconfirmed")
                yield from (self._stuck if needs_a_person else self._paused)(name, task)
        if resume_limit(run) == "unknown" and not any(task.child for task in self._tasks):
            when = "Only after a deploy has added a lookup, or a compensation that copes"
            yield self._suggest(when, "resume")
        if "cancel" in run.actions and run.status != "running" and run.parent is None:
            yield self._suggest("To give up, and undo what has been done", "cancel")

    def _children(self, step: str) -> Iterator[Suggestion]:
        left = _MOST
        for id in self._run.children[step]:
            child = self._runtime.get(id)
            if left and (
                child.status in ("stuck", "suspended", "waiting")
                or child.unconfirmed
                or child.failing
            ):
                left -= 1
                for when, command in suggest_commands(
                    self._runtime, self._store, child, self._runtime.history(id)
                ):
                    yield Suggestion(f"In the child {id}, {when[0].lower()}{when[1:]}", command)
            if not left:
                return

    def _stuck(self, name: str, task: OpenTask) -> Iterator[Suggestion]:
        if task.cause == "late":
            when = f"If the effect of {named(task)} is still there, to run its compensation again"
            yield self._suggest(when, "retry", name, options=_item(task).strip())
        elif "retry" in task.actions:
            yield self._suggest("If the cause has gone, to try again", "resume")
        for resolution in task.resolutions:
            if resolution.name in _CONDITIONS:
                yield self._resolve(name, task, resolution)

    def _resolve(self, name: str, task: OpenTask, resolution: Resolution) -> Suggestion:
        when, options = _CONDITIONS[resolution.name].format(named(task)), _FOUND
        if task.cause == "late":
            when, options = f"If nothing of {named(task)} is left", f"--compensation {_FOUND}"
        elif resolution.compensation:
            options = "--compensation --note '<how>'"
        elif resolution.happened:
            when += f" ({resolution.effect.lower().rstrip('.')})"
            options = "--happened " + "--result '<JSON>' " * task.needs_result + _FOUND
        elif resolution.happened is False:
            options = f"--not-happened {_FOUND}"
        return self._suggest(when, "resolve", name, options=_item(task) + options)

    def _paused(self, name: str, task: OpenTask) -> Iterator[Suggestion]:
        undo = task.compensation
        what = named(task) if task.subject == "step" else f"the {task.subject} of {named(task)}"
        item = _item(task).strip()
        if task.state == "settling":
            when = f"Only if you know that the request of {named(task)} can no longer land"
            yield self._suggest(when, "retry", name, options=item)
            return
        if task.state == "retrying":
            yield self._suggest(f"To try {what} again now", "retry", name, options=item)
            return
        which = "--compensation " * undo
        if task.token is not None:
            which += f"--token {task.token} "
        result = "--result '<JSON>'" * (not undo and task.needs_result)
        when = f"If {what} succeeded, and its answer was lost"
        yield self._suggest(when, "complete", name, options=(which + result).strip())
        when = f"If {what} was refused, and nothing happened"
        yield self._suggest(when, "fail", name, options=f"{which}--reason '<why>'")
        yield self._suggest(f"To send the request of {what} again", "retry", name)


def named(task: OpenTask) -> str:
    step, item = task.entry.step or "", task.entry.item
    return step if item is None else f"item {item} of {step}"


def _item(task: OpenTask) -> str:
    return "" if task.entry.item is None else f"--item {task.entry.item} "
