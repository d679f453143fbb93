"""Fits a value that an earlier type wrote to today's type.

The value has been read by the nodes of the type that wrote it, so each part is what it was: a
`Decimal` is no string, and the items of a `NamedTuple` have their names. A part changes its type
only where nothing is lost and there is one way to do it. Anything else is refused.
"""

from collections.abc import Collection
from decimal import Decimal
from typing import Any, Final

from axil.codec.choices import Choice
from axil.codec.containers import ANY, ARRAYS, Array, Mapping
from axil.codec.earlier import Instance, Member
from axil.codec.records import Record
from axil.codec.renames import check_moves, maybe_renamed
from axil.codec.scalars import Text
from axil.codec.unions import Union, discriminated
from axil.codec.wire import (
    SAME,
    Change,
    Misfit,
    Node,
    Reader,
    Refusal,
    Source,
    Writer,
    base_name,
    key_path,
    to_json,
)

_SETS: Final = (set, frozenset)


def fit(value: Any, node: Node, converted: Collection[int]) -> Any:
    """`converted` has the ids of the dicts that were instances when an event brought them."""
    fitter = _Fitter(converted)
    fitted = fitter.fit(value, node)
    check_moves(fitter.changes)
    return fitted


class _Fitter:
    def __init__(self, converted: Collection[int]) -> None:
        self._converted = converted
        self.changes: list[Change] = []
        self._choices: dict[tuple[int, int], tuple[Any, Any]] = {}

    def fit(self, value: Any, node: Node) -> Any:
        if isinstance(node, Union):
            return self._union(value, node)
        if isinstance(node, Record):
            return self._record(value, node)
        if isinstance(node, Choice):
            return self._choice(value, node)
        if isinstance(value, Instance | Member):
            self.changes.append(Change(node.label))
            try:
                return self.fit(value.plain(), node)
            except Misfit as misfit:
                raise misfit if misfit.path else _other_type(value, node) from None
        if node is ANY:
            node = ANY.by_type[type(value)]
        if isinstance(node, Array) and type(value) in ARRAYS.values():
            return self._array(value, node)
        if isinstance(node, Mapping) and type(value) is dict:
            return self._mapping(value, node)
        return self._scalar(value, node)

    def _at(self, path: str, value: Any, node: Node) -> Any:
        try:
            return self.fit(value, node)
        except Refusal as refusal:
            refusal.path.append(path)
            raise

    def _scalar(self, value: Any, node: Node) -> Any:
        cls, wanted = type(value), node.types[0]
        if cls is wanted:
            return value
        self.changes.append(Change(node.label))
        if cls is int and wanted is float:
            return value
        if cls in (int, float) and wanted is Decimal:
            return Decimal(repr(value) if cls is float else value)
        # Text spells a date or a UUID in one way. It does not say that it is base64.
        if cls is str and isinstance(node, Text) and str in node.kinds and wanted is not bytes:
            return node.parse(value)
        raise _other_type(value, node)

    def _array(self, value: Any, node: Array) -> Any:
        cls = type(value)
        if cls in _SETS and node.positions is not None:
            raise _other_type(value, node)
        nodes = zip(node.nodes(len(value)), value, strict=False)
        items = [self._at(f"[{n}]", item, part) for n, (part, item) in enumerate(nodes)]
        if cls not in node.types:
            self.changes.append(Change(node.label))
            if cls in _SETS:  # Every reader must see the same order.
                items.sort(key=lambda item: to_json(node.item.dump(item, Writer(), 0)))
            cls = node.types[0]
        return _gathered(cls, items, node)

    def _mapping(self, value: dict[Any, Any], node: Mapping) -> Any:
        pairs = []
        for position, (key, item) in enumerate(value.items()):
            path = key_path(key, position)
            pairs.append((self._at(path + "(key)", key, node.key), self._at(path, item, node.item)))
        return _gathered(dict, pairs, node)

    def _choice(self, value: Any, node: Choice) -> Any:
        if isinstance(value, Instance):
            raise _other_type(value, node)
        if isinstance(value, Member) and node.named:
            self._check_name(value, node)
            _check_member(value, node)
        elif isinstance(value, Member) or node.named:
            self.changes.append(Change(node.label))
        return node.load(ANY.dump(self.fit(_plain(value), ANY), Writer(), 0), Reader(), 0)

    def _check_name(self, value: Instance | Member, node: Node) -> None:
        """A class may have been renamed, unless its name is what told it from others."""
        if base_name(value.node.label) != (name := base_name(node.label)):
            if value.marked or name in value.rivals:
                node.check_name(value.node.label)
            self.changes.append(Change(node.label, renamed=True))

    def _record(self, value: Any, node: Record) -> Any:
        old = value if isinstance(value, Instance) else None
        if old is not None:
            self._check_name(old, node)
            held, declared = old.extras | old.values, old.node.spellings
        elif type(value) is dict or (node.is_tuple and type(value) in (list, tuple)):
            self.changes.append(Change(node.label))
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
            error = Refusal if node.required.issubset(values) else Misfit
            raise error(maybe_renamed(node.label, vanished, unexplained))
        node.check_required(values)
        renamed = old is not None and base_name(old.node.label) != base_name(node.label)
        if vanished and not (values or node.open) and (renamed or old is None):
            raise _other_type(value, node)  # Neither its name nor any field connects the two.
        if vanished or unexplained:
            doubtful = renamed or (old is None and bool(vanished))
            self.changes.append(Change(node.label, vanished, unexplained, doubtful=doubtful))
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
            raise Misfit(reason, f".{unset[0]}")
        return instance

    def _union(self, value: Any, node: Union) -> Any:
        if value is None and node.nullable:
            return None
        if node.only:
            return self.fit(value, node.only)
        # Each part is tried once by each union, which keeps nested unions from multiplying.
        key = (id(value), id(node))
        if key not in self._choices:
            self._choices[key] = (self._choose(value, node), value)
        outcome = self._choices[key][0]
        if isinstance(outcome, Misfit):
            raise Misfit(outcome.reason, *outcome.path)
        self.changes += outcome[1]
        return outcome[0]

    def _choose(self, value: Any, union: Union) -> tuple[Any, list[Change]] | Misfit:
        """The member that takes the value as it is, or else the only one that can take it."""
        named: list[Node] = []
        if isinstance(value, Instance | Member):
            named = union.named_members(value.node.label)
            tiers = [named or union.members]
        else:
            own = [node for node in union.members if type(value) in node.types and not node.named]
            tiers = [own, [node for node in union.members if node not in own]]
        misfits, start = [], len(self.changes)
        for tier in tiers:
            fits = []
            for node in tier:
                try:
                    fits.append((self.fit(value, node), self.changes[start:], node))
                except Misfit as misfit:
                    misfits.append(misfit.with_traceback(None))
                del self.changes[start:]
            fits = [found for found in fits if not found[1]][:1] or fits
            if any(repr(found[0]) != repr(fits[0][0]) for found in fits[1:]):
                names = " and ".join(node.label for _, _, node in fits)
                return Misfit(
                    f"was stored as {_label(value)}, and fits both {names}; "
                    f"keep {_label(value)} in the union until its runs have ended"
                )
            if fits:
                fitted, changes, chosen = fits[0]
                taken = [node for _, _, node in fits]
                others = [node for node in tier if node not in taken]
                if len(named) != 1 and _is_guess(value, chosen, changes, others, misfits):
                    return Misfit(
                        f"was stored as {_label(value)}, and it is not certain that {chosen.label} "
                        f"takes its place; keep the old type in the union until its runs have ended"
                    )
                return fitted, changes
        closest = max(misfits, key=lambda misfit: len(misfit.path))
        return closest if closest.path or len(misfits) == 1 else _other_type(value, union)


