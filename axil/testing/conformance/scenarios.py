"""The failure rules, as a table of sagas and the calls that each must get."""

import attrs
import pytest

from axil.testing.conformance.rig import Cases, Rig
from axil.testing.conformance.script import COPES, REQUIRES, Body, Script, Step, Undo, do


@attrs.frozen
class Scenario:
    steps: list[Step]
    calls: str
    """In the order in which they end, as `Script.expect` reads them."""
    rests: str = "compensated"
    then: tuple[str, str, str] | None = None
    """A control call, the calls that follow it, and how the run rests after them."""


A, B, C = do("a"), do("b"), do("c")
C_REFUSES = do("c", "reject")

SCENARIOS = {
    "all succeed": Scenario([A, B, C], "a b c", "completed"),
    "order beats definition": Scenario(
        [do("b", order=20), do("a", order=3), do("c", order=100)], "a b c", "completed"
    ),
    "last step refuses": Scenario([A, B, C_REFUSES], "a b c ~b ~a"),
    "first step refuses": Scenario([do("a", "reject"), B], "a"),
    "plain error": Scenario([A, do("b", "error")], "a b ~a", "stuck"),
    "plain error, no undo": Scenario([A, do("b", "error", None)], "a b ~a"),
    "plain error, undo copes": Scenario([A, do("b", "error", COPES)], "a b ~b(None) ~a"),
    "plain error, undo always": Scenario([A, do("b", "error", Undo(always=True))], "a b ~b ~a"),
    "refusal, undo copes": Scenario([A, do("b", "reject", COPES)], "a b ~a"),
    "undo gets the result": Scenario([do("a", undo=REQUIRES), do("b", "reject")], "a b ~a(result)"),
    "step without an undo": Scenario([A, do("b", undo=None), C_REFUSES], "a b c ~a"),
    "retry then succeed": Scenario(
        [A, do("b", Body("error error ok", attempts=3)), C], "a b b b c", "completed"
    ),
    "retries used up": Scenario([A, do("b", Body("error", attempts=3))], "a b b b ~a", "stuck"),
    "refusal is not retried": Scenario([A, do("b", Body("reject", attempts=3))], "a b ~a"),
    "timeout is in doubt": Scenario([A, do("b", "hang")], "a b ~b ~a"),
    "wrapped connection error": Scenario([A, do("b", "reset")], "a b ~b ~a"),
    "in doubt, undo needs result": Scenario([A, do("b", "hang", REQUIRES)], "a b", "stuck"),
    "worst attempt counts": Scenario([A, do("b", Body("hang reject", attempts=2))], "a b b ~b ~a"),
    "optional step fails": Scenario([A, do("b", "error", optional=True), C], "a b c", "completed"),
    "optional step in doubt": Scenario(
        [A, do("b", "hang", optional=True), C], "a b ~b c", "completed"
    ),
    "optional step's undo fails": Scenario(
        [A, do("b", undo=Undo("error", attempts=1), optional=True), C_REFUSES], "a b c ~b", "stuck"
    ),
    "skipped step keeps the order": Scenario(
        [A, do("b", when=lambda: False), do("c", undo=Undo("slow")), do("d", "reject")],
        "a c d ~c ~a",
    ),
    "undo retried by default": Scenario(
        [A, do("b", undo=Undo("error ok")), C_REFUSES], "a b c ~b ~b ~a"
    ),
    "stuck, then resumed": Scenario(
        [A, do("b", undo=Undo("error error ok", attempts=2)), C_REFUSES],
        "a b c ~b ~b",
        "stuck",
        ("resume", "~b ~a", "compensated"),
    ),
    "parallel, then join": Scenario(
        [
            do("a", order=1),
            do("b", Body("slow", outlasts="c"), order=2),
            do("c", order=2),
            do("d", order=3),
        ],
        "a c b d",
        "completed",
    ),
    "sibling settles first": Scenario(
        [
            do("a", order=1),
            do("b", Body("slow", outlasts="c"), order=2),
            do("c", "reject", order=2),
            do("d", order=3),
        ],
        "a c b ~b ~a",
    ),
    "join holds on the way back": Scenario(
        [
            do("a", order=1),
            do("b", order=2),
            do("c", order=2),
            do("d", undo=Undo("slow"), order=3),
            do("e", "reject", order=4),
        ],
        "a {b c} d e ~d {~b ~c} ~a",
    ),
    "branches": Scenario(
        [
            A,
            do("b", Body("slow", outlasts="d"), after=["a"]),
            do("c", after=["a"]),
            do("d", after=["c"]),
            do("e", after=["b", "d"]),
        ],
        "a c d b e",
        "completed",
    ),
    "resume from a checkpoint": Scenario(
        [A, do("b", checkpoint=True), C, do("d", "error ok")],
        "a b c d ~c",
        "suspended",
        ("resume", "c d", "completed"),
    ),
    "cancel at a checkpoint": Scenario(
        [A, do("b", checkpoint=True), do("c", "error")],
        "a b c",
        "suspended",
        ("cancel", "~b ~a", "stuck"),
    ),
    "checkpoint not reached": Scenario([A, do("b", "error", checkpoint=True)], "a b ~a", "stuck"),
    "plain error, undo needs result": Scenario(
        [A, do("b", "error", REQUIRES)], "a b ~a", "stuck", ("resume", "", "stuck")
    ),
    "plain error, then refusal": Scenario(
        [A, do("b", Body("error reject", attempts=2))], "a b b ~a", "stuck"
    ),
    "optional step fails, then a rollback": Scenario(
        [A, do("b", "error", optional=True), C_REFUSES], "a b c ~a", "stuck"
    ),
    "error in rejects": Scenario(
        [A, do("b", Body("error", attempts=3), COPES, rejects=RuntimeError)], "a b ~a"
    ),
    "rejects as a function": Scenario(
        [A, do("b", "reset", rejects=lambda error: "lost" in str(error))], "a b ~a"
    ),
    "rejects does not match": Scenario(
        [A, do("b", "error", rejects=[KeyError, lambda error: error.status == 402])],
        "a b ~a",
        "stuck",
    ),
    "a timeout is never in rejects": Scenario([A, do("b", "hang", rejects=Exception)], "a b ~b ~a"),
    "lookup finds it": Scenario(
        [A, do("b", Body("error", attempts=3), lookup="ok"), C], "a b ?b c", "completed"
    ),
    "lookup gives the undo its result": Scenario(
        [A, do("b", "hang", REQUIRES, lookup="ok"), C_REFUSES], "a b ?b c ~b(result) ~a"
    ),
    "lookup finds nothing": Scenario([A, do("b", "reset", COPES, lookup="reject")], "a b ?b ~a"),
    "lookup before each retry": Scenario(
        [A, do("b", Body("error hang ok", attempts=3), lookup="reject"), C],
        "a b ?b b ?b b c",
        "completed",
    ),
    "lookup clears earlier doubt": Scenario(
        [A, do("b", Body("reset reject", attempts=3), lookup="reject")], "a b ?b b ~a"
    ),
    "refusal needs no lookup": Scenario([A, do("b", "reject", lookup="ok")], "a b ~a"),
    "lookup retried by default": Scenario(
        [A, do("b", "error", lookup="error ok")], "a b ?b ?b", "completed"
    ),
    "lookup stuck, then resumed": Scenario(
        [A, do("b", "error", lookup=Body("error error reject", attempts=2))],
        "a b ?b ?b",
        "stuck",
        ("resume", "?b ~a", "compensated"),
    ),
    "lookup of an optional step": Scenario(
        [A, do("b", "reset", optional=True, lookup="reject"), C], "a b ?b c", "completed"
    ),
    "lookup turns a pivot back": Scenario(
        [A, do("b", "reset", pivot=True, lookup="reject")], "a b ?b ~a"
    ),
    "lookup of one item": Scenario(
        [
            do(
                "b",
                Body(items={"y": "error"}),
                REQUIRES,
                each=lambda: ["x", "y"],
                concurrency=1,
                lookup="ok",
            ),
            C_REFUSES,
        ],
        "b.x b.y ?b.y c {~b.x(result) ~b.y(result)}",
    ),
}

