"""Where a run holds values: today's codec for each place, with the shape that the run recorded."""

from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from axil.codec import Codec
from axil.codec.stored import PlaceCodec, Recorded, move
from axil.machine import ChildStatus, Event, Graph, Message, Started, State, Value

if TYPE_CHECKING:
    from axil.core.compiled import CompiledSaga

PLAIN = Codec()


class StepPlaces(NamedTuple):
    returns: PlaceCodec
    result: PlaceCodec
    item: PlaceCodec


class Places(dict[str, StepPlaces]):
    """The codecs of one graph's steps, by the names that the graph has for them."""

    __slots__ = ("_saga", "graph", "input")

    def __init__(self, saga: "CompiledSaga", graph: Graph) -> None:
        self._saga, self.graph = saga, graph
        self.input = PlaceCodec(saga.input, graph.input_shape)

    def __missing__(self, name: str) -> StepPlaces:
        code = self._saga.steps.get(name) or self._saga.retired[name]
        node = self.graph.nodes[self.graph.positions[name]]
        returned = node.request_shape if node.wait or node.child else node.shape
        places = self[name] = StepPlaces(
            PlaceCodec(code.returns, returned),
            PlaceCodec(code.result, node.shape),
            PlaceCodec(code.item, node.item_shape),
        )
        return places


def result_place(saga: "CompiledSaga | None", graph: Graph, step: str) -> PlaceCodec:
    """Return the codec for a step's result: by its type if its code is here, or by its shape."""
    if saga is not None and step in saga.steps:
        return saga.places(graph)[step].result
    return PlaceCodec.without_classes(graph.nodes[graph.positions[step]].shape)


def decode(place: PlaceCodec | Codec, value: Value, what: str = "the value") -> Any:
    if isinstance(value, bytes):
        return place.decode(value, what)
    return None if value is None else [decode(place, item, what) for item in value]


def for_child(started: Started, parent: State, message: Message, child: Graph) -> Started:
    """A child's start, with its input as the child's graph must hold it."""
    node = parent.graph.nodes[parent.graph.positions[message.step or ""]]
    return replace(started, input=move(started.input, node.request_shape, child.input_shape))


def for_parent(event: Event, sender: Graph | None, receiver: State) -> Event:
    """An event, with any result of a child as the parent's graph must hold it."""
    if sender is None or not isinstance(event, ChildStatus) or event.result is None:
        return event
    shape = receiver.node(receiver.tasks[event.task]).shape
    return replace(event, result=_moved(event.result, sender.nodes[-1].shape, shape))


def _moved(value: Value, origin: Recorded, destination: Recorded) -> Value:
    if isinstance(value, bytes):
        return move(value, origin, destination)
    return None if value is None else [_moved(item, origin, destination) for item in value]
