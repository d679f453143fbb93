"""Every speed target in one table, from one run of about four minutes on an idle machine.

The peers are DBOS with async workflows on SQLite, absurd-sdk on PostgreSQL, and sagaz in memory.
"""

import asyncio
from collections.abc import Callable
from statistics import median

import attrs

import axil
from benchmarks import footprint, harness, paths
from benchmarks.__main__ import DBOS_ASYNC, SAGAZ
from benchmarks.harness import AXIL, AXIL_USUAL, Contender
from benchmarks.postgres import ABSURD, POSTGRES
from benchmarks.stores import MEMORY, SQLITE, Store

_RUNS_PER_SECOND = 2_500
"""The cases of `paths` take a number of runs. They get this many for each second of a sample."""


@attrs.frozen
class Rate:
    """Checkouts in a second."""

    contender: Contender
    store: Store
    lanes: int
    unit = "runs/s"

    def sample(self, seconds: float) -> float:
        return harness.sample(self.contender, self.store, self.lanes, seconds).runs_per_second


@attrs.frozen
class Cost:
    """The time for one run of a case of `paths`, on SQLite."""

    case: str
    unit = "µs"

    def sample(self, seconds: float) -> float:
        count = max(1, round(seconds * _RUNS_PER_SECOND))
        with SQLITE.fresh() as url:
            return harness.isolated(paths.measure, self.case, url, count) * 1e6


@attrs.frozen
class Latency:
    """The time from a client's start of one run on an idle worker until it has the result."""

    unit = "ms"

    def sample(self, seconds: float) -> float:
        with SQLITE.fresh() as url:
            return asyncio.run(footprint.round_trip(url)) * 1000


Measure = Rate | Cost | Latency


@attrs.frozen
class Figure:
    """A measure, divided by `base` if there is one."""

    measure: Measure
    base: Measure | None = None

    def with_usual_saga(self) -> "Figure | None":
        def swap(measure: Measure | None) -> Measure | None:
            ours = isinstance(measure, Rate) and measure.contender == AXIL
            return attrs.evolve(measure, contender=AXIL_USUAL) if ours else measure

        usual = Figure(swap(self.measure), swap(self.base))
        return None if usual == self else usual


@attrs.frozen
class Target:
    title: str
    figures: list[Figure]
    required: str
    goal: str
    format: str = "{:.2f}x"

    def usual_figures(self) -> list[Figure]:
        return [usual for figure in self.figures if (usual := figure.with_usual_saga())]


def _against(peer: Contender, store: Store, lanes: int) -> Figure:
    return Figure(Rate(AXIL, store, lanes), Rate(peer, store, lanes))


TARGETS = {
    "sqlite": Target(
        "SQLite, 100 lanes, against DBOS", [_against(DBOS_ASYNC, SQLITE, 100)], "100x", "150x"
    ),
    "postgres": Target(
        "PostgreSQL, 100 lanes, against absurd-sdk", [_against(ABSURD, POSTGRES, 100)], "35x", "50x"
    ),
    "memory": Target("Memory, against sagaz", [_against(SAGAZ, MEMORY, 100)], "3.5x", "5x"),
    "one-lane": Target(
        "One lane: SQLite; PostgreSQL",
        [_against(DBOS_ASYNC, SQLITE, 1), _against(ABSURD, POSTGRES, 1)],
        "12.4x; 4.4x",
        "the limit",
    ),
    "many-lanes": Target(
        "1,000 lanes, as a share of 100",
        [Figure(Rate(AXIL, SQLITE, 1000), Rate(AXIL, SQLITE, 100))],
        "90%",
        "100%",
        "{:.0%}",
    ),
    "def": Target(
        "Four `def` steps, against async ones",
        [Figure(Cost("Four `def` steps, a run"), Cost("Four async steps, a run"))],
        "2x the time",
        "1.5x",
    ),
    "features": Target(
        "With tracing; with a subscriber; on a separate worker",
        [
            Figure(Cost(f"With {feature}, a run"), Cost("Checkout, a run"))
            for feature in ("tracing", "a subscriber", "a separate worker")
        ],
        "1.6x the time",
        "1.2x",
    ),
    "latency": Target(
        "One run on an idle, separate SQLite worker",
        [Figure(Latency())],
        "10 ms",
        "5 ms",
        "{:.1f} ms",
    ),
}


def _medians(figures: list[Figure], seconds: float, repeats: int) -> dict[Measure, float]:
    """The measures take turns, so that a change in the machine's load falls on all of them."""
    samples: dict[Measure, list[float]] = {
        measure: [] for figure in figures for measure in (figure.measure, figure.base) if measure
    }
    harness.require(measure.contender for measure in samples if isinstance(measure, Rate))
    for _ in range(repeats):
        for measure, found in samples.items():
            found.append(measure.sample(seconds))
    return {measure: median(found) for measure, found in samples.items()}


def _row(target: Target, medians: dict[Measure, float]) -> list[str]:
    def result(figure: Figure) -> str:
        base = medians[figure.base] if figure.base else 1
        return target.format.format(medians[figure.measure] / base)

    def parts(figure: Figure) -> str:
        if figure.base is None:
            return ""
        return f"{medians[figure.measure]:,.0f} / {medians[figure.base]:,.0f} {figure.base.unit}"

    def cell(show: Callable[[Figure], str], figures: list[Figure]) -> str:
        return "; ".join(map(show, figures))

    measured, usual = cell(result, target.figures), cell(result, target.usual_figures())
    return [
        target.title,
        measured,
        usual,
        target.required,
        target.goal,
        cell(parts, target.figures),
    ]


def main() -> None:
    parser = harness.parser(__doc__, lanes=False)
    parser.add_argument("--rows", nargs="+", choices=TARGETS, default=list(TARGETS), help="to show")
    parser.set_defaults(seconds=2.0)
    options = parser.parse_args()
    targets = [TARGETS[name] for name in options.rows]
    figures = [figure for target in targets for figure in target.figures + target.usual_figures()]
    medians = _medians(figures, options.seconds, options.repeats)
    heads = ("Target", "Measured", "Usual saga", "Required", "Goal", "Measured from")
    title = f"Targets for {axil.__path__[0]}, median of {options.repeats}"
    harness.show(title, heads, [_row(target, medians) for target in targets])


if __name__ == "__main__":
    main()
