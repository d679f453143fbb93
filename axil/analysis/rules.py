"""The checks of `axil check` that need only the code, and no store."""

from collections.abc import Iterator
from datetime import timedelta

from axil.analysis import events, outcomes
from axil.analysis.findings import SILENCEABLE, Findings, near, unknown_code
from axil.analysis.targets import Project, Spec
from axil.codec import Codec
from axil.core.catalog import Catalog
from axil.declarations import SagaSpec, StepSpec
from axil.declarations.render import duration
from axil.declarations.spec import RetiredSpec
from axil.errors import DefinitionError, PayloadError
from axil.messaging.options import MESSAGE_TTL


def check_code(project: Project, report: Findings, message_ttl: timedelta | None = None) -> bool:
    """Add the findings to the report. Return `False` if `connect` would refuse the classes."""
    life = (message_ttl or MESSAGE_TTL).total_seconds()
    usable = _definitions(project, report) & _names(project, report)
    limited = _limited_by_parents(project.sagas)
    for saga in project.sagas:
        _waits(saga, saga in limited, report)
        _compensations(saga, report)
        outcomes.check_rejects(saga, report)
    for spec in project.specs:
        _inboxes(spec, life, report)
    _events(project, report)
    for place, code in list(report.sources.ignores()):
        if code not in SILENCEABLE:
            fix = "Name the codes to silence, as in `# axil: ignore[undo-skipped]`."
            report.add("unknown-code", place, None, code, unknown_code(code), fix)
    return usable


def _definitions(project: Project, report: Findings) -> bool:
    faults = [(cls, str(error)) for cls, error in project.faults]
    for spec in project.specs:
        try:
            Catalog([spec.cls], worker=False)
        except DefinitionError as error:
            faults.append((spec.cls, str(error)))
        for method in spec.methods:
            try:
                Codec(method.payload_type)
            except PayloadError as error:
                faults.append((spec.cls, f"{method.name}: its payload cannot be read. {error}"))
    for cls, text in faults:
        # These errors end with their fix.
        message, _, fix = text.rpartition(". ")
        message, fix = (f"{message}.", fix) if message else (fix, "Correct the declaration.")
        report.add("invalid-definition", cls, None, cls.__name__, message, fix)
    return not faults


def _stored_names(spec: Spec) -> Iterator[tuple[str, str]]:
    if isinstance(spec, SagaSpec):
        yield "saga", spec.name
        yield from [("handler", spec.on_event.name)] if spec.on_event else ()
    yield from (("handler", method.name) for method in spec.methods if method.on_event)


def _names(project: Project, report: Findings) -> bool:
    owners: dict[tuple[str, str], type] = {}
    unique = True
    for spec in project.specs:
        for kind, name in _stored_names(spec):
            if (other := owners.setdefault((kind, name), spec.cls)) is not spec.cls:
                unique = False
                report.add(
                    "duplicate-name",
                    spec.cls,
                    None,
                    name,
                    f"{other.__module__}.{other.__qualname__} also has the {kind} {name!r}, so "
                    "each could be given the other's work.",
                    "Rename one with @saga(name) or @on_event(type, name=...). If they belong "
                    "to different apps, check each app alone.",
                )
    return unique


def _with_commitment(saga: SagaSpec) -> Iterator[tuple[StepSpec, bool]]:
    """Yield each step, and whether it comes after a pivot. No step runs beside a pivot."""
    committed = False
    for step in saga.steps:
        yield step, committed
        committed |= step.pivot


def _limited_by_parents(sagas: list[SagaSpec]) -> set[SagaSpec]:
    """Find the child sagas that only ever run under the deadline of some ancestor."""
    uses: dict[SagaSpec, list[tuple[SagaSpec, bool]]] = {}
    for saga in sagas:
        for step, committed in _with_commitment(saga):
            if step.saga:
                uses.setdefault(step.saga, []).append((saga, committed or step.pivot))

    def limited(saga: SagaSpec) -> bool:
        return (
            saga in uses
            and saga.on_event is None
            and all(not off and (up.timeout is not None or limited(up)) for up, off in uses[saga])
        )

    return set(filter(limited, sagas))


