"""Traces and metrics, through OpenTelemetry's API. It needs the extra `otel`."""

from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING

from axil.core import arguments, extras
from axil.core.observer import Backlog, End, Ending, Handling, Observer, Rest, StepAttempt
from axil.declarations import Event
from axil.errors import ConfigurationError

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

__all__ = ["OpenTelemetry"]


class OpenTelemetry(Observer):
    """An observer for `connect(observers=[...])`. Give each runtime its own instance.

    The providers default to the global ones, which may be set later. A worker reads the gauges
    from the store every `interval`, or never if that is `None`. `attributes` are added to every
    metric, to tell apart the runtimes of one process.
    """

    def __init__(
        self,
        *,
        tracer_provider: "TracerProvider | None" = None,
        meter_provider: "MeterProvider | None" = None,
        interval: float | timedelta | None = 30.0,
        attributes: Mapping[str, str] | None = None,
    ) -> None:
        extras.load("opentelemetry.trace:Tracer", "otel")
        from axil.otel.metrics import Metrics
        from axil.otel.traces import Traces

        self.interval = None if interval is None else arguments.duration(interval, "interval")
        if self.interval == 0:
            raise ConfigurationError("interval is above 0, or None for no gauges.")
        self._traces = Traces(tracer_provider)
        self._metrics = Metrics(meter_provider, dict(attributes or {}))

    def starting(self, saga: str, run_id: str) -> Mapping[str, str]:
        return self._traces.starting(saga, run_id)

    def attempting(self, attempt: StepAttempt) -> End:
        return _both(self._metrics.attempting(attempt), self._traces.attempting(attempt))

    def rested(self, rest: Rest) -> None:
        self._metrics.rested(rest)
        self._traces.rested(rest)

    def publishing(self, event: Event[None]) -> Mapping[str, str]:
        return self._traces.publishing(event)

    def handling(self, handling: Handling) -> End:
        return _both(self._metrics.handling(handling), self._traces.handling(handling))

    def measured(self, backlog: Backlog | None) -> None:
        self._metrics.backlog = backlog


def _both(measure: End, close: End) -> End:
    def end(ending: Ending) -> None:
        try:
            measure(ending)  # The span is still current, so it can be the metric's exemplar.
        finally:
            close(ending)

    return end
