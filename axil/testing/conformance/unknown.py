"""Steps whose outcome is unknown: what a person, a lookup and a pause can do about them."""

from datetime import timedelta
from typing import Any

import anyio
import pytest

from axil import InvalidState, SagaFailed, Wait
from axil.testing.conformance.env import NEVER, Cases, Env, reconnects
from axil.testing.conformance.script import COPES, REQUIRES, Body, Script, UndoBody, do

A, C = do("a"), do("c")


class UnknownCases(Cases):
    async def test_a_plain_error_says_what_is_unknown_and_how_to_cure_it(self, env: Env) -> None:
        script = Script(env, A, do("b", "error"))
        async with script.connect() as runtime:
            with pytest.raises(SagaFailed) as failed:
                await runtime.run(script.saga, id=env.id, timeout=env.patience)
            run = failed.value.run
            assert (run.status, run.unconfirmed, run.owed) == ("stuck", ["b"], [])
            assert run.error and run.error.message == "b broke"
            assert [step.status for step in run.steps.values()] == ["compensated", "stuck"]
            for words in ("undone 'a'", "resolve()", "Reject", "rejects=", "@lookup", "step_key"):
                assert words in str(failed.value)

    @pytest.mark.parametrize(
        ("undo", "said", "calls"),
        [
            (REQUIRES, {"result": "found"}, "~b(found)"),
            (UndoBody(), {"happened": True}, "~b"),
            (UndoBody(), {"happened": False}, ""),
            (REQUIRES, {"compensation": True}, ""),
        ],
    )
    async def test_a_person_settles_a_plain_error(
        self, env: Env, undo: UndoBody, said: dict[str, Any], calls: str
    ) -> None:
        script = Script(env, A, do("b", "error", undo))
        async with script.started() as runtime:
            await script.rests(runtime, "stuck", "a b ~a")
            async with env.refused(runtime, InvalidState, "happened=False"):
                await runtime.resolve(env.id, "b", "a note that does not say which")
            await runtime.resolve(env.id, "b", "asked the bank", **said)
            assert (await env.rests(runtime, "compensated")).unconfirmed == []
            script.expect(calls)

    async def test_resolve_clears_unconfirmed_on_a_run_that_has_ended(self, env: Env) -> None:
        script = Script(env)
        child = script.define(do("i", "error", None), name="child")
        script.define(
            do("a", "error", optional=True), do("b", undo=None, optional=True, saga=child)
        )
        async with script.started() as runtime:
            run = await env.rests(runtime, "completed")
            assert run.unconfirmed == ["a", "b"]
            await runtime.resolve(env.id, "a", "looked into it")
            await runtime.resolve(run.children["b"][0], "i", "nothing there", happened=False)
            run = await env.until(lambda: runtime.get(env.id), lambda run: not run.unconfirmed)
            assert run.status == "completed"
            assert not await runtime.runs(saga=script.saga, unconfirmed=True)
            async with env.refused(runtime, InvalidState, "not stuck or unconfirmed"):
                await runtime.resolve(env.id, "a", "again")
            script.expect("a b i")

    async def test_a_refusal_keeps_its_details(self, env: Env) -> None:
        script = Script(env, A, do("b", "reject"))
        async with script.started() as runtime:
            error = (await env.rests(runtime, "compensated")).error
            assert error and error.details == {"code": 402}
            assert script.calls("~a")[0].ctx.error.details == {"code": 402}

    async def test_rejects_on_the_saga_is_the_default_for_its_steps(self, env: Env) -> None:
        own = do("a", "error", optional=True, rejects=())
        script = Script(env, own, do("b", "error"), rejects=RuntimeError)
        async with script.started() as runtime:
            assert (await env.rests(runtime, "stuck")).unconfirmed == ["a"]

    @pytest.mark.parametrize(("does", "follows"), [("hang", "~b"), ("error", "?b")])
    async def test_a_request_is_left_to_land(self, env: Env, does: str, follows: str) -> None:
        lookup = "reject" if follows == "?b" else None
        script = Script(env, do("b", does, lookup=lookup, settle=None))
        async with script.started() as runtime:
            await env.rests(runtime, "compensated")
            at = {entry.kind: entry.at for entry in await runtime.history(env.id)}
            ended = at.get("step.unknown") or at["step.failed"]
            began = at.get("lookup.started") or at["compensation.started"]
            assert began - ended >= max(ended - at["step.started"], timedelta(seconds=0.5)) * 0.99
            script.expect(f"b {follows}")

    @reconnects
    async def test_settle_is_a_stored_timer(self, env: Env) -> None:
        script = Script(env, A, do("b", "error", COPES, settle=NEVER))
        async with script.started() as runtime:
            await env.records(runtime, "compensation.delayed", "b")
        async with script.connect() as runtime:
            await anyio.sleep(env.moment)
            script.expect("a b")
            await runtime.retry_step(env.id, "b")
            await script.rests(runtime, "compensated", "~b(None) ~a")

    @reconnects
    async def test_a_step_that_was_cut_off_is_looked_up_and_not_repeated(self, env: Env) -> None:
        script = Script(env, do("b", Body(held=True), lookup="ok", settle=0), C)
        async with script.started():
            await script.begins("b")
        async with script.connect() as runtime:
            assert (await env.rests(runtime, "completed")).results["b"] == "b done"
        script.expect("b ?b c")
        assert [script.calls("?b")[0].ctx.step_key] == script.keys("b")

    @pytest.mark.parametrize(("finds", "calls"), [("ok", "~b(result) ~a"), ("reject", "~a")])
    async def test_a_cancel_waits_for_the_lookup(self, env: Env, finds: str, calls: str) -> None:
        b = do("b", Body("error ok", attempts=2), REQUIRES, lookup=Body(finds, held=True))
        script = Script(env, A, b, C)
        async with script.started() as runtime:
            await script.begins("?b")
            await runtime.cancel(env.id)
            script.release("?b")
            await script.rests(runtime, "compensated", f"a b ?b {calls}")

    async def test_a_wait_that_expires_is_looked_up(self, env: Env) -> None:
        script = Script(env, do("b", wait=Wait(str, timeout=env.moment), lookup="ok"), C)
        async with script.started() as runtime:
            await script.rests(runtime, "completed", "b ?b c")
            assert script.calls("?b")[0].ctx.request == "b done"

    @pytest.mark.parametrize(
        ("said", "calls", "status"),
        [({"result": "found"}, "c", "completed"), ({"happened": False}, "~a", "compensated")],
    )
    async def test_a_person_answers_for_a_stuck_lookup(
        self, env: Env, said: dict[str, Any], calls: str, status: str
    ) -> None:
        script = Script(env, A, do("b", "error", lookup=Body("error", attempts=1)), C)
        async with script.started() as runtime:
            run = await env.rests(runtime, "stuck")
            assert (run.unconfirmed, str(run.steps["b"].lookup_error)) == (
                ["b"],
                "RuntimeError: ?b broke",
            )
            await runtime.resolve(env.id, "b", "asked the bank", **said)
            await script.rests(runtime, status, f"a b ?b {calls}")

    async def test_a_run_is_failing_from_the_eighth_failure_on(self, env: Env) -> None:
        undo = UndoBody("error " * 8 + "ok", attempts=20, retry={"delay": NEVER})
        script = Script(env, do("a", undo=undo), do("b", "reject"))
        async with script.started() as runtime:
            for failures in range(1, 9):
                await env.until(
                    lambda: runtime.history(env.id),
                    lambda entries, n=failures: (  # type: ignore[misc]
                        [e.kind for e in entries].count("compensation.retrying") == n
                    ),
                )
                assert (await runtime.get(env.id)).failing is (failures == 8)
                if failures == 8:
                    assert (await runtime.counts(script.saga))["failing"] == 1
                    assert len(await runtime.runs(saga=script.saga, failing=True)) == 1
                await runtime.retry_step(env.id, "a")
            await env.rests(runtime, "compensated")
            assert "failing" not in await runtime.counts(script.saga)

    @pytest.mark.parametrize(
        ("undo", "lookup", "calls"),
        [
            (REQUIRES, None, "b"),
            (UndoBody("reject ok", takes="result or None"), None, "b ~b(None)"),
            (REQUIRES, Body("error", attempts=1), "b ?b"),
        ],
    )
    async def test_a_late_success_never_repeats_an_undo_by_hand(
        self, env: Env, undo: UndoBody, lookup: Body | None, calls: str
    ) -> None:
        script = Script(env, do("b", undo=undo, lookup=lookup, wait=Wait(str, timeout=env.moment)))
        async with script.started() as runtime:
            await env.rests(runtime, "stuck")
            await runtime.resolve(env.id, "b", "refunded by transfer", compensation=True)
            await env.rests(runtime, "compensated")
            assert await runtime.complete_step(env.id, "b", "late") is False
            error = (await env.rests(runtime, "stuck")).steps["b"].compensation_error
            assert error and error.type == "LateSuccess"
            await runtime.resume(env.id)
            await script.rests(runtime, "stuck", calls)
            await runtime.retry_step(env.id, "b")
            await script.rests(runtime, "compensated", "~b(late)")

    @pytest.mark.parametrize("optional", [False, True])
    async def test_an_unknown_outcome_in_a_child_counts_as_its_step_s(
        self, env: Env, optional: bool
    ) -> None:
        script = Script(env)
        child = script.define(do("i", "error"), name="child")
        script.define(A, do("b", undo=None, optional=optional, saga=child), C)
        async with script.started() as runtime:
            run = await env.rests(runtime, "completed" if optional else "stuck")
            assert run.unconfirmed == ["b"]
            script.expect("a b i c" if optional else "a b i ~a")
            await runtime.resolve(run.children["b"][0], "i", "it is there", happened=True)
            await script.expect_soon("~i")
            await env.until(lambda: runtime.get(env.id), lambda run: not run.unconfirmed)
            await env.reaches(runtime, "completed" if optional else "compensated")

    async def test_a_resume_runs_a_step_with_a_lookup_again(self, env: Env) -> None:
        kept, b = do("a", checkpoint=True), do("b", undo=None, lookup="ok")
        script = Script(env, kept, b, do("c", "reject ok"))
        async with script.started() as runtime:
            await env.rests(runtime, "suspended")
            await runtime.resume(env.id)
            await script.rests(runtime, "completed", "a b c b c")
            assert len(set(script.keys("b"))) == 2

    async def test_an_unknown_item_outlives_a_resume_with_other_items(self, env: Env) -> None:
        lists = iter([["x", "y"], ["z"]])
        body = Body(items={"x": "error", "y": "error"}, held=True)
        script = Script(env, do("a", checkpoint=True), do("b", body, each=lambda: next(lists)))
        async with script.started() as runtime:
            await script.begins("b.x")
            await script.begins("b.y")
            script.release("b")
            await env.rests(runtime, "suspended")
            await runtime.resume(env.id)
            assert (await env.rests(runtime, "completed")).unconfirmed == ["b"]
            async with env.refused(runtime, InvalidState, "item="):
                await runtime.resolve(env.id, "b", "which one?", happened=False)

    async def test_a_child_whose_id_is_taken_gets_another(self, env: Env) -> None:
        script = Script(env)
        child = script.define(do("i"), name="child")
        script.define(do("b", undo=None, saga=child))
        async with script.connect() as runtime:
            squatter = await runtime.run(child, "b done", id=f"{env.id}:b", timeout=env.patience)
            run = await runtime.run(script.saga, id=env.id, timeout=env.patience)
            assert run.children == {"b": [f"{env.id}:b+"]}
            await runtime.revert(env.id)
            await env.rests(runtime, "compensated")
            assert (await runtime.get(squatter.id)).status == "completed"
            script.expect("i b i ~i")
