"""What a step is given, and what becomes of what it returns or raises."""

import enum
import threading
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any
from uuid import UUID

import attrs
import pytest

from axil import Context, PayloadError, Reject, Result, RunNotFound, compensate, retry, saga, step
from axil.testing.conformance.env import Cases, Env
from axil.testing.conformance.script import Body, Script, UndoBody, do


class Size(enum.Enum):
    SMALL = 1
    LARGE = 2


@dataclass
class OrderLine:
    sku: str
    size: Size


@attrs.define
class TypedOrder:
    lines: list[OrderLine]
    total: Decimal


class OutOfStock(Reject):
    pass


UNANNOTATED = [
    *(None, True, 1.0, 2**80, "nul \x00 and 🙂", b"\x00\xff", Decimal("1.10"), UUID(int=7)),
    *(date(2030, 1, 2), datetime(2030, 1, 2, 3, 4, 5, 6, UTC), timedelta(days=1, microseconds=1)),
    *((1, [2, (3,)]), {4}, {1: "int", "1": "str", (2, 3): "tuple"}),
]


def _in_context() -> Exception:
    error = ValueError("while handling a timeout")
    error.__context__ = TimeoutError()
    return error


# What a step raises, and whether that leaves it in doubt.
RAISED = {
    "timeout": (TimeoutError, True),
    "connection": (BrokenPipeError, True),
    "context": (_in_context, True),
    "group": (lambda: ExceptionGroup("both", [KeyError(), ConnectionError()]), True),
    "subclass of Reject": (OutOfStock, False),
    "unprintable": (lambda: ValueError("nul \x00 and half of \ud83d"), False),
}


