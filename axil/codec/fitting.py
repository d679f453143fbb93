"""Fits a value that an earlier type wrote to today's type.

The value has been read by the nodes of the type that wrote it, so each part is what it was: a
`Decimal` is no string, and the items of a `NamedTuple` have their names. A part changes its type
only where nothing is lost and there is one way to do it. Anything else is refused.
"""

from collections.abc import Collection
from decimal import Decimal
from typing import Any, Final

from axil.codec.choices import ChoiceNode
from axil.codec.containers import ANY, ARRAYS, ArrayNode, DictNode
from axil.codec.earlier import StoredInstance, StoredMember
from axil.codec.nodes import Decoding, Encoding, TypeNode
from axil.codec.records import RecordNode
from axil.codec.refusals import (
    Refusal,
    TypeChange,
    TypeMismatch,
    check_moves,
    key_path,
    maybe_renamed,
)
from axil.codec.scalars import TextNode
from axil.codec.unions import UnionNode, discriminated
from axil.codec.wire import SAME, Source, base_name, to_json

_SETS: Final = (set, frozenset)


def fit(value: Any, node: TypeNode, converted: Collection[int]) -> Any:
    """`converted` has the ids of the dicts that were instances when an event brought them."""
    fitter = _Fitter(converted)
    fitted = fitter.fit(value, node)
    check_moves(fitter.changes)
    return fitted


