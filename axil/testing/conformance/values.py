"""Values that outlive the types that wrote them."""

from dataclasses import field, make_dataclass
from decimal import Decimal
from typing import Annotated, Any, NamedTuple

import pytest

from axil import Conflict, Context, Reject, Runtime, Wait, Was, compensate, saga, step
from axil.testing.conformance.env import Cases, Env, reconnects

PRICE = Decimal("4.50")


def _order(name: str, annotation: Any) -> Any:
    return make_dataclass("Order", [(name, annotation, field(default=0))])


ORDER = _order("discount", int)
UNEXPLAINED = _order("discount_cents", int)
RENAMED = _order("discount_cents", Annotated[int, Was("discount")])


def _pair(order: str) -> Any:
    make: Any = NamedTuple
    return make("Pair", [(name, int) for name in order])


# Versions of one type, which all read each other's JSON and would get it wrong.
AB, BA, CA = map(_pair, ("abc", "bac", "cab"))
PARTS = {"a": 1, "b": 2, "c": 3}


def _checkout(env: Env, kind: Any, charged: list[Any]) -> Any:
    @saga(env.name("shop"))
    class Charging:
        @step(wait=Wait(str))
        async def approve(self) -> None: ...

        @step
        async def charge(self, order: kind) -> None:
            charged.append(order)

    return Charging


def _everywhere(env: Env, pair: Any, seen: list[tuple[str, Any]]) -> Any:
    """A saga with this type in every place that holds a value, and a wait between each two."""

    @saga(env.name("child"))
    class Child:
        @step(wait=Wait(str))
        async def pause(self) -> None: ...

        @step
        async def answer(self, given: pair) -> pair:
            seen.append(("child's input", given))
            return pair(**PARTS)

    def items() -> list[pair]:
        return [pair(**PARTS)]

    @saga(env.name("shop"))
    class Everywhere:
        @step
        async def early(self) -> pair:
            return pair(**PARTS)

        @step(wait=Wait(str))
        async def first(self) -> None: ...

        @step(each=items)
        async def listed(self, item: pair) -> pair:
            return item

        @step(wait=Wait(pair))
        async def asked(self) -> pair:
            return pair(**PARTS)

        @step(saga=Child)
        async def child(self) -> pair:
            return pair(**PARTS)

        @step(wait=Wait(str))
        async def second(self) -> None: ...

        @step
        async def last(
            self, given: pair, early: pair, listed: list[pair], asked: pair, child: pair
        ) -> None:
            found = {"input": given, "result": early, "answer": asked, "child's result": child}
            seen.extend([*found.items(), ("item's result", listed[0])])
            raise Reject("so that the compensations read theirs")

        @compensate(listed)
        async def unlist(self, item: pair) -> None:
            seen.append(("item", item))

        @compensate(asked)
        async def withdraw(self, ctx: Context) -> None:
            seen.append(("request", ctx.request))

    return Everywhere


async def _answer(env: Env, runtime: Runtime, name: str, result: Any, id: str = "") -> None:
    await env.reaches(runtime, "waiting", name, id)
    await runtime.complete_step(id or env.id, name, result)


class ValueCases(Cases):
    @reconnects
    async def test_a_possible_rename_blocks_until_the_class_says_so(self, env: Env) -> None:
        charged: list[Any] = []
        before, silent, explicit = (
            _checkout(env, k, charged) for k in (ORDER, UNEXPLAINED, RENAMED)
        )
        async with env.started(before, ORDER(300)) as runtime:
            await env.reaches(runtime, "waiting")
        async with env.connect(silent) as runtime:
            await runtime.complete_step(env.id, "approve", "yes")
            run = await env.until(lambda: runtime.get(env.id), lambda run: run.blocked)
            assert 'discount_cents: Annotated[..., axil.Was("discount")]' in str(run.blocked)
            assert (run.input, run.error, charged) == ({"discount": 300}, None, [])
        async with env.connect(explicit) as runtime:
            run = await env.rests(runtime, "completed")
            assert charged == [run.input] == [RENAMED(300)]
            assert await runtime.start(explicit, RENAMED(300), id=env.id) == env.id
            with pytest.raises(Conflict, match="another input"):
                await runtime.start(explicit, RENAMED(0), id=env.id)

    @reconnects
    async def test_a_wider_type_gets_the_value_that_was_stored(self, env: Env) -> None:
        charged: list[Any] = []
        before, after = _checkout(env, Decimal, charged), _checkout(env, str | Decimal, charged)
        async with env.started(before, PRICE) as runtime:
            await env.reaches(runtime, "waiting")
        async with env.connect(after) as runtime:
            with pytest.raises(Conflict, match="another input"):
                await runtime.start(after, str(PRICE), id=env.id)
            await runtime.complete_step(env.id, "approve", "yes")
            await env.rests(runtime, "completed")
        assert charged == [PRICE]

    @pytest.mark.parametrize("last", [CA, AB], ids=["a third deploy", "a rollback"])
    @reconnects
    async def test_every_value_is_read_by_the_type_that_wrote_it(self, env: Env, last: Any) -> None:
        seen: list[tuple[str, Any]] = []
        first, second, third = (_everywhere(env, pair, seen) for pair in (AB, BA, last))
        child = f"{env.id}:child"
        async with env.started(first, AB(**PARTS)) as runtime:
            await env.reaches(runtime, "waiting", "first")
        async with env.connect(second) as runtime:
            await _answer(env, runtime, "first", "go")
            await _answer(env, runtime, "asked", BA(**PARTS))
            await env.until(lambda: runtime.runs(id_prefix=child, status="waiting"), bool)
        async with env.connect(third) as runtime:
            await _answer(env, runtime, "pause", "go", child)
            await _answer(env, runtime, "second", "go")
            run, right = await env.rests(runtime, "compensated"), last(**PARTS)
            assert len(dict(seen)) == 8 and seen == [(place, right) for place, _ in seen]
            assert run.input == run.results["asked"] == run.result_of("child") == right
            assert run.results["listed"] == [right]
            entries = await runtime.history(env.id)
            assert {entry.result for entry in entries if isinstance(entry.result, tuple)} == {right}
        async with env.connect(worker=False) as client:
            run = await client.get(env.id)
            assert run.results["asked"] == [2, 1, 3]
            assert run.result_of(third.asked) == right

    @reconnects
    async def test_an_answer_from_a_process_with_other_code_or_none(self, env: Env) -> None:
        def version(pair: Any) -> Any:
            @saga(env.name("shop"))
            class Asking:
                @step(wait=Wait(pair))
                async def one(self) -> None: ...

                @step(wait=Wait(pair))
                async def two(self) -> None: ...

                @step
                async def both(self, one: pair, two: pair) -> list[int]:
                    return [one.a, one.b, two.a, two.b]

            return Asking

        first = version(AB)
        async with env.connect(first, worker=False) as client:
            await client.start(first, id=env.id)
        async with env.connect(version(BA)) as runtime:
            async with env.connect(version(CA), worker=False) as newer:
                await _answer(env, newer, "one", PARTS)
            async with env.connect(worker=False) as bare:
                await _answer(env, bare, "two", PARTS)
            assert (await env.rests(runtime, "completed")).result == [1, 2, 1, 2]