# Where a thread could differ: how its result, its error and its timeout reach the engine.
IN_THREADS = [
    "all succeed",
    "plain error, undo copes",
    "refusal is not retried",
    "undo gets the result",
    "retry then succeed",
    "timeout is in doubt",
    "wrapped connection error",
    "worst attempt counts",
    "stuck, then resumed",
    "error in rejects",
    "lookup before each retry",
    "sibling settles first",
]


async def play(rig: Rig, scenario: Scenario, *, threads: bool = False) -> None:
    script = Script(rig, *scenario.steps, threads=threads)
    async with script.started() as runtime:
        await rig.rests(runtime, scenario.rests)
        script.expect(scenario.calls)
        if scenario.then:
            verb, calls, status = scenario.then
            await getattr(runtime, verb)(rig.id)
            await rig.rests(runtime, status)
            script.expect(calls)
    script.expect("")


class ScenarioCases(Cases):
    @pytest.mark.parametrize("name", SCENARIOS)
    async def test_scenario(self, rig: Rig, name: str) -> None:
        await play(rig, SCENARIOS[name])

    @pytest.mark.parametrize("name", IN_THREADS)
    async def test_scenario_in_threads(self, rig: Rig, name: str) -> None:
        await play(rig, SCENARIOS[name], threads=True)
