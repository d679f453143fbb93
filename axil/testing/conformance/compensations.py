"""Awkward orders of events, in which an undo could be lost or doubled."""

import attrs
import pytest

from axil import Wait
from axil.testing.conformance.env import NEVER, Cases, Env, reconnects
from axil.testing.conformance.script import COPES, Body, Script, UndoBody, do

A, C = do("a"), do("c")
KEPT = do("a", checkpoint=True)
B_WAITS = do("b", undo=COPES, wait=Wait(str))


class CompensationCases(Cases):
    async def test_no_retry_starts_once_a_sibling_has_failed(self, env: Env) -> None:
        b = do("b", Body("reset ok", held=True, attempts=2), order=1)
        script = Script(env, b, do("c", Body("reject", held=True), order=1))
        async with script.started() as runtime:
            await script.begins("b")
            script.release("c")
            await env.reaches(runtime, "failed", "c")
            script.release("b")
            await script.rests(runtime, "compensated", "c b ~b")

    async def test_branches_are_undone_side_by_side(self, env: Env) -> None:
        b, c = (
            do("b", undo=UndoBody("reject", held=True), order=2),
            do("c", undo=UndoBody(held=True), order=2),
        )
        script = Script(env, do("a", order=1), b, c, do("d", "reject", order=3))
        async with script.started() as runtime:
            await script.begins("~b")
            await script.begins("~c")
            script.release(env.id)
            await script.rests(runtime, "stuck", "a {b c} d {~b ~c}")

    @pytest.mark.parametrize("option", ["when", "each"])
    async def test_a_step_whose_callable_raises_owes_nothing(self, env: Env, option: str) -> None:
        b = attrs.evolve(do("b", undo=COPES), options={option: lambda: 1 / 0})
        script = Script(env, A, b)
        async with script.started() as runtime:
            error = (await env.rests(runtime, "compensated")).error
            assert error and (error.step, error.type) == ("b", "ZeroDivisionError")
            script.expect("a ~a")

    @reconnects
    async def test_a_step_cut_off_and_cancelled_is_undone_not_repeated(self, env: Env) -> None:
        script = Script(env, A, do("b", Body(held=True), COPES), C)
        async with script.started() as runtime:
            await script.begins("b")
            await runtime.cancel(env.id)
        async with script.connect() as runtime:
            await script.rests(runtime, "compensated", "a b ~b(None) ~a")

    @pytest.mark.parametrize("does", ["error", "reset", "reject"])
    async def test_a_success_before_the_request_failed_is_owed(self, env: Env, does: str) -> None:
        b = do("b", Body(does, held=True), COPES, wait=Wait(str))
        script = Script(env, b, do("c", "reject"))
        async with script.started() as runtime:
            await script.begins("b")
            assert await runtime.complete_step(env.id, "b", "early") is True
            script.release("b")
            await env.rests(runtime, "compensated")
            assert [str(call) for call in script.calls("~b")] == ["~b(early)"]

    async def test_a_success_after_an_early_refusal_is_late(self, env: Env) -> None:
        script = Script(env, do("b", Body(held=True), COPES, wait=Wait(str)), C)
        async with script.started() as runtime:
            await script.begins("b")
            assert await runtime.fail_step(env.id, "b", "no") is True
            assert await runtime.complete_step(env.id, "b", "late") is False
            script.release("b")
            await script.rests(runtime, "compensated", "b ~b(late)")

    @pytest.mark.parametrize("unbegun", ["delayed", "skipped", "suspended"])
    async def test_an_accepted_success_is_undone_with_the_run(self, env: Env, unbegun: str) -> None:
        delay = NEVER if unbegun == "delayed" else None
        b = do("b", undo=COPES, wait=Wait(str), delay=delay, when=lambda: unbegun != "skipped")
        first = do("x", Body("reject" if unbegun == "suspended" else "ok", held=True), None)
        script = Script(env, KEPT, first, b, do("c", undo=None, delay=NEVER))
        async with script.started() as runtime:
            await script.begins("x")
            assert await runtime.complete_step(env.id, "b", "early") is True
            script.release("x")
            await env.reaches(runtime, "suspended" if unbegun == "suspended" else "waiting")
            await runtime.cancel(env.id)
            await script.rests(runtime, "compensated", "a x ~b(early) ~a")

    async def test_a_late_success_for_an_old_token_leaves_the_new_wait(self, env: Env) -> None:
        script = Script(env, KEPT, B_WAITS, C)
        async with script.started() as runtime:
            old = (await script.begins("b")).ctx.token
            await runtime.fail_step(env.id, "b", "no")
            await env.rests(runtime, "suspended")
            await runtime.resume(env.id)
            new = (await script.begins("b", 2)).ctx.token
            await script.expect_soon("a b b")
            assert await runtime.complete_step(env.id, "b", "old", token=old) is False
            await script.expect_soon("~b(old)")
            assert await runtime.complete_step(env.id, "b", "new", token=new) is True
            await env.rests(runtime, "completed")
            await runtime.revert(env.id)
            await script.rests(runtime, "compensated", "c ~c ~b(new) ~a")
            assert len(set(script.keys("~b"))) == 2

    async def test_a_late_success_in_a_child_can_make_its_parent_stuck(self, env: Env) -> None:
        script = Script(env)
        inner = do("i", undo=UndoBody("reject ok", takes="result"), wait=Wait(str))
        script.define(A, do("b", undo=None, saga=script.define(inner, name="child")))
        async with script.started() as runtime:
            child = (await script.begins("i")).ctx.run_id
            await runtime.fail_step(child, "i", "no")
            await env.rests(runtime, "compensated")
            assert await runtime.complete_step(child, "i", "late") is False
            await env.reaches(runtime, "stuck")
            await runtime.resume(env.id)
            await script.rests(runtime, "compensated", "a b i ~a ~i(late) ~i(late)")

    async def test_a_resume_starts_a_new_child(self, env: Env) -> None:
        script = Script(env)
        child = script.define(do("i"), name="child")
        script.define(KEPT, do("b", undo=None, saga=child), do("c", "reject ok"))
        async with script.started() as runtime:
            await env.rests(runtime, "suspended")
            await runtime.resume(env.id)
            await env.rests(runtime, "completed")
            await runtime.revert(env.id)
            await script.rests(runtime, "compensated", "a b i c ~i b i c ~c ~i ~a")
            assert len({*script.keys("i"), *script.keys("~i")}) == 4
