"""Every pair of features, going forward and through a rollback.

The saga is `a`, then the steps with the features, then `z`. The pair shares the step `b`, unless
that is forbidden: then `b` has one feature and `c` the other. `_PairPlan` works out what must
happen.
"""

from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from itertools import combinations
from typing import Any

import attrs
import pytest

from axil import DefinitionError, Runtime, Wait
from axil.testing.conformance.env import NEVER, Cases, Env, timed
from axil.testing.conformance.script import COPES, Body, Script, ScriptStep, do

# The two that stop a rollback come last, so that the other of a pair is before them.
FEATURES = (
    *("optional", "when", "retry", "manual", "timeout", "wait", "waiting-undo", "delay", "each"),
    *("child", "key", "deadline", "was", "parallel", "checkpoint", "pivot"),
)
FORBIDDEN = [
    *((other, "pivot") for other in ("optional", "when", "each", "parallel")),
    *((other, "child") for other in ("retry", "manual", "wait", "waiting-undo")),
    ("wait", "each"),
    ("waiting-undo", "each"),
    ("parallel", "checkpoint"),
]

Action = Callable[[Runtime], Awaitable[object]]
Expectation = str | Action
"""Calls that must come next, or something that the case does once they have."""


class _PairPlan:
    """A saga with some features, and the calls and actions that its run must go through."""

    def __init__(self, env: Env, *groups: set[str], rollback: bool, renamed: bool = False) -> None:
        self.env, self.script, self.rollback, self.renamed = env, Script(env), rollback, renamed
        self.features = set().union(*groups)
        self.steps = [do("a", Body(held="key" in self.features), COPES, order=0)]
        self.forward: list[Expectation] = ["a"]
        self.backward: list[Expectation] = ["~a(result)"]
        self.kept = False
        """Whether a checkpoint has been reached."""
        for order, (name, features) in enumerate(zip("bc", groups, strict=False), 1):
            self._add(name, 2 * order, features)
        self.expires = rollback and "deadline" in self.features and "pivot" not in self.features
        self._finish()

    def define(self, script: Script, steps: list[ScriptStep]) -> type:
        deadline = self.env.deadline if self.expires else NEVER
        return script.define(
            *steps,
            key=(lambda order: order) if "key" in self.features else None,
            deadline=deadline if "deadline" in self.features else None,
        )

    def _add(self, name: str, order: int, has: set[str]) -> None:
        # An optional step fails on the way forward, and a pivot is what starts its rollback.
        fails = "pivot" in has if self.rollback else "optional" in has
        failures = ["error"] * len(has & {"retry", "manual"})
        if failures and "timeout" in has:
            failures = ["hang"]
        last = "ok"
        if fails and not has & {"wait", "child"}:
            last = "reject" if "pivot" in has else "hang" if "timeout" in has else "reset"
        step = self._step(name, order, has, [*failures, last], fails)
        self.steps.append(step)
        if "when" in has:
            options = {**step.options, "when": lambda: False, "order": order + 1, "was": ()}
            self.steps.append(attrs.evolve(step, name=f"skipped_{name}", options=options))
        if "parallel" in has:
            self.steps.append(do("p", undo=COPES, order=order))

        stored = f"old_{name}" if self.renamed and "was" in has else name
        subject = f"{name}.y" if "each" in has else name
        calls = [f"{name}.x"] * ("each" in has) + ["p"] * ("parallel" in has) + [subject]
        for _ in failures:
            if "manual" in has:
                item = 1 if "each" in has else None
                self.forward += [_together(calls, has), self._rests("suspended")]
                self.forward += [self._calls("retry_step", name, item=item)]
                calls = []
            calls += [subject]
        if "child" in has:
            calls += ["inner"] * (1 + ("each" in has))
        if fails and "optional" in has and last != "ok":
            calls += [f"~{name}.x(result)"] * ("each" in has) + [f"~{subject}(None)"]
        self.forward.append(_together(calls, has))
        if "wait" in has:
            verb = "fail_step" if fails else "complete_step"
            self.forward += [self._waits(stored), self._calls(verb, name, f"{name} done")]

        answer: list[Expectation] = [self._calls("complete_step", name, compensation=True)]
        answer *= "waiting-undo" in has
        if not fails:
            self.kept |= "checkpoint" in has
            undone = [f"{name}.x", subject] if "each" in has else [name]
            undone = ["inner"] * len(undone) if "child" in has else undone
            undos = [f"~{label}(result)" for label in undone + ["p"] * ("parallel" in has)]
            self.backward[:0] = [_together(undos, has), *answer]
        elif "optional" in has:
            self.forward += answer
        elif failures:  # The worst attempt counts, so the pivot was not simply rejected.
            self.forward += [self._rests("stuck")]
            self.forward += [self._calls("resolve", name, "checked", happened=False)]

    def _step(
        self, name: str, order: int, has: set[str], does: list[str], fails: bool
    ) -> ScriptStep:
        values: dict[str, Any] = {
            "optional": True,
            "when": lambda: True,
            "wait": Wait(str),
            "delay": self.env.moment,
            "pivot": True,
            "each": lambda: ["x", "y"],
            "was": [f"old_{name}"],
        }
        options = {option: value for option, value in values.items() if option in has}
        if "child" in has:
            inner = do("inner", "reject" if fails else "ok", COPES)
            options["saga"] = self.script.define(inner, name="child")
        body = Body(
            " ".join(does),
            items={"x": "ok"},
            attempts=len(does) if len(does) > 1 else None,
            retry={"manual": True} if "manual" in has else {},
            timeout=NEVER if "timeout" in has else None,
        )
        undo = attrs.evolve(COPES, wait="waiting-undo" in has)
        undone = "child" not in has or undo.wait
        kept = "checkpoint" in has
        return do(name, body, undo if undone else None, checkpoint=kept, order=order, **options)

    def _finish(self) -> None:
        does, pivot = "ok", "pivot" in self.features
        if self.expires:
            self.forward += ["z", self._waits("z")]
        elif not self.rollback:
            self.forward += ["z"]
            if pivot or self.kept:
                does = "error ok"
                self.forward += [self._rests("stuck" if pivot else "suspended")]
                self.forward += [self._calls("resume"), "z"]
        elif not pivot:
            does = "reject"
            self.forward += ["z"]
            if self.kept:
                self.forward += [self._rests("suspended"), self._calls("cancel")]
        self.steps.append(do("z", does, None, order=9, wait=self.expires))

    def _rests(self, status: str) -> Action:
        return lambda runtime: self.env.rests(runtime, status)

    def _waits(self, step: str) -> Action:
        return lambda runtime: self.env.reaches(runtime, "waiting", step)

    def _calls(self, verb: str, *arguments: Any, **options: Any) -> Action:
        async def call(runtime: Runtime) -> None:
            if "key" in self.features:
                assert (await runtime.get(self.env.name("rival"))).status == "pending"
            assert await getattr(runtime, verb)(self.env.id, *arguments, **options) is not False

        return call

    async def start(self, runtime: Runtime, saga: type) -> None:
        await runtime.start(saga, self.env.id, id=self.env.id)
        if "key" in self.features:
            await runtime.start(saga, self.env.id, id=self.env.name("rival"))
            self.script.release(self.env.id)

    async def follow(self, runtime: Runtime, expectations: list[Expectation]) -> str:
        """Returns the calls that are still to come after the last action."""
        calls = ""
        for expected in expectations:
            if isinstance(expected, str):
                calls += f" {expected}"
            else:
                await self.script.expect_soon(calls)
                await expected(runtime)
                calls = ""
        return calls


