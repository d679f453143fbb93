"""A schedule: the few places where one case departs from the run in which all goes well.

Wherever something else could happen, the case offers the alternatives by name. A schedule is a list
of those names, so it is also what a person passes to `replay=`.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Final, NamedTuple

from axil.declarations.values import suggest
from axil.errors import ConfigurationError

KINDS: Final = {
    "reject": "is refused",
    "timeout-before": "times out before its effect",
    "timeout-after": "takes effect, then times out",
    "timeout-in-flight": "times out while its request is on its way",
    "error-after": "takes effect, then raises",
    "crash": "takes effect, then its worker dies",
    "late": "succeeds only after it was given up",
    "no-answer": "is never answered",
    "lost-answer": "is answered, but the answer is lost",
    "lookup-fails": "fails before it has looked",
    "lookup-twice": "has looked, then its worker dies",
    "undo-fails": "fails before its effect",
    "undo-twice": "takes effect, then its worker dies",
    "duplicate": "is delivered twice",
    "cancel": "is cancelled",
    "deadline": "passes its deadline",
}
"""The kinds of fault, and what each does to its subject."""


class Alternative(NamedTuple):
    kind: str | None
    """The kind of fault, or `None` for what is no fault, such as another order."""
    name: str


@lru_cache(maxsize=1024)
def _choices(kinds: tuple[str, ...], subject: str) -> tuple[Alternative, ...]:
    """Name the alternatives. They are cached, since every case offers much the same ones."""
    return tuple(Alternative(kind, f"{kind} {subject}") for kind in kinds)


class Schedule:
    def __init__(self, names: Sequence[str], most_faults: int) -> None:
        self._most_faults, self.faults = most_faults, 0
        self.unused = set(names)
        self.taken: list[Alternative] = []
        self.further: list[Alternative] = []
        """The alternatives offered after the last one taken. Each makes a longer schedule."""
        self._offers: dict[str, int] = {}

    def choose(self, choices: Iterable[Alternative]) -> int | None:
        """Return the position of the alternative to take, or `None` for the default."""
        for position, choice in enumerate(choices):
            count = self._offers[choice.name] = self._offers.get(choice.name, 0) + 1
            if count > 1:
                choice = Alternative(choice.kind, f"{choice.name} #{count}")
            if choice.name in self.unused:
                self.unused.remove(choice.name)
                self.taken.append(choice)
                self.faults += choice.kind is not None
                return position
            if not self.unused:
                self.further.append(choice)
        return None

    def fault(self, kinds: Sequence[str], subject: str) -> str | None:
        """Return the fault that the schedule injects here, if it is one of these kinds."""
        position = self.choose(_choices(tuple(kinds), subject))
        return None if position is None else kinds[position]

    @property
    def spent(self) -> bool:
        """Whether this case and all longer ones have had their faults, so none need be offered."""
        return not self.unused and self.faults >= self._most_faults


def select_kinds(kinds: Iterable[str] | str | None) -> frozenset[str]:
    """The first word of a kind, such as "timeout" or "undo", stands for all that begin with it."""
    if kinds is None:
        return frozenset(KINDS)
    selected: set[str] = set()
    for given in [kinds] if isinstance(kinds, str) else kinds:
        word = "-".join(str(given).lower().replace("_", " ").split())
        found = {kind for kind in KINDS if word in (kind, kind.partition("-")[0])}
        if not found:
            hint = suggest(word, {kind: kind for kind in KINDS})
            raise ConfigurationError(f"{given!r} is not a kind of fault.{hint}")
        selected |= found
    return frozenset(selected)
