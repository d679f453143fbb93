"""Random sagas, faults and steering on the real engine, with a crash at every store write.

Set AXIL_TEST_SEEDS to try more than the few that keep this quick.
"""

import os
import random
from collections import Counter
from contextlib import suppress
from itertools import combinations

import anyio
import pytest

import axil.testing
from axil import InvalidState
from axil.backends import memory
from axil.core.identity import Token
from axil.native import worker
from axil.testing.clock import VirtualClock
from tests.engine.random_sagas import FEATURES, World, blueprint, build, owes, undone

pytestmark = pytest.mark.anyio
SEEDS = int(os.environ.get("AXIL_TEST_SEEDS", "40"))
WITHOUT_CRASHES = 10
"""Seeds that run without a crash, for each one that is crashed at every write."""
MemoryStore = memory.MemoryStore
ENDED = ("completed", "compensated")


class MortalStore:
    """One process's view of the store. At its `last` write it dies, before or after storing it."""

    def __init__(self, store, trial):
        self.store, self.trial = store, trial

    def __getattr__(self, name):
        method, trial = getattr(self.store, name), self.trial
        if name not in ("write", "amend", "claim"):
            return method

        async def write(*args):
            if trial.world.alive:
                trial.moments += 1
                trial.die_if_due()
            await trial.world.turns(0)
            result = await method(*args)
            if name == "claim" and not result[0]:
                trial.moments -= 1
                return result
            trial.moments += 1
            trial.die_if_due()
            await trial.world.turns(0)
            return result

        return write


class Trial:
    def __init__(self, seed, crash_at, monkeypatch):
        self.rng, self.world, self.clock = random.Random(seed), World(), VirtualClock(1e9)
        self.blueprint = blueprint(self.rng)
        self.saga = build(self.blueprint, self.world)
        self.plans = {(saga.name, plan.name): plan for saga, plan in self.blueprint.walk()}
        self.ids = ["a", "b"] if self.blueprint.key else ["a"]
        self.story = []
        self.moments, self.crash_at, self.rounds = 0, crash_at, 0
        self.concurrency = self.rng.choice([1, 2, 100])
        store = MemoryStore(self.clock)
        store.batches = seed % 2
        monkeypatch.setattr(memory, "MemoryStore", lambda *_, **__: MortalStore(store, self))
        monkeypatch.setattr(worker, "_LAST_WRITES", 0)

    def die_if_due(self):
        if self.moments == self.crash_at:
            self.world.alive, self.crash_at = False, None
            self.process.cancel()

    async def run(self):
        while True:
            self.world.alive, self.process = True, anyio.CancelScope()
            options = {"clock": self.clock, "lease": 2, "concurrency": self.concurrency}
            async with axil.testing.runtime([self.saga], patience=0, **options) as runtime:
                with self.process:
                    await self.operate(runtime)
                    self.crash_at = None
                    return await self.check(runtime)

    async def operate(self, runtime):
        """Answer, steer and mend, at random at first, until every run has ended."""
        for id in self.ids:
            await runtime.start(self.saga, id=id)
        while self.rounds < 200:
            self.rounds += 1
            await runtime.advance(self.rng.choice([0, 0, 1, 3, 12]))
            runs = await runtime.runs()
            if not self.world.requests and all(run.status in ENDED for run in runs):
                if self.rng.random() < 0.8 or self.rounds > 20:
                    await runtime.advance(3)
                    if all(run.status in ENDED for run in await runtime.runs()):
                        return
                    continue
                await self.refusable(runtime.revert("a"))
            if self.rounds < 8 and self.rng.random() < 0.08:
                await self.refusable(runtime.cancel(self.rng.choice(runs).id))
            if self.world.requests and self.rng.random() < 0.7:
                await self.answer(runtime, self.rng.choice(self.world.requests))
            for run in runs:
                await self.refusable(self.mend(runtime, await runtime.get(run.id)))
        self.story = [entry for run in runs for entry in (await runtime.history(run.id))[-20:]]
        pytest.fail(f"not at rest: {runs}")

    async def refusable(self, call):
        with suppress(InvalidState):
            await call

    async def answer(self, runtime, request):
        """A request stays open until its answer is known to be stored, as with a real webhook."""
        id, plan, token, effect, undo_key = request
        if self.rounds < 20 and not (effect.exists or effect.late) and self.rng.random() < 0.2:
            await runtime.fail_step(id, plan.name, "no", token=token)
        else:
            if undo_key:
                undone(effect, undo_key)
            elif not effect.answered:
                effect.exists = effect.certain = effect.answered = True
                status = (await runtime.get(id)).steps[plan.name].status
                effect.late = status not in ("waiting", "running") or Token.parse(token).execution
                effect.late |= len(self.effects_of(id, plan)) > 1
            await runtime.complete_step(id, plan.name, "answer", token=token)
        self.world.requests.remove(request)

    def effects_of(self, id, plan):
        return [e for e in self.world.effects.values() if e.run == id and e.plan is plan]

    async def mend(self, runtime, run):
        if run.status == "suspended" and self.rng.random() < 0.25:
            await runtime.cancel(run.id)
        for name, step in run.steps.items():
            plan = self.plans[run.saga, name]
            if step.status == "stuck" and step.error.type in ("OutcomeUnknown", "Reject"):
                if plan.undo == "needs" and step.compensation_error:
                    if "wait" in plan.features:  # What the person finds is so.
                        for effect in self.effects_of(run.id, plan)[-1:]:
                            effect.answered = True
                    item = self.rng.randrange(4) if "each" in plan.features else None
                    await self.refusable(
                        runtime.resolve(run.id, name, "looked", result="found", item=item)
                    )
                elif step.error.type == "OutcomeUnknown":
                    item = self.rng.randrange(4) if "each" in plan.features else None
                    await self.refusable(
                        runtime.resolve(run.id, name, "looked", happened=True, item=item)
                    )
            elif step.status in ("retrying", "waiting") and self.rng.random() < 0.1:
                await runtime.retry_step(run.id, name)
        if run.status in ("suspended", "stuck"):
            await runtime.resume(run.id)

    async def check(self, runtime):
        world, runs = self.world, {run.id: run for run in await runtime.runs()}
        self.story = [entry for id in runs for entry in await runtime.history(id)]
        assert world.violations == []
        for effect in world.effects.values():
            run = runs[effect.run]
            status = run.steps[effect.plan.name].status
            kept = run.status == "completed" and status == "completed"
            standing = [e for e in self.effects_of(run.id, effect.plan) if owes(e)]
            if kept:
                assert len(standing) == len({e.item for e in standing}), "an effect is doubled"
            else:
                assert not owes(effect), f"a compensation was lost: {effect}"
                if effect.exists and effect.plan.undo:
                    assert run.status == "completed", f"compensated, and {effect} is left"
                    assert effect.plan.name in run.unconfirmed
            assert len(effect.undone_by) <= 1 + effect.answered, f"undone twice: {effect}"
        for run in runs.values():
            if run.parent and runs[run.parent].status == "compensated":
                assert run.status == "compensated"
            await self.check_history(runtime, run)

    async def check_history(self, runtime, run):
        history = await runtime.history(run.id)
        calls = [call[1:] for call in self.world.calls if call[0] == run.id]
        started = Counter(entry.step for entry in history if entry.kind == "step.started")
        assert Counter(call[0] for call in calls) <= started, "a call came before its record"
        stored = {e.result for e in history if "completed" in e.kind and type(e.result) is str}
        for position, call in enumerate(calls):
            if call[3] in stored:
                again = [later for later in calls[position + 1 :] if later[:3] == call[:3]]
                assert not again, "a stored step ran again"


