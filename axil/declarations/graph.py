"""Works out which step depends on which, from `order`, `after` and the order of definition.

Steps are numbered by definition. A set of steps is an int with one bit for each, and steps with
the same dependencies share one tuple, so that wide and long sagas both cost little.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from axil.errors import DefinitionError

Needs: TypeAlias = tuple[int, ...]


class StepOrder(NamedTuple):
    name: str
    where: str
    order: float | None
    after: Needs | None


class DependencyGraph:
    def __init__(self, nodes: Sequence[StepOrder]) -> None:
        self._nodes = nodes
        needs = _dependencies(nodes)
        self.sequence = _sort(nodes, needs, by_order=True)
        """Every step, each after all that it depends on."""
        self.needs: list[tuple[str, ...]] = [()] * len(nodes)
        """The names of each step's direct dependencies."""
        self._ancestors = [0] * len(nodes)
        shared: dict[int, tuple[int, tuple[str, ...]]] = {}
        for i in self.sequence:
            if id(needs[i]) not in shared:
                shared[id(needs[i])] = self._join(needs[i], exact=nodes[i].after is not None)
            self._ancestors[i], self.needs[i] = shared[id(needs[i])]

    def _join(self, needs: Needs, *, exact: bool) -> tuple[int, tuple[str, ...]]:
        indirect = direct = 0
        for need in needs:
            indirect |= self._ancestors[need]
            direct |= 1 << need
        names = tuple(self._nodes[n].name for n in needs if exact or not indirect >> n & 1)
        return indirect | direct, names

    def precedes(self, earlier: int, later: int) -> bool:
        return bool(self._ancestors[later] >> earlier & 1)

    def check_alone(self, barriers: dict[int, str]) -> None:
        """Checks that no step runs beside one of `barriers`, which gives the kind of each."""
        before_all_later = -1
        for position, i in reversed(list(enumerate(self.sequence))):
            if i in barriers and not (
                self._ancestors[i].bit_count() == position and before_all_later >> i & 1
            ):
                other = next(
                    self._nodes[j]
                    for j in self.sequence
                    if j != i and not self.precedes(i, j) and not self.precedes(j, i)
                )
                raise DefinitionError(
                    f"{self._nodes[i].where} is a {barriers[i]}, but {other.where} can run beside "
                    f"it. Use order or after to put {other.name!r} before or after it."
                )
            before_all_later &= self._ancestors[i]


def _dependencies(nodes: Sequence[StepOrder]) -> list[Needs]:
    """A step without `after` waits for all steps of earlier levels, however those were placed."""
    needs = [node.after or () for node in nodes]
    frontier: list[int] = []
    for level in _levels(nodes):
        if plain := [i for i in level if nodes[i].after is None]:
            shared, frontier = tuple(frontier), []
            for i in plain:
                needs[i] = shared
        frontier += level
    return needs


def _levels(nodes: Sequence[StepOrder]) -> list[list[int]]:
    plain = [i for i, node in enumerate(nodes) if node.after is None]
    ordered = [nodes[i] for i in plain if nodes[i].order is not None]
    if not ordered:
        # Steps run as defined, except that a step goes behind a later one that its `after` names.
        needs = [node.after or () for node in nodes]
        for previous, i in pairwise(plain):
            needs[i] = (previous,)
        return [[i] for i in _sort(nodes, needs, by_order=False)]
    if len(ordered) < len(plain):
        missing = next(nodes[i] for i in plain if nodes[i].order is None)
        raise DefinitionError(
            f"{missing.where} has no order, but {ordered[0].where} has one. Give every step an "
            "order or an after, or give none an order to run them as they are defined."
        )
    levels = defaultdict(list)
    for i, node in enumerate(nodes):
        if node.order is not None:
            levels[node.order].append(i)
    return [levels[order] for order in sorted(levels)]


def _sort(nodes: Sequence[StepOrder], needs: Sequence[Needs], *, by_order: bool) -> list[int]:
    """Kahn's algorithm, with one counter for all the steps that share a tuple of dependencies."""
    waiting = defaultdict(list)
    for i, group in enumerate(needs):
        waiting[id(group)].append(i)
    unmet = {key: len(needs[steps[0]]) for key, steps in waiting.items()}
    needed_by = defaultdict(list)
    for key, steps in waiting.items():
        for need in needs[steps[0]]:
            needed_by[need].append(key)
    ready: list[tuple[float, int]] = []

    def release(key: int, rank: float) -> None:
        # A step with no order ranks with the last of its dependencies.
        for i in waiting[key]:
            order = nodes[i].order
            heapq.heappush(ready, (order if by_order and order is not None else rank, i))

    for key in [key for key, count in unmet.items() if not count]:
        release(key, -math.inf)
    sequence = []
    while ready:
        rank, i = heapq.heappop(ready)
        sequence.append(i)
        for key in needed_by[i]:
            unmet[key] -= 1
            if not unmet[key]:
                release(key, rank)
    if len(sequence) < len(nodes):
        raise _cycle(nodes, needs, set(sequence))
    return sequence


def _cycle(nodes: Sequence[StepOrder], needs: Sequence[Needs], done: set[int]) -> DefinitionError:
    path: dict[int, int] = {}
    i = next(i for i in range(len(nodes)) if i not in done)
    while i not in path:
        path[i] = len(path)
        i = next(need for need in needs[i] if need not in done)
    loop = [nodes[j] for j in (*list(path)[path[i] :], i)]
    culprit = next(node for node in loop if node.after)
    return DefinitionError(
        f"{culprit.where} is in a cycle: {' after '.join(repr(node.name) for node in loop)}. "
        "Change an after, or an order, to break it."
    )
