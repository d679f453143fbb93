"""Unions. A member is written bare unless another member could be mistaken for it."""

from collections.abc import Callable
from typing import Any

from axil.codec.choices import ChoiceNode
from axil.codec.containers import ANY, TAGGED, ArrayNode
from axil.codec.earlier import StoredInstance, StoredMember
from axil.codec.nodes import Decoding, Encoding, TypeNode
from axil.codec.records import RecordNode
from axil.codec.refusals import Refusal, TypeChange, TypeMismatch
from axil.codec.scalars import TextNode
from axil.codec.wire import TYPE, VALUE, Source, base_name, kind_of, tag_of

_JSON = (type(None), bool, int, float, str, list, dict)


class UnionNode(TypeNode):
    def __init__(self, label: str) -> None:
        self.label = label
        self.members: list[TypeNode] = []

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

    def _flatten(self, seen: set[TypeNode]) -> list[TypeNode]:
        seen.add(self)
        flat: list[TypeNode] = []
        for node in self.members:
            if not isinstance(node, UnionNode):
                flat.append(node)
            elif node not in seen:
                flat += node._flatten(seen)
        return flat

    def _tiers(self, cls: type) -> list[list[TypeNode]]:
        """Groups the members to try for a tree: its own type, those written so, and the rest."""
        own = [node for node in self.members if cls in node.types and not node.named]
        alike = [node for node in self.members if cls in node.kinds and node not in own]
        rest = [node for node in self.members if node not in own and node not in alike]
        return [*([node] for node in own), alike, rest]

    def _mark(self, node: TypeNode) -> Callable[[Any], Any] | None:
        others = [other for other in self.members if other is not node]
        rivals = [other for other in others if set(other.kinds) & set(node.kinds)]
        if node.named:
            # An enum of Decimals or tuples is written with their tags, whatever its rivals are.
            tagged = isinstance(node, ChoiceNode) and dict in node.kinds
            return node.mark if tagged or not all(discriminated(node, r) for r in rivals) else None
        if not rivals or isinstance(node, ChoiceNode):
            return None
        if isinstance(node, TextNode):
            return None if node.verbatim else node.mark
        if node.verbatim:
            return None
        if any(set(r.types) & set(node.types) for r in rivals if not r.named):
            return lambda tree: TypeNode.mark(node, tree)
        return node.mark if isinstance(node, ArrayNode) and node.types[0] is not list else None

    def dump(self, value: Any, encoding: Encoding, depth: int) -> Any:
        if value is None and self.nullable:
            return None
        if self.only:
            return self.only.dump(value, encoding, depth)
        own = self.by_type.get(type(value), [])
        if len(own) == 1 and not encoding.loose and own[0].types != own[0].kinds:
            node, tree = own[0], own[0].dump(value, encoding, depth)
        else:
            node, tree = self._dump_by_trial(value, encoding, depth)
        return self.marks[node](tree) if node in self.marks else tree

    def _dump_by_trial(self, value: Any, encoding: Encoding, depth: int) -> tuple[TypeNode, Any]:
        cls, start = type(value), encoding.size
        if cls is dict and TYPE in value and (named := self.named_members(value[TYPE])):
            tiers = [named, *self.tiers[dict]]
        elif cls in self.tiers:
            tiers = self.tiers[cls]
        else:
            own = self.by_type.get(cls) or self.named_members(cls.__name__)
            tiers = [[node] for node in own] or [self.members]

        def attempt(node: TypeNode) -> tuple[Any, int]:
            encoding.size = start
            return node.dump(value, encoding, depth), encoding.size - start

        node, (tree, size) = self._choose(value, tiers, attempt, encoding.memo, depth)
        encoding.size = start + size
        return node, tree

    def named_members(self, name: object) -> list[TypeNode]:
        return [node for node in self.members if node.label == name] or [
            node for node in self.members if node.named and base_name(node.label) == base_name(name)
        ]

    def load(self, tree: Any, decoding: Decoding, depth: int) -> Any:
        if tree is None and self.nullable:
            return None
        if self.only:
            return self.only.load(tree, decoding, depth)
        cls = kind_of(tree)
        tiers = self.tiers[TAGGED.get(tag_of(tree), cls)]
        if cls is dict and TYPE in tree:
            if named := self.named_members(tree[TYPE]):
                if len(named) == 1:
                    return named[0].load(tree, decoding, depth)
                tiers = [named]
            elif VALUE in tree:
                tiers = [[node] for node in self.members]
        if decoding.source is Source.UNKNOWN:
            return self._load_unrecorded(tree, tiers, decoding, depth)
        _, value = self._choose(
            tree, tiers, lambda node: node.load(tree, decoding, depth), decoding.memo, depth
        )
        if decoding.source is Source.EARLIER and isinstance(value, StoredInstance | StoredMember):
            value.rivals = {base_name(node.label) for node in self.members if node.named}
        return value

    def _load_unrecorded(
        self, tree: Any, tiers: list[list[TypeNode]], decoding: Decoding, depth: int
    ) -> Any:
        """Keeps only the changes that the chosen member found."""
        start = len(decoding.changes)

        def attempt(node: TypeNode) -> tuple[Any, list[TypeChange]]:
            try:
                return node.load(tree, decoding, depth), decoding.changes[start:]
            finally:
                del decoding.changes[start:]

        chosen, (value, changes) = self._choose(tree, tiers, attempt, decoding.memo, depth)
        if changes:
            if any(change.lost for change in changes) and not self._is_told_apart(chosen):
                raise TypeMismatch(
                    f"has fields that {chosen.label} lacks, and nothing says that it was one; "
                    "keep the old type in the union until its runs have ended"
                )
            decoding.changes += changes
        return value

    def _is_told_apart(self, node: TypeNode) -> bool:
        """Whether an object without a mark can be of no other class than this member."""
        others = (other for other in self.members if other is not node and dict in other.kinds)
        return all(discriminated(node, other) for other in others)

    def _choose(
        self,
        data: Any,
        tiers: list[list[TypeNode]],
        attempt: Callable[[TypeNode], Any],
        memo: dict[tuple[int, int], Any],
        depth: int,
    ) -> tuple[TypeNode, Any]:
        """A union tries each part only once, so that nested unions do not multiply the work."""
        key = (id(data), id(self))
        known = memo.get(key)
        if known is None or known[1] != depth:
            known = (self._try(data, tiers, attempt), depth, data)
            if type(data) not in (str, int, float):
                memo[key] = known
        outcome: tuple[TypeNode, Any] | TypeMismatch = known[0]
        if isinstance(outcome, TypeMismatch):
            raise TypeMismatch(outcome.reason, *outcome.path)
        return outcome

    def _try(
        self, data: Any, tiers: list[list[TypeNode]], attempt: Callable[[TypeNode], Any]
    ) -> tuple[TypeNode, Any] | TypeMismatch:
        mismatches = []
        for tier in tiers:
            fits = []
            for node in tier:
                try:
                    fits.append((node, attempt(node)))
                except TypeMismatch as mismatch:
                    mismatches.append(mismatch.with_traceback(None))
            if len(fits) > 1:
                least = min(_distance(node, data) for node, _ in fits)
                fits = [fit for fit in fits if _distance(fit[0], data) == least]
            if len(fits) == 1 or (fits and all(_is_typeddict(node) for node, _ in fits)):
                return fits[0]
            if fits:
                names = " and ".join(node.label for node, _ in fits)
                return TypeMismatch(
                    f'fits both {names}; name one in a "{TYPE}" key, '
                    "or give each class a Literal field"
                )
        closest = max(mismatches, key=lambda mismatch: len(mismatch.path))
        return TypeMismatch(f"{closest.reason} (no member of {self.label} fits)", *closest.path)


def _is_typeddict(node: TypeNode) -> bool:
    return isinstance(node, RecordNode) and not node.is_class and not node.is_tuple


def _distance(node: TypeNode, data: Any) -> tuple[int, int]:
    """How many of an object's keys a class does not know, and how many of its fields it lacks."""
    if not isinstance(node, RecordNode) or type(data) is not dict:
        return 0, 0
    known = sum(key in node.names for key in data)
    return len(data) - known, len(node.fields) - known


def discriminated(one: TypeNode, other: TypeNode) -> bool:
    """Whether two classes share a Literal field whose value tells them apart."""
    if not (isinstance(one, RecordNode) and isinstance(other, RecordNode)) or one.is_tuple:
        return False
    theirs = {key: node for _, key, node in other.fields}
    return any(
        isinstance(mine, ChoiceNode)
        and isinstance(rival := theirs.get(key), ChoiceNode)
        and not (mine.flag or rival.flag)
        and (one.is_class or name in one.required)
        and mine.trees.keys().isdisjoint(rival.trees)
        for name, key, mine in one.fields
    )
