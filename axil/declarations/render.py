"""A spec as JSON-ready data, and a saga as a diagram."""

import re
from collections.abc import Iterator
from itertools import count
from typing import Any, Literal, NamedTuple, TypeAlias

import attrs

from axil.declarations.compatibility import show
from axil.declarations.functions import title
from axil.declarations.spec import (
    CompensationSpec,
    SagaSpec,
    ServiceSpec,
    StepSpec,
    SubscriptionSpec,
    Wait,
)

FORMAT = 1

BoxShape: TypeAlias = Literal[
    "step", "undo", "lookup", "retired", "wait", "checkpoint", "pivot", "child", "event"
]
Style: TypeAlias = Literal["solid", "dotted", "bold"]

_BRACKETS: dict[BoxShape, tuple[str, str]] = {
    "step": ("[", "]"),
    "undo": ("(", ")"),
    "lookup": ("{", "}"),
    "retired": (">", "]"),
    "wait": ("([", "])"),
    "checkpoint": ("[(", ")]"),
    "pivot": ("{{", "}}"),
    "child": ("[[", "]]"),
    "event": ("[/", "/]"),
}
_ARROWS: dict[Style, tuple[str, str]] = {
    "solid": ("-->", "-- {} -->"),
    "dotted": ("-.->", "-. {} .->"),
    "bold": ("==>", "== {} ==>"),
}
_TYPES = {"type", "annotation"}
# All ASCII punctuation that Mermaid, its Markdown or HTML could act on. An underscore between
# letters is plain in all three. Mermaid takes "direction TB" for a command even inside quotes.
_SYNTAX = re.compile(r"[!-,/:-@\[-^`{-~]|(?<![^\W_])_|_(?![^\W_])|^-|\.(?!\w)|(?<=direction)\s")


def to_dict(spec: SagaSpec | ServiceSpec) -> dict[str, Any]:
    return {"format": FORMAT, **_fields(spec)}


def _fields(spec: Any) -> dict[str, Any]:
    return {
        field.name: _plain(field.name, getattr(spec, field.name))
        for field in attrs.fields(type(spec))
        if field.init
    }


def _plain(name: str, value: Any) -> Any:
    if name in _TYPES or name.endswith("_type"):
        return show(value)
    if isinstance(value, SagaSpec):
        return value.name  # A child is described by its own spec.
    if isinstance(value, SubscriptionSpec):
        return attrs.asdict(value)  # Its type is an event's, and no annotation.
    if isinstance(value, tuple):
        return [_plain(name, item) for item in value]
    if callable(value):
        return title(value if hasattr(value, "__qualname__") else type(value))
    return _fields(value) if attrs.has(type(value)) else value


class Box(NamedTuple):
    id: str
    """The id is made of numbers, so that a user's text appears only inside quotes."""
    shape: BoxShape
    lines: tuple[str, ...]


class Arrow(NamedTuple):
    source: str
    target: str
    style: Style = "solid"
    label: str = ""
    """The label is one of axil's own words, and never a user's text."""


class Group(NamedTuple):
    title: str
    parts: "list[Part]"


Part: TypeAlias = Box | Arrow | Group


def to_mermaid(spec: SagaSpec) -> str:
    return mermaid(parts_of(spec))


def parts_of(spec: SagaSpec, prefix: str = "") -> list[Part]:
    """The saga as a drawing, in no particular language."""
    ids = {step.name: f"{prefix}s{i}" for i, step in enumerate(spec.steps)}
    parts: list[Part] = []
    for step in spec.steps:
        box = ids[step.name]
        parts.append(Box(box, _shape(step), (step.name, *notes(step))))
        parts += [Arrow(ids[name], box) for name in step.depends_on]
        parts += _undo_parts(box, step.compensation)
        if step.lookup:
            parts.append(Box(f"{box}l", "lookup", (step.lookup.method,)))
            parts.append(Arrow(box, f"{box}l", "dotted", "lookup"))
    for i, retired in enumerate(spec.retired):
        box = f"{prefix}r{i}"
        parts.append(Box(box, "retired", (retired.name, "retired")))
        parts += _undo_parts(box, retired.compensation)
    return parts


def _undo_parts(box: str, undo: CompensationSpec | None) -> Iterator[Part]:
    if undo is not None:
        yield Box(f"{box}u", "undo", (undo.method, *waits(undo.wait)))
        yield Arrow(box, f"{box}u", "dotted", "undo")


def mermaid(parts: list[Part]) -> str:
    return "flowchart TD\n" + "".join(f"{line}\n" for line in _mermaid(parts, count()))


def _mermaid(parts: list[Part], groups: Iterator[int], indent: str = "    ") -> Iterator[str]:
    for part in parts:
        if isinstance(part, Box):
            left, right = _BRACKETS[part.shape]
            yield f"{indent}{part.id}{left}{_label(*part.lines)}{right}"
        elif isinstance(part, Arrow):
            plain, labelled = _ARROWS[part.style]
            arrow = labelled.format(part.label) if part.label else plain
            yield f"{indent}{part.source} {arrow} {part.target}"
        else:
            yield f"{indent}subgraph group{next(groups)}[{_label(part.title)}]"
            yield f"{indent}    direction TB"
            yield from _mermaid(part.parts, groups, f"{indent}    ")
            yield f"{indent}end"


def _shape(step: StepSpec) -> BoxShape:
    if step.pivot:
        return "pivot"
    if step.checkpoint:
        return "checkpoint"
    if step.saga:
        return "child"
    return "wait" if step.wait else "step"


def notes(step: StepSpec) -> list[str]:
    """What sets the step apart, in a few words each."""
    found = [
        step.pivot and "pivot",
        step.checkpoint == step.name and "checkpoint",
        step.checkpoint not in (None, step.name) and f"checkpoint {step.checkpoint}",
        step.saga and f"saga {step.saga.name}",
        step.each and "each item",
        step.when and "conditional",
        step.optional and "optional",
        step.delay and f"after {duration(step.delay)}",
        step.rejects and f"rejects {' or '.join(map(_reject_rule, step.rejects))}",
        step.settle and f"settles for {duration(step.settle)}",
        step.settle == 0 and "settles at once",
    ]
    return [note for note in found if isinstance(note, str)] + waits(step.wait)


def _reject_rule(rule: object) -> str:
    name = getattr(rule, "__name__", "")
    if isinstance(rule, type):
        return name
    return f"by {name}()" if name.isidentifier() else "by a function"


def waits(wait: Wait | None) -> list[str]:
    if wait is None:
        return []
    return ["waits" if wait.timeout is None else f"waits up to {duration(wait.timeout)}"]


def duration(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds % length == 0:
            return f"{seconds / length:.10g} {unit}"
    return f"{seconds:.10g} s"


def _label(*lines: str) -> str:
    escaped = (_SYNTAX.sub(lambda match: f"#{ord(match[0])};", line) for line in lines)
    return f'"{"<br/>".join(escaped)}"'
