"""Delays, deadlines, and timeouts of threads."""

import anyio
import pytest

from axil.testing.conformance.env import NEVER, Cases, Env, reconnects, timed
from axil.testing.conformance.script import COPES, REQUIRES, Body, Script, UndoBody, do

A, C = do("a"), do("c")

# What a run is resting on when its deadline comes: steps, its last step's status, later calls.
AT_THE_DEADLINE = {
    "wait": ([A, do("b", undo=COPES, wait=True)], "waiting", "~b(None) ~a"),
    "backoff": (
        [A, do("b", Body("reset", attempts=2, retry={"delay": NEVER}))],
        "retrying",
        "~b ~a",
    ),
    "checkpoint": ([do("a", checkpoint=True), do("b", "reject")], "failed", "~a"),
}


class TimingCases(Cases):
    async def test_a_delay_is_abandoned_and_its_step_owes_nothing(self, env: Env) -> None:
        script = Script(env, A, do("b", undo=COPES, delay=NEVER))
        async with script.started() as runtime:
            await env.reaches(runtime, "waiting")
            await runtime.cancel(env.id)
            await script.rests(runtime, "compensated", "a ~a")

    @reconnects
    async def test_a_delay_outlives_its_worker(self, env: Env) -> None:
        script = Script(env, A, do("b", delay=env.limit))
        async with script.started(drain=env.patience) as runtime:
            await env.records(runtime, "step.delayed", "b")
        async with script.connect() as runtime:
            await script.rests(runtime, "completed", "a b")
            assert script.begun[1].began - script.begun[0].began >= 0.9 * env.limit

    @pytest.mark.parametrize("resting", AT_THE_DEADLINE)
    @timed
    async def test_the_deadline_undoes_everything(self, env: Env, resting: str) -> None:
        steps, status, calls = AT_THE_DEADLINE[resting]
        script = Script(env, *steps, deadline=env.deadline)
        async with script.connect() as runtime:
            with env.in_time():
                await runtime.start(script.saga, id=env.id)
                await env.reaches(runtime, status, "b")
            assert (await env.reaches(runtime, "compensated")).error
            script.expect(f"a b {calls}")

    @timed
    async def test_the_deadline_lets_a_running_step_finish(self, env: Env) -> None:
        script = Script(env, A, do("b", Body(held=True), REQUIRES), C, deadline=env.deadline)
        async with script.connect() as runtime:
            with env.in_time():
                await runtime.start(script.saga, id=env.id)
                await script.begins("b")
            await env.records(runtime, "run.expired")
            script.release("b")
            await script.rests(runtime, "compensated", "a b ~b(result) ~a")

    @pytest.mark.parametrize("where", ["rollback", "pivot", "end"])
    @timed
    async def test_the_deadline_passes_without_effect(self, env: Env, where: str) -> None:
        steps, held, status = {
            "rollback": (
                [do("a", undo=UndoBody(held=True)), do("b", "reject")],
                "a b ~a",
                "compensated",
            ),
            "pivot": ([A, do("b", Body(held=True), None, pivot=True)], "a b", "completed"),
            "end": ([A], "a", "completed"),
        }[where]
        script, last = Script(env, *steps, deadline=env.deadline), held.split()[-1]
        async with script.connect() as runtime:
            with env.in_time():
                await runtime.start(script.saga, id=env.id)
                await (env.rests(runtime, status) if where == "end" else script.begins(last))
            await anyio.sleep(env.deadline + env.moment)
            script.release(last)
            await script.rests(runtime, status, held)

    async def test_the_undo_of_a_timed_out_thread_gets_its_result(self, env: Env) -> None:
        script = Script(env, A, do("b", "late", REQUIRES), C, threads=True)
        async with script.started() as runtime:
            error = (await env.rests(runtime, "compensated")).error
            assert error and (error.step, error.type) == ("b", "TimeoutError")
            script.expect("a b ~b(result) ~a")
