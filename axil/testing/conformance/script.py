"""Sagas written as data, whose steps do as they are told and record each call."""

import inspect
import re
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Annotated, Any, Literal

import anyio
import anyio.from_thread
import anyio.lowlevel
import attrs

import axil
from axil import Context, Reject, Result, Runtime
from axil.testing.conformance.env import Env


@attrs.frozen
class Body:
    """What a step or compensation does."""

    does: str = "ok"
    """Each attempt's outcome, of which the last repeats: `ok`, `slow`, `reject`, `error`, `reset`
    (an error caused by a lost connection), `hang` (outlasts the timeout) or `late` (a thread
    outlasts the timeout, and then returns)."""
    items: Mapping[str, str] = attrs.field(factory=dict)
    """The value of `does` for each item that behaves differently."""
    held: bool = False
    """Whether the call waits for `Script.release` first."""
    outlasts: str = ""
    """The labels of the calls that must end before this call does."""
    attempts: int | None = None
    retry: Mapping[str, Any] = attrs.field(factory=dict)
    timeout: float | None = None


@attrs.frozen
class UndoBody(Body):
    takes: Literal["nothing", "result", "result or None"] = "nothing"
    always: bool = False
    wait: bool | axil.Wait = False


@attrs.frozen
class ScriptStep:
    name: str
    body: Body
    undo: UndoBody | None
    checkpoint: bool
    lookup: Body | None
    options: Mapping[str, Any]


COPES = UndoBody(takes="result or None")
REQUIRES = UndoBody(takes="result")
_PLAIN = UndoBody()


def do(
    name: str,
    body: str | Body = "ok",
    undo: UndoBody | None = _PLAIN,
    *,
    checkpoint: bool = False,
    lookup: str | Body | None = None,
    **options: Any,
) -> ScriptStep:
    """A step, which returns "<name> done" or, for an item, "<item> done".

    Its lookup returns the same, or else refuses.
    """
    body = Body(body) if isinstance(body, str) else body
    lookup = Body(lookup) if isinstance(lookup, str) else lookup
    return ScriptStep(name, body, undo, checkpoint, lookup, options)


@attrs.define
class RecordedCall:
    label: str
    """`b` for step b, `~b` for its compensation, `?b` for its lookup, and `b.x` for its item x."""
    ctx: Context
    given: dict[str, Any]
    began: float

    def __str__(self) -> str:
        if "result" not in self.given:
            return self.label
        result = self.given["result"]
        own = f"{self.given.get('item', self.label.lstrip('~'))} done"
        return f"{self.label}({'result' if result == own else result})"


