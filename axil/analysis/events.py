"""The graph of which methods emit and handle each event, and the cycles in that graph."""

import ast
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

import attrs

from axil.analysis.source import Sources
from axil.analysis.targets import Spec
from axil.declarations import CompensationSpec, Event, MethodSpec, SagaSpec, StepSpec
from axil.declarations.spec import LookupSpec, OutboxSpec

Member = StepSpec | CompensationSpec | LookupSpec | MethodSpec


@attrs.frozen
class Actor:
    """A method that emits or handles events. With no `method`, it is the start of a run."""

    owner: Spec
    method: str | None = None
    function: Callable[..., Any] | None = attrs.field(default=None, eq=False)

    @property
    def title(self) -> str:
        return ".".join(filter(None, (self.owner.cls.__name__, self.method)))


Vertex = Actor | str
"""A string is an event's type."""


@attrs.frozen
class EventLink:
    source: Vertex
    target: Vertex
    kind: Literal["emits", "handles", "starts", "runs", "answers", "rejects"]

    @property
    def is_reply(self) -> bool:
        """A reply only ends a wait, so a request and its reply do not form a cycle."""
        return self.kind in ("answers", "rejects")


def members(spec: Spec) -> Iterator[Member]:
    if isinstance(spec, SagaSpec):
        for step in spec.steps:
            yield from filter(None, (step, step.lookup, step.compensation))
        yield from filter(None, (step.compensation for step in spec.retired))
    yield from spec.methods


def outbox_of(member: Member) -> OutboxSpec | None:
    return None if isinstance(member, LookupSpec) else member.outbox


def links_of(specs: Iterable[Spec], sources: Sources) -> list[EventLink]:
    links: list[EventLink] = []
    emitters: dict[Spec, list[Actor]] = {}
    refusals: dict[str, list[str]] = {}
    """For each type of request, the events that are sent if its handler raises `Reject`."""
    for spec in specs:
        for member in members(spec):
            actor = Actor(spec, member.method, member.function)
            types = _emitted(member, sources)
            links += [EventLink(actor, type, "emits") for type in types]
            if isinstance(member, MethodSpec):
                links += (
                    [EventLink(member.on_event.type, actor, "handles")] if member.on_event else []
                )
                continue
            emitters.setdefault(spec, []).extend([actor] if types else [])
            if isinstance(member, LookupSpec):
                continue
            replies = (member.wait.success, member.wait.failure) if member.wait else ()
            links += [EventLink(type, actor, "answers") for type in replies if type]
            if member.wait and member.wait.failure:
                for type in types:
                    refusals.setdefault(type, []).append(member.wait.failure)
    links += [
        EventLink(link.target, type, "rejects")
        for link in links
        if link.kind == "handles"
        for type in refusals.get(str(link.source), ())
    ]
    for spec in emitters:
        if isinstance(spec, SagaSpec) and spec.on_event:
            links.append(EventLink(spec.on_event.type, Actor(spec), "starts"))
            family = [spec]
            for saga in family:
                children = dict.fromkeys(step.saga for step in saga.steps if step.saga)
                family += [child for child in children if child not in family]
                links += [EventLink(Actor(spec), actor, "runs") for actor in emitters.get(saga, ())]
    return list(dict.fromkeys(links))


def _emitted(member: Member, sources: Sources) -> list[str]:
    """The types that `@outbox` names, and those that are spelt out in the method's body."""
    outbox = outbox_of(member)
    types = list((outbox and outbox.emits) or ())
    names = inspect.unwrap(member.function).__globals__
    definition = sources.place(member.function).node
    for node in ast.walk(definition) if definition else ():
        given = None
        if isinstance(node, ast.Call) and _value(node.func, names) is Event:
            given = next(iter(node.args), {k.arg: k.value for k in node.keywords}.get("type"))
        elif isinstance(node, ast.Dict) and outbox:
            fields = {
                k.value: v
                for k, v in zip(node.keys, node.values, strict=True)
                if isinstance(k, ast.Constant)
            }
            given = fields.get("type") if "payload" in fields else None
        if isinstance(type := _value(given, names), str):
            types.append(str(type))
    return list(dict.fromkeys(types))


def _value(node: ast.expr | None, names: dict[str, Any]) -> object:
    """Return the value of a literal, a global or an attribute of one. Nothing is called."""
    if isinstance(node, ast.Attribute):
        return inspect.getattr_static(_value(node.value, names), node.attr, None)
    if isinstance(node, ast.Name):
        return names.get(node.id)
    if isinstance(node, ast.Subscript) and _value(node.value, names) is Event:
        return Event
    return node.value if isinstance(node, ast.Constant) else None


def cycles(links: list[EventLink]) -> list[list[EventLink]]:
    """Return the links of each strongly connected component, by Kosaraju's algorithm."""
    links = [link for link in links if not link.is_reply]
    forward: dict[Vertex, list[Vertex]] = {}
    backward: dict[Vertex, list[Vertex]] = {}
    for link in links:
        forward.setdefault(link.source, []).append(link.target)
        backward.setdefault(link.target, []).append(link.source)
    seen: set[Vertex] = set()
    finished = [vertex for start in forward for vertex in _reach(start, forward, seen)]
    seen.clear()
    group = {v: start for start in reversed(finished) for v in _reach(start, backward, seen)}
    found: dict[Vertex, list[EventLink]] = {}
    for link in links:
        if group[link.source] == group[link.target]:
            found.setdefault(group[link.source], []).append(link)
    return list(found.values())


def _reach(start: Vertex, edges: dict[Vertex, list[Vertex]], seen: set[Vertex]) -> Iterator[Vertex]:
    """Yield the unseen vertices that can be reached from `start`, in post-order."""
    stack = [(start, False)]
    while stack:
        vertex, done = stack.pop()
        if done:
            yield vertex
        elif vertex not in seen:
            seen.add(vertex)
            stack += [(vertex, True), *((target, False) for target in edges.get(vertex, ()))]
