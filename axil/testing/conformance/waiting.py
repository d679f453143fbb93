"""Steps and compensations that end when they are answered."""

from decimal import Decimal
from typing import Any

import anyio
import attrs
import pytest

from axil import AxilError, InvalidState, PayloadError, RunNotFound, Wait, saga, step
from axil.testing.conformance.env import Cases, Env
from axil.testing.conformance.script import COPES, REQUIRES, Body, Script, UndoBody, do

A, C = do("a"), do("c")
B_WAITS = do("b", undo=COPES, wait=Wait(str))


@attrs.frozen
class Approval:
    by: str
    amount: Decimal


class WaitingCases(Cases):
    async def test_the_answer_is_the_result_and_the_first_one_wins(self, env: Env) -> None:
        script = Script(env, A, B_WAITS, C)
        async with script.started() as runtime, env.client(runtime) as client:
            await env.reaches(client, "waiting")
            script.expect("a b")
            assert await client.complete_step(env.id, "b", "first") is True
            assert await client.complete_step(env.id, "b", "second") is False
            assert await client.fail_step(env.id, "b", "third") is False
            await env.rests(client, "completed")
            assert await client.complete_step(env.id, "b", "fourth") is False
            assert (await env.rests(client, "completed")).results["b"] == "first"
            script.expect("c")

    async def test_one_of_many_answers_at_once_wins(self, env: Env) -> None:
        won: list[str] = []

        async def answer(text: str) -> None:
            if await client.complete_step(env.id, "b", text):
                won.append(text)

        async with Script(env, B_WAITS).started() as runtime, env.client(runtime) as client:
            await env.reaches(runtime, "waiting")
            async with anyio.create_task_group() as tasks:
                for text in "vwxyz":
                    tasks.start_soon(answer, text)
            assert won == [(await env.rests(runtime, "completed")).result]

    async def test_an_answer_is_checked_against_the_type(self, env: Env) -> None:
        @saga(env.name("review"))
        class Reviewed:
            @step(wait=Wait(Approval))
            async def ask(self) -> None: ...

            @step
            async def pay(self, ask: Approval) -> Decimal:
                return ask.amount

        wrong: list[Any] = [None, "yes", {"by": "x"}, {"by": 1, "amount": Decimal(1)}, object()]
        async with env.connect(Reviewed) as runtime, env.client(runtime) as client:
            await runtime.start(Reviewed, id=env.id)
            await env.reaches(runtime, "waiting")
            for sender in (runtime, client):
                for answer in wrong:
                    async with env.refused(runtime, PayloadError, "ask"):
                        await sender.complete_step(env.id, "ask", answer)
            assert await client.complete_step(env.id, Reviewed.ask, Approval("x", Decimal("1.50")))
            run = await env.rests(runtime, "completed")
            assert run.results == {"ask": Approval("x", Decimal("1.50")), "pay": Decimal("1.50")}

    @pytest.mark.parametrize("verb", ["complete_step", "fail_step"])
    async def test_an_answer_that_does_not_fit(self, env: Env, verb: str) -> None:
        async with Script(env, A, B_WAITS, C).started() as runtime:
            await env.reaches(runtime, "waiting")
            answer = getattr(runtime, verb)
            async with env.refused(runtime, RunNotFound, "nobody"):
                await answer(env.name("nobody"), "b", "x")
            for name in ("a", "c", "nowhere"):
                async with env.refused(runtime, InvalidState, f"'{name}'"):
                    await answer(env.id, name, "x")
            async with env.refused(runtime, InvalidState):
                await answer(env.id, "b", "x", compensation=True)
            async with env.refused(runtime, AxilError, "token"):
                await answer(env.id, "b", "x", token="not a token")

    async def test_a_refusal_means_that_nothing_happened(self, env: Env) -> None:
        script = Script(env, A, do("b", Body(attempts=3), COPES, wait=True), C)
        async with script.started() as runtime:
            await env.reaches(runtime, "waiting")
            assert await runtime.fail_step(env.id, "b", "declined") is True
            error = (await env.rests(runtime, "compensated")).error
            assert error and (error.step, error.message) == ("b", "declined")
            assert await runtime.fail_step(env.id, "b", "again") is False
            script.expect("a b ~a")

    @pytest.mark.parametrize("held", ["a", "b"])
    async def test_an_early_answer_is_kept(self, env: Env, held: str) -> None:
        a, b = Body(held=held == "a"), Body(held=held == "b")
        script = Script(env, do("a", a), do("b", b, wait=Wait(str)), C)
        async with script.started() as runtime:
            await script.begins(held)
            assert await runtime.complete_step(env.id, "b", "early") is True
            assert await runtime.complete_step(env.id, "b", "again") is False
            script.release(held)
            assert (await env.rests(runtime, "completed")).results["b"] == "early"
            script.expect("a b c")

    async def test_an_early_success_is_undone_though_its_step_never_began(self, env: Env) -> None:
        script = Script(env, do("a", Body("reject", held=True)), B_WAITS)
        async with script.started() as runtime:
            await script.begins("a")
            assert await runtime.complete_step(env.id, "b", "early")
            script.release("a")
            await script.rests(runtime, "compensated", "a ~b(early)")

    async def test_an_expired_wait_is_in_doubt_and_not_retried(self, env: Env) -> None:
        b = do("b", Body(attempts=3), COPES, wait=Wait(str, timeout=env.moment))
        script = Script(env, A, b, C)
        async with script.started() as runtime:
            await script.rests(runtime, "compensated", "a b ~b(None) ~a")
            assert script.calls("~b")[0].ctx.request == "b done"

    async def test_a_failure_beside_a_wait_abandons_it(self, env: Env) -> None:
        b, c = do("b", undo=COPES, wait=True, order=1), do("c", Body("reject", held=True), order=1)
        script = Script(env, b, c)
        async with script.started() as runtime:
            await env.reaches(runtime, "waiting", "b")
            script.release("c")
            await script.rests(runtime, "compensated", "b c ~b(None)")

    @pytest.mark.parametrize("ending", ["cancel", "fail_step"])
    async def test_a_late_success_is_undone_once(self, env: Env, ending: str) -> None:
        script = Script(env, A, B_WAITS, C)
        async with script.started() as runtime:
            await env.reaches(runtime, "waiting")
            await (
                runtime.cancel(env.id)
                if ending == "cancel"
                else runtime.fail_step(env.id, "b", "no")
            )
            await script.rests(
                runtime, "compensated", "a b ~b(None) ~a" if ending == "cancel" else "a b ~a"
            )
            for calls in ("~b(late)", ""):
                assert await runtime.complete_step(env.id, "b", "late") is False
                await script.rests(runtime, "compensated", calls)
            assert len(set(script.keys("~b"))) == len(script.keys("~b"))

    async def test_a_late_success_during_the_blind_undo(self, env: Env) -> None:
        script = Script(env, do("b", undo=attrs.evolve(COPES, held=True), wait=Wait(str)))
        async with script.started() as runtime:
            await env.reaches(runtime, "waiting")
            await runtime.cancel(env.id)
            await script.begins("~b")
            assert await runtime.complete_step(env.id, "b", "late") is False
            script.release("~b")
            await script.rests(runtime, "compensated", "b ~b(None) ~b(late)")
            assert len(set(script.keys("~b"))) == 2

    async def test_a_late_success_reopens_a_completed_run_for_its_undo(self, env: Env) -> None:
        b = do("b", undo=COPES, wait=Wait(str, timeout=env.moment), optional=True)
        script = Script(env, A, b, C)
        async with script.started() as runtime:
            await env.rests(runtime, "completed")
            assert await runtime.complete_step(env.id, "b", "late") is False
            assert (await env.rests(runtime, "completed")).results["b"] is None
            script.expect("a b ~b(None) c ~b(late)")

    async def test_a_late_success_frees_an_undo_that_needs_the_result(self, env: Env) -> None:
        script = Script(env, A, do("b", undo=REQUIRES, wait=Wait(str, timeout=env.moment)), C)
        async with script.started() as runtime:
            await env.rests(runtime, "stuck")
            assert await runtime.complete_step(env.id, "b", "late") is False
            await script.rests(runtime, "compensated", "a b ~b(late) ~a")

    async def test_after_a_resume_an_answer_needs_its_token(self, env: Env) -> None:
        script = Script(env, do("a", checkpoint=True), B_WAITS, do("c", "reject ok"))
        async with script.started() as runtime:
            old = (await script.begins("b")).ctx.token
            assert await runtime.complete_step(env.id, "b", "one", token=old)
            await env.rests(runtime, "suspended")
            await runtime.resume(env.id)
            new = (await script.begins("b", 2)).ctx.token
            await env.reaches(runtime, "waiting")
            async with env.refused(runtime, InvalidState, "token"):
                await runtime.complete_step(env.id, "b", "anonymous")
            assert await runtime.complete_step(env.id, "b", "one", token=old) is False
            assert await runtime.complete_step(env.id, "b", "two", token=new) is True
            assert (await env.rests(runtime, "completed")).results["b"] == "two"
            script.expect("a b c ~b(one) b c")

    async def test_a_token_answers_only_its_own_run(self, env: Env) -> None:
        script = Script(env, B_WAITS)
        async with script.started() as runtime:
            await env.reaches(runtime, "waiting")
            await runtime.start(script.saga, id=env.name("other"))
            token = (await script.begins("b", 2)).ctx.token
            async with env.refused(runtime, AxilError, "token"):
                await runtime.complete_step(env.id, "b", "x", token=token)

    async def test_a_waiting_compensation_holds_back_earlier_ones(self, env: Env) -> None:
        script = Script(env, A, do("b", undo=UndoBody(wait=True)), do("c", "reject"))
        async with script.started() as runtime, env.client(runtime) as client:
            token = (await script.begins("~b")).ctx.token
            await anyio.sleep(env.moment)
            await script.expect_soon("a b c ~b")
            assert (await client.get(env.id)).status == "compensating"
            assert await client.complete_step(env.id, "b", compensation=True, token=token) is True
            assert await client.complete_step(env.id, "b", compensation=True) is False
            await script.rests(client, "compensated", "~a")

    async def test_a_refused_compensation_is_stuck(self, env: Env) -> None:
        script = Script(env, A, do("b", undo=UndoBody(wait=True)), do("c", "reject"))
        async with script.started() as runtime:
            await script.begins("~b")
            assert await runtime.fail_step(env.id, "b", "no refund", compensation=True)
            error = (await env.rests(runtime, "stuck")).steps["b"].error
            assert error and error.message == "no refund"
            script.expect("a b c ~b")
            await runtime.resume(env.id)
            token = (await script.begins("~b", 2)).ctx.token
            assert await runtime.complete_step(env.id, "b", compensation=True, token=token)
            await script.rests(runtime, "compensated", "~b ~a")

    async def test_an_unanswered_compensation_never_counts_as_done(self, env: Env) -> None:
        undo = UndoBody(wait=Wait(timeout=env.moment), attempts=1)
        script = Script(env, A, do("b", undo=undo), do("c", "reject"))
        async with script.started() as runtime:
            await script.rests(runtime, "stuck", "a b c ~b")