class Script:
    """Builds sagas from steps, and keeps the calls that they get. Make it inside the case."""

    def __init__(self, env: Env, *steps: ScriptStep, threads: bool = False, **options: Any) -> None:
        self._env, self._threads, self._loop = env, threads, anyio.lowlevel.current_token()
        self._released: set[str] = set()
        self._checked = 0
        self.begun: list[RecordedCall] = []
        self.ended: list[RecordedCall] = []
        self.sagas: list[type] = []
        if steps:
            self.define(*steps, **options)

    @property
    def saga(self) -> type:
        """The saga that was defined last."""
        return self.sagas[-1]

    def define(
        self,
        *steps: ScriptStep,
        name: str = "saga",
        key: Callable[..., Any] | None = None,
        deadline: float | None = None,
        retired: Sequence[ScriptStep] = (),
        rejects: Any = (),
    ) -> type:
        """Define a saga from steps. Of a `retired` step, only the compensation is kept."""
        members: dict[str, Any] = {}
        for step in (*steps, *retired):
            item = {"item": str} if "each" in step.options else {}
            if step not in retired:
                method = self._method(step.name, step.body, item, str)
                # The default pause would slow every case down. `settle=None` asks for it.
                brief = {} if step.options.get("saga") else {"settle": self._env.moment / 10}
                options: dict[str, Any] = {**brief, **step.options}
                method = axil.step(step.name, **options)(method)
                members[step.name] = axil.checkpoint(method) if step.checkpoint else method
            if step.lookup:
                method = self._method(f"?{step.name}", step.lookup, item, str)
                members[method.__name__] = axil.lookup(step.name)(method)
            if undo := step.undo:
                kind = str if undo.takes == "result" else str | None
                result: Any = Annotated[kind, Result(step.name)]
                takes = item if undo.takes == "nothing" else {**item, "result": result}
                method = self._method(f"~{step.name}", undo, takes, None)
                mark = axil.compensate(step.name, always=undo.always, wait=undo.wait)
                members[method.__name__] = mark(method)
        cls = type("Scripted", (), members)
        if deadline is not None:
            cls = axil.timeout(deadline)(cls)
        names = [step.name for step in retired]
        mark_saga = axil.saga(self._env.name(name), key=key, rejects=rejects, retired=names)
        self.sagas.append(mark_saga(cls))
        return cls

    def _method(self, label: str, body: Body, takes: Mapping[str, Any], returns: Any) -> Any:
        async def in_task(_: object = None, /, **given: Any) -> str | None:
            with anyio.CancelScope(shield=self._threads):  # A thread cannot be cancelled.
                result = await self._perform(label, body, given)
            return result if returns else None

        def in_thread(_: object = None, /, **given: Any) -> str | None:
            # On the case's own loop, timers fire in order however loaded the machine is.
            return anyio.from_thread.run(lambda: in_task(**given), token=self._loop)

        method: Any = in_thread if self._threads else in_task
        hints = {"order": str | None, "ctx": Context, **takes}
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        method.__name__ = method.__qualname__ = label.replace("~", "undo_").replace("?", "find_")
        method.__annotations__ = {**hints, "return": returns}
        method.__signature__ = inspect.Signature(
            [inspect.Parameter("self", kind)]
            + [inspect.Parameter(name, kind, annotation=hint) for name, hint in hints.items()],
            return_annotation=returns,
        )
        if body.attempts or body.retry:
            options: dict[str, Any] = {"delay": self._env.moment / 10, **body.retry}
            method = axil.retry(body.attempts, **options)(method)
        outlasts = {"hang", "late"} & set(body.does.split())
        limit = self._env.limit if outlasts else body.timeout
        return axil.timeout(limit)(method) if limit else method

    async def _perform(self, name: str, body: Body, given: dict[str, Any]) -> str:
        ctx, item = given.pop("ctx"), given.get("item", "")
        label = f"{name}.{item}" if item else name
        outcomes = body.items.get(item, body.does).split()
        earlier = sum(call.ctx.run_id == ctx.run_id for call in self.calls(label))
        outcome = outcomes[min(earlier, len(outcomes) - 1)]
        self.begun.append(call := RecordedCall(label, ctx, given, anyio.current_time()))
        try:
            if body.held:
                await self._until(lambda: {name, label, ctx.run_id} & self._released)
            await self._until(lambda: {c.label for c in self.ended} >= set(body.outlasts.split()))
            await self._act(outcome, label)
            return f"{item or name.lstrip('?')} done"
        finally:
            self.ended.append(call)

    async def _act(self, outcome: str, label: str) -> None:
        match outcome:
            case "slow":
                await anyio.sleep(self._env.moment)
            case "reject":
                raise Reject(f"{label} refused", details={"code": 402})
            case "error":
                raise RuntimeError(f"{label} broke")
            case "reset":
                raise RuntimeError(f"{label} lost its connection") from ConnectionResetError()
            case "hang" if not self._threads:
                await anyio.sleep_forever()
            case "hang":
                await self._act("late", label)
                await self._act("error", label)
            case "late":
                await anyio.sleep(self._env.limit * 1.5)
            case _:
                assert outcome == "ok"

    async def _until(self, holds: Callable[[], object]) -> None:
        async def read() -> list[str]:
            return [call.label for call in self.begun]

        await self._env.until(read, lambda _: holds())

    def connect(self, **options: Any) -> AbstractAsyncContextManager[Runtime]:
        return self._env.connect(*self.sagas, **options)

    @asynccontextmanager
    async def started(self, order: str | None = None, **options: Any) -> AsyncIterator[Runtime]:
        """Connect with these sagas, and start the last one under `env.id`."""
        async with self.connect(**options) as runtime:
            await runtime.start(self.saga, order, id=self._env.id)
            yield runtime

    async def leave(self, status: str = "waiting") -> None:
        """Start the run, let it reach this status, and shut the worker down."""
        async with self.started() as runtime:
            await (self._env.reaches if status == "waiting" else self._env.rests)(runtime, status)

    def calls(self, label: str) -> list[RecordedCall]:
        return [call for call in self.begun if call.label == label]

    def keys(self, label: str) -> list[str]:
        return [call.ctx.idempotency_key for call in self.calls(label)]

    def release(self, label: str) -> None:
        """Let the held calls with this label, or of the run with this id, go on."""
        self._released.add(label)

    async def begins(self, label: str, times: int = 1) -> RecordedCall:
        await self._until(lambda: len(self.calls(label)) >= times)
        return self.calls(label)[times - 1]

    async def expect_soon(self, calls: str) -> None:
        """Wait until that many calls have ended, and then `expect` them."""
        await self._until(lambda: len(self.ended) - self._checked >= len(calls.split()))
        self.expect(calls)

    async def rests(self, runtime: Runtime, status: str, calls: str) -> None:
        """Wait until the run is at rest with this status, and then `expect` these calls."""
        await self._env.rests(runtime, status)
        self.expect(calls)

    def expect(self, calls: str) -> None:
        """Assert that just these calls have ended since the last check. `{b c}` is either order."""
        found = [str(call) for call in self.ended[self._checked :]]
        self._checked = len(self.ended)
        expected: list[str] = []
        for group in re.findall(r"\{.*?\}|\S+", calls):
            labels = group.strip("{}").split()
            seen = found[len(expected) : len(expected) + len(labels)]
            expected += seen if sorted(seen) == sorted(labels) else labels
        assert found == expected
