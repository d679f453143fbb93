"""Filling the parameters of users' methods from a call and its run's stored values."""

from collections.abc import Callable, Mapping
from typing import Any

from axil.core.compiled import CompiledSaga, CompiledStep, StepCode
from axil.core.identity import Token, idempotency_key
from axil.core.places import PLAIN, Places, decode
from axil.core.views import RunError
from axil.declarations import Context, ParameterSpec
from axil.errors import Blocked, Reject
from axil.machine import Call, Graph, Value
from axil.machine.graph import UNDO

_USE_DEFAULT: Any = object()


def fill(
    parameters: tuple[ParameterSpec, ...],
    saga: CompiledSaga,
    step: StepCode,
    call: Call,
    results: Mapping[str, Value],
    runtime: Callable[[bool], object],
    is_async: bool,
) -> dict[str, Any]:
    """Fresh arguments by name. `runtime(is_async)` gives `ctx.runtime`."""
    arguments, places = {}, saga.places_of(results)
    for parameter in parameters:
        if parameter.kind == "input":
            value = places.input.decode(call.input, "the stored input")
        elif parameter.kind == "context":
            value = context_of(places, call, runtime(is_async))
        elif parameter.kind == "item":
            value = decode(places[call.step].item, call.value, "the stored item")
        elif parameter.step == step.name:
            value = _own_result(places, step, call)
        elif (value := _earlier_result(saga, places, parameter, call, results)) is _USE_DEFAULT:
            continue
        arguments[parameter.name] = value
    return arguments


def context_of(places: Places, call: Call, runtime: object) -> Context:
    key = idempotency_key(call)
    return Context(
        run_id=call.run_id,
        saga=call.saga,
        step=call.step,
        attempt=call.attempt,
        idempotency_key=key,
        step_key=idempotency_key(call, of_step=True) if call.role == UNDO else key,
        token=str(Token.of(call)),
        runtime=runtime,
        error=RunError.of(call.error),
        request=decode(places[call.step].returns, call.request, "the stored request"),
    )


def _own_result(places: Places, step: StepCode, call: Call) -> Any:
    if not call.known and step.compensation is not None and step.compensation.requires_result:
        raise Reject(f"the outcome of step {step.name!r} is unknown, and its result is required")
    return decode(places[call.step].result, call.result, f"the stored result of step {step.name!r}")


def _earlier_result(
    saga: CompiledSaga,
    places: Places,
    parameter: ParameterSpec,
    call: Call,
    results: Mapping[str, Value],
) -> Any:
    source = saga.steps[parameter.step or ""]
    name = source.name
    stored = next((old for old in (name, *source.spec.was) if old in results), None)
    if stored is None and parameter.has_default:
        return _USE_DEFAULT
    value = None if stored is None else results[stored]
    if stored is None or (value is None and not parameter.nullable):
        why = f"step {call.step!r} needs the result of {name!r}, which this run lacks"
        if stored is not None and call.role == UNDO:
            raise Reject(why)
        raise Blocked(f"{why}; give the parameter {parameter.name!r} a default")
    if places.graph is not saga.graph and not _is_nested_alike(source, places.graph, stored, value):
        raise Blocked(
            f"step {name!r}, or the last step of its child, has gained or lost each= since its "
            "result was stored"
        )
    return decode(places[stored].result, value, f"the stored result of step {name!r}")


def _is_nested_alike(step: CompiledStep, graph: Graph, name: str, value: Value) -> bool:
    """Whether the result is a list of items' results where today's is, and only there."""
    if value is None or (step.result is PLAIN and not step.lists):
        return True
    if bool(graph.nodes[graph.positions[name]].each) != (step.spec.each is not None):
        return False
    lists = 0
    while isinstance(value, list) and value:
        value, lists = value[0], lists + 1
    return not isinstance(value, bytes) or lists == step.lists