def _together(calls: list[str], has: set[str]) -> str:
    return f"{{{' '.join(calls)}}}" if has & {"each", "parallel"} else " ".join(calls)


def _before_renaming(step: ScriptStep) -> ScriptStep:
    was = step.options.get("was") or [step.name]
    return attrs.evolve(step, name=was[0], options={**step.options, "was": ()})


class PairCases(Cases):
    @pytest.mark.parametrize("pair", FORBIDDEN, ids="+".join)
    async def test_forbidden_pair(self, env: Env, pair: tuple[str, str]) -> None:
        plan = _PairPlan(env, set(pair), rollback=False)
        with pytest.raises(DefinitionError, match=r"\bb\b"):
            plan.define(plan.script, plan.steps)

    @pytest.mark.parametrize("feature", ["key", "pivot", "checkpoint"])
    async def test_forbidden_in_a_child(self, env: Env, feature: str) -> None:
        plan = _PairPlan(env, {feature}, rollback=False)
        child = plan.define(plan.script, plan.steps)
        with pytest.raises(DefinitionError, match=feature):
            plan.script.define(do("b", undo=None, saga=child), name="parent")

    @pytest.mark.parametrize("way", ["forward", "rollback"])
    @pytest.mark.parametrize("pair", list(combinations(FEATURES, 2)), ids="+".join)
    @timed
    async def test_pair(self, env: Env, pair: tuple[str, str], way: str) -> None:
        groups = [{feature} for feature in pair] if pair in FORBIDDEN else [set(pair)]
        renamed = "was" in pair and env.backend.shared
        plan = _PairPlan(env, *groups, rollback=way == "rollback", renamed=renamed)
        script = plan.script
        saga = plan.define(script, plan.steps)
        if "key" in pair and await env.refuses_keys(*script.sagas):
            return
        async with script.connect() as runtime:
            old = plan.define(Script(env), [_before_renaming(step) for step in plan.steps])
            async with env.client(runtime) if renamed else nullcontext(runtime) as starter:
                with env.in_time() if plan.expires else nullcontext():
                    await plan.start(starter, old if renamed else saga)
                    calls = await plan.follow(runtime, plan.forward)
            if plan.rollback:
                calls = await plan.follow(runtime, [calls, *plan.backward])
            run = await env.rests(runtime, "compensated" if plan.rollback else "completed")
            script.expect(calls)
            assert run.unconfirmed == (["z"] if plan.expires else [])  # z has no compensation.
            if "delay" in pair:
                first = next(call for call in script.begun if call.label.startswith("b"))
                assert first.began - script.begun[0].began >= 0.9 * env.moment
            if "key" in pair and not plan.expires:  # Else the rival's own deadline is up too.
                assert await script.begins("a", 2) is script.begun[-1]
