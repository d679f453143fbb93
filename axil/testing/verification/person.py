"""`resolve=True`: the person who finds out what a step did, and tells its stuck run."""

from axil.machine import Resolve, RetryStep, Returned, owing
from axil.testing.verification.calls import Calls
from axil.testing.verification.effects import Known


def resolve_one(calls: Calls) -> str | None:
    """Repair one step whose true outcome the case knows. Returns its name, if there is one."""
    for state in calls.world.states.values():
        for undo in [state.tasks[id] for id in state.resting]:
            node, effect = state.node(undo), calls.effects.behind(state, undo)
            if not owing.asks_a_person(undo) or effect is Known.UNCLEAR:
                continue
            event: Resolve | RetryStep
            if not state.tasks[undo.of].late:
                happened = isinstance(effect, Returned)
                result = effect.result if isinstance(effect, Returned) else None
                event = Resolve(node.name, "verify", happened, result, undo.item, stated=True)
                found = "took effect" if happened else "did nothing"
            elif node.wait is None:  # A stalled attempt lands last, so its effect is still there.
                event, found = RetryStep(node.name, undo.item), "must be undone again"
            else:
                continue
            calls.story.add(f"a person finds that step {node.name!r} {found}")
            calls.world.apply(state, event)
            return node.name
    return None
