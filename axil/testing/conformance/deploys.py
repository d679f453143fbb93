"""Runs that outlive the worker, and the code, that started them."""

from dataclasses import dataclass
from typing import Any

import anyio

from axil import Wait, compensate, saga, step
from axil.testing.conformance.env import Cases, Env, reconnects, timed
from axil.testing.conformance.script import COPES, REQUIRES, Body, Script, UndoBody, do

A, C = do("a"), do("c")
B_WAITS = do("b", wait=Wait(str))


class DeployCases(Cases):
    @reconnects
    async def test_parked_answered_and_finished_by_three_connections(self, env: Env) -> None:
        @dataclass
        class Reservation:
            id: str

        @dataclass
        class MovedReservation:
            id: str
            shelf: int = 7

        @saga(env.name("shop"))
        class Before:
            @step
            async def reserve(self) -> Reservation:
                return Reservation("h1")

            @step(wait=Wait(int))
            async def pay(self) -> None: ...

            @step
            async def ship(self) -> str:
                return "the old body"

            @compensate(reserve)
            async def release(self) -> None: ...

        @saga(env.name("shop"))
        class After:
            @step
            async def screen(self) -> str:
                raise AssertionError("This step is not in the run's graph.")

            @step(wait=Wait(int))
            async def pay(self) -> None: ...

            @step("hold", was=["reserve"])
            async def hold(self) -> MovedReservation:
                raise AssertionError("This step's outcome is stored.")

            @step
            async def ship(
                self, hold: MovedReservation, pay: int, screen: str = "unscreened"
            ) -> str:
                return f"{hold.id} {hold.shelf} {pay} {screen}"

            @compensate(hold)
            async def release(self, hold: MovedReservation) -> None:
                released.append(hold)

        released: list[MovedReservation] = []
        async with env.started(Before) as runtime:
            await env.reaches(runtime, "waiting")
        async with env.connect(worker=False) as client:
            if not env.lacks("workerless-control"):
                assert await client.complete_step(env.id, "pay", 30) is True
            async with env.connect(After) as runtime:
                first = await client.complete_step(env.id, "pay", 30)
                assert first is env.lacks("workerless-control")
                run = await env.rests(runtime, "completed")
                assert run.result == "h1 7 30 unscreened"
                assert run.result_of(After.hold) == MovedReservation("h1")
                await client.revert(env.id)
                await env.rests(client, "compensated")
                assert released == [MovedReservation("h1")]

    @reconnects
    async def test_a_run_keeps_its_graph_and_a_new_run_gets_the_new_one(self, env: Env) -> None:
        last = do("z", "reject")
        old, new = Script(env, A, B_WAITS, C, last), Script(env, C, do("added"), A, B_WAITS, last)
        await old.leave()
        async with new.connect() as runtime:
            await runtime.complete_step(env.id, "b", "yes")
            await new.rests(runtime, "compensated", "c z ~c ~b ~a")
            await runtime.start(new.saga)
            await new.expect_soon("c added a b")

    @reconnects
    async def test_a_worker_that_lacks_a_step_leaves_the_run_for_another(self, env: Env) -> None:
        whole, lacking = Script(env, A, B_WAITS, do("ship")), Script(env, A, B_WAITS)
        await whole.leave()
        async with lacking.connect() as runtime:
            await runtime.complete_step(env.id, "b", "yes")
            run = await env.until(lambda: runtime.get(env.id), lambda run: run.blocked)
            assert "ship" in str(run.blocked) and run.error is None
            async with whole.connect() as other:
                run = await env.rests(other, "completed")
        assert (run.blocked, run.steps["ship"].attempts) == (None, 1)
        whole.expect("a b ship")
        lacking.expect("")

    @reconnects
    async def test_a_missing_compensation_is_never_taken_for_done(self, env: Env) -> None:
        whole = Script(env, do("a", undo=REQUIRES), B_WAITS)
        lacking = Script(env, do("a", undo=None), B_WAITS)
        await whole.leave()
        async with lacking.connect() as runtime:
            await runtime.fail_step(env.id, "b", "no")
            run = await env.until(lambda: runtime.get(env.id), lambda run: run.blocked)
            assert run.status != "compensated"
        async with whole.connect() as runtime:
            await whole.rests(runtime, "compensated", "a b ~a(result)")

    @reconnects
    async def test_a_run_waits_for_a_worker_that_has_its_saga(self, env: Env) -> None:
        ours, theirs = Script(env, A), Script(env, C, name="theirs")
        async with env.connect(worker=False) as client, theirs.connect() as stranger:
            await client.start(ours.saga, id=env.id)
            await stranger.run(theirs.saga, timeout=env.patience)
            ours.expect("")
            async with ours.connect():
                assert (await env.rests(client, "completed")).steps["a"].attempts == 1

    @reconnects
    async def test_a_shutdown_is_not_a_failure(self, env: Env) -> None:
        script = Script(env, A, do("b", Body(held=True), COPES), C)
        async with script.started():
            await script.begins("b")
        script.release("b")
        async with script.connect() as runtime:
            await env.rests(runtime, "completed")
        script.expect("a b b c")
        assert (
            len({(call.ctx.attempt, call.ctx.idempotency_key) for call in script.calls("b")}) == 1
        )

    @reconnects
    async def test_a_rollback_goes_on_after_a_shutdown(self, env: Env) -> None:
        script = Script(env, A, do("b", undo=UndoBody(held=True, attempts=1)), do("c", "reject ok"))
        async with script.started():
            await script.begins("~b")
        script.release("~b")
        async with script.connect() as runtime:
            await env.rests(runtime, "compensated")
        script.expect("a b c ~b ~b ~a")
        assert len(set(script.keys("~b"))) == 1

    @reconnects
    @timed
    async def test_a_long_step_beside_an_idle_worker_runs_once(self, env: Env) -> None:
        script = Script(env, do("a", Body(held=True)), C)
        lease = 2 * env.deadline
        options: dict[str, Any] = {} if env.lacks("lease") else {"lease": lease}
        async with script.connect(**options), script.started(**options) as runtime:
            await script.begins("a")
            for _ in range(10):
                with env.in_time():  # A process that stalls may rightly lose its lease.
                    await anyio.sleep(lease / 5)
            script.release("a")
            await script.rests(runtime, "completed", "a c")
