"""The checks that compare the code with a store. They only read the store."""

from collections.abc import AsyncIterator
from typing import Any

import attrs

import axil
from axil.analysis import dry_run
from axil.analysis.dry_run import Obstacle
from axil.analysis.findings import Findings, near
from axil.analysis.source import Location
from axil.analysis.targets import Project
from axil.analysis.text import plural
from axil.core.caller import Caller
from axil.core.catalog import Catalog
from axil.core.clock import Clock
from axil.core.views import UNFINISHED, machine_state
from axil.messaging.messages import BROKER, REPLIES
from axil.messaging.options import subscribed_types
from axil.messaging.service import Messaging
from axil.runtime.connection import Connection

PAGE = 100
_EXAMPLES = 3
_REASONS = 5
"""The most reasons listed for one step. Each run could have its own, as they quote values."""


@attrs.define
class Totals:
    runs: int = 0
    """The number of unfinished runs."""
    blocked: int = 0
    """How many of those runs this code could not finish or roll back."""
    unknown: int = 0
    """How many of those runs are of sagas that this code lacks."""
    subscriptions: int | None = None
    """The number of stored subscriptions, or `None` if there is no database to read."""


@attrs.define
class _RunGroup:
    runs: int = 0
    run_ids: tuple[str, ...] = ()

    def add(self, id: str) -> None:
        self.runs += 1
        self.run_ids = (*self.run_ids, id)[:_EXAMPLES]

    def facts(self) -> dict[str, Any]:
        return {"runs": self.runs, "run_ids": self.run_ids}


async def check_store(
    project: Project, report: Findings, connection: Connection, app: str | None = None
) -> Totals:
    """The connection has `worker=False` and `create=False`.

    It has no services either, since a runtime stores the subscriptions of those that it is given.
    """
    comparison = _StoreComparison(project, report)
    async with connection as runtime:
        async for run in _unfinished(runtime):
            comparison.add(run)
        try:
            subscriptions = await runtime.subscriptions()
        except axil.ConfigurationError:  # The runtime has no database.
            subscriptions = None
        else:
            assert connection.host is not None
            await comparison.add_starts(connection.host.messaging)
    comparison.report_runs()
    if subscriptions is not None:
        comparison.report_subscriptions([s for s in subscriptions if app in (None, s.app)])
    return comparison.totals


async def _unfinished(runtime: axil.Runtime) -> AsyncIterator[axil.Run]:
    after = None
    while True:
        page = await runtime.runs(status=UNFINISHED, limit=PAGE, after=after)
        for run in page:
            yield run
        if len(page) < PAGE:
            return
        after = page[-1].id
        page.clear()


class _NoTransactions:
    """Lets a step with `@transaction` be prepared. No call is ever made here."""

    def atomic_step(self, *arguments: Any, **options: Any) -> Any:
        return None

    async def check_step(self, *arguments: Any, **options: Any) -> None:
        return None


