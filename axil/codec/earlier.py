"""Instances and enum members as an earlier type stored them, before they are fitted to today's."""

from typing import TYPE_CHECKING, Any

import attrs

if TYPE_CHECKING:
    from axil.codec.choices import Choice
    from axil.codec.records import Record


@attrs.define(eq=False)
class Instance:
    node: "Record"
    values: dict[str, Any]
    extras: dict[str, Any]
    state: dict[str, Any]
    validated: bool
    """Whether it was stored with the proof that its class's code had run."""
    marked: bool = False
    """Whether a union stored it with the name of its class."""
    rivals: set[str] = attrs.field(factory=set)
    """The names of the classes of that union."""

    def plain(self) -> Any:
        return self.node.bare((), self.values, self.extras)


@attrs.define(eq=False)
class Member:
    node: "Choice"
    value: Any
    marked: bool = False
    rivals: set[str] = attrs.field(factory=set)

    def plain(self) -> Any:
        return self.value


def as_marked(value: Any) -> Any:
    if isinstance(value, Instance | Member):
        value.marked = True
    return value
