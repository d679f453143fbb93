"""Describes the methods of a class that have a transaction or a subscription, and are no steps."""

from collections.abc import Sequence
from types import NoneType
from typing import Any, get_args, get_origin

import attrs

from axil.declarations import compatibility as types
from axil.declarations.event import Event
from axil.declarations.functions import is_async
from axil.declarations.marks import TRANSACTIONAL, Marks, decorators_in, role_of
from axil.declarations.members import Member
from axil.declarations.signatures import Reader
from axil.declarations.spec import MethodSpec, RetrySpec
from axil.errors import DefinitionError

_HANDLER_RETRY = RetrySpec(attempts=8)


def has_transaction(marks: Marks) -> bool:
    return any(kind in marks for kind in TRANSACTIONAL)


def check_decorators(member: Member) -> None:
    """Refuse a decorator that would do nothing on this method."""
    marks, where = member.marks, member.where
    if "checkpoint" in marks and "step" not in marks:
        raise DefinitionError(
            f"{where} has @checkpoint but is not a step. Add @step, or move @checkpoint."
        )
    if role_of(marks) is None:
        if idle := [kind for kind in decorators_in(marks) if kind not in TRANSACTIONAL]:
            raise DefinitionError(
                f"{where} has @{idle[0]}, which does nothing on an ordinary method. "
                "Add @step or @compensate, or @lookup or @on_event, or remove it."
            )
    elif "lookup" in marks and "outbox" in marks:
        raise DefinitionError(
            f"{where} is a lookup, which only reads, so it cannot have @outbox. Remove that."
        )
    elif "on_event" not in marks and "inbox" in marks:
        raise DefinitionError(
            f"{where} has @inbox, but is given no event. @transaction makes it take effect once."
        )
    elif "on_event" in marks and "retry" in marks and marks["retry"].manual:
        raise DefinitionError(
            f"{where} is a handler, so its @retry cannot be manual. Remove manual=True, and "
            "replay its dead letters."
        )


def stored_type(returned: Any, marks: Marks) -> Any:
    """What a step keeps of the type that it returns. Events are sent, and are not its result."""
    if "outbox" not in marks or not any(map(_is_events, types.alternatives(returned))):
        return returned
    return NoneType if all(map(_is_events_or_none, types.alternatives(returned))) else Any


def _is_events(annotation: Any) -> bool:
    origin, args = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (list, tuple, Sequence) and args:
        return all(map(_is_events, types.alternatives(args[0])))
    return origin is Event


def _is_events_or_none(annotation: Any) -> bool:
    return _is_events(annotation) or types.is_none(annotation)


def describe_methods(
    cls: type, members: Sequence[Member], reader: Reader, retry: RetrySpec | None = None
) -> tuple[MethodSpec, ...]:
    """`retry` is the default for handlers."""
    methods = tuple(
        _method(cls, member, reader, retry or _HANDLER_RETRY)
        for member in members
        if role_of(member.marks) in (None, "on_event")
    )
    seen: dict[str, MethodSpec] = {}
    for method in methods:
        if (other := seen.setdefault(method.name, method)) is not method:
            raise DefinitionError(
                f"{cls.__name__}.{method.method} and {cls.__name__}.{other.method} are both the "
                f"handler {method.name!r}. Give each its own name."
            )
    return methods


def _method(cls: type, member: Member, reader: Reader, retry: RetrySpec) -> MethodSpec:
    marks = member.marks
    subscription = marks.get("on_event")
    name = (subscription and subscription.name) or f"{cls.__name__}.{member.method}"
    spec = MethodSpec(
        name=name,
        method=member.method,
        function=member.function,
        doc=member.doc,
        is_async=is_async(member.function),
        transaction=has_transaction(marks),
        outbox=marks.get("outbox"),
        inbox=marks.get("inbox"),
    )
    if subscription is None:
        return spec
    found = reader.method(member, returns=False)
    if any(parameter.default is parameter.empty for parameter in found.parameters[1:]):
        raise DefinitionError(
            f"{member.where} is a handler, and is given only the event. Take one parameter, "
            "such as `event: Event[Order]`."
        )
    parameter = found.parameters[0].name if found.parameters else None
    annotation = found.hints.get(parameter or "", Any)
    takes_event = annotation is Any or (get_origin(annotation) or annotation) is Event
    if not takes_event and any(map(_is_events, types.alternatives(annotation))):
        raise DefinitionError(
            f"{member.where}: {parameter!r} is annotated {types.show(annotation)}, but a handler "
            "gets one event. Write Event[T], where T may be a union."
        )
    return attrs.evolve(
        spec,
        on_event=attrs.evolve(subscription, name=name),
        parameter=parameter,
        takes_event=takes_event,
        payload_type=next(iter(get_args(annotation)), Any) if takes_event else annotation,
        timeout=marks.get("timeout"),
        retry=marks.get("retry", retry),
    )
