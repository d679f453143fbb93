"""Unions. A member is written bare unless another member could be mistaken for it."""

from collections.abc import Callable
from typing import Any

from axil.codec.choices import Choice
from axil.codec.containers import ANY, TAGGED, Array
from axil.codec.earlier import Instance, Member
from axil.codec.records import Record
from axil.codec.scalars import Text
from axil.codec.wire import (
    TYPE,
    VALUE,
    Change,
    Misfit,
    Node,
    Reader,
    Refusal,
    Source,
    Writer,
    base_name,
    kind_of,
    tag_of,
)

_JSON = (type(None), bool, int, float, str, list, dict)


class Union(Node):
    def __init__(self, label: str) -> None:
        self.label = label
        self.members: list[Node] = []

    def prepare(self) -> None:
        """Runs once every node exists, since a member may be a type that contains this union."""
        members = self.members = list(dict.fromkeys(self._flatten(set())))
        self.kinds = tuple(dict.fromkeys(kind for node in members for kind in node.kinds))
        self.types = tuple(dict.fromkeys(cls for node in members for cls in node.types))
        self.nullable = type(None) in self.types
        others = [node for node in members if node.label != "None"]
        self.only = ANY if ANY in members else others[0] if len(others) == 1 else None
        self.verbatim = self.only.verbatim if self.only else None
        self.marks = {node: mark for node in members if (mark := self._mark(node))}
        labels = [node.label for node in self.marks]
        for label in labels:
            if labels.count(label) > 1:
                raise Refusal(
                    f"has two members named {label}, which cannot be told apart in storage; "
                    "rename one of the classes"
                )
        self.by_type = {cls: [n for n in members if cls in n.types] for cls in self.types}
        self.tiers = {cls: self._tiers(cls) for cls in (*_JSON, *TAGGED.values())}

    def _flatten(self, seen: set[Node]) -> list[Node]:
        seen.add(self)
        flat: list[Node] = []
        for node in self.members:
            if not isinstance(node, Union):
                flat.append(node)
            elif node not in seen:
                flat += node._flatten(seen)
        return flat

    def _tiers(self, cls: type) -> list[list[Node]]:
        """Who is asked about an unmarked tree: its own type, those written so, and the rest."""
        own = [node for node in self.members if cls in node.types and not node.named]
        alike = [node for node in self.members if cls in node.kinds and node not in own]
        rest = [node for node in self.members if node not in own and node not in alike]
        return [*([node] for node in own), alike, rest]

    def _mark(self, node: Node) -> Callable[[Any], Any] | None:
        others = [other for other in self.members if other is not node]
        rivals = [other for other in others if set(other.kinds) & set(node.kinds)]
        if node.named:
            # An enum of Decimals or tuples is written with their tags, whatever its rivals are.
            tagged = isinstance(node, Choice) and dict in node.kinds
            return node.mark if tagged or not all(discriminated(node, r) for r in rivals) else None
        if not rivals or isinstance(node, Choice):
            return None
        if isinstance(node, Text):
            return None if node.verbatim else node.mark
        if node.verbatim:
            return None
        if any(set(r.types) & set(node.types) for r in rivals if not r.named):
            return lambda tree: Node.mark(node, tree)
        return node.mark if isinstance(node, Array) and node.types[0] is not list else None

    def dump(self, value: Any, writer: Writer, depth: int) -> Any:
        if value is None and self.nullable:
            return None
        if self.only:
            return self.only.dump(value, writer, depth)
        own = self.by_type.get(type(value), [])
        if len(own) == 1 and not writer.loose and own[0].types != own[0].kinds:
            node, tree = own[0], own[0].dump(value, writer, depth)
        else:
            node, tree = self._dump_by_trial(value, writer, depth)
        return self.marks[node](tree) if node in self.marks else tree

    def _dump_by_trial(self, value: Any, writer: Writer, depth: int) -> tuple[Node, Any]:
        cls, start = type(value), writer.size
        if cls is dict and TYPE in value and (named := self.named_members(value[TYPE])):
            tiers = [named, *self.tiers[dict]]
        elif cls in self.tiers:
            tiers = self.tiers[cls]
        else:
            own = self.by_type.get(cls) or self.named_members(cls.__name__)
            tiers = [[node] for node in own] or [self.members]

        def attempt(node: Node) -> tuple[Any, int]:
            writer.size = start
            return node.dump(value, writer, depth), writer.size - start

        node, (tree, size) = self._choose(value, tiers, attempt, writer.memo, depth)
        writer.size = start + size
        return node, tree

    def named_members(self, name: object) -> list[Node]:
        return [node for node in self.members if node.label == name] or [
            node for node in self.members if node.named and base_name(node.label) == base_name(name)
        ]

    def load(self, tree: Any, reader: Reader, depth: int) -> Any:
        if tree is None and self.nullable:
            return None
        if self.only:
            return self.only.load(tree, reader, depth)
        cls = kind_of(tree)
        tiers = self.tiers[TAGGED.get(tag_of(tree), cls)]
        if cls is dict and TYPE in tree:
            if named := self.named_members(tree[TYPE]):
                if len(named) == 1:
                    return named[0].load(tree, reader, depth)
                tiers = [named]
            elif VALUE in tree:
                tiers = [[node] for node in self.members]
        if reader.source is Source.UNKNOWN:
            return self._load_unrecorded(tree, tiers, reader, depth)
        _, value = self._choose(
            tree, tiers, lambda node: node.load(tree, reader, depth), reader.memo, depth
        )
        if reader.source is Source.EARLIER and isinstance(value, Instance | Member):
            value.rivals = {base_name(node.label) for node in self.members if node.named}
        return value

    def _load_unrecorded(
        self, tree: Any, tiers: list[list[Node]], reader: Reader, depth: int
    ) -> Any:
        """Keeps only the changes that the chosen member found."""
        start = len(reader.changes)

        def attempt(node: Node) -> tuple[Any, list[Change]]:
            try:
                return node.load(tree, reader, depth), reader.changes[start:]
            finally:
                del reader.changes[start:]

        chosen, (value, changes) = self._choose(tree, tiers, attempt, reader.memo, depth)
        if changes:
            if any(change.lost for change in changes) and not self._is_told_apart(chosen):
                raise Misfit(
                    f"has fields that {chosen.label} lacks, and nothing says that it was one; "
                    "keep the old type in the union until its runs have ended"
                )
            reader.changes += changes
        return value

    def _is_told_apart(self, node: Node) -> bool:
        """Whether an object without a mark can be of no other class than this member."""
        others = (other for other in self.members if other is not node and dict in other.kinds)
        return all(discriminated(node, other) for other in others)

    def _choose(
        self,
        data: Any,
        tiers: list[list[Node]],
        attempt: Callable[[Node], Any],
        memo: dict[tuple[int, int], Any],
        depth: int,
    ) -> tuple[Node, Any]:
        """Each part is tried once by each union, which keeps nested unions from multiplying."""
        key = (id(data), id(self))
        known = memo.get(key)
        if known is None or known[1] != depth:
            known = (self._try(data, tiers, attempt), depth, data)
            if type(data) not in (str, int, float):
                memo[key] = known
        outcome: tuple[Node, Any] | Misfit = known[0]
        if isinstance(outcome, Misfit):
            raise Misfit(outcome.reason, *outcome.path)
        return outcome

    def _try(
        self, data: Any, tiers: list[list[Node]], attempt: Callable[[Node], Any]
    ) -> tuple[Node, Any] | Misfit:
        misfits = []
        for tier in tiers:
            fits = []
            for node in tier:
                try:
                    fits.append((node, attempt(node)))
                except Misfit as misfit:
                    misfits.append(misfit.with_traceback(None))
            if len(fits) > 1:
                least = min(_distance(node, data) for node, _ in fits)
                fits = [fit for fit in fits if _distance(fit[0], data) == least]
            if len(fits) == 1 or (fits and all(_is_typeddict(node) for node, _ in fits)):
                return fits[0]
            if fits:
                names = " and ".join(node.label for node, _ in fits)
                return Misfit(
                    f'fits both {names}; name one in a "{TYPE}" key, '
                    "or give each class a Literal field"
                )
        closest = max(misfits, key=lambda misfit: len(misfit.path))
        return Misfit(f"{closest.reason} (no member of {self.label} fits)", *closest.path)


def _is_typeddict(node: Node) -> bool:
    return isinstance(node, Record) and not node.is_class and not node.is_tuple


def _distance(node: Node, data: Any) -> tuple[int, int]:
    """How many of an object's keys a class does not know, and how many of its fields it lacks."""
    if not isinstance(node, Record) or type(data) is not dict:
        return 0, 0
    known = sum(key in node.names for key in data)
    return len(data) - known, len(node.fields) - known


def discriminated(one: Node, other: Node) -> bool:
    """Whether two classes share a Literal field whose value tells them apart."""
    if not (isinstance(one, Record) and isinstance(other, Record)) or one.is_tuple:
        return False
    theirs = {key: node for _, key, node in other.fields}
    return any(
        isinstance(mine, Choice)
        and isinstance(rival := theirs.get(key), Choice)
        and not (mine.flag or rival.flag)
        and (one.is_class or name in one.required)
        and mine.trees.keys().isdisjoint(rival.trees)
        for name, key, mine in one.fields
    )
