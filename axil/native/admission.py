"""Decides which calls may start: as many as the worker has slots, in the order of asking."""

from collections import OrderedDict
from typing import Protocol


class Asker(Protocol):
    def grant_slot(self) -> None: ...


class Slots:
    def __init__(self, count: int) -> None:
        self.free = count
        """It is below zero while a step that lent its slot to another run has gone on without
        it."""
        self.waiting: OrderedDict[Asker, None] = OrderedDict()

    def want(self, asker: Asker) -> None:
        self.waiting[asker] = None
        self.give(0)

    def give(self, count: int) -> None:
        """Return slots or, with a negative count, take them."""
        self.free += count
        while self.waiting and self.free > 0:
            self.free -= 1
            self.waiting.popitem(last=False)[0].grant_slot()
