"""Drawings of several sagas and of the flow of events, and the DOT form of any drawing."""

from collections.abc import Iterator
from itertools import count

from axil.analysis import events
from axil.analysis.events import Actor, EventLink, Vertex
from axil.analysis.targets import Spec
from axil.declarations import SagaSpec
from axil.declarations.render import Arrow, Box, BoxShape, Group, Part, Style, parts_of

_SHAPES: dict[BoxShape, str] = {
    "step": "shape=box",
    "undo": 'shape=box, style="rounded,dashed"',
    "lookup": "shape=diamond",
    "retired": "shape=box, style=dotted, fontcolor=gray40",
    "wait": "shape=ellipse",
    "checkpoint": "shape=cylinder",
    "pivot": "shape=hexagon",
    "child": "shape=box, peripheries=2",
    "event": "shape=parallelogram",
}
_STYLES: dict[Style, str] = {
    "solid": "style=solid",
    "dotted": "style=dashed",
    "bold": "penwidth=2.5, color=firebrick, fontcolor=firebrick",
}
# Graphviz expands backslashes and HTML entities, even in a plain quoted string.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def of_sagas(sagas: list[SagaSpec]) -> list[Part]:
    if len(sagas) == 1:
        return parts_of(sagas[0])
    return [Group(saga.name, parts_of(saga, f"g{i}")) for i, saga in enumerate(sagas)]


def of_events(links: list[EventLink]) -> list[Part]:
    """Each class is a group of its methods, and the events lie between the groups."""
    vertices = dict.fromkeys(vertex for link in links for vertex in (link.source, link.target))
    ids = {vertex: f"v{i}" for i, vertex in enumerate(vertices)}
    sources = {link.source for link in links}
    circular = {link for cycle in events.cycles(links) for link in cycle}
    groups: dict[Spec, list[Part]] = {}
    parts: list[Part] = []
    for vertex, id in ids.items():
        box = _box(id, vertex, vertex in sources)
        (groups.setdefault(vertex.owner, []) if isinstance(vertex, Actor) else parts).append(box)
    parts += [Group(spec.name, boxes) for spec, boxes in groups.items()]
    for link in links:
        ends = ids[link.source], ids[link.target]
        if link in circular:
            parts.append(Arrow(*ends, "bold", f"{link.kind} in a cycle"))
        else:
            parts.append(Arrow(*ends, "dotted" if link.is_reply else "solid", link.kind))
    return parts


def _box(id: str, vertex: Vertex, leads_on: bool) -> Box:
    if isinstance(vertex, str):
        return Box(id, "event", (vertex,) if leads_on else (vertex, "no handler"))
    return Box(id, "step", (vertex.method,)) if vertex.method else Box(id, "child", ("new run",))


def dot(parts: list[Part]) -> str:
    head = [f'    {kind} [fontname="sans-serif"];' for kind in ("graph", "node", "edge")]
    return "\n".join(["digraph {", *head, *_dot(parts, count()), "}", ""])


def _dot(parts: list[Part], groups: Iterator[int], indent: str = "    ") -> Iterator[str]:
    for part in parts:
        if isinstance(part, Box):
            yield f"{indent}{part.id} [label={_quoted(*part.lines)}, {_SHAPES[part.shape]}];"
        elif isinstance(part, Arrow):
            label = f"label={_quoted(f' {part.label}')}, " if part.label else ""
            yield f"{indent}{part.source} -> {part.target} [{label}{_STYLES[part.style]}];"
        else:
            yield f"{indent}subgraph cluster{next(groups)} {{"
            yield f"{indent}    label={_quoted(part.title)};"
            yield from _dot(part.parts, groups, f"{indent}    ")
            yield f"{indent}}}"


def _quoted(*lines: str) -> str:
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'
