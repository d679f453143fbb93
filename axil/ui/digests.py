"""Digests of what a confirmation page showed, which detect that the run has since moved.

The form carries the digest, and the action is refused unless it is still the same. So a digest must
cover all that a person decides by. It must leave out what goes on without them, such as the
attempts of a step or the items of a long list, or a busy run could never be stopped.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import attrs

from axil.analysis.open_tasks import OpenTask
from axil.core.event_views import DeadLetter
from axil.core.views import Entry, Run
from axil.errors import RunNotFound
from axil.runtime.api import Runtime

_UNDER_WAY = ("running", "waiting", "retrying")
_ATTEMPTS = ("started", "retrying", "interrupted", "waiting", "retried", "unknown", "delayed")
"""The endings of the entry kinds that a step or compensation repeats until its outcome.

A lookup's entries do not count either: what it finds shows as the outcome of its step.
"""


@attrs.frozen
class RunHistory:
    """A run and its history, which say what it has done so far."""

    run: Run
    history: Sequence[Entry]

    @property
    def undone(self) -> list[str]:
        """The steps that a rollback would undo, and those that it would if an attempt succeeds."""
        owed, steps = set(self.run.owed), self.run.steps
        return [
            node.name
            for node in reversed(self.run.graph.nodes)
            if node.name in owed
            or (node.undo and steps[node.name].attempts and steps[node.name].status in _UNDER_WAY)
        ]

    def progress(self) -> object:
        begun = {entry.step for entry in self.history if entry.kind == "step.started"}
        outcomes = Counter(
            (entry.kind, entry.step)
            for entry in self.history
            if entry.kind.startswith(("step.", "compensation."))
            and not entry.kind.endswith(_ATTEMPTS)
            and entry.item is None
        )
        # The run is read before its history, and may be older. The page shows the run.
        shown = (self.undone, list(self.run.results), self.run.unconfirmed)
        return (self.run.started_at, sorted(begun, key=str), list(outcomes.items()), shown)


async def with_children(runtime: Runtime, root: RunHistory) -> list[RunHistory]:
    """Add the children that a rollback would reach. Those of an `each` step count as items."""
    found = [root]
    for parent in found:
        children = parent.run.children
        for node in parent.run.graph.nodes:
            for id in () if node.each else children.get(node.name, ())[-1:]:
                with suppress(RunNotFound):  # It has yet to start, or has been purged.
                    child = await runtime.get(id)
                    if child.parent == parent.run.id:
                        found.append(RunHistory(child, await runtime.history(id)))
    return found


def run_digest(action: str, family: Sequence[RunHistory]) -> str:
    facts = [(member.run.id, member.progress()) for member in family]
    if action != "resume":
        return _digest(action, facts)
    # A resume is a word on the failures that the page showed, and on no later one.
    kinds = (".stuck", ".suspended", ".resumed", ".retried", ".resolved")
    return _digest(action, facts, [_count(member.history, kinds) for member in family])


def step_digest(action: str, member: RunHistory, task: OpenTask) -> str:
    which = (task.entry.step, task.entry.item)
    facts = [
        member.run.id,
        member.run.started_at,
        which,
        task.state,
        task.subject,
        task.token,
        # A cancel or a deploy changes what a finding leads to, and leaves the hold where it was.
        task.resolutions,
        task.needs_result,
    ]
    if task.state in ("stuck", "unconfirmed", "settling") or action == "fail":
        # To say what happened, or that nothing can, is to speak of the attempts so far only.
        facts.append(task.position)
    elif action == "retry":
        own = [entry for entry in member.history if (entry.step, entry.item) == which]
        facts += [_count(own, (".retried",)), _count(member.history, ("run.resumed",))]
    return _digest(action, facts)


def letter_digest(action: str, letter: DeadLetter) -> str:
    """The id is not enough, since a store that is restored or made anew gives it out again."""
    return _digest(action, letter.id, letter.app, letter.handler, letter.at, letter.reason)


def _count(history: Sequence[Entry], endings: tuple[str, ...]) -> int:
    return sum(entry.kind.endswith(endings) for entry in history)


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]
