"""Deploys that change a saga's policies, or retire a step, under a run in flight."""

import anyio
import pytest

from axil import Wait
from axil.testing.conformance.env import NEVER, Cases, Env, reconnects, timed
from axil.testing.conformance.script import COPES, REQUIRES, Body, Script, ScriptStep, UndoBody, do

A, C = do("a"), do("c")
B_WAITS = do("b", undo=None, wait=Wait(str))
C_REFUSES = do("c", "reject")


class RevisionCases(Cases):
    @pytest.mark.parametrize("how", ["cancel", "fail_step", "revert"])
    @reconnects
    async def test_a_new_compensation_reaches_a_run_in_flight(self, env: Env, how: str) -> None:
        old = Script(env, do("a", undo=None), B_WAITS)
        new = Script(env, do("a", undo=REQUIRES), B_WAITS)
        await old.leave()
        if how == "revert":
            async with old.connect() as runtime:
                await runtime.complete_step(env.id, "b", "yes")
                await env.rests(runtime, "completed")
        async with new.connect(), env.connect(worker=False) as client:
            await getattr(client, how)(env.id, *(("b", "no") if how == "fail_step" else ()))
            await env.rests(client, "compensated")
            await env.records(client, "run.revised")
        new.expect("~a(result)")

    @pytest.mark.parametrize(
        ("fixed", "calls", "status"),
        [
            (do("c", "error", COPES), "c ~c(None) ~a", "compensated"),
            (do("c", "error", rejects=RuntimeError), "c ~a", "compensated"),
            (do("c", "error", lookup="ok"), "c ?c", "completed"),
            (do("c", Body("error ok", attempts=2)), "c c", "completed"),
        ],
        ids=["copes", "rejects", "lookup", "retry"],
    )
    @reconnects
    async def test_a_fix_reaches_a_run_in_flight(
        self, env: Env, fixed: ScriptStep, calls: str, status: str
    ) -> None:
        old, new = Script(env, A, B_WAITS, do("c", "error")), Script(env, A, B_WAITS, fixed)
        await old.leave()
        async with new.connect() as runtime:
            await runtime.complete_step(env.id, "b", "yes")
            run = await env.rests(runtime, status)
        new.expect(calls)
        assert run.steps["c"].attempts == len(new.calls("c"))
        async with env.connect(worker=False) as client:  # The replay needs no code.
            assert (await client.get(env.id)).steps == run.steps

    @pytest.mark.parametrize("does", ["error", "reset"])
    @pytest.mark.parametrize("cure", ["copes", "lookup"])
    @reconnects
    async def test_resume_gives_a_stuck_run_the_fix(self, env: Env, does: str, cure: str) -> None:
        fixed = do("b", does, COPES) if cure == "copes" else do("b", does, REQUIRES, lookup="ok")
        old, new = Script(env, do("b", does, REQUIRES)), Script(env, fixed)
        await old.leave("stuck")
        async with new.connect() as runtime:
            await runtime.resume(env.id)
            await env.rests(runtime, "compensated")
        new.expect("~b(None)" if cure == "copes" else "?b ~b(result)")

    @pytest.mark.parametrize("gives_result", [True, False])
    @reconnects
    async def test_a_person_s_word_meets_the_new_compensation(
        self, env: Env, gives_result: bool
    ) -> None:
        old, new = Script(env, do("b", "error", None)), Script(env, do("b", undo=REQUIRES))
        async with old.started() as runtime:
            assert (await env.rests(runtime, "compensated")).unconfirmed == ["b"]
        async with new.connect() as runtime:
            if not gives_result:
                await runtime.resolve(env.id, "b", "it is there", happened=True)
                await env.rests(runtime, "stuck")
            await runtime.resolve(env.id, "b", "it is there", result="found")
            await env.rests(runtime, "compensated")
        new.expect("~b(found)")

    @reconnects
    async def test_fewer_attempts_and_a_longer_settle_reach_a_run(self, env: Env) -> None:
        old = Script(env, do("b", Body("error", attempts=3, retry={"manual": True}), COPES))
        new = Script(env, do("b", undo=COPES, settle=NEVER))
        await old.leave("suspended")
        async with new.connect() as runtime:
            await runtime.resume(env.id)
            await env.records(runtime, "compensation.delayed", "b")
        new.expect("")

    @reconnects
    async def test_a_retired_child_must_stay_in_services(self, env: Env) -> None:
        old = Script(env)
        spawns = do("a", undo=None, saga=old.define(do("i"), name="child"))
        old.define(spawns, B_WAITS)
        new = Script(env, B_WAITS, retired=[spawns])
        async with old.started() as runtime:
            await env.reaches(runtime, "waiting", "b")
        async with new.connect() as runtime:
            await runtime.complete_step(env.id, "b", "yes")
            await runtime.revert(env.id)
            run = await env.until(lambda: runtime.get(env.id), lambda run: run.blocked)
            assert "in services" in str(run.blocked)
        async with env.connect(new.saga, old.sagas[0]) as runtime:
            await env.rests(runtime, "compensated")
        old.expect("a i b ~i")

    @reconnects
    async def test_a_new_lookup_comes_before_the_next_attempt(self, env: Env) -> None:
        body = Body("error", attempts=2, retry={"manual": True})
        old, new = Script(env, do("b", body)), Script(env, do("b", body, lookup="ok"))
        await old.leave("suspended")
        async with new.connect() as runtime:
            await runtime.resume(env.id)
            await env.rests(runtime, "completed")
        new.expect("?b")

    @reconnects
    @timed
    async def test_a_longer_wait_and_deadline_reach_a_run_that_is_waiting(self, env: Env) -> None:
        limit = 3 * env.deadline
        old = Script(env, do("b", wait=Wait(str, timeout=limit)), deadline=limit)
        new = Script(env, do("b", wait=Wait(str, timeout=NEVER)), deadline=NEVER)
        with env.in_time():
            await old.leave()
        async with new.connect() as runtime:
            await env.records(runtime, "run.revised")
            await anyio.sleep(env.moment)
            assert await runtime.complete_step(env.id, "b", "yes") is True
            await env.rests(runtime, "completed")

    @reconnects
    async def test_a_retired_step_is_skipped_unless_it_was_done(self, env: Env) -> None:
        done, ahead = do("a", undo=REQUIRES), do("x", each=lambda: ["1"], delay=NEVER)
        old = Script(env, done, B_WAITS, ahead, do("y"), C_REFUSES)
        new = Script(env, B_WAITS, C_REFUSES, retired=[done, ahead, do("y", undo=None)])
        await old.leave()
        async with new.connect() as runtime:
            await runtime.complete_step(env.id, "b", "yes")
            run = await env.rests(runtime, "compensated")
        assert (run.steps["x"].status, run.steps["y"].status) == ("skipped", "skipped")
        new.expect("c ~a(result)")

    @reconnects
    async def test_a_retired_step_that_is_waiting_takes_its_answer(self, env: Env) -> None:
        old, new = Script(env, B_WAITS, C), Script(env, C, retired=[B_WAITS])
        await old.leave()
        async with new.connect() as runtime:
            await runtime.complete_step(env.id, "b", "yes")
            assert (await env.rests(runtime, "completed")).results["b"] == "yes"

    @reconnects
    async def test_a_retired_step_never_loses_its_compensation(self, env: Env) -> None:
        old = Script(env, do("a", undo=UndoBody()), B_WAITS)
        new = Script(env, B_WAITS, retired=[do("a", undo=None)])
        await old.leave()
        async with new.connect() as runtime:
            await runtime.cancel(env.id)
            run = await env.until(lambda: runtime.get(env.id), lambda run: run.blocked)
            assert "lost its compensation" in str(run.blocked)
        async with old.connect() as runtime:
            await env.rests(runtime, "compensated")
        old.expect("a b ~a")
