"""Spans. No span stays open while a run waits, since another process may continue the run."""

from collections.abc import Mapping
from functools import lru_cache

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode, TraceFlags, TracerProvider
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from axil.core.identity import digest
from axil.core.observer import End, Ending, Handling, Rest, RunInfo, StepAttempt
from axil.declarations import Event
from axil.machine import Failure

# The global propagator is not used. Any later process must be able to read what is stored,
# CloudEvents specifies this format, and baggage could put any data into the store unencrypted.
_FORMAT = TraceContextTextMapPropagator()
_EMPTY = Context()
"""The base of every context here, since a worker's tasks inherit that of whoever connected."""

Attributes = dict[str, str | int]


class Traces:
    def __init__(self, provider: TracerProvider | None) -> None:
        self._tracer = trace.get_tracer("axil", tracer_provider=provider)

    def starting(self, saga: str, run_id: str) -> dict[str, str]:
        return self._produce(f"start {saga}", _of_run(saga, run_id))

    def publishing(self, event: Event[None]) -> dict[str, str]:
        if "traceparent" in event.extensions:
            return {}
        return self._produce(f"create {event.type}", _of_message("create", event.type, event))

    def _produce(self, name: str, attributes: Attributes) -> dict[str, str]:
        span = self._tracer.start_span(name, kind=SpanKind.PRODUCER, attributes=attributes)
        span.end()
        carrier: dict[str, str] = {}
        _FORMAT.inject(carrier, trace.set_span_in_context(span, _EMPTY))
        return carrier

    def attempting(self, attempt: StepAttempt) -> End:
        attributes: Attributes = {
            "axil.saga": attempt.saga,
            "axil.run.id": attempt.run_id,
            "axil.step": attempt.step,
            "axil.kind": attempt.kind,
            "axil.attempt": attempt.number,
        }
        if attempt.item is not None:
            attributes["axil.item"] = attempt.item
        name = f"{attempt.kind} {attempt.step}"
        return self._enter(name, _context_of(attempt), SpanKind.INTERNAL, attributes)

    def handling(self, handling: Handling) -> End:
        event = handling.event
        attributes: Attributes = {
            **_of_message("process", handling.type, event),
            "axil.handler": handling.handler,
            "axil.attempt": handling.number,
        }
        parent = (event and _extract(event.extensions)) or _EMPTY
        return self._enter(f"process {handling.type}", parent, SpanKind.CONSUMER, attributes)

    def _enter(self, name: str, parent: Context, kind: SpanKind, attributes: Attributes) -> End:
        span = self._tracer.start_span(name, parent, kind, attributes)
        token = context.attach(trace.set_span_in_context(span, parent))

        def end(ending: Ending) -> None:
            context.detach(token)
            span.set_attribute("axil.outcome", ending.outcome)
            if ending.error is not None:
                _record_error(span, ending.error, failed=ending.outcome == "failed")
            span.end()

        return end

    def rested(self, rest: Rest) -> None:
        attributes = _of_run(rest.saga, rest.run_id) | {"axil.status": rest.status}
        if rest.parent is not None:
            attributes["axil.run.parent"] = rest.parent
        if rest.error is not None and rest.error.step is not None:
            attributes["axil.step"] = rest.error.step
        name, began = f"run {rest.saga}", int(rest.started_at * 1e9)
        span = self._tracer.start_span(
            name, _context_of(rest), attributes=attributes, start_time=began
        )
        if rest.error is not None:
            _record_error(span, rest.error, failed=rest.status == "stuck")
        span.end(int(rest.at * 1e9))


def _of_run(saga: str, run_id: str) -> Attributes:
    return {"axil.saga": saga, "axil.run.id": run_id}


def _of_message(operation: str, type: str, event: Event[None] | None) -> Attributes:
    attributes: Attributes = {
        "messaging.system": "axil",
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
        "messaging.destination.name": type,
    }
    return attributes if event is None else attributes | {"messaging.message.id": event.id}


def _extract(carried: Mapping[str, object]) -> Context | None:
    """Return the trace context that a run or an event carries, if it has a valid one."""
    return _parse(carried.get("traceparent", ""), carried.get("tracestate", ""))


@lru_cache(maxsize=1024)  # Every span of a run has the same parent.
def _parse(traceparent: object, tracestate: object) -> Context | None:
    carrier = {"traceparent": str(traceparent)}
    if tracestate != "":
        carrier["tracestate"] = str(tracestate)
    found = _FORMAT.extract(carrier, _EMPTY)
    return found if trace.get_current_span(found).get_span_context().is_valid else None


def _context_of(run: RunInfo) -> Context:
    return _extract(run.meta) or _derive(run.saga, run.run_id, run.started_at)


def _derive(saga: str, run_id: str, started_at: float) -> Context:
    """Make a trace for a run that was started without one. Every worker derives the same ids."""
    ids = digest(saga, run_id, started_at)
    sampled = TraceFlags(TraceFlags.SAMPLED)
    derived = trace.SpanContext(int(ids[:32], 16), int(ids[32:48], 16), True, sampled)
    return trace.set_span_in_context(trace.NonRecordingSpan(derived), _EMPTY)


def _record_error(span: Span, error: Failure, *, failed: bool) -> None:
    span.set_attribute("error.type", error.type)
    details = {"type": error.type, "message": error.message, "stacktrace": error.traceback}
    span.add_event("exception", {f"exception.{key}": text for key, text in details.items() if text})
    if failed:
        span.set_status(StatusCode.ERROR, error.message or error.type)
