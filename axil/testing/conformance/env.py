"""The description of a backend, and the environment through which every case reaches it."""

import functools
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from typing import Any, TypeVar, cast

import anyio
import attrs
import pytest

import axil
from axil import Run, Runtime

T = TypeVar("T")
Case = TypeVar("Case", bound=Callable[..., Awaitable[None]])

FEATURES = frozenset({"key", "lease", "workerless-control"})
NEVER = 3600
"""Seconds that no case outlasts, for a pause or a limit that must not end by itself."""


@attrs.frozen
class Backend:
    """A fresh store, as `RuntimeSuite` needs to know it."""

    url: str
    options: Mapping[str, Any] = attrs.field(factory=dict)
    """These options are passed to every `connect`."""
    shared: bool = True
    """Whether two connections to the URL see one store."""
    unsupported: frozenset[str] = attrs.field(
        default=frozenset(),
        validator=attrs.validators.deep_iterable(attrs.validators.in_(FEATURES)),
    )
    """What it lacks. "key": `connect` refuses a saga with a key. "workerless-control": control
    calls need a live worker. "lease": the `lease` option does not govern takeover."""
    slowness: float = 1.0
    """Every duration in the suite is multiplied by this factor."""


class Env:
    """The environment of one case: its connections, unique names and durations."""

    def __init__(self, backend: Backend, stretch: float = 1) -> None:
        self.backend = backend
        self._suffix = uuid.uuid4().hex[:12]
        self.id = self.name("run")
        """The id of the case's main run."""
        self.moment = 0.02 * backend.slowness
        """A short pause. A correct engine does not need it, but a faulty one shows during it."""
        self.limit = 0.12 * backend.slowness
        """The length of a timeout that is meant to expire."""
        self.deadline = self.limit * stretch
        """The length of a deadline that is meant to expire once the run is set up. See `timed`."""
        self.patience = 20 * backend.slowness
        """How long to wait for something that must happen."""

    def name(self, stem: str) -> str:
        """Make a run id or saga name that no other case uses, since a server may be shared."""
        return f"{stem}-{self._suffix}"

    def lacks(self, feature: str) -> bool:
        return feature in self.backend.unsupported

    def connect(self, *services: object, **options: Any) -> AbstractAsyncContextManager[Runtime]:
        # A short drain, so that a case does not wait for the steps that it is still holding.
        options = {"drain": self.moment, **self.backend.options, **options}
        return axil.connect(self.backend.url, services=services, **options)

    @asynccontextmanager
    async def started(
        self, saga: type, input: Any = None, **options: Any
    ) -> AsyncIterator[Runtime]:
        """Connect with one saga, and start a run of it under `id`."""
        async with self.connect(saga, **options) as runtime:
            await runtime.start(saga, input, id=self.id)
            yield runtime

    @asynccontextmanager
    async def client(self, runtime: Runtime) -> AsyncIterator[Runtime]:
        """Open a second connection with no worker and no services, if the store can have one."""
        if self.backend.shared:
            async with self.connect(worker=False) as client:
                yield client
        else:
            yield runtime

    async def refuses_keys(self, *services: object) -> bool:
        """If the backend lacks keys, check that it says so at `connect`."""
        if self.lacks("key"):
            with pytest.raises(axil.Unsupported, match="key"):
                async with self.connect(*services):
                    pass
        return self.lacks("key")

    async def until(self, read: Callable[[], Awaitable[T]], holds: Callable[[T], object]) -> T:
        """Poll until what is read satisfies the condition."""
        end, pause = anyio.current_time() + self.patience, self.moment / 30
        while not holds(found := await read()):
            assert anyio.current_time() < end, f"Gave up waiting, and last saw {found!r}"
            await anyio.sleep(pause)
            pause = min(pause * 1.5, self.moment)
        return found

    async def reaches(
        self, runtime: Runtime, status: str, step: str | None = None, id: str | None = None
    ) -> Run:
        """Poll until the run, or one of its steps, has this status."""
        return await self.until(
            lambda: runtime.get(id or self.id),
            lambda run: (run.steps[step] if step else run).status == status,
        )

    async def rests(self, runtime: Runtime, status: str, id: str | None = None) -> Run:
        """Wait once for the run, which must come to rest with this status."""
        run = await runtime.wait(id or self.id, timeout=self.patience)
        assert run.status == status, f"{run.error}, with steps {dict(run.steps)}"
        return run

    async def records(self, runtime: Runtime, kind: str, step: str | None = None) -> None:
        """Poll until the history has this entry."""
        await self.until(
            lambda: runtime.history(self.id),
            lambda entries: any((entry.kind, entry.step) == (kind, step) for entry in entries),
        )

    @asynccontextmanager
    async def refused(
        self, runtime: Runtime, error: type[Exception], match: str | None = None
    ) -> AsyncIterator[None]:
        """The block must raise this error, with a message, and leave the run as it was."""
        before = await runtime.get(self.id), await runtime.history(self.id)
        with pytest.raises(error, match=match or r"\w+ \w+"):
            yield
        assert (await runtime.get(self.id), await runtime.history(self.id)) == before

    @contextmanager
    def in_time(self) -> Iterator[None]:
        """Enclose the start of a run, and everything that must happen before `deadline` is up."""
        with anyio.move_on_after(self.deadline) as scope:
            try:
                yield
            except Exception:
                if anyio.current_time() < scope.deadline:
                    raise
        if anyio.current_time() >= scope.deadline:
            raise _SetupTooSlow(f"The run was not set up within {self.deadline:g} s.")


class _SetupTooSlow(Exception):
    """The deadline came before the case was ready for it, so nothing was learnt."""


def timed(case: Case) -> Case:
    """A case cannot delay a deadline, so repeat it with longer ones until it is `in_time`."""

    @functools.wraps(case)
    async def repeat(self: object, env: Env, **parameters: Any) -> None:
        while True:
            try:
                return await case(self, env, **parameters)
            except _SetupTooSlow:
                if env.deadline > env.patience / 4:
                    raise
                env = Env(env.backend, 3 * env.deadline / env.limit)

    return cast(Case, repeat)


def reconnects(case: Case) -> Case:
    """Mark a case that needs its connections to share a store.

    On a backend where they do not, it checks instead that one cannot see the runs of another.
    """

    @functools.wraps(case)
    async def choose(self: object, env: Env, **parameters: Any) -> None:
        if env.backend.shared:
            return await case(self, env, **parameters)

        @axil.saga(env.name("unshared"))
        class Unshared:
            @axil.step
            async def only(self) -> None: ...

        async with env.connect(worker=False) as one, env.connect(worker=False) as other:
            await one.start(Unshared, id=env.id)
            with pytest.raises(axil.RunNotFound):
                await other.get(env.id)

    return cast(Case, choose)


@pytest.mark.anyio
class Cases:
    """The base of each topic's cases."""

    @pytest.fixture
    def backend(self) -> Backend:
        raise NotImplementedError("Override the `backend` fixture to return a Backend.")

    @pytest.fixture
    def env(self, backend: Backend) -> Env:
        return Env(backend)
