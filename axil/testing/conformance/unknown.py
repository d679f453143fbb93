"""Steps whose outcome is unknown: what a person, a lookup and a pause can do about them."""

from datetime import timedelta
from typing import Any

import anyio
import pytest

from axil import InvalidState, SagaFailed, Wait
from axil.testing.conformance.rig import NEVER, Cases, Rig
from axil.testing.conformance.script import COPES, REQUIRES, Body, Script, Undo, do

A, C = do("a"), do("c")


class UnknownCases(Cases):
    async def test_a_plain_error_says_what_is_unknown_and_how_to_cure_it(self, rig: Rig) -> None:
        script = Script(rig, A, do("b", "error"))
        async with script.connect() as runtime:
            with pytest.raises(SagaFailed) as failed:
                await runtime.run(script.saga, id=rig.id, timeout=rig.patience)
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
            (Undo(), {"happened": True}, "~b"),
            (Undo(), {"happened": False}, ""),
            (REQUIRES, {"compensation": True}, ""),
        ],
    )
    async def test_a_person_settles_a_plain_error(
        self, rig: Rig, undo: Undo, said: dict[str, Any], calls: str
    ) -> None:
        script = Script(rig, A, do("b", "error", undo))
        async with script.started() as runtime:
            await rig.rests(runtime, "stuck")
            script.expect("a b ~a")
            async with rig.refused(runtime, InvalidState, "happened=False"):
                await runtime.resolve(rig.id, "b", "a note that does not say which")
            await runtime.resolve(rig.id, "b", "asked the bank", **said)
            assert (await rig.rests(runtime, "compensated")).unconfirmed == []
            script.expect(calls)

    async def test_resolve_clears_unconfirmed_on_a_run_that_has_ended(self, rig: Rig) -> None:
        script = Script(rig)
        child = script.define(do("i", "error", None), name="child")
        script.define(
            do("a", "error", optional=True), do("b", undo=None, optional=True, saga=child)
        )
        async with script.started() as runtime:
            run = await rig.rests(runtime, "completed")
            assert run.unconfirmed == ["a", "b"]
            await runtime.resolve(rig.id, "a", "looked into it")
            await runtime.resolve(run.children["b"][0], "i", "nothing there", happened=False)
            run = await rig.until(lambda: runtime.get(rig.id), lambda run: not run.unconfirmed)
            assert run.status == "completed"
            assert not await runtime.runs(saga=script.saga, unconfirmed=True)
            async with rig.refused(runtime, InvalidState, "not stuck or unconfirmed"):
                await runtime.resolve(rig.id, "a", "again")
            script.expect("a b i")

    async def test_a_refusal_keeps_its_details(self, rig: Rig) -> None:
        script = Script(rig, A, do("b", "reject"))
        async with script.started() as runtime:
            error = (await rig.rests(runtime, "compensated")).error
            assert error and error.details == {"code": 402}
            assert script.calls("~a")[0].ctx.error.details == {"code": 402}

    async def test_rejects_on_the_saga_is_the_default_for_its_steps(self, rig: Rig) -> None:
        own = do("a", "error", optional=True, rejects=())
        script = Script(rig, own, do("b", "error"), rejects=RuntimeError)
        async with script.started() as runtime:
            assert (await rig.rests(runtime, "stuck")).unconfirmed == ["a"]

    @pytest.mark.parametrize(("does", "follows"), [("hang", "~b"), ("error", "?b")])
    async def test_a_request_is_left_to_land(self, rig: Rig, does: str, follows: str) -> None:
        lookup = "reject" if follows == "?b" else None
        script = Script(rig, do("b", does, lookup=lookup, settle=None))
        async with script.started() as runtime:
            await rig.rests(runtime, "compensated")
            at = {entry.kind: entry.at for entry in await runtime.history(rig.id)}
            ended = at.get("step.unknown") or at["step.failed"]
            began = at.get("lookup.started") or at["compensation.started"]
            assert began - ended >= max(ended - at["step.started"], timedelta(seconds=0.5)) * 0.99
            script.expect(f"b {follows}")

    async def test_settle_is_a_stored_timer(self, rig: Rig) -> None:
        script = Script(rig, A, do("b", "error", COPES, settle=NEVER))
        if await rig.forgets(script.saga):
            return
        async with script.started() as runtime:
            await rig.records(runtime, "compensation.delayed", "b")
        async with script.connect() as runtime:
            await anyio.sleep(rig.moment)
            script.expect("a b")
            await runtime.retry_step(rig.id, "b")
            await rig.rests(runtime, "compensated")
            script.expect("~b(None) ~a")

    async def test_a_step_that_was_cut_off_is_looked_up_and_not_repeated(self, rig: Rig) -> None:
        script = Script(rig, do("b", Body(held=True), lookup="ok", settle=0), C)
        if await rig.forgets(script.saga):
            return
        async with script.started():
            await script.begins("b")
        async with script.connect() as runtime:
            assert (await rig.rests(runtime, "completed")).results["b"] == "b done"
        script.expect("b ?b c")
        assert [script.calls("?b")[0].ctx.step_key] == script.keys("b")

    @pytest.mark.parametrize(("finds", "calls"), [("ok", "~b(result) ~a"), ("reject", "~a")])
    async def test_a_cancel_waits_for_the_lookup(self, rig: Rig, finds: str, calls: str) -> None:
        b = do("b", Body("error ok", attempts=2), REQUIRES, lookup=Body(finds, held=True))
        script = Script(rig, A, b, C)
        async with script.started() as runtime:
            await script.begins("?b")
            await runtime.cancel(rig.id)
            script.release("?b")
            await rig.rests(runtime, "compensated")
            script.expect(f"a b ?b {calls}")

    async def test_a_wait_that_expires_is_looked_up(self, rig: Rig) -> None:
        script = Script(rig, do("b", wait=Wait(str, timeout=rig.moment), lookup="ok"), C)
        async with script.started() as runtime:
            await rig.rests(runtime, "completed")
            script.expect("b ?b c")
            assert script.calls("?b")[0].ctx.request == "b done"

    @pytest.mark.parametrize(
        ("said", "calls", "status"),
        [({"result": "found"}, "c", "completed"), ({"happened": False}, "~a", "compensated")],
    )
    async def test_a_person_answers_for_a_stuck_lookup(
        self, rig: Rig, said: dict[str, Any], calls: str, status: str
    ) -> None:
        script = Script(rig, A, do("b", "error", lookup=Body("error", attempts=1)), C)
        async with script.started() as runtime:
            run = await rig.rests(runtime, "stuck")
            assert (run.unconfirmed, str(run.steps["b"].lookup_error)) == (
                ["b"],
                "RuntimeError: ?b broke",
            )
            await runtime.resolve(rig.id, "b", "asked the bank", **said)
            await rig.rests(runtime, status)
            script.expect(f"a b ?b {calls}")

    async def test_a_run_is_failing_from_the_eighth_failure_on(self, rig: Rig) -> None:
        undo = Undo("error " * 8 + "ok", attempts=20, retry={"delay": NEVER})
        script = Script(rig, do("a", undo=undo), do("b", "reject"))
        async with script.started() as runtime:
            for failures in range(1, 9):
                await rig.until(
                    lambda: runtime.history(rig.id),
                    lambda entries, n=failures: (  # type: ignore[misc]
                        [e.kind for e in entries].count("compensation.retrying") == n
                    ),
                )
                assert (await runtime.get(rig.id)).failing is (failures == 8)
                if failures == 8:
                    assert (await runtime.counts(script.saga))["failing"] == 1
                    assert len(await runtime.runs(saga=script.saga, failing=True)) == 1
                await runtime.retry_step(rig.id, "a")
            await rig.rests(runtime, "compensated")
            assert "failing" not in await runtime.counts(script.saga)

    @pytest.mark.parametrize(
        ("undo", "lookup", "calls"),
        [
            (REQUIRES, None, "b"),
            (Undo("reject ok", takes="result or None"), None, "b ~b(None)"),
            (REQUIRES, Body("error", attempts=1), "b ?b"),
        ],
    )
    async def test_a_late_success_never_repeats_an_undo_by_hand(
        self, rig: Rig, undo: Undo, lookup: Body | None, calls: str
    ) -> None:
        script = Script(rig, do("b", undo=undo, lookup=lookup, wait=Wait(str, timeout=rig.moment)))
        async with script.started() as runtime:
            await rig.rests(runtime, "stuck")
            await runtime.resolve(rig.id, "b", "refunded by transfer", compensation=True)
            await rig.rests(runtime, "compensated")
            assert await runtime.complete_step(rig.id, "b", "late") is False
            error = (await rig.rests(runtime, "stuck")).steps["b"].compensation_error
            assert error and error.type == "LateSuccess"
            await runtime.resume(rig.id)
            await rig.rests(runtime, "stuck")
            script.expect(calls)
            await runtime.retry_step(rig.id, "b")
            await rig.rests(runtime, "compensated")
            script.expect("~b(late)")

    @pytest.mark.parametrize("optional", [False, True])
    async def test_an_unknown_outcome_in_a_child_counts_as_its_step_s(
        self, rig: Rig, optional: bool
    ) -> None:
        script = Script(rig)
        child = script.define(do("i", "error"), name="child")
        script.define(A, do("b", undo=None, optional=optional, saga=child), C)
        async with script.started() as runtime:
            run = await rig.rests(runtime, "completed" if optional else "stuck")
            assert run.unconfirmed == ["b"]
            script.expect("a b i c" if optional else "a b i ~a")
            await runtime.resolve(run.children["b"][0], "i", "it is there", happened=True)
            await script.hears("~i")
            await rig.until(lambda: runtime.get(rig.id), lambda run: not run.unconfirmed)
            await rig.reaches(runtime, "completed" if optional else "compensated")

    async def test_a_resume_runs_a_step_with_a_lookup_again(self, rig: Rig) -> None:
        kept, b = do("a", checkpoint=True), do("b", undo=None, lookup="ok")
        script = Script(rig, kept, b, do("c", "reject ok"))
        async with script.started() as runtime:
            await rig.rests(runtime, "suspended")
            await runtime.resume(rig.id)
            await rig.rests(runtime, "completed")
            script.expect("a b c b c")
            assert len(set(script.keys("b"))) == 2

    async def test_an_unknown_item_outlives_a_resume_with_other_items(self, rig: Rig) -> None:
        lists = iter([["x", "y"], ["z"]])
        body = Body(items={"x": "error", "y": "error"}, held=True)
        script = Script(rig, do("a", checkpoint=True), do("b", body, each=lambda: next(lists)))
        async with script.started() as runtime:
            await script.begins("b.x")
            await script.begins("b.y")
            script.release("b")
            await rig.rests(runtime, "suspended")
            await runtime.resume(rig.id)
            assert (await rig.rests(runtime, "completed")).unconfirmed == ["b"]
            async with rig.refused(runtime, InvalidState, "item="):
                await runtime.resolve(rig.id, "b", "which one?", happened=False)

    async def test_a_child_whose_id_is_taken_gets_another(self, rig: Rig) -> None:
        script = Script(rig)
        child = script.define(do("i"), name="child")
        script.define(do("b", undo=None, saga=child))
        async with script.connect() as runtime:
            squatter = await runtime.run(child, "b done", id=f"{rig.id}:b", timeout=rig.patience)
            run = await runtime.run(script.saga, id=rig.id, timeout=rig.patience)
            assert run.children == {"b": [f"{rig.id}:b+"]}
            await runtime.revert(rig.id)
            await rig.rests(runtime, "compensated")
            assert (await runtime.get(squatter.id)).status == "completed"
            script.expect("i b i ~i")
