"""Decorators that state what a saga is, and `describe`, which checks and reads them."""

from axil.declarations.compiler import describe, describe_saga, is_saga, is_service
from axil.declarations.context import Context, Result
from axil.declarations.decorators import checkpoint, compensate, lookup, retry, saga, step, timeout
from axil.declarations.event import Event
from axil.declarations.messaging import inbox, on_event, outbox, transaction
from axil.declarations.spec import (
    CompensationSpec,
    FunctionSpec,
    InboxSpec,
    LookupSpec,
    MethodSpec,
    OutboxSpec,
    ParameterSpec,
    RetiredSpec,
    RetrySpec,
    SagaSpec,
    ServiceSpec,
    StepSpec,
    SubscriptionSpec,
    Wait,
)
from axil.declarations.values import seconds

__all__ = [
    "CompensationSpec",
    "Context",
    "Event",
    "FunctionSpec",
    "InboxSpec",
    "LookupSpec",
    "MethodSpec",
    "OutboxSpec",
    "ParameterSpec",
    "Result",
    "RetiredSpec",
    "RetrySpec",
    "SagaSpec",
    "ServiceSpec",
    "StepSpec",
    "SubscriptionSpec",
    "Wait",
    "checkpoint",
    "compensate",
    "describe",
    "describe_saga",
    "inbox",
    "is_saga",
    "is_service",
    "lookup",
    "on_event",
    "outbox",
    "retry",
    "saga",
    "seconds",
    "step",
    "timeout",
    "transaction",
]