class CallingCases(Cases):
    async def test_parameters_are_filled_by_name(self, env: Env) -> None:
        @saga(env.name("named"))
        class ByName:
            @step("first-step")
            async def first(self, number: int) -> int:
                return number + 1

            @step(when=lambda number, first: first < number)
            async def skipped(self) -> int:
                return 0

            @step(optional=True)
            async def failed(self) -> int:
                raise Reject("no")

            @step
            def last(
                self,
                failed: int | None,
                again: Annotated[int, Result("first-step")],
                anything: Context,
                number: int,
                skipped: int | None,
                first: int,
            ) -> list[Any]:
                assert threading.current_thread() is not loop_thread
                return [number, first, again, skipped, failed, anything.step]

        loop_thread = threading.current_thread()
        async with env.connect(ByName()) as runtime:
            run = await runtime.run(ByName, 1, id=env.id, timeout=env.patience)
            assert run.result_of(ByName.last) == [1, 2, 2, None, None, "last"]

    async def test_the_context(self, env: Env) -> None:
        a = do("a", Body("error ok", attempts=2), UndoBody("error ok", attempts=2))
        script = Script(env, a, do("b", "reject"))
        async with script.started() as runtime:
            await env.rests(runtime, "compensated")
        contexts = [call.ctx for call in script.begun]
        assert {(ctx.run_id, ctx.saga) for ctx in contexts} == {(env.id, env.name("saga"))}
        assert [f"{ctx.step}{ctx.attempt}" for ctx in contexts] == ["a1", "a2", "b1", "a1", "a2"]
        errors = [ctx.error and ctx.error.message for ctx in contexts]
        assert errors == [None, None, None, "b refused", "b refused"]
        assert len({ctx.token for ctx in contexts}) == 3

    async def test_a_step_can_use_its_runtime(self, env: Env) -> None:
        @saga(env.name("curious"))
        class Curious:
            @step
            async def in_task(self, ctx: Context) -> str:
                return str((await ctx.runtime.get(ctx.run_id)).status)

            @step
            def in_thread(self, ctx: Context) -> str:
                return str(ctx.runtime.get(ctx.run_id).results["in_task"])

        async with env.connect(Curious) as runtime:
            assert (await runtime.run(Curious, id=env.id, timeout=env.patience)).result == "running"

    async def test_idempotency_keys_are_stable_and_distinct(self, env: Env) -> None:
        a = do("a", Body("error ok", attempts=2), UndoBody("error ok", attempts=2))
        script = Script(env, a, do("b", "reject"))
        async with script.started() as runtime:
            await env.rests(runtime, "compensated")
            await env.rests(runtime, "compensated", await runtime.start(script.saga))
        keys = {((c.ctx.run_id, c.label), c.ctx.idempotency_key) for c in script.begun}
        assert len(keys) == len(dict(keys)) == len({key for _, key in keys}) == 6

    @pytest.mark.parametrize(("does", "keys"), [("reject", 2), ("reset", 2), ("error", 1)])
    async def test_a_resume_renews_the_keys_of_what_was_undone_or_rejected(
        self, env: Env, does: str, keys: int
    ) -> None:
        script = Script(env, do("a", checkpoint=True), do("b"), do("c", does))
        async with script.started() as runtime:
            await env.rests(runtime, "suspended")
            await runtime.resume(env.id)
            await env.rests(runtime, "suspended")
        assert [len(set(script.keys(label))) for label in ("b", "~b", "c")] == [2, 2, keys]

    async def test_a_condition_is_evaluated_once(self, env: Env) -> None:
        answers = [False, True]
        script = Script(env, do("a", Body("error ok", attempts=2), when=lambda: answers.pop()))
        async with script.started() as runtime:
            await script.rests(runtime, "completed", "a a")
            assert answers == [False]

    async def test_the_class_gives_its_steps_a_default_retry(self, env: Env) -> None:
        @saga(env.name("persistent"))
        @retry(attempts=None, delay=env.moment / 100, backoff=1)
        class Persistent:
            @step
            async def knock(self, ctx: Context) -> int:
                if ctx.attempt < 10:
                    raise RuntimeError("nobody home")
                return ctx.attempt

        async with env.connect(Persistent) as runtime:
            assert (await runtime.run(Persistent, id=env.id, timeout=env.patience)).result == 10

    async def test_plain_values_keep_their_types(self, env: Env) -> None:
        @saga(env.name("echo"))
        class Echo:
            @step
            async def first(self, value: Any) -> Any:
                return value

            @step
            async def second(self, first: Any) -> Any:
                return first

        async with env.connect(Echo) as runtime, env.client(runtime) as client:
            await client.start(Echo, UNANNOTATED, id=env.id)
            run = await env.rests(client, "completed")
            assert run.input == run.result == UNANNOTATED
            assert list(map(type, run.result)) == list(map(type, UNANNOTATED))

    async def test_every_call_gets_its_own_typed_copy(self, env: Env) -> None:
        def fresh() -> TypedOrder:
            return TypedOrder([OrderLine("x", Size.LARGE)], Decimal("9.90"))

        seen: list[bool] = []

        def spoil(*orders: TypedOrder) -> None:
            for order in orders:
                seen.append(order == fresh())
                order.lines.clear()

        @saga(env.name("spoiler"))
        class Spoiler:
            @step
            async def copy(self, order: TypedOrder) -> TypedOrder:
                spoil(order)
                return returned

            @step
            @retry(attempts=2, delay=env.moment / 10)
            async def use(self, order: TypedOrder, copy: TypedOrder) -> None:
                returned.lines.clear()
                spoil(order, copy)
                raise RuntimeError("again")

            @compensate(copy)
            async def undo(self, order: TypedOrder, copy: TypedOrder) -> None:
                spoil(order, copy)

        given, returned = fresh(), fresh()
        async with env.started(Spoiler, given) as runtime:
            spoil(given)
            run = await env.rests(runtime, "compensated")
            spoil(run.input, run.result_of(Spoiler.copy), (await runtime.get(env.id)).input)
            assert seen == [True] * 11

    @pytest.mark.parametrize("order", [object(), 5], ids=["unstorable", "mistyped"])
    async def test_a_bad_input_starts_nothing(self, env: Env, order: object) -> None:
        script = Script(env, do("a"))
        async with script.connect() as runtime:
            with pytest.raises(PayloadError, match="input"):
                await runtime.start(script.saga, order, id=env.id)
            with pytest.raises(RunNotFound):
                await runtime.get(env.id)

    @pytest.mark.parametrize("what", ["object", "too large"])
    async def test_an_unstorable_result_is_in_doubt(self, env: Env, what: str) -> None:
        calls = []

        @saga(env.name("unstorable"))
        class Unstorable:
            @step
            @retry(attempts=3)
            async def make(self) -> Any:
                calls.append("make")
                return object() if what == "object" else "x" * (16 * 2**20 + 1)

            @compensate(make)
            async def undo(self) -> None:
                calls.append("undo")

        async with env.started(Unstorable) as runtime:
            error = (await env.rests(runtime, "compensated")).error
            assert error and error.type == "PayloadError" and "make" in error.message
            assert calls == ["make", "undo"]

    @pytest.mark.parametrize("raised", RAISED)
    async def test_which_errors_leave_doubt(self, env: Env, raised: str) -> None:
        make, in_doubt = RAISED[raised]
        undone, refused = [], isinstance(make(), Reject)

        @saga(env.name("raising"))
        class Raising:
            @step
            async def call(self) -> None:
                raise make()

            @compensate(call)
            async def undo(self) -> None:
                undone.append(True)

        async with env.started(Raising) as runtime:
            error = (
                await env.rests(runtime, "compensated" if in_doubt or refused else "stuck")
            ).error
            assert error and error.type == type(make()).__name__
            assert len(undone) == in_doubt
