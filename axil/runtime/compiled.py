"""A saga made ready to run: its graph for the machine, and a codec for each of its values."""

from contextlib import suppress
from datetime import date
from enum import Enum
from typing import Any
from uuid import UUID

import attrs

from axil.codec import Codec
from axil.declarations import RetrySpec, SagaSpec, StepSpec, Wait
from axil.errors import ConfigurationError, Conflict, DefinitionError, PayloadError
from axil.machine import Graph, Node, Policy, State, Undo, Value, Waits
from axil.runtime.identity import digest

PLAIN = Codec()


@attrs.frozen
class CompiledStep:
    spec: StepSpec
    returns: Codec
    """Of what the body returns: a result, a request, or a child's input."""
    result: Codec
    """Of the step's result, or of one item's."""
    item: Codec
    child: "CompiledSaga | None"
    what: str = attrs.field(init=False)

    @what.default
    def _what(self) -> str:
        return f"what step {self.spec.name!r} returned"


class CompiledSaga:
    def __init__(self, spec: SagaSpec) -> None:
        self.spec = spec
        self.input = self._codec(spec.input_type, f"its input {spec.input_name!r}")
        steps = [self._compile(step) for step in spec.steps]
        self.last = steps[-1]
        self.steps = {name: step for step in steps for name in (*step.spec.was, step.spec.name)}
        """By present name, and by every earlier one."""
        positions = {step.name: position for position, step in enumerate(spec.steps)}
        nodes = tuple(_node(step, positions) for step in steps)
        self.graph = Graph(spec.name, nodes, spec.timeout)

    def _compile(self, step: StepSpec) -> CompiledStep:
        item = self._codec(step.item_type, f"the item of {step.method}()")
        if step.saga is not None:
            child = CompiledSaga(step.saga)
            return CompiledStep(step, child.input, child.last.result, item, child)
        result = returns = self._codec(step.return_type, f"what {step.method}() returns")
        if step.wait is not None:
            result = self._codec(step.wait.type, f"the answer to {step.method}()")
        return CompiledStep(step, returns, result, item, None)

    def _codec(self, annotation: Any, what: str) -> Codec:
        try:
            return PLAIN if annotation is Any else Codec(annotation)
        except PayloadError as error:
            name = self.spec.cls.__qualname__
            raise DefinitionError(f"{name}: {what} cannot be stored. {error}") from None

    def key_of(self, input: bytes) -> str | None:
        """The line that a run with this input stands in: a digest, which reveals nothing."""
        function = self.spec.key
        if function is None:
            return None
        key = function.function(**{p.name: self.input.decode(input) for p in function.parameters})
        return None if key is None else digest(self.spec.name, _key_text(key, self.spec.name))

    def check_same(self, input: bytes, state: State) -> None:
        """Raise `Conflict` unless that run is one of this saga, with this input."""
        if state.graph.saga != self.graph.saga:
            raise Conflict(f"The id {state.id!r} is taken by a run of saga {state.graph.saga!r}.")
        with suppress(PayloadError):
            # Equal values can differ as bytes: in the order of keys, or by a field added since.
            if state.input == input or self.input.decode(state.input) == self.input.decode(input):
                return
        raise Conflict(f"The id {state.id!r} is taken by a run with another input.")

    def lacks(self, node: Node, *, forward: bool) -> str | None:
        """What this code lacks to run a step of a stored graph, or only to undo it."""
        step = self.steps.get(node.name)
        if step is None:
            return (
                f"saga {self.spec.name!r} has no step {node.name!r}; restore it, or list it in was="
            )
        now = self.graph.nodes[self.graph.positions[step.spec.name]]
        if node == now:
            return None
        changes = {
            "lost its compensation": node.undo is not None and now.undo is None,
            "gained or lost each=": bool(node.each) != bool(now.each),
            "changed its saga=": node.child != now.child,
            "gained or lost wait=": forward and bool(node.wait) != bool(now.wait),
            "lost its @transaction": node.atomic and not now.atomic,
            "lost its compensation's @transaction": bool(
                node.undo and now.undo and node.undo.atomic and not now.undo.atomic
            ),
            "gained or lost its compensation's wait=": bool(
                node.undo and now.undo and bool(node.undo.wait) != bool(now.undo.wait)
            ),
        }
        change = next((change for change, found in changes.items() if found), None)
        return change and f"step {node.name!r} has {change} since the run started"


def _key_text(key: Any, saga: str) -> Any:
    """Keys that print alike are one key, so that 7 and "7" do not overtake each other."""
    if isinstance(key, tuple | list):
        return [_key_text(part, saga) for part in key]
    if isinstance(key, Enum):
        return _key_text(key.value, saga)
    if key is None or isinstance(key, str | int | bytes | UUID | date):
        return ascii(str(key))
    raise ConfigurationError(
        f"The key of saga {saga!r} is a {type(key).__name__}. Return a string, an int, "
        "a UUID, or a tuple of them."
    )


def decode(codec: Codec, value: Value, what: str = "the value") -> Any:
    if isinstance(value, bytes):
        return codec.decode(value, what)
    return None if value is None else [decode(codec, item, what) for item in value]


def _node(step: CompiledStep, positions: dict[str, int]) -> Node:
    spec, undo = step.spec, step.spec.compensation
    return Node(
        name=spec.name,
        after=tuple(sorted(positions[name] for name in spec.depends_on)),
        retry=_policy(spec.retry),
        undo=None
        if undo is None
        else Undo(
            _policy(undo.retry),
            undo.requires_result,
            undo.copes,
            _waits(undo.wait),
            undo.transaction,
        ),
        optional=spec.optional,
        conditional=spec.when is not None,
        each=0 if spec.each is None else spec.concurrency,
        delay=spec.delay or 0.0,
        wait=_waits(spec.wait),
        pivot=spec.pivot,
        checkpoint=spec.checkpoint,
        child=None if spec.saga is None else spec.saga.name,
        atomic=spec.transaction,
        shape=None if step.result is PLAIN else step.result.shape,
    )


def _policy(retry: RetrySpec) -> Policy:
    return Policy(retry.attempts, retry.delay, retry.backoff, retry.max_delay, retry.manual)


def _waits(wait: Wait | None) -> Waits | None:
    return None if wait is None else Waits(wait.timeout, wait.success, wait.failure)
