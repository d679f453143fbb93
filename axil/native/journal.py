"""A run's journal: the machine's inputs, from which its state and its history are replayed."""

import functools
from typing import cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from axil import machine
from axil.errors import Blocked
from axil.machine import Event, Graph, Note, Results, State
from axil.machine.state import Status
from axil.native.store import Place, Stored
from axil.runtime.cipher import NO_KEY, is_sealed

# A run that is put down and taken up again and again would otherwise be replayed from its start
# each time. Summing up no more often than this, and only once the records since weigh half as
# much as the last summary, keeps both the replays and the summaries linear in the journal's size.
_SUMMARY_EVERY = 32
NO_GRAPH = Graph("", ())


class Record(Struct, array_like=True, gc=False):
    """Events, and then a tick with `slots`, all at one time."""

    at: float
    events: list[Event]
    slots: int
    summary: bytes | None = None
    """The state after this record. It leaves its graph out while that is the run's first."""


class _Named(Struct):
    """As much of a graph as every version has."""

    saga: str


_encode = msgspec.msgpack.Encoder().encode
_decode_record = msgspec.msgpack.Decoder(Record).decode
_decode_state = msgspec.msgpack.Decoder(State).decode


def _decode(data: bytes) -> Record:
    if is_sealed(data):
        raise Blocked(f"The run cannot be read: {NO_KEY}.")
    return _decode_record(data)


def dump_graph(graph: Graph) -> bytes:
    return msgspec.json.encode(graph)


@functools.lru_cache(maxsize=256)
def load_graph(data: bytes) -> Graph:
    graph = msgspec.json.decode(data, type=Graph)
    if graph.version > machine.VERSION:
        raise Blocked("the run was started by a newer axil; upgrade this one")
    return graph


class Journal:
    """A state, and the version of the run that it reflects."""

    __slots__ = (
        "_first_graph",
        "_records",
        "_summary_size",
        "_weight",
        "results",
        "state",
        "version",
    )

    def __init__(self, graph: Graph) -> None:
        self.state, self.version, self._first_graph = State(graph), 0, graph
        self.results = Results(self.state)
        self._records = self._weight = self._summary_size = 0

    @classmethod
    def of(cls, stored: Stored) -> "Journal":
        journal = cls(load_graph(stored.graph))
        for index, (_, data) in enumerate(stored.records):
            record = _decode(data)
            if index == 0 and record.summary is not None:
                journal.state = _decode_state(record.summary)
                if not journal.state.graph.nodes:
                    journal.state.graph = journal._first_graph
                journal.results = Results(journal.state)
                journal._summary_size = len(record.summary)
            else:
                journal._replay(record, len(data))
        journal.version = stored.version
        return journal

    @classmethod
    def unread(cls, stored: Stored) -> "Journal":
        """Enough of a run that cannot be read to put it back as it was."""
        journal = cls(Graph(msgspec.json.decode(stored.graph, type=_Named).saga, ()))
        journal.state.id, journal.version = stored.id, stored.version
        journal.state.status = cast(Status, stored.status)
        return journal

    def retell(self, version: int, data: bytes) -> list[Note]:
        """Replay the next record, and return the history that it made."""
        notes: list[Note] = []
        self.state.notes, self.version = notes, version
        self._replay(_decode(data), len(data))
        self.state.notes = None
        return notes

    def _replay(self, record: Record, size: int) -> None:
        for event in record.events:
            machine.apply(self.state, event, record.at)
        machine.tick(self.state, record.at, record.slots)
        self._records += 1
        self._weight += size

    def record(self, events: list[Event], slots: int, place: Place | None) -> bytes:
        """The record of events and a tick that have just been applied to the state."""
        record = Record(self.state.now, events, slots)
        if (
            self._records >= _SUMMARY_EVERY
            and place is not None
            and place.owner is None
            and place.status not in machine.ENDED
            and self._weight * 2 >= self._summary_size
        ):
            graph = NO_GRAPH if self.state.graph is self._first_graph else self.state.graph
            record.summary, place.base = _encode(replace(self.state, graph=graph)), True
        data = _encode(record)
        self._records += 1
        self._weight += len(data)
        return data


def place_of(state: State, owner: str | None = None, lease: float | None = None) -> Place:
    """Where a run in this state stands: leased to `owner`, or else due when it next needs one."""
    place = Place(state.status, owner, lease)
    if owner is None:
        place.due = state.now if machine.wants_worker(state) else machine.wake_at(state)
    if place.status in machine.AT_REST:
        place.unconfirmed = bool(machine.unconfirmed(state))
    if state.failing:
        place.failing = machine.failing(state)
    if state.key is not None:
        place.key, place.queued = state.key, state.status not in machine.ENDED
    return place
