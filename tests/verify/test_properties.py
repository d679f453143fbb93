"""No schedule may fail a correct saga, whichever features it combines."""

import random
from typing import Annotated

import anyio.lowlevel
import pytest

from axil import (
    Context,
    Reject,
    Result,
    Wait,
    checkpoint,
    compensate,
    lookup,
    retry,
    saga,
    step,
    timeout,
)
from axil.testing import verify_blocking
from axil.testing.verification import fibers

FEATURES = [
    {},
    {"optional": True},
    {"when": lambda: False},
    {"delay": 30},
    {"each": lambda: [1]},
    {"wait": Wait(timeout=60)},
    {"wait": True, "optional": True},
]


def correct_saga(rng, effects, *, child=False):
    """Each step makes one effect under its key, and its compensation removes all of the step's."""
    members, services = {}, []
    special = None if child else rng.choice([None, "pivot", "checkpoint"])

    def declare(name, order, options):
        async def do(self, ctx: Context) -> None:
            effects[ctx.saga, name, ctx.idempotency_key] = True

        async def undo(self, ctx: Context) -> None:
            await anyio.lowlevel.checkpoint()
            for key in [key for key in effects if key[:2] == (ctx.saga, name)]:
                del effects[key]

        async def start(self) -> None: ...

        async def do_item(self, item: int, ctx: Context) -> None:
            await do(self, ctx)

        if "saga" in options:
            members[name] = step(name, order=order, **options)(start)
            return
        attempts = 3 if child or special == "pivot" else rng.choice([1, 2])
        body = do_item if "each" in options else do
        retried = retry(attempts, manual=attempts > 1 and rng.random() < 0.2)(body)
        members[name] = step(name, order=order, **options)(retried)
        waits = rng.random() < 0.3 and "each" not in options
        members[f"undo_{name}"] = compensate(name, always=True, wait=waits)(undo)

    for name, order in [("a", 1)] if child else [("a", 1), ("b", 2), ("c", rng.choice([2, 3]))]:
        if special is not None and name == "a":
            declare(name, order, {"pivot": special == "pivot"})
        elif not child and not services and rng.random() < 0.3:
            services.append(correct_saga(rng, effects, child=True))
            declare(name, order, {"saga": services[0]})
        else:
            declare(name, order, rng.choice(FEATURES))
    if special == "checkpoint":
        checkpoint(members["a"])
    cls = saga(type("Child" if child else "Random", (), members))
    return timeout(600)(cls) if rng.random() < 0.4 else cls


@pytest.mark.parametrize("seed", [*range(10), 52])
def test_a_correct_saga_passes(seed):
    effects = {}
    cls = correct_saga(random.Random(seed), effects)

    def make():
        effects.clear()
        return cls()

    def check(instance, run):
        present = [name for saga, name, _ in effects if saga == "Random"]
        assert len(present) == len(set(present))
        assert run.status == "completed" or not effects

    assert verify_blocking(make, None, check, faults=1, max_cases=300).cases > 1


def saga_with_lookups(rng, books):
    """Its service has no idempotency keys, and each compensation needs its step's result."""
    members = {}

    def book(ctx):
        books.append(ctx.step_key)
        return ctx.step_key

    def declare(name, order, options):
        async def do(self, ctx: Context) -> str:
            await anyio.lowlevel.checkpoint()
            return "asked" if "wait" in options else book(ctx)

        async def do_item(self, item: int, ctx: Context) -> str:
            return await do(self, ctx)

        async def find(self, ctx: Context) -> str:
            await anyio.lowlevel.checkpoint()
            if ctx.step_key not in books:
                raise Reject("not booked")
            return ctx.step_key

        async def undo(self, key: Annotated[str, Result(name)]) -> None:
            if key in books:
                books.remove(key)

        retried = retry(rng.choice([1, 2]))(do_item if "each" in options else do)
        members[name] = step(name, order=order, settle=rng.choice([None, 20]), **options)(retried)
        members[f"find_{name}"] = lookup(name)(find)
        members[f"undo_{name}"] = compensate(name)(undo)
        if "wait" in options:
            answers[name] = lambda instance, ctx: book(ctx)

    answers = {}
    features = [{}, {"optional": True}, {"each": lambda: [1]}, {"wait": Wait(str, timeout=60)}]
    declare("a", 1, {} if (stops := rng.random() < 0.3) else rng.choice(features))
    declare("b", 2 if stops else rng.choice([1, 2]), rng.choice(features))
    if stops:
        checkpoint(members["a"])
    cls = saga(type("Random", (), members))
    return timeout(600)(cls) if rng.random() < 0.4 else cls, answers


@pytest.mark.parametrize("seed", range(8))
def test_a_correct_saga_with_lookups_passes(seed):
    books = []
    cls, answers = saga_with_lookups(random.Random(seed), books)

    def make():
        books.clear()
        return cls()

    def check(instance, run):
        results = [r[0] if isinstance(r, list) else r for r in run.results.values() if r]
        assert sorted(books) == (sorted(results) if run.status == "completed" else [])

    report = verify_blocking(make, None, check, answers=answers, max_cases=600)
    assert report.injected["lookup-fails"] and report.injected["lookup-twice"]


@pytest.mark.parametrize("seed", range(4))
def test_not_parking_a_call_that_has_no_rival_loses_no_schedule(seed, monkeypatch):
    def histories():
        seen, cls = [], correct_saga(random.Random(seed), {})

        def check(instance, run):
            seen.append([(note.kind, note.step) for note in run._state.notes])

        verify_blocking(cls, None, check, faults=1, max_cases=150)
        return seen

    quick = histories()
    monkeypatch.setattr(fibers, "_FREE_TURNS", 0)
    assert histories() == quick
