"""Steps with items, child sagas, and runs that share a key."""

import anyio
import pytest

from axil import InvalidState, Wait, saga, step
from axil.testing.conformance.env import Cases, Env, timed
from axil.testing.conformance.script import COPES, REQUIRES, Body, Script, ScriptStep, UndoBody, do

A, C = do("a"), do("c")
C_REFUSES = do("c", "reject")


def items() -> list[str]:
    return ["x", "y", "z"]


def family(
    env: Env, *inner: ScriptStep, last: ScriptStep = C, deadline: float | None = None
) -> Script:
    """The parent runs `a`, then `b`, whose child has the inner steps, and then `last`."""
    script = Script(env)
    child = script.define(*inner, name="child", deadline=deadline)
    script.define(A, do("b", undo=None, saga=child), last)
    return script


class EachCases(Cases):
    async def test_results_keep_the_order_of_the_items(self, env: Env) -> None:
        script = Script(env, do("b", Body(held=True), each=items), C)
        async with script.started() as runtime:
            for label in ("b.z", "b.x", "b.y"):
                script.release(label)
                await script.expect_soon(label if label != "b.y" else "b.y c")
            run = await env.rests(runtime, "completed")
            assert run.results["b"] == ["x done", "y done", "z done"]

    @pytest.mark.parametrize("count", [0, 25])
    async def test_items_come_from_a_result_a_few_at_a_time(self, env: Env, count: int) -> None:
        running: set[int] = set()
        crowds = [0]

        @saga(env.name("squares"))
        class Squares:
            @step
            async def numbers(self, count: int) -> list[int]:
                return list(range(count))

            @step(each=lambda numbers: numbers, concurrency=3)
            async def square(self, item: int) -> int:
                running.add(item)
                crowds.append(len(running))
                await anyio.sleep(env.moment / 10)
                running.remove(item)
                return item * item

        async with env.connect(Squares) as runtime:
            run = await runtime.run(Squares, count, id=env.id, timeout=env.patience)
            assert run.result == [number * number for number in range(count)]
            assert max(crowds) <= 3

    async def test_each_item_is_retried_and_undone_alone(self, env: Env) -> None:
        body = Body(items={"y": "error ok"}, attempts=2)
        undo = UndoBody(items={"z": "error ok"}, attempts=2, takes="result")
        script = Script(env, A, do("b", body, undo, each=items), C_REFUSES)
        async with script.started() as runtime:
            await env.rests(runtime, "compensated")
            undos = "~b.x(result) ~b.y(result) ~b.z(result) ~b.z(result)"
            script.expect(f"a {{b.x b.y b.y b.z}} c {{{undos}}} ~a")
            keys = {(call.label, call.ctx.idempotency_key) for call in script.begun}
            assert len(keys) == len(dict(keys)) == len({key for _, key in keys})

    async def test_each_item_is_owed_what_its_own_outcome_says(self, env: Env) -> None:
        body = Body(items={"y": "reject", "z": "reset"}, held=True)
        script = Script(env, A, do("b", body, COPES, each=items), C)
        async with script.started() as runtime:
            for item in items():
                await script.begins(f"b.{item}")
            script.release("b")
            await script.rests(
                runtime, "compensated", "a {b.x b.y b.z} {~b.x(result) ~b.z(None)} ~a"
            )

    async def test_stuck_items_are_steered_one_by_one(self, env: Env) -> None:
        undo = UndoBody(items={"x": "reject", "z": "reject ok"})
        script = Script(env, A, do("b", undo=undo, each=items), C_REFUSES)
        async with script.started() as runtime:
            await script.rests(runtime, "stuck", "a {b.x b.y b.z} c {~b.x ~b.y ~b.z}")
            for item in (1, 7):
                async with env.refused(runtime, InvalidState):
                    await runtime.retry_step(env.id, "b", item=item)
            await runtime.resolve(env.id, "b", "put back by hand", item=0)
            await env.rests(runtime, "stuck")
            await runtime.retry_step(env.id, "b", item=2)
            await script.rests(runtime, "compensated", "~b.z ~a")