def _waits(saga: SagaSpec, limited: bool, report: Findings) -> None:
    for step, committed in _with_commitment(saga):
        off = committed or step.pivot
        if step.wait and step.wait.timeout is None and (off or not (saga.timeout or limited)):
            report.add(
                "wait-without-limit",
                step.function,
                saga.cls,
                saga.name,
                f"Step {step.name!r} of {saga.name!r} waits for ever if no answer comes.",
                "Give it wait=Wait(..., timeout=...)"
                + (". The deadline is off from a pivot on." if off else ", or the class @timeout."),
                step=step.name,
            )
    steps: list[StepSpec | RetiredSpec] = [*saga.steps, *saga.retired]
    for undone in steps:
        if (undo := undone.compensation) and undo.wait and undo.wait.timeout is None:
            report.add(
                "wait-without-limit",
                undo.function,
                saga.cls,
                saga.name,
                f"The compensation of {undone.name!r} in {saga.name!r} waits for ever if no answer "
                "comes, and holds up the rollback.",
                "Give it wait=Wait(timeout=...), so that the run becomes stuck and is noticed.",
                step=undone.name,
            )


def _compensations(saga: SagaSpec, report: Findings) -> None:
    for step, committed in _with_commitment(saga):
        if step.optional or not (committed or step.pivot):
            outcomes.check_compensation(saga, step, report)
        # The failure of any other step waits for a person, and starts no rollback.
        elif committed and not step.wait and (undo := step.compensation):
            report.add(
                "undo-never-runs",
                undo.function,
                saga.cls,
                saga.name,
                f"No rollback reaches step {step.name!r} of {saga.name!r}: it is after a pivot.",
                f"Remove {undo.method}(), or move the step before the pivot.",
                step=step.name,
            )


def _inboxes(spec: Spec, life: float, report: Findings) -> None:
    for method in spec.methods:
        where = (method.function, spec.cls, method.name)
        if method.inbox and method.inbox.ttl is not None and method.inbox.ttl < life:
            report.add(
                "inbox-ttl",
                *where,
                f"The inbox of {method.name} forgets an event after {duration(method.inbox.ttl)}, "
                f"but a copy may come for {duration(life)}, and would take effect again.",
                "Remove ttl=, since the default outlasts a message, or raise it.",
            )
        if method.on_event and method.transaction and not method.inbox:
            report.add(
                "no-inbox",
                *where,
                f"{method.name} commits once for each copy of an event, and copies do come.",
                "Add @inbox.",
            )


def _events(project: Project, report: Findings) -> None:
    links = events.links_of(project.specs, report.sources)
    handled = {link.source for link in links if isinstance(link.source, str)}
    for link in links:
        actor, type = link.source, link.target
        if isinstance(actor, events.Actor) and isinstance(type, str) and type not in handled:
            report.add(
                "unhandled-event",
                actor.function,
                actor.owner.cls,
                type,
                f"{actor.title} emits {type!r}, which nothing handles.{near(type, handled)}",
                "Add a handler with @on_event, or name the module that has one as another TARGET.",
            )
    for cycle in events.cycles(links):
        actors = [link.source for link in cycle if isinstance(link.source, events.Actor)]
        types = sorted({link.source for link in cycle if isinstance(link.source, str)})
        # Whichever method ends the cycle is the place for the comment that says so.
        methods = [actor for actor in actors if actor.function]
        ends = (a for a in methods if "event-cycle" in report.sources.place(a.function).ignored)
        actor = next(ends, methods[0])
        report.add(
            "event-cycle",
            actor.function,
            actor.owner.cls,
            types[0],
            f"Handling {', '.join(map(repr, types))} leads to more of the same, through "
            f"{', '.join(dict.fromkeys(actor.title for actor in actors))}.",
            "Break the cycle, or silence this at the method that ends it.",
        )