class _StoreComparison:
    def __init__(self, project: Project, report: Findings) -> None:
        self.totals, self._report, self._nowhere = Totals(), report, Location(project.file, 1)
        self._catalog = catalog = Catalog([spec.cls for spec in project.specs], worker=False)
        # Calls are prepared and never made, so a class serves as well as an instance would.
        catalog.instances = {name: saga.spec.cls for name, saga in catalog.served.items()}
        self._subscribed = subscribed_types(catalog)
        self._caller = Caller(catalog, Clock(), lambda is_async: None, _NoTransactions())
        self._unknown: dict[str, _RunGroup] = {}
        self._blocked: dict[tuple[str, str | None], dict[Obstacle, _RunGroup]] = {}

    def add(self, run: axil.Run) -> None:
        self.totals.runs += 1
        state = machine_state(run)
        if run.saga not in self._catalog.served:
            self.totals.unknown += 1
            self._unknown.setdefault(run.saga, _RunGroup()).add(run.id)
            return
        if state.steps:
            found = dry_run.obstacles(state, self._catalog, self._caller)
        else:
            found = [Obstacle(None, False, run.blocked or "it cannot be read")]
        self._count(run.saga, run.id, found)

    async def add_starts(self, messaging: Messaging) -> None:
        """The runs that were started in a transaction, and are still in the outbox."""
        served, starts, after = self._catalog.served, messaging.parts.starts, 0
        while rows := await starts.read(served, after):
            after = max(rows)
            for row in rows.values():
                self.totals.runs += 1
                try:
                    input, _ = starts.decode(served[row.type], row)
                except axil.Blocked as error:
                    found = [Obstacle(None, False, str(error))]
                else:
                    state = dry_run.unstarted(served[row.type], str(row.key), input)
                    found = dry_run.obstacles(state, self._catalog, self._caller)
                self._count(row.type, str(row.key), found)

    def _count(self, saga: str, id: str, found: list[Obstacle]) -> None:
        self.totals.blocked += bool(found)
        for obstacle in found:
            groups = self._blocked.setdefault((saga, obstacle.step), {})
            if obstacle not in groups and len(groups) >= _REASONS:
                obstacle = obstacle._replace(reason="for other reasons than those above")
            groups.setdefault(obstacle, _RunGroup()).add(id)

    def report_runs(self) -> None:
        for name, group in self._unknown.items():
            self._report.add(
                "unknown-saga",
                self._nowhere,
                None,
                name,
                f"The store has {plural(group.runs, 'unfinished run')} of {name!r}, and this code "
                f"has no such saga.{near(name, self._catalog.served)}",
                "Keep a class with that name until they end. If another service runs them, pass "
                f"--ignore {f'unknown-saga:{name}'!r}.",
                **group.facts(),
            )
        for (name, _), groups in self._blocked.items():
            for obstacle, group in groups.items():
                self._report_blocked(name, obstacle, group)

    def _report_blocked(self, name: str, obstacle: Obstacle, group: _RunGroup) -> None:
        saga = self._catalog.served[name]
        step = saga.steps.get(obstacle.step or "")
        member = step and ((obstacle.undoing and step.spec.compensation) or step.spec)
        where = f" {'on undoing' if obstacle.undoing else 'at'} step {obstacle.step!r}"
        self._report.add(
            "blocked-runs",
            member.function if member else saga.spec.cls,
            saga.spec.cls,
            name,
            f"{plural(group.runs, 'run')} of {name!r} would be blocked"
            f"{where if obstacle.step else ''}: {obstacle.reason.rstrip('.')}.",
            "Keep what they need until they have ended, or give the new shape a new saga name."
            if obstacle.step
            else "Run the check with the version and the encryption keys of the new workers.",
            step=obstacle.step,
            **group.facts(),
        )

    def report_subscriptions(self, subscriptions: list[axil.StoredSubscription]) -> None:
        subscriptions = [stored for stored in subscriptions if stored.handler != BROKER]
        self.totals.subscriptions = len(subscriptions)
        for stored in subscriptions:
            handler, waiting = stored.handler, plural(stored.pending, "event")
            title = f"{handler!r}" + (f" of the app {stored.app!r}" if stored.app else "")
            if (types := self._subscribed.get(handler)) is None:
                message = (
                    f"The store queues {stored.type!r} for the handler {title}, which this code "
                    f"lacks. It has {waiting} now, and will go on collecting them."
                )
                fix = (
                    f"If it was renamed, keep its name with @on_event(..., name={handler!r}). If "
                    f"it is gone, call unsubscribe({handler!r}). If it is another service's, "
                    "pass --app."
                )
            elif stored.type not in types and stored.pending and handler != REPLIES:
                message = (
                    f"The handler {title} no longer takes {stored.type!r}, but still has "
                    f"{waiting} of that type to get."
                )
                fix = "Let its queue empty first, or handle the new type under a new name."
            else:
                continue
            self._report.add("lost-handler", self._nowhere, None, handler, message, fix)
