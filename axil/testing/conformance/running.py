"""Starting runs, waiting for them and reading them."""

from datetime import UTC, datetime, timedelta

import anyio
import anyio.to_thread
import pytest

import axil
from axil import Conflict, InvalidState, Reject, RunNotFound, SagaFailed, Wait
from axil.testing.conformance.env import Cases, Env
from axil.testing.conformance.script import COPES, Body, Script, UndoBody, do

A, B, C = do("a"), do("b"), do("c")


class RunningCases(Cases):
    async def test_a_run_is_a_frozen_snapshot(self, env: Env) -> None:
        skipped, failed = do("c", when=lambda: False), do("d", "reject", optional=True)
        script = Script(env, A, do("b", Body("error ok", attempts=2)), skipped, failed, do("e"))
        async with script.connect() as runtime:
            run = await runtime.run(script.saga, "order", id=env.id, timeout=env.patience)
            assert run == await runtime.get(env.id)
        assert (run.id, run.saga, run.status) == (env.id, env.name("saga"), "completed")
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
    async def test_a_failed_run_raises(self, env: Env, does: str, kind: type[Exception]) -> None:
        script = Script(env, A, do("b", does), C)
        async with script.connect() as runtime:
            with pytest.raises(SagaFailed, match=env.id) as caught:
                await runtime.run(script.saga, id=env.id, timeout=env.patience)
        cause, run = caught.value.__cause__, caught.value.run
        assert isinstance(cause, kind)
        assert (run.id, run.status) == (env.id, "compensated" if kind is Reject else "stuck")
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
    async def test_a_run_that_only_rests_raises_too(self, env: Env, status: str) -> None:
        a = do("a", undo=UndoBody("reject"), checkpoint=status == "suspended")
        script = Script(env, a, do("b", "reject"))
        async with script.connect() as runtime:
            with pytest.raises(SagaFailed, match=status) as caught:
                await runtime.run(script.saga, id=env.id, timeout=env.patience)
            assert caught.value.run.status == status

    @pytest.mark.parametrize(
        ("does", "copes", "unconfirmed"),
        [("error", False, ["b"]), ("error", True, []), ("reject", False, []), ("reset", False, [])],
    )
    async def test_unconfirmed(
        self, env: Env, does: str, copes: bool, unconfirmed: list[str]
    ) -> None:
        async with Script(
            env, A, do("b", does, COPES if copes else UndoBody())
        ).started() as runtime:
            status = "stuck" if unconfirmed else "compensated"
            assert (await env.rests(runtime, status)).unconfirmed == unconfirmed

    async def test_one_id_is_one_run(self, env: Env) -> None:
        script = Script(env)
        other, saga = script.define(B, name="other"), script.define(A)
        async with script.connect() as runtime, env.client(runtime) as client:
            async with anyio.create_task_group() as tasks:
                for starter in (runtime, client) * 3:
                    tasks.start_soon(lambda r: r.start(saga, "order", id=env.id), starter)
            await env.rests(runtime, "completed")
            assert await client.start(saga, "order", id=env.id) == env.id
            assert (await runtime.run(saga, "order", id=env.id)).result == "a done"
            for cls, order in ((saga, "another order"), (other, "order")):
                async with env.refused(runtime, Conflict, env.id):
                    await client.start(cls, order, id=env.id)
            script.expect("a")

    async def test_ids_are_made_up_or_kept_as_given(self, env: Env) -> None:
        script = Script(env, A)
        given = [env.name(stem) for stem in ("x", "X", 'o\'neil %_ "é"/🙂')]
        async with script.connect() as runtime:
            ids = [await runtime.start(script.saga, id=id) for id in (*given, None, None)]
            assert ids[:3] == given and len(set(ids)) == 5
            for id in ids:
                assert (await env.rests(runtime, "completed", id)).id == id
            script.expect("a a a a a")

    async def test_an_unknown_id_is_not_found(self, env: Env) -> None:
        arguments = {"retry_step": ["a"], "resolve": ["a", "a note"]}
        async with Script(env, A).connect() as runtime:
            for verb in ("get", "wait", "history", "cancel", "revert", "resume", *arguments):
                with pytest.raises(RunNotFound, match=env.id):
                    await getattr(runtime, verb)(env.id, *arguments.get(verb, ()))

    async def test_a_caller_that_gives_up_leaves_the_run_going(self, env: Env) -> None:
        script = Script(env, do("a", Body(held=True)), B)
        async with script.started() as runtime:
            await script.begins("a")
            with pytest.raises(TimeoutError):
                await runtime.run(script.saga, id=env.id, timeout=env.moment)
            with pytest.raises(TimeoutError):
                await runtime.wait(env.id, timeout=timedelta(seconds=env.moment))
            with anyio.move_on_after(env.moment):
                await runtime.run(script.saga, id=env.id)
            assert (await runtime.get(env.id)).status == "running"
            script.release("a")
            await script.rests(runtime, "completed", "a b")

    async def test_even_the_shortest_timeout_leaves_the_run_stored(self, env: Env) -> None:
        script = Script(env, do("a", Body(held=True)), B)
        async with script.connect() as runtime:
            with pytest.raises(TimeoutError):
                await runtime.run(script.saga, id=env.id, timeout=1e-6)
            assert (await runtime.get(env.id)).status in ("pending", "running")
            script.release("a")
            await script.rests(runtime, "completed", "a b")

    async def test_runs_are_filtered_and_paged(self, env: Env) -> None:
        script = Script(env)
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

            ids = [await runtime.start(good, id=env.name(stem)) for stem in "abcde"]
            await runtime.start(bad, id=env.id)
            # A listing may lag behind the runs.
            await env.until(lambda: listed(good, "completed"), lambda found: found == ids)
            await env.until(lambda: listed(bad, "compensated"), lambda found: found == [env.id])
            assert await listed(env.name("saga")) == ids
            assert await listed(bad, "completed") == await listed(env.name("unknown")) == []
            with pytest.raises(axil.AxilError, match="finished"):
                await runtime.runs(status="finished")

    async def test_history_tells_what_happened_in_order(self, env: Env) -> None:
        async with Script(env, A, do("b", "reject")).started() as runtime:
            await env.rests(runtime, "compensated")
            history = await runtime.history(env.id)
        told = {(entry.kind, entry.step): entry for entry in history}
        expected = [
            ("run.started", None),
            ("step.started", "a"),
            ("step.completed", "a"),
            ("step.started", "b"),
            ("step.failed", "b"),
            ("compensation.completed", "a"),
            ("run.compensated", None),
        ]
        assert [
            line for entry in history if (line := (entry.kind, entry.step)) in expected
        ] == expected
        assert told["step.completed", "a"].result == "a done"
        assert (error := told["step.failed", "b"].error) and error.message == "b refused"
        assert {entry.run_id for entry in history} == {env.id}
        assert [entry.at for entry in history] == sorted(entry.at for entry in history)
        assert abs(datetime.now(UTC) - history[0].at) < timedelta(hours=1)

    async def test_twenty_branches_join_once(self, env: Env) -> None:
        names = [f"b{number}" for number in range(20)]
        branches = (do(name, Body(held=True), order=1) for name in names)
        script = Script(env, *branches, do("join", order=2))
        async with script.started() as runtime:
            for name in names:
                await script.begins(name)
            script.release(env.id)
            run = await env.rests(runtime, "completed")
            assert run.results == {name: f"{name} done" for name in (*names, "join")}
            script.expect(f"{{{' '.join(names)}}} join")

    async def test_the_blocking_api_has_the_same_methods(self, env: Env) -> None:
        script = Script(env, A, do("b", wait=Wait(str)), threads=True)

        def use() -> list[str]:
            with axil.connect(
                env.backend.url, services=script.sagas, **env.backend.options
            ) as sync:
                sync.start(script.saga, id=env.id)
                assert sync.complete_step(env.id, "b", "yes") is True
                assert sync.wait(env.id, timeout=env.patience).result == "yes"
                with sync.subscribe(env.id) as entries:
                    return [entry.kind for entry in entries]

        assert (await anyio.to_thread.run_sync(use))[-1] == "run.completed"

    async def test_a_closed_runtime_says_so(self, env: Env) -> None:
        async with Script(env, A).started() as runtime:
            await env.rests(runtime, "completed")
        with pytest.raises(axil.NotConnected):
            await runtime.get(env.id)
