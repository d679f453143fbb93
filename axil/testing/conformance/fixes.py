"""Deploys that change a saga's policies, or retire a step, under a run in flight."""

import anyio
import pytest

from axil import Wait
from axil.testing.conformance.deploys import park
from axil.testing.conformance.rig import NEVER, Cases, Rig, timed
from axil.testing.conformance.script import COPES, REQUIRES, Body, Script, Step, Undo, do

A, C = do("a"), do("c")
B_WAITS = do("b", undo=None, wait=Wait(str))
C_REFUSES = do("c", "reject")


class FixCases(Cases):
    @pytest.mark.parametrize("how", ["cancel", "fail_step", "revert"])
    async def test_a_new_compensation_reaches_a_run_in_flight(self, rig: Rig, how: str) -> None:
        old = Script(rig, do("a", undo=None), B_WAITS)
        new = Script(rig, do("a", undo=REQUIRES), B_WAITS)
        if await rig.forgets(old.saga):
            return
        await park(rig, old.saga)
        if how == "revert":
            async with old.connect() as runtime:
                await runtime.complete_step(rig.id, "b", "yes")
                await rig.rests(runtime, "completed")
        async with new.connect(), rig.connect(worker=False) as client:
            await getattr(client, how)(rig.id, *(("b", "no") if how == "fail_step" else ()))
            await rig.rests(client, "compensated")
            await rig.records(client, "run.revised")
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
    async def test_a_fix_reaches_a_run_in_flight(
        self, rig: Rig, fixed: Step, calls: str, status: str
    ) -> None:
        old, new = Script(rig, A, B_WAITS, do("c", "error")), Script(rig, A, B_WAITS, fixed)
        if await rig.forgets(old.saga):
            return
        await park(rig, old.saga)
        async with new.connect() as runtime:
            await runtime.complete_step(rig.id, "b", "yes")
            run = await rig.rests(runtime, status)
        new.expect(calls)
        assert run.steps["c"].attempts == len(new.calls("c"))
        async with rig.connect(worker=False) as client:  # The replay needs no code.
            assert (await client.get(rig.id)).steps == run.steps

    @pytest.mark.parametrize("does", ["error", "reset"])
    @pytest.mark.parametrize("cure", ["copes", "lookup"])
    async def test_resume_gives_a_stuck_run_the_fix(self, rig: Rig, does: str, cure: str) -> None:
        fixed = do("b", does, COPES) if cure == "copes" else do("b", does, REQUIRES, lookup="ok")
        old, new = Script(rig, do("b", does, REQUIRES)), Script(rig, fixed)
        if await rig.forgets(old.saga):
            return
        async with old.started() as runtime:
            await rig.rests(runtime, "stuck")
        async with new.connect() as runtime:
            await runtime.resume(rig.id)
            await rig.rests(runtime, "compensated")
        new.expect("~b(None)" if cure == "copes" else "?b ~b(result)")

    @pytest.mark.parametrize("gives_result", [True, False])
    async def test_a_person_s_word_meets_the_new_compensation(
        self, rig: Rig, gives_result: bool
    ) -> None:
        old, new = Script(rig, do("b", "error", None)), Script(rig, do("b", undo=REQUIRES))
        if await rig.forgets(old.saga):
            return
        async with old.started() as runtime:
            assert (await rig.rests(runtime, "compensated")).unconfirmed == ["b"]
        async with new.connect() as runtime:
            if not gives_result:
                await runtime.resolve(rig.id, "b", "it is there", happened=True)
                await rig.rests(runtime, "stuck")
            await runtime.resolve(rig.id, "b", "it is there", result="found")
            await rig.rests(runtime, "compensated")
        new.expect("~b(found)")

    async def test_fewer_attempts_and_a_longer_settle_reach_a_run(self, rig: Rig) -> None:
        old = Script(rig, do("b", Body("error", attempts=3, retry={"manual": True}), COPES))
        new = Script(rig, do("b", undo=COPES, settle=NEVER))
        if await rig.forgets(old.saga):
            return
        async with old.started() as runtime:
            await rig.rests(runtime, "suspended")
        async with new.connect() as runtime:
            await runtime.resume(rig.id)
            await rig.records(runtime, "compensation.delayed", "b")
        new.expect("")

    async def test_a_retired_child_must_stay_in_services(self, rig: Rig) -> None:
        old = Script(rig)
        spawns = do("a", undo=None, saga=old.define(do("i"), name="child"))
        old.define(spawns, B_WAITS)
        new = Script(rig, B_WAITS, retired=[spawns])
        if await rig.forgets(old.saga):
            return
        async with old.started() as runtime:
            await rig.reaches(runtime, "waiting", "b")
        async with new.connect() as runtime:
            await runtime.complete_step(rig.id, "b", "yes")
            await runtime.revert(rig.id)
            run = await rig.until(lambda: runtime.get(rig.id), lambda run: run.blocked)
            assert "in services" in str(run.blocked)
        async with rig.connect(new.saga, old.sagas[0]) as runtime:
            await rig.rests(runtime, "compensated")
        old.expect("a i b ~i")

    async def test_a_new_lookup_comes_before_the_next_attempt(self, rig: Rig) -> None:
        body = Body("error", attempts=2, retry={"manual": True})
        old, new = Script(rig, do("b", body)), Script(rig, do("b", body, lookup="ok"))
        if await rig.forgets(old.saga):
            return
        async with old.started() as runtime:
            await rig.rests(runtime, "suspended")
        async with new.connect() as runtime:
            await runtime.resume(rig.id)
            await rig.rests(runtime, "completed")
        new.expect("?b")

    @timed
    async def test_a_longer_wait_and_deadline_reach_a_run_that_is_waiting(self, rig: Rig) -> None:
        limit = 3 * rig.deadline
        old = Script(rig, do("b", wait=Wait(str, timeout=limit)), deadline=limit)
        new = Script(rig, do("b", wait=Wait(str, timeout=NEVER)), deadline=NEVER)
        if await rig.forgets(old.saga):
            return
        with rig.in_time():
            await park(rig, old.saga)
        async with new.connect() as runtime:
            await rig.records(runtime, "run.revised")
            await anyio.sleep(rig.moment)
            assert await runtime.complete_step(rig.id, "b", "yes") is True
            await rig.rests(runtime, "completed")

    async def test_a_retired_step_is_skipped_unless_it_was_done(self, rig: Rig) -> None:
        done, ahead = do("a", undo=REQUIRES), do("x", each=lambda: ["1"], delay=NEVER)
        old = Script(rig, done, B_WAITS, ahead, do("y"), C_REFUSES)
        new = Script(rig, B_WAITS, C_REFUSES, retired=[done, ahead, do("y", undo=None)])
        if await rig.forgets(old.saga):
            return
        await park(rig, old.saga)
        async with new.connect() as runtime:
            await runtime.complete_step(rig.id, "b", "yes")
            run = await rig.rests(runtime, "compensated")
        assert (run.steps["x"].status, run.steps["y"].status) == ("skipped", "skipped")
        new.expect("c ~a(result)")

    async def test_a_retired_step_that_is_waiting_takes_its_answer(self, rig: Rig) -> None:
        old, new = Script(rig, B_WAITS, C), Script(rig, C, retired=[B_WAITS])
        if await rig.forgets(old.saga):
            return
        await park(rig, old.saga)
        async with new.connect() as runtime:
            await runtime.complete_step(rig.id, "b", "yes")
            assert (await rig.rests(runtime, "completed")).results["b"] == "yes"

    async def test_a_retired_step_never_loses_its_compensation(self, rig: Rig) -> None:
        old = Script(rig, do("a", undo=Undo()), B_WAITS)
        new = Script(rig, B_WAITS, retired=[do("a", undo=None)])
        if await rig.forgets(old.saga):
            return
        await park(rig, old.saga)
        async with new.connect() as runtime:
            await runtime.cancel(rig.id)
            run = await rig.until(lambda: runtime.get(rig.id), lambda run: run.blocked)
            assert "lost its compensation" in str(run.blocked)
        async with old.connect() as runtime:
            await rig.rests(runtime, "compensated")
        old.expect("a b ~a")
