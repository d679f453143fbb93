"""Following runs as they go."""

import anyio
import pytest

from axil import Entry, RunNotFound, Wait
from axil.testing.conformance.env import Cases, Env
from axil.testing.conformance.script import Script, do

A, C = do("a"), do("c")
B_WAITS = do("b", wait=Wait(str))


class SubscribingCases(Cases):
    @pytest.mark.parametrize("verb", ["complete_step", "fail_step"])
    async def test_a_run_is_replayed_and_followed_to_its_end(self, env: Env, verb: str) -> None:
        async with Script(env, A, B_WAITS, C).started() as runtime, env.client(runtime) as client:
            await env.reaches(runtime, "waiting")
            seen: list[Entry] = []
            with anyio.fail_after(env.patience):
                async with client.subscribe(env.id) as entries:
                    async for entry in entries:
                        seen.append(entry)
                        if (entry.kind, entry.step) == ("step.started", "b"):
                            await getattr(runtime, verb)(env.id, "b", "answer")
                async with client.subscribe(env.id) as entries:
                    assert [entry async for entry in entries] == seen
            assert seen == await runtime.history(env.id)
            assert seen[-1].kind == f"run.{(await runtime.get(env.id)).status}"

    async def test_a_subscription_outlasts_a_suspension(self, env: Env) -> None:
        script = Script(env, do("a", checkpoint=True), do("b", "reject ok"))
        async with script.started() as runtime, runtime.subscribe(env.id) as entries:
            with anyio.fail_after(env.patience):
                async for entry in entries:
                    if entry.kind == "run.suspended":
                        await runtime.resume(env.id)
            assert entry.kind == "run.completed"

    async def test_a_saga_is_followed_across_its_runs_alone(self, env: Env) -> None:
        script = Script(env)
        other, saga = script.define(C, name="other"), script.define(A)
        seen: dict[str, list[Entry]] = {env.name("one"): [], env.name("two"): []}
        async with script.connect() as runtime, env.client(runtime) as client:
            with anyio.fail_after(env.patience):
                async with client.subscribe(saga=saga) as entries:
                    await runtime.run(other, id=env.id)
                    for id in seen:
                        await runtime.run(saga, id=id)
                    expected = {id: await runtime.history(id) for id in seen}
                    for _ in range(sum(map(len, expected.values()))):
                        entry = await anext(entries)
                        seen[entry.run_id].append(entry)
            assert seen == expected

    async def test_slow_and_failing_subscribers_hold_nothing_up(self, env: Env) -> None:
        script = Script(env, B_WAITS, do("c", each=lambda: [str(n) for n in range(40)]))
        async with script.started() as runtime, runtime.subscribe(env.id) as slow:
            with anyio.fail_after(env.patience):
                with pytest.raises(KeyError):
                    async with runtime.subscribe(env.id) as failing:
                        raise KeyError(await anext(failing))
                await runtime.complete_step(env.id, "b", "go")
                await env.rests(runtime, "completed")
                assert [entry async for entry in slow] == await runtime.history(env.id)

    async def test_an_unknown_run_cannot_be_followed(self, env: Env) -> None:
        async with Script(env, A).connect() as runtime:
            with pytest.raises(RunNotFound), anyio.fail_after(env.patience):
                async with runtime.subscribe(env.id) as entries:
                    await anext(entries)