async def attempt(seed, crash_at, monkeypatch):
    trial = Trial(seed, crash_at, monkeypatch)
    try:
        await trial.run()
    except BaseException:
        print(
            f"seed {seed}, crash at {crash_at}", *(p for _, p in trial.blueprint.walk()), sep="\n"
        )
        for e in trial.story:
            print(e.run_id, e.kind, e.step, e.item, e.result, e.error)
        raise
    return trial


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_a_crash_at_every_write(seed, monkeypatch, anyio_backend):
    clean = await attempt(seed, None, monkeypatch)
    assert clean.moments >= 2
    for moment in range(1, clean.moments + 1):
        await attempt(seed, moment, monkeypatch)


@pytest.mark.parametrize("batch", range(WITHOUT_CRASHES))
async def test_random_faults_and_steering(batch, monkeypatch):
    for seed in range(batch * SEEDS, (batch + 1) * SEEDS):
        await attempt(seed, None, monkeypatch)


@pytest.fixture
def anyio_backend():
    return "asyncio"


def test_the_seeds_cover_every_allowed_pair_of_features():
    on_one_step, in_one_saga = set(), set()
    for seed in range(SEEDS * WITHOUT_CRASHES):
        saga = blueprint(random.Random(seed))
        whole = {"key"} if saga.key else set()
        whole |= {"deadline"} if saga.deadline else set()
        for plan in saga.steps:
            on_one_step |= set(combinations(sorted(plan.features), 2))
            whole |= plan.features
        in_one_saga |= set(combinations(sorted(whole), 2))
    assert in_one_saga == set(combinations(sorted([*FEATURES, "key", "deadline"]), 2))
    assert set(combinations(sorted(FEATURES), 2)) - on_one_step == {
        *(
            ("child", other)
            for other in ("lookup", "manual", "retry", "settle", "undo_wait", "wait")
        ),
        *(("each", other) for other in ("pivot", "undo_wait", "wait")),
        ("optional", "pivot"),
        ("pivot", "when"),
    }
