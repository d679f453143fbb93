"""Instances and enum members as an earlier type stored them, before they are fitted to today's."""

from typing import TYPE_CHECKING, Any

import attrs

if TYPE_CHECKING:
    from axil.codec.choices import ChoiceNode
    from axil.codec.records import RecordNode


@attrs.define(eq=False)
class StoredInstance:
    node: "RecordNode"
    values: dict[str, Any]
    extras: dict[str, Any]
    state: dict[str, Any]
    validated: bool
    """Whether the instance was stored with the mark that its class's code had run."""
    marked: bool = False
    """Whether a union stored the instance with the name of its class."""
    rivals: set[str] = attrs.field(factory=set)
    """The names of the classes of that union."""

    def plain(self) -> Any:
        return self.node.bare((), self.values, self.extras)


@attrs.define(eq=False)
class StoredMember:
    node: "ChoiceNode"
    value: Any
    marked: bool = False
    rivals: set[str] = attrs.field(factory=set)

    def plain(self) -> Any:
        return self.value


def as_marked(value: Any) -> Any:
    if isinstance(value, StoredInstance | StoredMember):
        value.marked = True
    return value