class ChildCases(Cases):
    async def test_a_child_gives_its_result_and_is_undone_with_its_step(self, env: Env) -> None:
        script = family(env, do("i"), do("j", undo=REQUIRES))
        async with script.started() as runtime:
            assert (await env.rests(runtime, "completed")).results["b"] == "j done"
            child = await env.rests(runtime, "completed", f"{env.id}:b")
            assert (child.input, child.parent) == ("b done", env.id)
            await runtime.revert(child.id)
            await env.rests(runtime, "compensated")
            await env.rests(runtime, "compensated", child.id)
            script.expect("a b i j c ~c ~j(result) ~i ~a")

    @pytest.mark.parametrize(("does", "undo"), [("reject", ""), ("reset", "~j")])
    async def test_a_failed_child_fails_its_step(self, env: Env, does: str, undo: str) -> None:
        script = family(env, do("i"), do("j", does))
        async with script.started() as runtime:
            error = (await env.rests(runtime, "compensated")).error
            assert error and error.step == "b"
            script.expect(f"a b i j {undo} ~i ~a")

    @timed
    async def test_a_childs_deadline_wakes_its_parent(self, env: Env) -> None:
        script = family(env, do("i", wait=True), deadline=env.deadline)
        async with script.connect() as runtime:
            with env.in_time():
                await runtime.start(script.saga, id=env.id)
                await script.begins("i")
            await script.rests(runtime, "compensated", "a b i ~i ~a")

    @pytest.mark.parametrize("target", ["", ":b"], ids=["parent", "child"])
    async def test_cancel_goes_to_the_root(self, env: Env, target: str) -> None:
        script = family(env, do("i"), do("j", wait=True))
        async with script.started() as runtime:
            await script.expect_soon("a b i j")
            await runtime.cancel(env.id + target)
            await env.rests(runtime, "compensated")
            await env.rests(runtime, "compensated", f"{env.id}:b")
            script.expect("~j ~i ~a")

    async def test_a_child_is_answered_by_its_own_id(self, env: Env) -> None:
        script = family(env, do("i", wait=Wait(str)))
        async with script.started() as runtime:
            assert await runtime.complete_step((await script.begins("i")).ctx.run_id, "i", "yes")
            assert (await env.rests(runtime, "completed")).results["b"] == "yes"

    @pytest.mark.parametrize("target", ["", ":b"], ids=["parent", "child"])
    @pytest.mark.parametrize("failing", ["j", "c"])
    async def test_a_stuck_child_makes_its_parent_stuck(
        self, env: Env, failing: str, target: str
    ) -> None:
        j = do("j", "reject" if failing == "j" else "ok", None)
        script = family(env, do("i", undo=UndoBody("reject ok")), j, last=C_REFUSES)
        async with script.started() as runtime:
            await env.rests(runtime, "stuck")
            await env.rests(runtime, "stuck", f"{env.id}:b")
            script.expect("a b i j ~i" if failing == "j" else "a b i j c ~i")
            await runtime.resume(env.id + target)
            await env.rests(runtime, "compensated", env.id + target)
            await env.reaches(runtime, "compensated")
            script.expect("~i ~a")

    async def test_a_grandchild_is_undone_in_its_place(self, env: Env) -> None:
        script = Script(env)
        grandchild = script.define(do("g"), name="grandchild")
        child = script.define(do("i", undo=None, saga=grandchild), do("j"), name="child")
        script.define(A, do("b", undo=None, saga=child), C_REFUSES)
        async with script.started() as runtime:
            await script.rests(runtime, "compensated", "a b i g j c ~j ~g ~a")


class KeyCases(Cases):
    async def test_runs_with_one_key_go_in_start_order(self, env: Env) -> None:
        script = Script(env, do("a", Body(held=True)), key=lambda order: order)
        if await env.refuses_keys(script.saga):
            return
        ids = [env.name(stem) for stem in "dbca"]
        async with script.connect() as runtime, env.client(runtime) as client:
            for id in ids:
                await client.start(script.saga, "same", id=id)
            await script.begins("a")
            script.release(other := env.name("other"))
            await runtime.run(script.saga, "different", id=other, timeout=env.patience)
            for id in ids[1:]:
                run = await client.get(id)
                assert (run.status, run.blocked) == ("pending", ids[0])
            script.release("a")
            assert (await env.rests(client, "completed", ids[-1])).blocked is None
            assert [call.ctx.run_id for call in script.ended] == [other, *ids]

    async def test_a_stuck_run_keeps_its_key(self, env: Env) -> None:
        script = Script(env, do("a", undo=UndoBody("reject")), C_REFUSES, key=lambda order: order)
        if await env.refuses_keys(script.saga):
            return
        async with script.started("same") as runtime:
            cancelled = await runtime.start(script.saga, "same", id=env.name("cancelled"))
            queued = await runtime.start(script.saga, "same", id=env.name("queued"))
            await env.rests(runtime, "stuck")
            await runtime.cancel(cancelled)
            await env.rests(runtime, "compensated", cancelled)
            await anyio.sleep(env.moment)
            assert (await runtime.get(queued)).status == "pending"
            script.expect("a c ~a")
            await runtime.resolve(env.id, "a", "undone by hand")
            await env.rests(runtime, "stuck", queued)
            script.expect("a c ~a")

    async def test_a_later_undo_takes_the_key_again(self, env: Env) -> None:
        script = Script(env, do("a", Body(held=True)), key=lambda order: order)
        if await env.refuses_keys(script.saga):
            return
        script.release(env.id)
        async with script.started("same") as runtime:
            await env.rests(runtime, "completed")
            await runtime.start(script.saga, "same", id=env.name("holder"))
            await script.begins("a", 2)
            await runtime.revert(env.id)
            await anyio.sleep(env.moment)
            script.expect("a")
            script.release("a")
            await script.rests(runtime, "compensated", "a ~a")
