"""What the machine knows of a saga: names, edges and policies, with no code.

A run stores its graph and keeps its shape. `deploys` says which policies follow the code.
"""

from functools import cached_property, lru_cache
from typing import Any, Final, Literal, TypeAlias

import msgspec
from msgspec import Struct

from axil.errors import Blocked

VERSION = 2
"""The version of the rules. Each part of a journal is replayed by the rules that it was written by.

Under version 1 an ordinary error never made a run stuck, no request was left to settle, no rollback
waited for a review, and a late success repeated any compensation.
"""

Role: TypeAlias = Literal["plan", "pause", "do", "undo", "check", "lookup", "review"]
PLAN: Final = "plan"
"""Evaluate a step's `when` and `each`."""
PAUSE: Final = "pause"
"""Sit out a step's `delay`."""
DO: Final = "do"
"""Run a step, or one of its items."""
UNDO: Final = "undo"
"""Run a compensation."""
CHECK: Final = "check"
"""Find out whether an atomic step committed, or wait for a child that reopened."""
LOOKUP: Final = "lookup"
"""Ask a step's `@lookup` whether an attempt with an unknown outcome took effect."""
REVIEW: Final = "review"
"""Call nothing. Only a worker can make the call, and so has compared the graph with its code."""


class Policy(Struct, frozen=True):
    """How often a step or compensation is attempted."""

    attempts: int | None = 1
    delay: float = 0.25
    backoff: float = 2.0
    max_delay: float = 60.0
    manual: bool = False


_CHECKS = Policy(attempts=None)
"""Nothing but an outage fails a check or a review, and they outlast those."""


class Waits(Struct, frozen=True, omit_defaults=True):
    """The step or compensation ends when it is answered."""

    timeout: float | None = None
    success: str | None = None
    failure: str | None = None


class Undo(Struct, frozen=True, omit_defaults=True):
    """A step's compensation."""

    retry: Policy
    requires_result: bool = False
    copes: bool = False
    wait: Waits | None = None
    atomic: bool = False
    takes_result: bool = False
    sends: bool = False
    """It has an outbox, so a receiver can pair what it sends with the step's command."""


class Node(Struct, frozen=True, omit_defaults=True):
    """A step."""

    name: str
    after: tuple[int, ...]
    """The positions of the steps that it directly depends on. All are lower than its own."""
    retry: Policy = Policy()
    undo: Undo | None = None
    optional: bool = False
    conditional: bool = False
    each: int = 0
    """How many items run at a time, or 0 for a step without items."""
    delay: float = 0.0
    wait: Waits | None = None
    pivot: bool = False
    checkpoint: str | None = None
    child: str | None = None
    atomic: bool = False
    """It commits its outcome with its effect, so any doubt can be settled by a check."""
    shape: Any = None
    """The type of its result when the run started. The machine ignores every shape."""
    lookup: Policy | None = None
    settle: float | None = None
    """Seconds that a request which was given up is left to land. `None` is as long as it took."""
    retired: bool = False
    request_shape: str | None = None
    """Of what its body returns, if that is a request or a child's input."""
    item_shape: str | None = None

    def policy(self, role: Role) -> Policy:
        if role == UNDO and self.undo is not None:
            return self.undo.retry
        if role == LOOKUP and self.lookup is not None:
            return self.lookup
        return self.retry if role == DO else _CHECKS if role in (CHECK, REVIEW) else Policy()

    def waits(self, role: Role) -> Waits | None:
        if role == UNDO and self.undo is not None:
            return self.undo.wait
        return self.wait if role == DO else None


class Graph(Struct, frozen=True, dict=True):
    """A saga."""

    saga: str
    nodes: tuple[Node, ...]
    deadline: float | None = None
    version: int = VERSION
    input_shape: str | None = None

    @cached_property
    def as_json(self) -> bytes:
        return msgspec.json.encode(self)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {node.name: position for position, node in enumerate(self.nodes)}

    @cached_property
    def dependents(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in self.nodes]
        for position, node in enumerate(self.nodes):
            for earlier in node.after:
                found[earlier].append(position)
        return found

    @cached_property
    def pivots(self) -> list[int]:
        return [position for position, node in enumerate(self.nodes) if node.pivot]

    @cached_property
    def roots(self) -> list[int]:
        return [position for position, node in enumerate(self.nodes) if not node.after]


@lru_cache(maxsize=256)
def load_graph(data: bytes) -> Graph:
    """Equal graphs are one object, and so share all that is worked out for them."""
    graph = msgspec.json.decode(data, type=Graph)
    if graph.version > VERSION:
        raise Blocked("the run was started by a newer axil; upgrade this one")
    return graph