class _Fitter:
    def __init__(self, converted: Collection[int]) -> None:
        self._converted = converted
        self.changes: list[TypeChange] = []
        self._choices: dict[tuple[int, int], tuple[Any, Any]] = {}

    def fit(self, value: Any, node: TypeNode) -> Any:
        if isinstance(node, UnionNode):
            return self._union(value, node)
        if isinstance(node, RecordNode):
            return self._record(value, node)
        if isinstance(node, ChoiceNode):
            return self._choice(value, node)
        if isinstance(value, StoredInstance | StoredMember):
            self.changes.append(TypeChange(node.label))
            try:
                return self.fit(value.plain(), node)
            except TypeMismatch as mismatch:
                raise mismatch if mismatch.path else _other_type(value, node) from None
        if node is ANY:
            node = ANY.by_type[type(value)]
        if isinstance(node, ArrayNode) and type(value) in ARRAYS.values():
            return self._array(value, node)
        if isinstance(node, DictNode) and type(value) is dict:
            return self._mapping(value, node)
        return self._scalar(value, node)

    def _at(self, path: str, value: Any, node: TypeNode) -> Any:
        try:
            return self.fit(value, node)
        except Refusal as refusal:
            refusal.path.append(path)
            raise

    def _scalar(self, value: Any, node: TypeNode) -> Any:
        cls, wanted = type(value), node.types[0]
        if cls is wanted:
            return value
        self.changes.append(TypeChange(node.label))
        if cls is int and wanted is float:
            return value
        if cls in (int, float) and wanted is Decimal:
            return Decimal(repr(value) if cls is float else value)
        # Text spells a date or a UUID in one way. It does not say that it is base64.
        if cls is str and isinstance(node, TextNode) and str in node.kinds and wanted is not bytes:
            return node.parse(value)
        raise _other_type(value, node)

    def _array(self, value: Any, node: ArrayNode) -> Any:
        cls = type(value)
        if cls in _SETS and node.positions is not None:
            raise _other_type(value, node)
        nodes = zip(node.nodes(len(value)), value, strict=False)
        items = [self._at(f"[{n}]", item, part) for n, (part, item) in enumerate(nodes)]
        if cls not in node.types:
            self.changes.append(TypeChange(node.label))
            if cls in _SETS:  # Every reader must see the same order.
                items.sort(key=lambda item: to_json(node.item.dump(item, Encoding(), 0)))
            cls = node.types[0]
        return _gathered(cls, items, node)

    def _mapping(self, value: dict[Any, Any], node: DictNode) -> Any:
        pairs = []
        for position, (key, item) in enumerate(value.items()):
            path = key_path(key, position)
            pairs.append((self._at(path + "(key)", key, node.key), self._at(path, item, node.item)))
        return _gathered(dict, pairs, node)

    def _choice(self, value: Any, node: ChoiceNode) -> Any:
        if isinstance(value, StoredInstance):
            raise _other_type(value, node)
        if isinstance(value, StoredMember) and node.named:
            self._check_name(value, node)
            _check_member(value, node)
        elif isinstance(value, StoredMember) or node.named:
            self.changes.append(TypeChange(node.label))
        plain = value.plain() if isinstance(value, StoredMember) else value
        return node.load(ANY.dump(self.fit(plain, ANY), Encoding(), 0), Decoding(), 0)

    def _check_name(self, value: StoredInstance | StoredMember, node: TypeNode) -> None:
        """A class may have been renamed, unless its name is what told it from others."""
        if base_name(value.node.label) != (name := base_name(node.label)):
            if value.marked or name in value.rivals:
                node.check_name(value.node.label)
            self.changes.append(TypeChange(node.label, renamed=True))

    def _record(self, value: Any, node: RecordNode) -> Any:
        old = value if isinstance(value, StoredInstance) else None
        if old is not None:
            self._check_name(old, node)
            held, declared = old.extras | old.values, old.node.spellings
        elif type(value) is dict or (node.is_tuple and type(value) in (list, tuple)):
            self.changes.append(TypeChange(node.label))
            held, declared = value if type(value) is dict else node.by_position(value), {}
        else:
            raise _other_type(value, node)
        sender = old.node.sender if old else None
        state = dict(old.state) if old and sender is not Source.OUTSIDE else {}
        sources = _match({key: (key, key) for key in held} | declared, node.spellings)
        values, appeared = {}, []
        for name, _, part in node.fields:
            if name in sources:
                if sources[name] in held:
                    values[name] = self._at(f".{name}", held[sources[name]], part)
            elif name in state:  # It was an attribute, and has become a field.
                values[name] = self._at(f".{name}", state.pop(name), part)
            else:
                appeared.append(name)
        vanished = [key for key in held if key not in sources.values()]
        unexplained = [name for name in appeared if name not in node.new]
        if vanished and unexplained:
            # Unless this class cannot be meant, no other member of a union may take the value.
            error = Refusal if node.required.issubset(values) else TypeMismatch
            raise error(maybe_renamed(node.label, vanished, unexplained))
        node.check_required(values)
        renamed = old is not None and base_name(old.node.label) != base_name(node.label)
        if vanished and not (values or node.open) and (renamed or old is None):
            raise _other_type(value, node)  # Neither its name nor any field connects the two.
        if vanished or unexplained:
            doubtful = renamed or (old is None and bool(vanished))
            self.changes.append(TypeChange(node.label, vanished, unexplained, doubtful=doubtful))
        kept = [key for key in vanished if node.open and type(key) is str and key not in node.names]
        extras = {key: self._at(key_path(key, 0), held[key], ANY) for key in kept}
        if node.model is None:
            return node.bare(held, values, extras)
        state = node.model.renamed(state, {source: name for name, source in sources.items()})
        if old is not None and old.validated and sender not in (None, SAME):
            claimed = state if sender is Source.ECHO else None
            instance = node.validated(node.model.given(values, old.state), extras, claimed)
        elif id(value) in self._converted or (old and old.validated and not old.node.is_class):
            instance = node.validated(values, extras, None)
        elif old is None or not old.node.is_class or (old.node.hooked and not old.validated):
            instance = node.build(values, extras, None if node.hooked else state)
        elif node.hooked and not old.validated:
            instance = node.adopt(values, extras, state)
        else:
            instance = node.build(values, extras, state)
        if unset := [name for name in appeared if not hasattr(instance, name)]:
            reason = "is new, and a stored value is not initialised again; give it a default"
            raise TypeMismatch(reason, f".{unset[0]}")
        return instance

    def _union(self, value: Any, node: UnionNode) -> Any:
        if value is None and node.nullable:
            return None
        if node.only:
            return self.fit(value, node.only)
        # A union tries each part only once, so that nested unions do not multiply the work.
        key = (id(value), id(node))
        if key not in self._choices:
            self._choices[key] = (self._choose(value, node), value)
        outcome = self._choices[key][0]
        if isinstance(outcome, TypeMismatch):
            raise TypeMismatch(outcome.reason, *outcome.path)
        self.changes += outcome[1]
        return outcome[0]

    def _choose(self, value: Any, union: UnionNode) -> tuple[Any, list[TypeChange]] | TypeMismatch:
        """Picks the member that takes the value as it is, or else the only one that can."""
        named: list[TypeNode] = []
        if isinstance(value, StoredInstance | StoredMember):
            named = union.named_members(value.node.label)
            tiers = [named or union.members]
        else:
            own = [node for node in union.members if type(value) in node.types and not node.named]
            tiers = [own, [node for node in union.members if node not in own]]
        mismatches, start = [], len(self.changes)
        for tier in tiers:
            fits = []
            for node in tier:
                try:
                    fits.append((self.fit(value, node), self.changes[start:], node))
                except TypeMismatch as mismatch:
                    mismatches.append(mismatch.with_traceback(None))
                del self.changes[start:]
            fits = [found for found in fits if not found[1]][:1] or fits
            if any(repr(found[0]) != repr(fits[0][0]) for found in fits[1:]):
                names = " and ".join(node.label for _, _, node in fits)
                return TypeMismatch(
                    f"was stored as {_label(value)}, and fits both {names}; "
                    f"keep {_label(value)} in the union until its runs have ended"
                )
            if fits:
                fitted, changes, chosen = fits[0]
                taken = [node for _, _, node in fits]
                others = [node for node in tier if node not in taken]
                if len(named) != 1 and _is_guess(value, chosen, changes, others, mismatches):
                    return TypeMismatch(
                        f"was stored as {_label(value)}, and it is not certain that {chosen.label} "
                        f"takes its place; keep the old type in the union until its runs have ended"
                    )
                return fitted, changes
        closest = max(mismatches, key=lambda mismatch: len(mismatch.path))
        return closest if closest.path or len(mismatches) == 1 else _other_type(value, union)


