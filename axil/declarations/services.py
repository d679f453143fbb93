"""Describes the methods of a class that have a transaction or a subscription, and are no steps."""

from collections.abc import Sequence
from types import NoneType
from typing import Any, get_args, get_origin

import attrs

from axil.declarations import compatibility as types
from axil.declarations.event import Event
from axil.declarations.members import Member
from axil.declarations.metadata import TRANSACTIONAL, Metadata, decorators_in, role_of
from axil.declarations.signatures import SignatureReader
from axil.declarations.spec import MethodSpec, RetrySpec
from axil.errors import DefinitionError

_HANDLER_RETRY = RetrySpec(attempts=8)


def check_decorators(member: Member) -> None:
    """Refuse a decorator that would do nothing on this method."""
    metadata, where = member.metadata, member.where
    if "checkpoint" in metadata and "step" not in metadata:
        raise DefinitionError(
            f"{where} has @checkpoint but is not a step. Add @step, or move @checkpoint."
        )
    if role_of(metadata) is None:
        if idle := [kind for kind in decorators_in(metadata) if kind not in TRANSACTIONAL]:
            raise DefinitionError(
                f"{where} has @{idle[0]}, which does nothing on an ordinary method. "
                "Add @step or @compensate, or @lookup or @on_event, or remove it."
            )
    elif "lookup" in metadata and "outbox" in metadata:
        raise DefinitionError(
            f"{where} is a lookup, which only reads, so it cannot have @outbox. Remove that."
        )
    elif "on_event" not in metadata and "inbox" in metadata:
        raise DefinitionError(
            f"{where} has @inbox, but is given no event. @transaction makes it take effect once."
        )
    elif "on_event" in metadata and "retry" in metadata and metadata["retry"].manual:
        raise DefinitionError(
            f"{where} is a handler, so its @retry cannot be manual. Remove manual=True, and "
            "replay its dead letters."
        )


def stored_type(returned: Any, metadata: Metadata) -> Any:
    """Returns the type of a step's result. The events that it returns are sent, and not kept."""
    members = types.alternatives(returned)
    if "outbox" not in metadata or not any(map(_is_events, members)):
        return returned
    return NoneType if all(_is_events(member) or member is NoneType for member in members) else Any


def _is_events(annotation: Any) -> bool:
    origin, args = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (list, tuple, Sequence) and args:
        return all(map(_is_events, types.alternatives(args[0])))
    return origin is Event


def describe_methods(
    cls: type, members: Sequence[Member], reader: SignatureReader, retry: RetrySpec | None = None
) -> tuple[MethodSpec, ...]:
    """`retry` is the default for handlers."""
    methods = tuple(
        _method(cls, member, reader, retry or _HANDLER_RETRY)
        for member in members
        if role_of(member.metadata) in (None, "on_event")
    )
    seen: dict[str, MethodSpec] = {}
    for method in methods:
        if (other := seen.setdefault(method.name, method)) is not method:
            raise DefinitionError(
                f"{cls.__name__}.{method.method} and {cls.__name__}.{other.method} are both the "
                f"handler {method.name!r}. Give each its own name."
            )
    return methods


def _method(cls: type, member: Member, reader: SignatureReader, retry: RetrySpec) -> MethodSpec:
    metadata = member.metadata
    subscription = metadata.get("on_event")
    name = (subscription and subscription.name) or f"{cls.__name__}.{member.method}"
    spec = MethodSpec(
        name=name,
        **member.spec_fields(),
        outbox=metadata.get("outbox"),
        inbox=metadata.get("inbox"),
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
        timeout=metadata.get("timeout"),
        retry=metadata.get("retry", retry),
    )
