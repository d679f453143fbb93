"""The failure rules, as a table of sagas and the calls that each must get."""

from typing import NamedTuple

import pytest

from axil import Wait
from axil.testing.conformance.env import Cases, Env
from axil.testing.conformance.script import COPES, REQUIRES, Body, Script, ScriptStep, UndoBody, do


class Then(NamedTuple):
    """A call on a run at rest, the calls that must follow, and the status that they lead to."""

    command: str
    """A method of the runtime and its arguments after the run's id, such as `retry_step b`."""
    calls: str
    rests: str = "compensated"
    returns: bool | None = None


class Scenario:
    """A saga, the calls that it must get as `Script.expect` reads them, and its status then."""

    def __init__(
        self, steps: list[ScriptStep], calls: str, rests: str = "compensated", *then: Then
    ) -> None:
        self.steps, self.calls, self.rests, self.then = steps, calls, rests, then


A, B, C = do("a"), do("b"), do("c")
C_REFUSES = do("c", "reject")
MANUAL = {"manual": True}
LATE_ANSWER = Then("complete_step b late", "~b(late)", returns=False)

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
    "plain error, undo always": Scenario([A, do("b", "error", UndoBody(always=True))], "a b ~b ~a"),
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
        [A, do("b", undo=UndoBody("error", attempts=1), optional=True), C_REFUSES],
        "a b c ~b",
        "stuck",
    ),
    "skipped step keeps the order": Scenario(
        [A, do("b", when=lambda: False), do("c", undo=UndoBody("slow")), do("d", "reject")],
        "a c d ~c ~a",
    ),
    "undo retried by default": Scenario(
        [A, do("b", undo=UndoBody("error ok")), C_REFUSES], "a b c ~b ~b ~a"
    ),
    "stuck, then resumed": Scenario(
        [A, do("b", undo=UndoBody("error error ok", attempts=2)), C_REFUSES],
        "a b c ~b ~b",
        "stuck",
        Then("resume", "~b ~a"),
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
            do("d", undo=UndoBody("slow"), order=3),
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
        Then("resume", "c d", "completed"),
    ),
    "cancel at a checkpoint": Scenario(
        [A, do("b", checkpoint=True), do("c", "error")],
        "a b c",
        "suspended",
        Then("cancel", "~b ~a", "stuck"),
    ),
    "checkpoint not reached": Scenario([A, do("b", "error", checkpoint=True)], "a b ~a", "stuck"),
    "plain error, undo needs result": Scenario(
        [A, do("b", "error", REQUIRES)], "a b ~a", "stuck", Then("resume", "", "stuck")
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
        Then("resume", "?b ~a"),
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
    "a success settles earlier doubt": Scenario(
        [do("b", Body("reset ok", attempts=2), REQUIRES), C_REFUSES], "b b c ~b(result)"
    ),
    "a failed optional step is not undone again": Scenario(
        [A, do("b", "reset", COPES, optional=True), C_REFUSES], "a b ~b(None) c ~a"
    ),
    **{
        f"a success after the request's {does} is late": Scenario(
            [do("b", does, COPES, wait=Wait(str))], calls, "compensated", LATE_ANSWER
        )
        for does, calls in [("error", "b ~b(None)"), ("reset", "b ~b(None)"), ("reject", "b")]
    },
    "cancel while held for a manual retry": Scenario(
        [A, do("b", Body("reset", attempts=2, retry=MANUAL))],
        "a b",
        "suspended",
        Then("cancel", "~b ~a"),
    ),
    "cancel never skips a stuck undo": Scenario(
        [do("a", checkpoint=True), do("b", undo=UndoBody("reject ok")), C_REFUSES],
        "a b c ~b",
        "stuck",
        Then("cancel", "", "stuck"),
        Then("resume", "~b ~a"),
    ),
    "retry_step tries a stuck undo": Scenario(
        [A, do("b", undo=UndoBody("reject ok")), C_REFUSES],
        "a b c ~b",
        "stuck",
        Then("retry_step b", "~b ~a"),
    ),
    "manual retries run out": Scenario(
        [A, do("b", Body("error", attempts=3, retry=MANUAL))],
        "a b",
        "suspended",
        Then("retry_step b", "b", "suspended"),
        Then("retry_step b", "b ~a", "stuck"),
    ),
    "an undo can be retried manually": Scenario(
        [A, do("b", undo=UndoBody("error ok", attempts=2, retry=MANUAL)), C_REFUSES],
        "a b c ~b",
        "suspended",
        Then("retry_step b", "~b ~a"),
    ),
    "only the named errors are retried": Scenario(
        [A, do("b", Body("error", attempts=3, retry={"on": KeyError}))], "a b ~a", "stuck"
    ),
    "after a pivot even a refusal is stuck": Scenario(
        [
            A,
            do("b", undo=None, pivot=True),
            do("c", "reset", COPES, optional=True),
            do("d", "reject ok"),
        ],
        "a b c ~c(None) d",
        "stuck",
        Then("retry_step d", "d", "completed"),
    ),
    "an undo times out and is retried": Scenario(
        [do("a", undo=UndoBody("hang ok", attempts=2)), do("b", "reject")], "a b ~a ~a"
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


async def play(env: Env, scenario: Scenario, *, threads: bool = False) -> None:
    script = Script(env, *scenario.steps, threads=threads)
    async with script.started() as runtime:
        await script.rests(runtime, scenario.rests, scenario.calls)
        for command, calls, status, returns in scenario.then:
            verb, *arguments = command.split()
            assert await getattr(runtime, verb)(env.id, *arguments) is returns
            await script.rests(runtime, status, calls)
    script.expect("")


class ScenarioCases(Cases):
    @pytest.mark.parametrize("name", SCENARIOS)
    async def test_scenario(self, env: Env, name: str) -> None:
        await play(env, SCENARIOS[name])

    @pytest.mark.parametrize("name", IN_THREADS)
    async def test_scenario_in_threads(self, env: Env, name: str) -> None:
        await play(env, SCENARIOS[name], threads=True)
