"""Seeded random sagas with every feature, whose steps record what they do to a `World`."""

import inspect
from collections import Counter
from dataclasses import dataclass, field

import anyio.lowlevel

import axil
from axil import Context, Reject, Wait
from axil.core.identity import Token

FEATURES = [
    *("optional", "when", "retry", "manual", "timeout", "wait", "undo_wait", "delay", "each"),
    *("child", "pivot", "checkpoint", "was", "lookup", "settle"),
]
STEP_FAULTS = ["reject", "error", "error_after", "reset_after", "hang", "hang_after"]


@dataclass
class Plan:
    """One step: its features, and what each of its attempts does."""

    name: str
    after: list = field(repr=False)
    features: set
    undo: str | None
    does: list
    undo_does: list
    lookup_does: list
    skip: bool
    turns: int
    child: "Blueprint | None" = field(default=None, repr=False)
    ancestors: set = field(default_factory=set)


@dataclass
class Blueprint:
    name: str
    steps: list
    key: bool
    deadline: int | None

    def walk(self):
        for plan in self.steps:
            yield self, plan
            if plan.child:
                yield from plan.child.walk()


def blueprint(rng, name="root", *, child=False):
    steps, gate, pivot = [], None, False
    for position in range(rng.randint(1, 3 if child else 5)):
        features = {feature for feature in FEATURES if rng.random() < 0.2}
        if child or pivot:
            features -= {"pivot", "child", "checkpoint"} if child else {"pivot"}
        if "pivot" in features:
            features -= {"optional", "when", "each"}
            pivot = True
        if "child" in features:
            features -= {"wait", "undo_wait", "retry", "manual", "lookup", "settle"}
        if "each" in features:
            features -= {"wait", "undo_wait"}
        after = [plan for plan in steps if rng.random() < 0.5 or plan is gate]
        faulty = rng.random() < 0.35
        plan = Plan(
            name=f"s{position}",
            after=list(steps) if features & {"pivot", "checkpoint"} else after,
            features=features,
            undo=None
            if "child" in features
            else rng.choice([None, *["plain", "copes"] * 2, "needs"]),
            does=[*rng.choices(STEP_FAULTS, k=rng.randint(1, 2) * faulty), "ok"],
            undo_does=[*rng.choices(["error", "reject"], k=rng.choice([0, 0, 0, 1, 3])), "ok"],
            lookup_does=[*["error"] * rng.choice([0, 0, 1, 3]), "ok"],
            skip="when" in features and rng.random() < 0.5,
            turns=rng.randint(0, 4),
        )
        if "child" in features:
            plan.child = blueprint(rng, f"{name}-{position}", child=True)
        plan.ancestors = {name for other in plan.after for name in (other.name, *other.ancestors)}
        gate = plan if features & {"pivot", "checkpoint"} else gate
        steps.append(plan)
    return Blueprint(name, steps, not child and rng.random() < 0.25, rng.choice([None] * 4 + [45]))


@dataclass
class Effect:
    """What one idempotency key did to the outside world."""

    run: str
    plan: Plan
    item: int | None
    certain: bool = False
    """Some attempt ended in a way that obliges axil to compensate, before the steps ahead of it."""
    exists: bool = False
    answered: bool = False
    late: bool = False
    undone_by: set = field(default_factory=set)


