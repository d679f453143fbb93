"""Filling the parameters of users' methods from a call and its run's stored values."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from axil.core.compiled import CompiledSaga, CompiledStep, StepCode
from axil.core.identity import idempotency_key, token_of
from axil.core.places import PLAIN, Places, decode
from axil.core.views import RunError
from axil.declarations import Context, ParameterSpec
from axil.errors import Blocked, Reject
from axil.machine import Call, Graph, Value
from axil.machine.graph import UNDO

_USE_DEFAULT: Any = object()
_Reader = Callable[[Call, Mapping[str, Value]], Any]


class Parameters:
    """Those of one method, for the runs that have one graph."""

    def __init__(
        self,
        specs: tuple[ParameterSpec, ...],
        saga: CompiledSaga,
        places: Places,
        step: StepCode,
        runtime: object,
    ) -> None:
        """`runtime` is what `ctx.runtime` is in the method."""
        self._saga, self._places, self._step, self._runtime = saga, places, step, runtime
        self._input = next((spec.name for spec in specs if spec.kind == "input"), None)
        self._decode_input = places.input.decode
        self._others = [(spec.name, self._reader(spec)) for spec in specs if spec.kind != "input"]

    def fill(self, call: Call, results: Mapping[str, Value]) -> dict[str, Any]:
        """Fresh arguments, by name."""
        arguments = {}
        if self._input is not None:
            arguments[self._input] = self._decode_input(call.input, "the stored input")
        for name, read in self._others:
            if (value := read(call, results)) is not _USE_DEFAULT:
                arguments[name] = value
        return arguments

    def _reader(self, spec: ParameterSpec) -> _Reader:
        saga, places, step, runtime = self._saga, self._places, self._step, self._runtime
        if spec.kind == "context":
            return lambda call, _: context_of(places, call, runtime)
        if spec.kind == "item":
            return lambda call, _: decode(places[call.step].item, call.value, "the stored item")
        if spec.step == step.name:
            return lambda call, _: _own_result(places, step, call)
        read = partial(_earlier_result, saga, places, spec)
        if places.graph is not saga.graph:
            return read
        name = spec.step or ""
        decode_one, what = places[name].result.decode, f"the stored result of step {name!r}"

        def read_unchanged(call: Call, results: Mapping[str, Value]) -> Any:
            value = results.get(name)
            return decode_one(value, what) if type(value) is bytes else read(call, results)

        return read_unchanged


def context_of(places: Places, call: Call, runtime: object) -> Context:
    key, request = idempotency_key(call), None
    if call.request is not None:
        request = decode(places[call.step].returns, call.request, "the stored request")
    return Context(
        run_id=call.run_id,
        saga=call.saga,
        step=call.step,
        attempt=call.attempt,
        idempotency_key=key,
        step_key=idempotency_key(call, of_step=True) if call.role == UNDO else key,
        token=token_of(call),
        runtime=runtime,
        error=call.error and RunError.of(call.error),
        request=request,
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
