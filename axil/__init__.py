"""Declarative sagas: decorate a class, and a runtime executes, compensates and resumes it."""

from typing import TYPE_CHECKING

from axil import errors
from axil.codec import Was
from axil.core.event_views import DeadLetter, OutboxLag, StoredSubscription
from axil.core.health import Health, LoopHealth
from axil.core.views import Entry, Run, RunError, RunStatus, StepState, StepStatus
from axil.declarations import (
    Context,
    Event,
    Result,
    SagaSpec,
    ServiceSpec,
    StepSpec,
    Wait,
    checkpoint,
    compensate,
    describe,
    inbox,
    lookup,
    on_event,
    outbox,
    retry,
    saga,
    step,
    timeout,
    transaction,
)
from axil.errors import (
    AxilError,
    Blocked,
    ConfigurationError,
    Conflict,
    DeadLetterNotFound,
    DefinitionError,
    InvalidState,
    NotConnected,
    PayloadError,
    Reject,
    RunNotFound,
    StepError,
    StepNotFound,
    StoreError,
    Unsupported,
)
from axil.messaging.transaction import async_session, emit, session
from axil.runtime.api import Runtime
from axil.runtime.blocking import BlockingRuntime
from axil.runtime.connection import connect
from axil.runtime.subscription import Subscription

if TYPE_CHECKING:  # The errors import nothing, so only here can type checkers be told of `run`.

    class SagaFailed(errors.SagaFailed):
        run: Run
else:
    SagaFailed = errors.SagaFailed

__all__ = [
    "AxilError",
    "Blocked",
    "BlockingRuntime",
    "ConfigurationError",
    "Conflict",
    "Context",
    "DeadLetter",
    "DeadLetterNotFound",
    "DefinitionError",
    "Entry",
    "Event",
    "Health",
    "InvalidState",
    "LoopHealth",
    "NotConnected",
    "OutboxLag",
    "PayloadError",
    "Reject",
    "Result",
    "Run",
    "RunError",
    "RunNotFound",
    "RunStatus",
    "Runtime",
    "SagaFailed",
    "SagaSpec",
    "ServiceSpec",
    "StepError",
    "StepNotFound",
    "StepSpec",
    "StepState",
    "StepStatus",
    "StoreError",
    "StoredSubscription",
    "Subscription",
    "Unsupported",
    "Wait",
    "Was",
    "async_session",
    "checkpoint",
    "compensate",
    "connect",
    "describe",
    "emit",
    "inbox",
    "lookup",
    "on_event",
    "outbox",
    "retry",
    "saga",
    "session",
    "step",
    "timeout",
    "transaction",
]