def _is_guess(
    value: Any,
    chosen: TypeNode,
    changes: list[TypeChange],
    others: list[TypeNode],
    mismatches: list[TypeMismatch],
) -> bool:
    """Whether the only member that fits may do so by chance, while another one is meant."""
    if any(change.doubtful for change in changes):
        return True
    if isinstance(value, StoredInstance):
        stored = value.node.spellings
        return any(
            isinstance(other, RecordNode)
            and base_name(other.label) not in value.rivals
            and (not stored or _match(stored, other.spellings))
            and not discriminated(chosen, other)
            for other in others
        )
    if isinstance(value, StoredMember):
        names = {name for name, constant in value.node.constants.items() if constant == value.value}
        heirs = [
            node
            for node in (chosen, *others)
            if isinstance(node, ChoiceNode) and node.named and not names.isdisjoint(node.constants)
        ]
        return chosen not in heirs and bool(heirs or (names and chosen.named))
    # The value holds a class that changed its name, and another member refused only a part of it.
    return any(change.renamed for change in changes) and any(
        mismatch.path for mismatch in mismatches
    )


def _match(old: dict[Any, tuple[Any, ...]], new: dict[str, tuple[str, ...]]) -> dict[str, Any]:
    """Finds the stored field for each of today's: by its name, by `Was`, or by its alias.

    A field's spellings are its name, its key and its earlier names. The writer's earlier names
    count too, so that a deploy can be rolled back.
    """
    sources: dict[str, Any] = {name: name for name in new if name in old}
    for spelt in (lambda names: {names[0], *names[2:]}, set):
        for name, names in new.items():
            if name not in sources:
                free = (key for key in old if key not in sources.values())
                found = [key for key in free if spelt(old[key]) & spelt(names)]
                if len(found) == 1:
                    sources[name] = found[0]
    return sources


def _check_member(member: StoredMember, new: ChoiceNode) -> None:
    """Refuses a member whose value now has another name, as happens when `auto()` renumbers."""
    old, value = member.node.constants, member.value
    if member.node.flag:
        parts = [bit for bit in old.values() if bit & value and bit.bit_count() == 1]
    else:
        parts = [value]
    for part in parts:
        names = {name for name, constant in old.items() if constant == part}
        heirs = {name for name, constant in new.constants.items() if constant == part}
        if not names or names & heirs:  # A shape of format 1 has no names.
            continue
        # Nobody gives a string to another member by chance, so that member has been renamed.
        unrelated = new.constants.keys().isdisjoint(names) and old.keys().isdisjoint(heirs)
        if not (type(part) is str and heirs and unrelated):
            raise TypeMismatch(
                f"was stored as a member that {new.label} has lost, renamed or given another "
                "value; keep its name and its value, if only as an alias, until its runs have ended"
            )


def _gathered(cls: type, items: list[Any], node: TypeNode) -> Any:
    try:
        value = cls(items)
    except TypeError:
        raise TypeMismatch(f"holds what cannot be hashed, so is no {node.label}") from None
    if len(value) != len(items):
        raise TypeMismatch(
            f"has equal items, of which {node.label} would keep one; keep the old type"
        )
    return value


def _label(value: Any) -> str:
    if isinstance(value, StoredInstance | StoredMember):
        return value.node.label
    return "None" if value is None else type(value).__name__


def _other_type(value: Any, node: TypeNode) -> TypeMismatch:
    return TypeMismatch(
        f"was stored as {_label(value)}, and is now {node.label}; "
        f"declare it as {node.label} | {_label(value)} until its runs have ended"
    )
