"""A run's journal: the machine's inputs, from which its state and its history are replayed."""

import base64
from typing import Self, cast

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from axil import machine
from axil.core.cipher import NO_KEY, is_encrypted
from axil.errors import Blocked
from axil.machine import Event, Graph, Note, Progress, State, load_graph
from axil.machine.state import Status
from axil.native.store import Place, Stored

# Without summaries, a run that is claimed many times would be replayed from its start each time. A
# summary is written after at least this many records, and only once they have half as many bytes as
# the last summary. That keeps both the replays and the summaries linear in the journal's size.
_SUMMARY_EVERY = 32
NO_GRAPH = Graph("", ())


class Record(Struct, array_like=True, gc=False):
    """One entry of a journal: some events, and then a tick with `slots`, all at one time."""

    at: float
    events: list[Event]
    slots: int
    summary: bytes | None = None
    """The state after this record. It leaves out a graph that the run has had from its start."""


class _Named(Struct):
    """The part of a graph that every version of axil can read."""

    saga: str


class _Timed(Struct, array_like=True):
    """The part of a record that every version of axil can read."""

    at: float


_encode = msgspec.msgpack.Encoder().encode
_decode_record = msgspec.msgpack.Decoder(Record).decode
_decode_state = msgspec.msgpack.Decoder(State).decode


def _decode(data: bytes) -> Record:
    if is_encrypted(data):
        raise Blocked(f"The run cannot be read: {NO_KEY}.")
    return _decode_record(data)


def written_at(record: bytes) -> float:
    """Return when a record was written, even if this process cannot replay it."""
    if not is_encrypted(record):
        return msgspec.msgpack.decode(record, type=_Timed).at
    # A Fernet token begins with a version byte, and then the second when it was made, in the clear.
    return float(int.from_bytes(base64.urlsafe_b64decode(record[:12])[1:], "big"))


class Journal(Progress):
    """A run's progress, as of one version of its records."""

    __slots__ = ("_summary_size", "_unsummed", "_weight", "version")

    def __init__(self, graph: Graph, state: State | None = None) -> None:
        Progress.__init__(self, graph, state)
        self.version = 0
        # How many records and bytes there are since the last summary, and how large that was.
        self._unsummed = self._weight = self._summary_size = 0

    @classmethod
    def replayed(cls, stored: Stored) -> Self:
        graph = load_graph(stored.graph)
        journal = cls(graph)
        for index, (_, data) in enumerate(stored.records):
            record = _decode(data)
            if index == 0 and record.summary is not None:
                state = _decode_state(record.summary)
                state.graph = state.graph if state.graph.nodes else graph
                journal = cls.of(state)
                journal._summary_size = len(record.summary)
            else:
                journal.advance(record.events, record.at, record.slots)
                journal._unsummed += 1
                journal._weight += len(data)
        journal.version, journal.first_graph = stored.version, graph
        return journal

    @classmethod
    def unread(cls, stored: Stored) -> Self:
        """Stand in for a run that cannot be read, so that it can be released unchanged."""
        graph = Graph(msgspec.json.decode(stored.graph, type=_Named).saga, ())
        journal = cls.of(State(graph, stored.id, status=cast(Status, stored.status)))
        journal.version = stored.version
        return journal

    def history_of(self, version: int, data: bytes) -> list[Note]:
        """Replay the next record, and return the history that it made."""
        record, self.version = _decode(data), version
        return self.advance_with_notes(record.events, record.at, record.slots)

    def record(self, events: list[Event], slots: int, place: Place | None) -> bytes:
        """Encode the record of the events and the tick that have just been applied."""
        record = Record(self.now, events, slots)
        if (
            self._unsummed >= _SUMMARY_EVERY
            and place is not None
            and place.owner is None
            and place.status not in machine.ENDED
            and self._weight * 2 >= self._summary_size
        ):
            graph = NO_GRAPH if self.graph is self.first_graph else self.graph
            record.summary, place.base = _encode(replace(self.state, graph=graph)), True
        data = _encode(record)
        self._unsummed += 1
        self._weight += len(data)
        return data

    def place(self, owner: str | None = None, lease: float | None = None) -> Place:
        """Return the run's place: leased to `owner`, or else due when it next needs a worker."""
        state = self.outline
        place = Place(state.status, owner, lease)
        if owner is None:
            place.due = self.now if machine.wants_worker(state) else self.wake_at
        if place.status in machine.AT_REST:
            place.unconfirmed = self.has_unconfirmed
        if state.failing:
            place.failing = machine.failing(state)
        if state.key is not None:
            place.key, place.queued = state.key, state.status not in machine.ENDED
        return place
