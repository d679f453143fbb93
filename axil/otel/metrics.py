"""Metrics. Their attributes are names from the code, never ids, so the series stay few."""

import time
import weakref
from collections.abc import Callable, Iterator
from functools import partial

from opentelemetry import metrics
from opentelemetry.metrics import CallbackOptions, Histogram, MeterProvider, Observation

from axil.core.observer import Backlog, End, Ending, Handling, Rest, StepAttempt
from axil.core.views import RunStatus
from axil.machine import ENDED

_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300, 1800, 3600, 21600, 86400, 604800)
"""Bucket bounds. The SDK's default ones are meant for milliseconds, and a run can take days."""

Readings = Iterator[tuple[float, dict[str, str]]]


def _open_runs(backlog: Backlog) -> Readings:
    for status in RunStatus:
        if status in backlog.counts:
            yield backlog.counts[status], {"axil.status": status.value}


def _count(name: str, backlog: Backlog) -> Readings:
    if name in backlog.counts:
        yield backlog.counts[name], {}


def _lag(name: str, backlog: Backlog) -> Readings:
    if backlog.lag is not None:
        yield getattr(backlog.lag, name), {}


_GAUGES: dict[str, tuple[str, Callable[[Backlog], Readings], str]] = {
    "axil.runs.open": ("{run}", _open_runs, "Runs that have not ended"),
    "axil.runs.stuck": ("{run}", partial(_count, "stuck"), "Runs that need a person"),
    "axil.runs.blocked": ("{run}", partial(_count, "blocked"), "Runs that a worker cannot serve"),
    "axil.runs.unconfirmed": ("{run}", partial(_count, "unconfirmed"), "Runs with effects unknown"),
    "axil.runs.failing": (
        "{run}",
        partial(_count, "failing"),
        "Runs whose undo or lookup keeps failing",
    ),
    "axil.outbox.lag": ("s", partial(_lag, "seconds"), "Age of the oldest undelivered message"),
    "axil.outbox.pending": ("{message}", partial(_lag, "pending"), "Undelivered messages"),
    "axil.outbox.held": ("{message}", partial(_lag, "held"), "Events with no subscriber"),
    "axil.dead_letters": ("{message}", partial(_lag, "dead_letters"), "Dead letters"),
}

# The SDK keeps only the first callback for a gauge's name, so each reports for every instance.
_instances: "list[weakref.ref[Metrics]]" = []


def _observe(
    provider: MeterProvider | None, read: Callable[[Backlog], Readings], _: CallbackOptions
) -> Iterator[Observation]:
    default = metrics.get_meter_provider()
    for found in filter(None, [reference() for reference in _instances.copy()]):
        backlog = found.backlog
        if backlog is not None and (found.provider or default) is (provider or default):
            yield from (Observation(value, found.common | own) for value, own in read(backlog))


class Metrics:
    def __init__(self, provider: MeterProvider | None, common: dict[str, str]) -> None:
        self.provider, self.common = provider, common
        self.backlog: Backlog | None = None
        meter = metrics.get_meter("axil", meter_provider=provider)

        def seconds(name: str, description: str) -> Histogram:
            return meter.create_histogram(
                name, "s", description, explicit_bucket_boundaries_advisory=_SECONDS
            )

        self._outcomes = meter.create_counter("axil.run.outcomes", "{run}", "Runs come to rest")
        self._runs = seconds("axil.run.duration", "From a run's start to its end")
        self._attempts = seconds(
            "axil.attempt.duration", "Attempts of steps, lookups and compensations"
        )
        self._handlers = seconds("axil.handler.duration", "Attempts of handlers")
        self._delays = seconds("axil.handler.delay", "A message's wait for its first attempt")
        _instances.append(weakref.ref(self, _instances.remove))
        for name, (unit, read, description) in _GAUGES.items():
            callback = partial(_observe, provider, read)
            meter.create_observable_gauge(name, [callback], unit, description)

    def attempting(self, attempt: StepAttempt) -> End:
        names = {"axil.saga": attempt.saga, "axil.step": attempt.step, "axil.kind": attempt.kind}
        return _timer(self._attempts, self.common | names)

    def handling(self, handling: Handling) -> End:
        attributes = self.common | {"axil.handler": handling.handler}
        if handling.number == 1:
            self._delays.record(handling.age, attributes)
        return _timer(self._handlers, attributes)

    def rested(self, rest: Rest) -> None:
        attributes = self.common | {"axil.saga": rest.saga, "axil.status": rest.status}
        self._outcomes.add(1, attributes)
        if rest.status in ENDED:
            self._runs.record(rest.at - rest.started_at, attributes)


def _timer(histogram: Histogram, attributes: dict[str, str]) -> End:
    began = time.perf_counter()

    def end(ending: Ending) -> None:
        labels = {**attributes, "axil.outcome": ending.outcome}
        if ending.error is not None:
            labels["error.type"] = ending.error.type
        histogram.record(time.perf_counter() - began, labels)

    return end
