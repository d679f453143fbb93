"""Types with named fields: classes, `TypedDict` and `NamedTuple`."""

import contextlib
from collections.abc import Sequence
from typing import Any

from axil.codec.classes import MISSING, ClassModel, checked_model, model_of
from axil.codec.containers import ANY, TAGGED
from axil.codec.earlier import StoredInstance, as_marked
from axil.codec.nodes import ContainerNode, Decoding, Encoding, TypeNode
from axil.codec.refusals import Refusal, TypeChange, TypeMismatch, key_path, maybe_renamed, too_deep
from axil.codec.scalars import STR
from axil.codec.wire import MAX_DEPTH, PREFIX, SAME, STATE, TYPE, VALUE, Shape, Source, tag_of


class RecordNode(ContainerNode):
    """A class, a TypedDict or a NamedTuple. Without `cls`, its values are dicts or tuples."""

    named = True

    def __init__(self, shape: Shape, cls: Any) -> None:
        self.label, self.cls = shape["name"], cls
        self.is_class, self.is_tuple = shape["kind"] == "class", shape["kind"] == "namedtuple"
        self.hooked, self.open = shape.get("hooked", False), shape.get("open", False)
        describe = checked_model if shape.get("checked") else model_of
        self.model: ClassModel | None = describe(cls) if cls and self.is_class else None
        self.sender = Source[shape["sender"]] if "sender" in shape else None
        """Who sent the JSON, if a process without the class stored it as it came."""
        self.kinds = (list,) if self.is_tuple else (dict,)
        self.types = (cls,) if cls else (tuple,) if self.is_tuple else (dict,)
        self.fields: list[tuple[str, str, TypeNode]] = []  # Each has its name, key and node.
        fields = shape["fields"]
        self.required = {field["name"] for field in fields if field["required"]}
        self.names = {f["name"]: f["name"] for f in fields} | {f["key"]: f["name"] for f in fields}
        self.new = {field["name"] for field in fields if None in field.get("was", ())}
        self.spellings: dict[str, tuple[str, ...]] = {
            f["name"]: (f["name"], f["key"], *filter(None, f.get("was", ()))) for f in fields
        }
        """Each field's name, its key, and the names that it had."""
        self.names |= {old: name for name, known in self.spellings.items() for old in known[2:]}
        self.overhead = 1 + sum(len(f["key"]) + 4 for f in fields if f["required"])

    def dump_parts(self, value: Any, encoding: Encoding, depth: int) -> Any:
        model = self.model
        if model is None or type(value) is not self.cls:
            return self._dump_other(value, encoding, depth)
        encoding.size += self.overhead
        tree = {}
        try:
            for name, key, node in self.fields:
                item = getattr(value, name, MISSING)
                if item is not MISSING:
                    tree[key] = node.dump(item, encoding, depth)
                elif name in self.required:
                    raise TypeMismatch("is not set; give it a value")
        except Refusal as refusal:
            refusal.path.append(f".{name}")
            raise
        if extras := model.extras(value):
            self._dump_extras(extras, tree, encoding, depth)
        self._dump_state(model, value, tree, encoding, depth)
        return tree

    def _dump_other(self, value: Any, encoding: Encoding, depth: int) -> Any:
        cls: Any = type(value)
        classless = self.cls is None
        model = model_of(cls) if classless and self.is_class else None
        if model:
            values = {
                f.name: getattr(value, f.name) for f in model.fields if hasattr(value, f.name)
            }
            extras = model.extras(value)
        elif cls is dict and (classless or encoding.loose):
            if TYPE in value:
                self.check_name(value[TYPE])
            values, extras = self._split(value)
            extras.pop(TYPE, None)
        elif self.is_tuple and (
            cls is self.cls
            or (classless and isinstance(value, tuple))
            or (encoding.loose and cls in (list, tuple))
        ):
            values, extras = self.by_position(value), {}
        else:
            raise self.wrong(value)
        self.check_required(values)
        encoding.size += 1 if self.is_tuple else self.overhead
        tree = {}
        try:
            for name, key, node in self.fields:
                if name in values:
                    tree[key] = node.dump(values.pop(name), encoding, depth)
        except Refusal as refusal:
            refusal.path.append(f".{name}")
            raise
        self._dump_extras(values | extras, tree, encoding, depth)
        if model:
            self._dump_state(model, value, tree, encoding, depth)
        if self.is_tuple and all(key in tree for _, key, _ in self.fields[: len(tree)]):
            return list(tree.values())
        return tree

    def _dump_extras(
        self, extras: dict[Any, Any], tree: Any, encoding: Encoding, depth: int
    ) -> None:
        for key, item in extras.items():
            try:
                if not self.open or key in self.names or str(key).startswith(PREFIX):
                    known = ", ".join(key for _, key, _ in self.fields) or "none"
                    raise TypeMismatch(
                        f"is not a field of {self.label}, which has {known}; remove it"
                    )
                tree[STR.dump(key, encoding, depth)] = ANY.dump(item, encoding, depth)
            except Refusal as refusal:
                refusal.path.append(key_path(key, len(tree)))
                raise

    def _dump_state(
        self, model: ClassModel, value: Any, tree: Any, encoding: Encoding, depth: int
    ) -> None:
        state = model.state(value)
        if state or model.hooked:
            stored = tree[STATE] = {}
            for name, item in state.items():
                try:
                    stored[name] = ANY.dump(item, encoding, depth)
                except Refusal as refusal:
                    refusal.reason += f" (as a field of {self.label}, which {name} is not)"
                    refusal.path.append(f".{name}")
                    raise

    def _split(self, data: dict[Any, Any]) -> tuple[dict[str, Any], dict[Any, Any]]:
        """Splits an object into the fields, spelt by key or by name, and the rest."""
        values, rest = {}, {}
        for key, item in data.items():
            name = self.names.get(key)
            if name is None:
                rest[key] = item
            elif name in values:
                raise TypeMismatch(
                    "is given under both its name and its alias; remove one", f".{name}"
                )
            else:
                values[name] = item
        return values, rest

    def by_position(self, items: Any) -> dict[str, Any]:
        if len(items) > len(self.fields):
            raise TypeMismatch(f"has {len(items)} items, but {self.label} has {len(self.fields)}")
        return {name: item for (name, _, _), item in zip(self.fields, items, strict=False)}

    def check_required(self, values: dict[str, Any]) -> None:
        if not self.required.issubset(values):
            missing = ", ".join(sorted(self.required.difference(values)))
            raise TypeMismatch(
                f"lacks {missing}, which {self.label} requires; add it, or a default"
            )

    def load(self, tree: Any, decoding: Decoding, depth: int) -> Any:
        if depth >= MAX_DEPTH:
            raise too_deep()
        if self.is_tuple and type(items := _untuple(tree)) is list:
            tree = dict(zip(self.names, self.by_position(items).values(), strict=False))
        if type(tree) is not dict or VALUE in tree:
            return self.load_other(tree, decoding, depth)
        if TYPE in tree:
            self.check_name(tree[TYPE])
        values: dict[str, Any] = {}
        extras: dict[str, Any] = {}
        state: dict[str, Any] = {}
        stored = tree.get(STATE)
        # `keep_marks` writes `true`, which says nothing about the code of this class.
        has_state = STATE in tree and not (stored is True and self.is_class)
        below = depth + 1
        try:
            for name, key, node in self.fields:
                item = tree.get(key, MISSING)
                if type(item) is node.verbatim:
                    values[name] = item
                    continue
                if item is MISSING:
                    spelt = (s for s in self.spellings[name] if s in tree and self.names[s] == name)
                    item = tree.get(next(spelt, None), MISSING)
                if item is MISSING and type(stored) is dict:
                    item = stored.get(name, MISSING)  # The field was an attribute then.
                if item is not MISSING:
                    values[name] = node.load(item, decoding, below)
        except Refusal as refusal:
            refusal.path.append(f".{name}")
            raise
        source = decoding.source
        unknown: Sequence[str] = ()
        if stored or len(values) != len(tree):
            if tag_of(tree) in TAGGED:
                return self.load_other(tree, decoding, depth)
            unknown = [key for key in tree if key not in self.names and not key.startswith(PREFIX)]
            if unknown:
                self._check_unknown(unknown, values, source)
            if self.open:
                extras = {key: ANY.load(tree[key], decoding, below) for key in unknown}
            if type(stored) is dict and source is not Source.OUTSIDE:
                caches = self.model.caches if self.model else ()
                rest = (name for name in stored if name not in values and name not in caches)
                state = {name: ANY.load(stored[name], decoding, below) for name in rest}
        if len(values) != len(self.fields):
            self.check_required(values)
        if source is not SAME:
            if source is Source.EARLIER:
                return StoredInstance(self, values, extras, state, has_state, marked=TYPE in tree)
            if source is Source.UNKNOWN:
                lost = () if self.open else unknown
                gained = sorted(self.spellings.keys() - values - self.new)
                if lost or gained:
                    decoding.changes.append(TypeChange(self.label, lost, gained))
                if self.hooked and not has_state:
                    return self.adopt(values, extras, state)
            elif self.model and has_state:
                claimed = state if source is Source.ECHO else None
                return self.validated(self.model.given(values, stored), extras, claimed)
        if self.model is None:
            return self.bare(tree, values, extras)
        return self.build(values, extras, None if self.hooked and not has_state else state)

    def load_other(self, tree: Any, decoding: Decoding, depth: int) -> Any:
        return as_marked(super().load_other(tree, decoding, depth))

    def _check_unknown(self, keys: Sequence[str], values: dict[str, Any], source: Source) -> None:
        """Keys that are no fields are passed over, unless they show that something is amiss."""
        if source is Source.EARLIER and not (self.open or self.sender):
            raise TypeMismatch(f"has fields that {self.label} did not have when it was stored")
        if source is Source.UNKNOWN and (absent := self.spellings.keys() - values - self.new):
            raise TypeMismatch(maybe_renamed(self.label, keys, absent))

    def build(self, values: dict[str, Any], extras: dict[str, Any], state: Any) -> Any:
        """Restores an instance with its `state`, or constructs one if `state` is `None`."""
        assert self.model is not None
        try:
            if state is None:
                return self.model.construct(values, extras)
            return self.model.restore(values, extras, state)
        except Refusal:
            raise
        except Exception as error:
            # The error's own message may quote the value.
            reason = f"was refused by {self.label} with {type(error).__name__}; correct the data"
            raise TypeMismatch(reason) from None

    def adopt(self, values: dict[str, Any], extras: dict[str, Any], state: dict[str, Any]) -> Any:
        """Makes an instance that was stored before its class had any code to run.

        That code may set attributes which the class now needs. It may neither change the stored
        fields nor refuse them.
        """
        with contextlib.suppress(TypeMismatch):
            instance, changed = self._construct_copy(values, extras)
            if changed is None:
                return instance
        return self.build(values, extras, state)

    def validated(
        self, values: dict[str, Any], extras: dict[str, Any], state: dict[str, Any] | None
    ) -> Any:
        """Makes an instance from a message which claims, with no proof, that it was validated.

        The class's code runs, so what it refuses is refused. But if the claim is true, a converter
        that changes its own output would change it twice. Only a message that may be our own comes
        with its `state`, and keeps such a field as it is.
        """
        if not self.hooked:
            return self.build(values, extras, state or {})
        instance, changed = self._construct_copy(values, extras)
        if changed is not None:
            converted = {name: getattr(instance, name) for name in values}
            with contextlib.suppress(TypeMismatch):
                if self._construct_copy(converted, extras)[1] is None:
                    return instance
        if state is not None:
            return self.build(values, extras, state)
        if changed is not None:
            raise TypeMismatch(
                f"is changed by {self.label} each time that it is validated, and comes with "
                f"{STATE}, so it may have been changed already; send plain data for it, or "
                "keep the type that stored it until its runs have ended",
                f".{changed}",
            )
        return instance

    def _construct_copy(
        self, values: dict[str, Any], extras: dict[str, Any]
    ) -> tuple[Any, str | None]:
        """Constructs from a copy of `values`, and also returns a field that the class changed."""
        nodes = {name: node for name, _, node in self.fields if name in values}
        trees = {name: node.dump(values[name], Encoding(), 0) for name, node in nodes.items()}
        copies = {name: node.load(trees[name], Decoding(), 0) for name, node in nodes.items()}
        instance = self.build(copies, extras, None)
        for name, node in nodes.items():
            with contextlib.suppress(TypeMismatch):
                if node.dump(getattr(instance, name, MISSING), Encoding(), 0) == trees[name]:
                    continue
            return instance, name
        return instance, None

    def bare(self, tree: Any, values: dict[str, Any], extras: dict[str, Any]) -> Any:
        """Makes the value of a type that has no code to run. A dict keeps the order of `tree`."""
        if self.is_tuple:
            return self.cls(**values) if self.cls else tuple(values.values())
        found = {key: values[name] for name, key, _ in self.fields if name in values} | extras
        return {key: found[key] for key in tree if key in found} | found

    def mark(self, tree: Any) -> Any:
        return {TYPE: self.label, **tree} if type(tree) is dict else super().mark(tree)


def _untuple(tree: Any) -> Any:
    return tree.get(PREFIX + "tuple", tree) if type(tree) is dict else tree
