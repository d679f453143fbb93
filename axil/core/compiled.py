"""A saga made ready to run: its graph for the machine, and a codec for each of its values."""

from datetime import date
from enum import Enum
from typing import Any
from uuid import UUID

import attrs
from msgspec.structs import replace

from axil.codec import Codec
from axil.codec.stored import unwrap
from axil.core.identity import digest
from axil.core.places import PLAIN, Places
from axil.declarations import CompensationSpec, RetiredSpec, RetrySpec, SagaSpec, StepSpec, Wait
from axil.errors import ConfigurationError, Conflict, DefinitionError, PayloadError
from axil.machine import Graph, Node, Policy, State, Undo, Waits, load_graph


@attrs.frozen
class StepCode:
    """What a step has, whether or not it is retired."""

    name: str
    compensation: CompensationSpec | None
    returns: Codec
    """The codec for what the body returns: a result, a request, or a child's input."""
    result: Codec
    """The codec for the step's result, or for one item's."""
    item: Codec


@attrs.frozen
class CompiledStep(StepCode):
    spec: StepSpec
    child: "CompiledSaga | None"

    @property
    def lists(self) -> int:
        """How many lists its result is inside: one for its own `each`, and those of its child."""
        return (self.spec.each is not None) + (self.child.last.lists if self.child else 0)


class CompiledSaga:
    def __init__(self, spec: SagaSpec) -> None:
        self.spec = spec
        self.input = self._codec(spec.input_type, f"its input {spec.input_name!r}")
        steps = [self._compile(step) for step in spec.steps]
        self.last = steps[-1]
        self.steps = {name: step for step in steps for name in (*step.spec.was, step.spec.name)}
        """The steps by their present names, and by every earlier one."""
        self.retired = {step.name: self._retire(step) for step in spec.retired}
        positions = {step.name: position for position, step in enumerate(spec.steps)}
        nodes = tuple(_node(step, positions) for step in steps)
        graph = Graph(spec.name, nodes, spec.timeout, input_shape=self.input.shape_json)
        self.graph = load_graph(graph.as_json)  # The very object that its stored runs get.
        self._places = Places(self, self.graph)

    def places(self, graph: Graph) -> Places:
        """How this code writes and reads the values of a run that has this graph."""
        return self._places if graph is self.graph else Places(self, graph)

    def _compile(self, step: StepSpec) -> CompiledStep:
        item = self._codec(step.item_type, f"the item of {step.method}()")
        common = (step.name, step.compensation)
        if step.saga is not None:
            child = CompiledSaga(step.saga)
            return CompiledStep(*common, child.input, child.last.result, item, step, child)
        result = returns = self._codec(step.return_type, f"what {step.method}() returns")
        if step.wait is not None:
            result = self._codec(step.wait.type, f"the answer to {step.method}()")
        return CompiledStep(*common, returns, result, item, step, None)

    def _retire(self, step: RetiredSpec) -> StepCode:
        result = self._codec(step.item_result_type, f"the result of {step.name!r}")
        item = self._codec(step.item_type, f"the item of {step.name!r}")
        return StepCode(step.name, step.compensation, PLAIN, result, item)

    def _codec(self, annotation: Any, what: str) -> Codec:
        try:
            return PLAIN if annotation is Any else Codec(annotation)
        except PayloadError as error:
            name = self.spec.cls.__qualname__
            raise DefinitionError(f"{name}: {what} cannot be stored. {error}") from None

    def key_of(self, input: bytes) -> str | None:
        """Return the key of a run with this input, as a digest that reveals nothing."""
        function = self.spec.key
        if function is None:
            return None
        read = self._places.input.decode
        key = function.function(**{p.name: read(input) for p in function.parameters})
        return None if key is None else digest(self.spec.name, _key_text(key, self.spec.name))

    def check_same(self, input: bytes, state: State) -> None:
        """Raise `Conflict` unless that run is one of this saga, with this input."""
        if state.graph.saga != self.graph.saga:
            raise Conflict(f"The id {state.id!r} is taken by a run of saga {state.graph.saga!r}.")
        if state.parent is not None:
            raise Conflict(f"The id {state.id!r} is taken by a child of run {state.parent.run!r}.")
        if not self._same_input(input, state):
            raise Conflict(f"The id {state.id!r} is taken by a run with another input.")

    def _same_input(self, input: bytes, state: State) -> bool:
        if state.input == input and state.graph.input_shape == self.graph.input_shape:
            return True
        try:
            stored = self.places(state.graph).input.decode(state.input)
            given = self._places.input.decode(input)
            # Equal values can differ as bytes, and a class need not compare its instances.
            return bool(stored == given) or self.input.encode(stored) == self.input.encode(given)
        except PayloadError:  # Today's type cannot read one of them, so only the JSON can tell.
            return unwrap(state.input)[0] == unwrap(input)[0]

    def node(self, name: str) -> Node | None:
        """The deployed policies of the step that a run knows by this name."""
        if (step := self.steps.get(name)) is not None:
            return self.graph.nodes[self.graph.positions[step.name]]
        if (retired := self.retired.get(name)) is not None:
            return Node(name, (), undo=_undo(retired.compensation), retired=True)
        return None

    def lacks(self, node: Node, *, forward: bool) -> str | None:
        """What this code lacks to run a step of a revised graph, or only to undo it."""
        if (now := self.node(node.name)) is None:
            return (
                f"saga {self.spec.name!r} has no step {node.name!r}; restore it, or list it in "
                "was= or in retired="
            )
        if node == now:
            return None
        if now.retired:  # Only its compensation is compared, and only once that may be needed.
            now = replace(node, undo=node.undo if forward else now.undo)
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


def _node(step: CompiledStep, positions: dict[str, int]) -> Node:
    spec = step.spec
    return Node(
        name=spec.name,
        after=tuple(sorted(positions[name] for name in spec.depends_on)),
        retry=_policy(spec.retry),
        undo=_undo(spec.compensation),
        optional=spec.optional,
        conditional=spec.when is not None,
        each=0 if spec.each is None else spec.concurrency,
        delay=spec.delay or 0.0,
        wait=_waits(spec.wait),
        pivot=spec.pivot,
        checkpoint=spec.checkpoint,
        child=None if spec.saga is None else spec.saga.name,
        atomic=spec.transaction,
        shape=step.result.shape_json,
        request_shape=step.returns.shape_json if spec.wait or spec.saga else None,
        item_shape=None if spec.each is None else step.item.shape_json,
        lookup=None if spec.lookup is None else _policy(spec.lookup.retry),
        settle=spec.settle,
    )


def _undo(spec: CompensationSpec | None) -> Undo | None:
    if spec is None:
        return None
    return Undo(
        retry=_policy(spec.retry),
        requires_result=spec.requires_result,
        copes=spec.copes,
        wait=_waits(spec.wait),
        atomic=spec.transaction,
        takes_result=spec.takes_result,
        sends=spec.outbox is not None,
    )


def _policy(retry: RetrySpec) -> Policy:
    return Policy(retry.attempts, retry.delay, retry.backoff, retry.max_delay, retry.manual)


def _waits(wait: Wait | None) -> Waits | None:
    return None if wait is None else Waits(wait.timeout, wait.success, wait.failure)
