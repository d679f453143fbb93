"""Sends cancel, revert, resume or retry to one run or to many."""

from collections.abc import Iterator

from axil import InvalidState, Run
from axil.analysis.diagnosis import all_being_undone, past_pivot
from axil.analysis.open_tasks import AFTER_A_DEPLOY, resume_limit
from axil.cli.support.bulk import BulkAction, BulkOptions, Unchanged, perform
from axil.cli.support.options import StoreOptions
from axil.cli.support.selection import RunFilter

_ROLLBACKS = ("cancel", "revert")
_PAST = {"cancel": "Cancelled", "revert": "Reverted", "resume": "Resumed", "retry": "Retried"}


def control(
    verb: str,
    ids: list[str],
    where: RunFilter,
    bulk: BulkOptions,
    store: StoreOptions,
    as_json: bool,
    step: str = "",
    item: int | None = None,
) -> None:
    bulk.check(ids, bool(where))

    def subject(id: str) -> Run:
        run = runtime.get(id)
        if not where.still_holds(run):
            raise InvalidState(f"Run {id!r} no longer matches the filter: it is {run.status}.")
        while verb in _ROLLBACKS and run.parent is not None:
            run = runtime.get(run.parent)
        if verb == "resume" and resume_limit(run) == "late":
            raise InvalidState(
                f"Run {id!r} is stuck on a success that came after its undo, and a resume does "
                "not repeat that undo. `axil runs show` gives the commands that fit."
            )
        return run

    def check(id: str) -> None:
        run = subject(id)
        if verb == "retry":
            state = run.steps[step].status if step in run.steps else "unknown"
            if state not in ("retrying", "waiting", "stuck", "compensating"):
                raise InvalidState(f"Step {step!r} is {state}.")
        elif verb in run.actions:
            return
        elif verb == "cancel" and all_being_undone(run):
            raise _already(run)
        elif verb in _ROLLBACKS and past_pivot(run):
            raise InvalidState(f"Run {run.id!r} is past its pivot.")
        else:
            raise InvalidState(f"Run {run.id!r} is {run.status}, and {verb} does not fit it.")

    def do(id: str) -> str:
        run = subject(id)
        if verb == "retry":
            runtime.retry_step(id, step, item=item)
        else:
            getattr(runtime, verb)(id)
        if verb == "cancel" and all_being_undone(run) and not run.blocked:
            raise _already(run)
        root = f", the root of {id}" * (run.id != id)
        limit = f"{AFTER_A_DEPLOY} " * (verb == "resume" and resume_limit(run) == "unknown")
        return f"{_PAST[verb]} {run.id}{root}. {limit}{follow(store, run.id)}"

    def matching() -> Iterator[str]:
        # A child's rollback goes to its root, which the filter may not have chosen.
        runs = where.select(runtime)
        return (run.id for run in runs if run.parent is None or verb not in _ROLLBACKS)

    with store.connect() as runtime:
        perform(BulkAction(verb, "run", check, do), ids, matching(), bulk, as_json)


def _already(run: Run) -> Unchanged:
    return Unchanged(f"{run.id} is {run.status}: its rollback had begun, so nothing changed.")


def follow(store: StoreOptions, id: str) -> str:
    return f"To see how it ends: {store.command_line('runs wait', id)}"
