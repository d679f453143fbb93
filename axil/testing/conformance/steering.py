"""The control calls: cancel, revert, resume, retry_step and resolve."""

from typing import Any

import pytest

from axil import InvalidState, PayloadError, Wait
from axil.testing.conformance.rig import NEVER, Cases, Rig
from axil.testing.conformance.script import COPES, REQUIRES, Body, Script, Undo, do

A, B, C = do("a"), do("b"), do("c")
C_REFUSES = do("c", "reject")
LONG_BACKOFF = {"delay": NEVER, "max_delay": NEVER}

# For each status: a saga that gets there, and the calls that do not fit it.
MISFITS = {
    "completed": ([A], "cancel resume retry_step resolve"),
    "compensated": ([A, C_REFUSES], "resume retry_step resolve"),
    "waiting": ([A, do("b", wait=True)], "revert resume retry_step resolve"),
    "suspended": ([do("a", checkpoint=True), C_REFUSES], "revert retry_step resolve"),
    "stuck": ([A, do("b", undo=Undo("reject")), C_REFUSES], "revert retry_step resolve"),
}


class SteeringCases(Cases):
    @pytest.mark.parametrize("status", MISFITS)
    async def test_a_call_that_does_not_fit_changes_nothing(self, rig: Rig, status: str) -> None:
        steps, verbs = MISFITS[status]
        arguments = {"retry_step": ["a"], "resolve": ["a", "a note"]}
        async with Script(rig, *steps).started() as runtime:
            await rig.reaches(runtime, status)
            for verb in verbs.split():
                async with rig.refused(runtime, InvalidState):
                    await getattr(runtime, verb)(rig.id, *arguments.get(verb, ()))
            async with rig.refused(runtime, InvalidState, "nowhere"):
                await runtime.retry_step(rig.id, "nowhere")
            async with rig.refused(runtime, InvalidState, "nowhere"):
                await runtime.resolve(rig.id, "nowhere", "a note")

    @pytest.mark.parametrize(
        ("held", "calls"), [("a", "a ~a"), ("b", "a b ~b ~a"), ("c", "a b c ~c ~b ~a")]
    )
    async def test_cancel_lets_the_step_finish(self, rig: Rig, held: str, calls: str) -> None:
        script = Script(rig, *(do(name, Body(held=name == held)) for name in "abc"))
        async with script.started() as runtime, rig.client(runtime) as client:
            await script.begins(held)
            await client.cancel(rig.id)
            await client.cancel(rig.id)
            script.release(held)
            await rig.rests(client, "compensated")
            await client.cancel(rig.id)
            await rig.rests(client, "compensated")
            script.expect(calls)

    async def test_cancel_during_a_rollback_cuts_no_undo_short(self, rig: Rig) -> None:
        script = Script(rig, do("a", checkpoint=True), do("b", undo=Undo(held=True)), C_REFUSES)
        async with script.started() as runtime:
            await script.begins("~b")
            await runtime.cancel(rig.id)
            script.release("~b")
            await rig.rests(runtime, "compensated")
            script.expect("a b c ~b ~a")

    async def test_cancel_abandons_a_backoff(self, rig: Rig) -> None:
        script = Script(rig, A, do("b", Body("reset", attempts=3, retry=LONG_BACKOFF)))
        async with script.started() as runtime:
            await rig.reaches(runtime, "retrying", "b")
            await runtime.cancel(rig.id)
            await rig.rests(runtime, "compensated")
            script.expect("a b ~b ~a")

    async def test_revert_undoes_a_completed_run_past_its_checkpoints(self, rig: Rig) -> None:
        script = Script(rig, do("a", undo=REQUIRES), do("b", checkpoint=True), C)
        async with script.started() as runtime, rig.client(runtime) as client:
            await rig.rests(client, "completed")
            before = await client.history(rig.id)
            await client.revert(rig.id)
            await rig.rests(client, "compensated")
            script.expect("a b c ~c ~b ~a(result)")
            history = await client.history(rig.id)
            assert history[: len(before)] == before
            assert history[len(before)].kind == "run.reverted"

    async def test_the_latest_checkpoint_holds(self, rig: Rig) -> None:
        kept = do("a", checkpoint=True), do("b", checkpoint=True)
        script = Script(rig, *kept, C, do("d", "reject reject ok"))
        async with script.started() as runtime:
            for calls in ("a b c d ~c", "c d ~c"):
                await rig.rests(runtime, "suspended")
                script.expect(calls)
                await runtime.resume(rig.id)
            assert (await rig.rests(runtime, "completed")).error is None
            script.expect("c d")

    async def test_resume_gives_fresh_attempts(self, rig: Rig) -> None:
        script = Script(rig, A, do("b", undo=Undo("error", attempts=2)), C_REFUSES)
        async with script.started() as runtime:
            await rig.rests(runtime, "stuck")
            script.expect("a b c ~b ~b")
            await runtime.resume(rig.id)
            run = await rig.rests(runtime, "stuck")
            script.expect("~b ~b")
            assert run.error and run.error.message == "c refused"
            assert (error := run.steps["b"].error) and error.message == "~b broke"

    async def test_retry_step_ends_a_backoff(self, rig: Rig) -> None:
        script = Script(rig, do("b", Body("error ok", attempts=2, retry=LONG_BACKOFF)))
        async with script.started() as runtime:
            await rig.reaches(runtime, "retrying", "b")
            await runtime.retry_step(rig.id, "b")
            assert (await rig.rests(runtime, "completed")).steps["b"].attempts == 2
            assert any("retr" in entry.kind for entry in await runtime.history(rig.id))

    async def test_retry_step_sends_a_request_again(self, rig: Rig) -> None:
        script = Script(rig, do("b", wait=Wait(str)))
        async with script.started() as runtime:
            await rig.reaches(runtime, "waiting")
            await runtime.retry_step(rig.id, "b")
            await script.hears("b b")
            assert await runtime.complete_step(rig.id, "b", "yes")
            assert (await rig.rests(runtime, "completed")).result == "yes"

    async def test_retry_step_tries_a_stuck_compensation(self, rig: Rig) -> None:
        script = Script(rig, A, do("b", undo=Undo("reject ok")), C_REFUSES)
        async with script.started() as runtime:
            await rig.rests(runtime, "stuck")
            script.expect("a b c ~b")
            await runtime.retry_step(rig.id, "b")
            await rig.rests(runtime, "compensated")
            script.expect("~b ~a")

    async def test_manual_retries_run_out(self, rig: Rig) -> None:
        script = Script(rig, A, do("b", Body("error", attempts=3, retry={"manual": True})))
        async with script.started() as runtime:
            for calls in ("a b", "b"):
                await rig.rests(runtime, "suspended")
                script.expect(calls)
                await runtime.retry_step(rig.id, "b")
            await rig.rests(runtime, "stuck")
            script.expect("b ~a")

    async def test_a_compensation_can_be_retried_manually(self, rig: Rig) -> None:
        undo = Undo("error ok", attempts=2, retry={"manual": True})
        script = Script(rig, A, do("b", undo=undo), C_REFUSES)
        async with script.started() as runtime:
            await rig.rests(runtime, "suspended")
            script.expect("a b c ~b")
            await runtime.retry_step(rig.id, "b")
            await rig.rests(runtime, "compensated")
            script.expect("~b ~a")

    async def test_only_the_named_errors_are_retried(self, rig: Rig) -> None:
        script = Script(rig, A, do("b", Body("error", attempts=3, retry={"on": KeyError})))
        async with script.started() as runtime:
            await rig.rests(runtime, "stuck")
            script.expect("a b ~a")

    async def test_resolve_records_an_undo_done_by_hand(self, rig: Rig) -> None:
        script = Script(rig, A, do("b", undo=Undo("reject")), C_REFUSES)
        async with script.started() as runtime, rig.client(runtime) as client:
            await rig.rests(client, "stuck")
            await client.resolve(rig.id, "b", "refunded by phone")
            await rig.rests(client, "compensated")
            script.expect("a b c ~b ~a")
            assert "refunded by phone" in [entry.detail for entry in await client.history(rig.id)]

    @pytest.mark.parametrize(
        ("found", "calls"),
        [
            ({"result": "x"}, "~b(x) ~a"),
            ({"happened": False}, "~a"),
            ({"compensation": True}, "~a"),
        ],
    )
    async def test_resolve_settles_doubt(self, rig: Rig, found: dict[str, Any], calls: str) -> None:
        script = Script(rig, A, do("b", "reset", REQUIRES), C)
        async with script.started() as runtime:
            error = (await rig.rests(runtime, "stuck")).steps["b"].error
            assert error and "result" in error.message
            script.expect("a b")
            async with rig.refused(runtime, InvalidState, "result"):
                await runtime.resolve(rig.id, "b", "looked")
            async with rig.refused(runtime, PayloadError):
                await runtime.resolve(rig.id, "b", "looked", result=5)
            await runtime.resolve(rig.id, "b", "looked", **found)
            await rig.rests(runtime, "compensated")
            script.expect(calls)

    async def test_a_pivot_refuses_cancel_and_revert(self, rig: Rig) -> None:
        script = Script(rig, A, do("b", Body(held=True), None, pivot=True), C)
        async with script.started() as runtime:
            await script.begins("b")
            async with rig.refused(runtime, InvalidState):
                await runtime.cancel(rig.id)
            script.release("b")
            await rig.rests(runtime, "completed")
            async with rig.refused(runtime, InvalidState):
                await runtime.revert(rig.id)
            script.expect("a b c")

    async def test_cancel_before_a_pivot_rolls_back(self, rig: Rig) -> None:
        script = Script(rig, A, do("b", undo=None, pivot=True, delay=NEVER))
        async with script.started() as runtime:
            await rig.records(runtime, "step.delayed", "b")
            await runtime.cancel(rig.id)
            await rig.rests(runtime, "compensated")
            script.expect("a ~a")

    @pytest.mark.parametrize("does", ["error", "reset"])
    async def test_a_failed_pivot_is_stuck_until_resolved(self, rig: Rig, does: str) -> None:
        script = Script(rig, A, do("b", does, None, pivot=True), C)
        async with script.started() as runtime:
            await rig.rests(runtime, "stuck")
            async with rig.refused(runtime, InvalidState):
                await runtime.cancel(rig.id)
            await runtime.resolve(rig.id, "b", "it went through", result="found")
            assert (await rig.rests(runtime, "completed")).results["b"] == "found"
            script.expect("a b c")

    async def test_after_a_pivot_even_a_refusal_is_stuck(self, rig: Rig) -> None:
        optional = do("c", "reset", COPES, optional=True)
        script = Script(rig, A, do("b", undo=None, pivot=True), optional, do("d", "reject ok"))
        async with script.started() as runtime:
            await rig.rests(runtime, "stuck")
            script.expect("a b c ~c(None) d")
            await runtime.retry_step(rig.id, "d")
            await rig.rests(runtime, "completed")
            script.expect("d")
