"""The control calls: cancel, revert, resume, retry_step and resolve."""

from typing import Any

import pytest

from axil import InvalidState, PayloadError, Wait
from axil.testing.conformance.env import NEVER, Cases, Env
from axil.testing.conformance.script import REQUIRES, Body, Script, UndoBody, do

A, B, C = do("a"), do("b"), do("c")
C_REFUSES = do("c", "reject")
LONG_BACKOFF = {"delay": NEVER, "max_delay": NEVER}

# For each status: a saga that gets there, and the calls that do not fit it.
REFUSED_CALLS = {
    "completed": ([A], "cancel resume retry_step resolve"),
    "compensated": ([A, C_REFUSES], "resume retry_step resolve"),
    "waiting": ([A, do("b", wait=True)], "revert resume retry_step resolve"),
    "suspended": ([do("a", checkpoint=True), C_REFUSES], "revert retry_step resolve"),
    "stuck": ([A, do("b", undo=UndoBody("reject")), C_REFUSES], "revert retry_step resolve"),
}


class ControlCases(Cases):
    @pytest.mark.parametrize("status", REFUSED_CALLS)
    async def test_a_call_that_does_not_fit_changes_nothing(self, env: Env, status: str) -> None:
        steps, verbs = REFUSED_CALLS[status]
        arguments = {"retry_step": ["a"], "resolve": ["a", "a note"]}
        async with Script(env, *steps).started() as runtime:
            await env.reaches(runtime, status)
            for verb in verbs.split():
                async with env.refused(runtime, InvalidState):
                    await getattr(runtime, verb)(env.id, *arguments.get(verb, ()))
            async with env.refused(runtime, InvalidState, "nowhere"):
                await runtime.retry_step(env.id, "nowhere")
            async with env.refused(runtime, InvalidState, "nowhere"):
                await runtime.resolve(env.id, "nowhere", "a note")

    @pytest.mark.parametrize(
        ("held", "calls"), [("a", "a ~a"), ("b", "a b ~b ~a"), ("c", "a b c ~c ~b ~a")]
    )
    async def test_cancel_lets_the_step_finish(self, env: Env, held: str, calls: str) -> None:
        script = Script(env, *(do(name, Body(held=name == held)) for name in "abc"))
        async with script.started() as runtime, env.client(runtime) as client:
            await script.begins(held)
            await client.cancel(env.id)
            await client.cancel(env.id)
            script.release(held)
            await env.rests(client, "compensated")
            await client.cancel(env.id)
            await script.rests(client, "compensated", calls)

    async def test_cancel_during_a_rollback_cuts_no_undo_short(self, env: Env) -> None:
        script = Script(env, do("a", checkpoint=True), do("b", undo=UndoBody(held=True)), C_REFUSES)
        async with script.started() as runtime:
            await script.begins("~b")
            await runtime.cancel(env.id)
            script.release("~b")
            await script.rests(runtime, "compensated", "a b c ~b ~a")

    async def test_cancel_abandons_a_backoff(self, env: Env) -> None:
        script = Script(env, A, do("b", Body("reset", attempts=3, retry=LONG_BACKOFF)))
        async with script.started() as runtime:
            await env.reaches(runtime, "retrying", "b")
            await runtime.cancel(env.id)
            await script.rests(runtime, "compensated", "a b ~b ~a")

    async def test_revert_undoes_a_completed_run_past_its_checkpoints(self, env: Env) -> None:
        script = Script(env, do("a", undo=REQUIRES), do("b", checkpoint=True), C)
        async with script.started() as runtime, env.client(runtime) as client:
            await env.rests(client, "completed")
            before = await client.history(env.id)
            await client.revert(env.id)
            await script.rests(client, "compensated", "a b c ~c ~b ~a(result)")
            history = await client.history(env.id)
            assert history[: len(before)] == before
            assert history[len(before)].kind == "run.reverted"

    async def test_the_latest_checkpoint_holds(self, env: Env) -> None:
        kept = do("a", checkpoint=True), do("b", checkpoint=True)
        script = Script(env, *kept, C, do("d", "reject reject ok"))
        async with script.started() as runtime:
            for calls in ("a b c d ~c", "c d ~c"):
                await script.rests(runtime, "suspended", calls)
                await runtime.resume(env.id)
            assert (await env.rests(runtime, "completed")).error is None
            script.expect("c d")

    async def test_resume_gives_fresh_attempts(self, env: Env) -> None:
        script = Script(env, A, do("b", undo=UndoBody("error", attempts=2)), C_REFUSES)
        async with script.started() as runtime:
            await script.rests(runtime, "stuck", "a b c ~b ~b")
            await runtime.resume(env.id)
            run = await env.rests(runtime, "stuck")
            script.expect("~b ~b")
            assert run.error and run.error.message == "c refused"
            assert (error := run.steps["b"].error) and error.message == "~b broke"

    async def test_retry_step_ends_a_backoff(self, env: Env) -> None:
        script = Script(env, do("b", Body("error ok", attempts=2, retry=LONG_BACKOFF)))
        async with script.started() as runtime:
            await env.reaches(runtime, "retrying", "b")
            await runtime.retry_step(env.id, "b")
            assert (await env.rests(runtime, "completed")).steps["b"].attempts == 2
            assert any("retr" in entry.kind for entry in await runtime.history(env.id))

    async def test_retry_step_sends_a_request_again(self, env: Env) -> None:
        script = Script(env, do("b", wait=Wait(str)))
        async with script.started() as runtime:
            await env.reaches(runtime, "waiting")
            await runtime.retry_step(env.id, "b")
            await script.expect_soon("b b")
            assert await runtime.complete_step(env.id, "b", "yes")
            assert (await env.rests(runtime, "completed")).result == "yes"

    async def test_resolve_records_an_undo_done_by_hand(self, env: Env) -> None:
        script = Script(env, A, do("b", undo=UndoBody("reject")), C_REFUSES)
        async with script.started() as runtime, env.client(runtime) as client:
            await env.rests(client, "stuck")
            await client.resolve(env.id, "b", "refunded by phone")
            await script.rests(client, "compensated", "a b c ~b ~a")
            assert "refunded by phone" in [entry.detail for entry in await client.history(env.id)]

    @pytest.mark.parametrize(
        ("found", "calls"),
        [
            ({"result": "x"}, "~b(x) ~a"),
            ({"happened": False}, "~a"),
            ({"compensation": True}, "~a"),
        ],
    )
    async def test_resolve_settles_doubt(self, env: Env, found: dict[str, Any], calls: str) -> None:
        script = Script(env, A, do("b", "reset", REQUIRES), C)
        async with script.started() as runtime:
            error = (await env.rests(runtime, "stuck")).steps["b"].error
            assert error and "result" in error.message
            script.expect("a b")
            async with env.refused(runtime, InvalidState, "result"):
                await runtime.resolve(env.id, "b", "looked")
            async with env.refused(runtime, PayloadError):
                await runtime.resolve(env.id, "b", "looked", result=5)
            await runtime.resolve(env.id, "b", "looked", **found)
            await script.rests(runtime, "compensated", calls)

    async def test_a_pivot_refuses_cancel_and_revert(self, env: Env) -> None:
        script = Script(env, A, do("b", Body(held=True), None, pivot=True), C)
        async with script.started() as runtime:
            await script.begins("b")
            async with env.refused(runtime, InvalidState):
                await runtime.cancel(env.id)
            script.release("b")
            await env.rests(runtime, "completed")
            async with env.refused(runtime, InvalidState):
                await runtime.revert(env.id)
            script.expect("a b c")

    async def test_cancel_before_a_pivot_rolls_back(self, env: Env) -> None:
        script = Script(env, A, do("b", undo=None, pivot=True, delay=NEVER))
        async with script.started() as runtime:
            await env.records(runtime, "step.delayed", "b")
            await runtime.cancel(env.id)
            await script.rests(runtime, "compensated", "a ~a")

    @pytest.mark.parametrize("does", ["error", "reset"])
    async def test_a_failed_pivot_is_stuck_until_resolved(self, env: Env, does: str) -> None:
        script = Script(env, A, do("b", does, None, pivot=True), C)
        async with script.started() as runtime:
            await env.rests(runtime, "stuck")
            async with env.refused(runtime, InvalidState):
                await runtime.cancel(env.id)
            await runtime.resolve(env.id, "b", "it went through", result="found")
            assert (await env.rests(runtime, "completed")).results["b"] == "found"
            script.expect("a b c")