class World:
    def __init__(self):
        self.effects = {}
        self.executions = {}
        self.calls = []
        """(run, step, item, token, result) of each call of a step, as it begins."""
        self.requests = []
        """(run, plan, token, effect, undo key or None) of each wait that nobody has answered."""
        self.counts = Counter()
        self.violations = []
        self.alive = True

    def effect_of(self, run, plan, item, execution):
        """A call that a crash cut off before it began has left nothing, but is still undone."""
        exact = self.executions.get((run, plan.name, item, execution))
        earlier = (self.executions.get((run, plan.name, item, n)) for n in range(execution))
        kept = (effect for effect in earlier if effect and effect.exists and not effect.undone_by)
        return exact or next(kept, None) or Effect(run, plan, item)

    def script(self, script, *who):
        self.counts[who] += 1
        return script[min(self.counts[who], len(script)) - 1]

    async def turns(self, count):
        for _ in range(count):
            await anyio.lowlevel.checkpoint()
        if not self.alive:
            await anyio.sleep_forever()

    async def do(self, plan, ctx, item):
        await self.turns(0)
        result = f"result-{len(self.calls)}"
        self.calls.append((ctx.run_id, plan.name, item, ctx.token, result))
        effect = self.effects.setdefault(ctx.idempotency_key, Effect(ctx.run_id, plan, item))
        self.executions[ctx.run_id, plan.name, item, Token.parse(ctx.token).execution] = effect
        if effect.undone_by:
            self.violations.append(f"{plan.name} ran again under a key that had been undone")
        does = self.script(plan.does, ctx.run_id[0], ctx.saga, plan.name, item)
        if does.startswith("hang") and "timeout" not in plan.features:
            does = "reset_after"
        if effect.exists and "lookup" in plan.features and not effect.answered:
            self.violations.append(f"{plan.name} has a lookup, and took effect twice")
        await self.turns(plan.turns)
        if "wait" in plan.features and does == "ok":
            self.requests.append((ctx.run_id, plan, ctx.token, effect, None))
        elif (does == "ok" or does.endswith("after")) and not plan.child:
            effect.exists = True
            effect.certain |= does != "error_after" or "lookup" in plan.features
        if does.startswith("hang"):
            await anyio.sleep_forever()
        if does != "ok":
            raise {"reject": Reject, "reset_after": ConnectionResetError}.get(does, RuntimeError)()
        return result

    async def look_up(self, plan, ctx, item):
        await self.turns(plan.turns)
        if self.script(plan.lookup_does, ctx.run_id, plan.name, item, "lookup") != "ok":
            raise RuntimeError
        effect = self.effects.get(ctx.step_key)
        if effect is None or not effect.exists:
            raise Reject
        return "found"

    async def undo(self, plan, ctx, item):
        await self.turns(0)
        effect = self.effect_of(ctx.run_id, plan, item, Token.parse(ctx.token).execution)
        for other in self.effects.values():
            depends = other.run == ctx.run_id and plan.name in other.plan.ancestors
            if depends and owes(other) and not (other.late or effect.late):
                self.violations.append(f"{plan.name} was undone before {other.plan.name}")
        does = self.script(plan.undo_does, ctx.run_id, plan.name, item, "undo")
        await self.turns(plan.turns)
        if does != "ok":
            raise Reject() if does == "reject" else RuntimeError()
        if "undo_wait" in plan.features:
            self.requests.append((ctx.run_id, plan, ctx.token, effect, ctx.idempotency_key))
        else:
            undone(effect, ctx.idempotency_key)


def undone(effect, key):
    effect.exists = False
    effect.undone_by.add(key)


def owes(effect):
    undo = effect.plan.undo
    return effect.exists and undo is not None and (effect.certain or undo == "copes")


def build(print_, world):
    """The saga's class."""
    members = {}
    for plan in print_.steps:
        members[plan.name] = _step(plan, world)
        if plan.undo:
            members[f"undo_{plan.name}"] = _compensation(plan, world)
        if "lookup" in plan.features:
            members[f"find_{plan.name}"] = _lookup(plan, world)
    cls = type(print_.name, (), members)
    if print_.deadline:
        cls = axil.timeout(print_.deadline)(cls)
    return axil.saga(print_.name, key=(lambda: "one") if print_.key else None)(cls)


def _signed(function, name, plan, **more):
    parameters = {"self": inspect.Parameter.empty, "ctx": Context, **more}
    if "each" in plan.features:
        parameters["item"] = int
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    function.__signature__ = inspect.Signature(
        [inspect.Parameter(key, kind, annotation=value) for key, value in parameters.items()]
    )
    function.__annotations__ = {key: value for key, value in parameters.items() if key != "self"}
    function.__name__ = function.__qualname__ = name
    return function


def _step(plan, world):
    async def body(self, ctx, item=None):
        return await world.do(plan, ctx, item)

    async def when():
        return not plan.skip

    async def each():
        return range(plan.turns)

    has = plan.features.__contains__
    options = {"each": each, "concurrency": 2} if has("each") else {}
    body = axil.step(
        after=[other.name for other in plan.after],
        optional=has("optional"),
        when=when if has("when") else None,
        wait=has("wait") and Wait(str, timeout=20),
        delay=10 if has("delay") else None,
        pivot=has("pivot"),
        saga=plan.child and build(plan.child, world),
        was=[f"old-{plan.name}"] * has("was"),
        settle=7 if has("settle") else None,
        **options,
    )(_signed(body, plan.name, plan))
    if has("retry") or has("manual"):
        body = axil.retry(3, manual=has("manual"))(body)
    body = axil.timeout(5)(body) if has("timeout") else body
    return axil.checkpoint(body) if has("checkpoint") else body


def _lookup(plan, world):
    async def body(self, ctx, item=None):
        return await world.look_up(plan, ctx, item)

    return axil.lookup(plan.name)(axil.retry(2)(_signed(body, f"find_{plan.name}", plan)))


def _compensation(plan, world):
    async def body(self, ctx, item=None, **result):
        await world.undo(plan, ctx, item)

    result = {"plain": {}, "copes": {plan.name: str | None}, "needs": {plan.name: str}}[plan.undo]
    body = axil.retry(2)(_signed(body, f"undo_{plan.name}", plan, **result))
    wait = "undo_wait" in plan.features and Wait(timeout=20)
    return axil.compensate(plan.name, wait=wait)(body)