def _is_guess(
    value: Any, chosen: Node, changes: list[Change], others: list[Node], misfits: list[Misfit]
) -> bool:
    """Whether the only member that fits may do so by chance, while another one is meant."""
    if any(change.doubtful for change in changes):
        return True
    if isinstance(value, Instance):
        stored = value.node.spellings
        return any(
            isinstance(other, Record)
            and base_name(other.label) not in value.rivals
            and (not stored or _match(stored, other.spellings))
            and not discriminated(chosen, other)
            for other in others
        )
    if isinstance(value, Member):
        names = {name for name, constant in value.node.constants.items() if constant == value.value}
        heirs = [
            node
            for node in (chosen, *others)
            if isinstance(node, Choice) and node.named and not names.isdisjoint(node.constants)
        ]
        return chosen not in heirs and bool(heirs or (names and chosen.named))
    # It holds a class that changed its name, and another member refused only a part of it.
    return any(change.renamed for change in changes) and any(misfit.path for misfit in misfits)


def _match(old: dict[Any, tuple[Any, ...]], new: dict[str, tuple[str, ...]]) -> dict[str, Any]:
    """The stored field that each of today's is: by its name, by `Was`, or by its alias.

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


def _check_member(member: Member, new: Choice) -> None:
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
            raise Misfit(
                f"was stored as a member that {new.label} has lost, renamed or given another "
                "value; keep its name and its value, if only as an alias, until its runs have ended"
            )


def _gathered(cls: type, items: list[Any], node: Node) -> Any:
    try:
        value = cls(items)
    except TypeError:
        raise Misfit(f"holds what cannot be hashed, so is no {node.label}") from None
    if len(value) != len(items):
        raise Misfit(f"has equal items, of which {node.label} would keep one; keep the old type")
    return value


def _plain(value: Any) -> Any:
    return value.plain() if isinstance(value, Member) else value


def _label(value: Any) -> str:
    if isinstance(value, Instance | Member):
        return value.node.label
    return "None" if value is None else type(value).__name__


def _other_type(value: Any, node: Node) -> Misfit:
    return Misfit(
        f"was stored as {_label(value)}, and is now {node.label}; "
        f"declare it as {node.label} | {_label(value)} until its runs have ended"
    )
