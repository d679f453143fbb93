"""Starting runs, waiting for them and reading them."""

from datetime import UTC, datetime, timedelta

import anyio
import anyio.to_thread
import pytest

import axil
from axil import Conflict, InvalidState, Reject, RunNotFound, SagaFailed, Wait
from axil.testing.conformance.rig import Cases, Rig
from axil.testing.conformance.script import COPES, Body, Script, Undo, do

A, B, C = do("a"), do("b"), do("c")


class RunningCases(Cases):
    async def test_a_run_is_a_frozen_snapshot(self, rig: Rig) -> None:
        skipped, failed = do("c", when=lambda: False), do("d", "reject", optional=True)
        script = Script(rig, A, do("b", Body("error ok", attempts=2)), skipped, failed, do("e"))
        async with script.connect() as runtime:
            run = await runtime.run(script.saga, "order", id=rig.id, timeout=rig.patience)
            assert run == await runtime.get(rig.id)
        assert (run.id, run.saga, run.status) == (rig.id, rig.name("saga"), "completed")
        assert (run.input, run.result) == ("order", "e done")
        assert run.results == {"a": "a done", "b": "b done", "c": None, "d": None, "e": "e done"}
        assert [(step.status, step.attempts) for step in run.steps.values()] == [
            *(("completed", 1), ("completed", 2), ("skipped", 0), ("failed", 1), ("completed", 1))
        ]
        assert (error := run.steps["d"].error) and error.message == "d refused"
        assert (run.error, run.blocked, run.unconfirmed) == (None, None, [])
        assert run.result_of(vars(script.saga)["b"]) == run.result_of("b") == "b done"
        with pytest.raises(AttributeError):
            run.id = "another"  # type: ignore[misc]

    @pytest.mark.parametrize(("does", "kind"), [("reject", Reject), ("error", RuntimeError)])
    async def test_a_failed_run_raises(self, rig: Rig, does: str, kind: type[Exception]) -> None:
        script = Script(rig, A, do("b", does), C)
        async with script.connect() as runtime:
            with pytest.raises(SagaFailed, match=rig.id) as caught:
                await runtime.run(script.saga, id=rig.id, timeout=rig.patience)
        cause, run = caught.value.__cause__, caught.value.run
        assert isinstance(cause, kind)
        assert (run.id, run.status) == (rig.id, "compensated" if kind is Reject else "stuck")
        assert run.error is not None
        assert (run.error.step, run.error.type, run.error.message) == (
            "b",
            kind.__name__,
            str(cause),
        )
        assert "script.py" in run.error.traceback
        own = "failed" if kind is Reject else "stuck"
        assert [step.status for step in run.steps.values()] == ["compensated", own, "pending"]
        with pytest.raises(InvalidState, match="'c'"):
            run.result_of("c")

    @pytest.mark.parametrize("status", ["suspended", "stuck"])
    async def test_a_run_that_only_rests_raises_too(self, rig: Rig, status: str) -> None:
        a = do("a", undo=Undo("reject"), checkpoint=status == "suspended")
        script = Script(rig, a, do("b", "reject"))
        async with script.connect() as runtime:
            with pytest.raises(SagaFailed, match=status) as caught:
                await runtime.run(script.saga, id=rig.id, timeout=rig.patience)
            assert caught.value.run.status == status

    @pytest.mark.parametrize(
        ("does", "copes", "unconfirmed"),
        [("error", False, ["b"]), ("error", True, []), ("reject", False, []), ("reset", False, [])],
    )
    async def test_unconfirmed(
        self, rig: Rig, does: str, copes: bool, unconfirmed: list[str]
    ) -> None:
        async with Script(rig, A, do("b", does, COPES if copes else Undo())).started() as runtime:
            status = "stuck" if unconfirmed else "compensated"
            assert (await rig.rests(runtime, status)).unconfirmed == unconfirmed

    async def test_one_id_is_one_run(self, rig: Rig) -> None:
        script = Script(rig)
        other, saga = script.define(B, name="other"), script.define(A)
        async with script.connect() as runtime, rig.client(runtime) as client:
            async with anyio.create_task_group() as tasks:
                for starter in (runtime, client) * 3:
                    tasks.start_soon(lambda r: r.start(saga, "order", id=rig.id), starter)
            await rig.rests(runtime, "completed")
            assert await client.start(saga, "order", id=rig.id) == rig.id
            assert (await runtime.run(saga, "order", id=rig.id)).result == "a done"
            for cls, order in ((saga, "another order"), (other, "order")):
                async with rig.refused(runtime, Conflict, rig.id):
                    await client.start(cls, order, id=rig.id)
            script.expect("a")

    async def test_ids_are_made_up_or_kept_as_given(self, rig: Rig) -> None:
        script = Script(rig, A)
        given = [rig.name(stem) for stem in ("x", "X", 'o\'neil %_ "é"/🙂')]
        async with script.connect() as runtime:
            ids = [await runtime.start(script.saga, id=id) for id in (*given, None, None)]
            assert ids[:3] == given and len(set(ids)) == 5
            for id in ids:
                assert (await rig.rests(runtime, "completed", id)).id == id
            script.expect("a a a a a")

    async def test_an_unknown_id_is_not_found(self, rig: Rig) -> None:
        arguments = {"retry_step": ["a"], "resolve": ["a", "a note"]}
        async with Script(rig, A).connect() as runtime:
            for verb in ("get", "wait", "history", "cancel", "revert", "resume", *arguments):
                with pytest.raises(RunNotFound, match=rig.id):
                    await getattr(runtime, verb)(rig.id, *arguments.get(verb, ()))

    async def test_a_caller_that_gives_up_leaves_the_run_going(self, rig: Rig) -> None:
        script = Script(rig, do("a", Body(held=True)), B)
        async with script.started() as runtime:
            await script.begins("a")
            with pytest.raises(TimeoutError):
                await runtime.run(script.saga, id=rig.id, timeout=rig.moment)
            with pytest.raises(TimeoutError):
                await runtime.wait(rig.id, timeout=timedelta(seconds=rig.moment))
            with anyio.move_on_after(rig.moment):
                await runtime.run(script.saga, id=rig.id)
            assert (await runtime.get(rig.id)).status == "running"
            script.release("a")
            await rig.rests(runtime, "completed")
            script.expect("a b")

    async def test_even_the_shortest_timeout_leaves_the_run_stored(self, rig: Rig) -> None:
        script = Script(rig, do("a", Body(held=True)), B)
        async with script.connect() as runtime:
            with pytest.raises(TimeoutError):
                await runtime.run(script.saga, id=rig.id, timeout=1e-6)
            assert (await runtime.get(rig.id)).status in ("pending", "running")
            script.release("a")
            await rig.rests(runtime, "completed")
            script.expect("a b")

    async def test_runs_are_filtered_and_paged(self, rig: Rig) -> None:
        script = Script(rig)
        good, bad = script.define(A), script.define(do("b", "reject"), name="bad")
        async with script.connect() as runtime:

            async def listed(saga: type | str, status: str | None = None) -> list[str]:
                found: list[axil.Run] = []
                while page := await runtime.runs(
                    saga=saga, status=status, limit=2, after=found[-1] if found else None
                ):
                    assert len(page) <= 2
                    found += page
                return sorted(run.id for run in found)

            ids = [await runtime.start(good, id=rig.name(stem)) for stem in "abcde"]
            await runtime.start(bad, id=rig.id)
            # A listing may lag behind the runs.
            await rig.until(lambda: listed(good, "completed"), lambda found: found == ids)
            await rig.until(lambda: listed(bad, "compensated"), lambda found: found == [rig.id])
            assert await listed(rig.name("saga")) == ids
            assert await listed(bad, "completed") == await listed(rig.name("unknown")) == []
            with pytest.raises(axil.AxilError, match="finished"):
                await runtime.runs(status="finished")

    async def test_history_tells_what_happened_in_order(self, rig: Rig) -> None:
        async with Script(rig, A, do("b", "reject")).started() as runtime:
            await rig.rests(runtime, "compensated")
            history = await runtime.history(rig.id)
        told = {(entry.kind, entry.step): entry for entry in history}
        story = [
            ("run.started", None),
            ("step.started", "a"),
            ("step.completed", "a"),
            ("step.started", "b"),
            ("step.failed", "b"),
            ("compensation.completed", "a"),
            ("run.compensated", None),
        ]
        assert [line for entry in history if (line := (entry.kind, entry.step)) in story] == story
        assert told["step.completed", "a"].result == "a done"
        assert (error := told["step.failed", "b"].error) and error.message == "b refused"
        assert {entry.run_id for entry in history} == {rig.id}
        assert [entry.at for entry in history] == sorted(entry.at for entry in history)
        assert abs(datetime.now(UTC) - history[0].at) < timedelta(hours=1)

    async def test_twenty_branches_join_once(self, rig: Rig) -> None:
        names = [f"b{number}" for number in range(20)]
        branches = (do(name, Body(held=True), order=1) for name in names)
        script = Script(rig, *branches, do("join", order=2))
        async with script.started() as runtime:
            for name in names:
                await script.begins(name)
            script.release(rig.id)
            run = await rig.rests(runtime, "completed")
            assert run.results == {name: f"{name} done" for name in (*names, "join")}
            script.expect(f"{{{' '.join(names)}}} join")

    async def test_the_blocking_api_has_the_same_methods(self, rig: Rig) -> None:
        script = Script(rig, A, do("b", wait=Wait(str)), threads=True)

        def use() -> list[str]:
            with axil.connect(
                rig.backend.url, services=script.sagas, **rig.backend.options
            ) as sync:
                sync.start(script.saga, id=rig.id)
                assert sync.complete_step(rig.id, "b", "yes") is True
                assert sync.wait(rig.id, timeout=rig.patience).result == "yes"
                with sync.subscribe(rig.id) as entries:
                    return [entry.kind for entry in entries]

        assert (await anyio.to_thread.run_sync(use))[-1] == "run.completed"

    async def test_a_closed_runtime_says_so(self, rig: Rig) -> None:
        async with Script(rig, A).started() as runtime:
            await rig.rests(runtime, "completed")
        with pytest.raises(axil.NotConnected):
            await runtime.get(rig.id)
