"""What `Runtime.subscribe` returns."""

from collections.abc import Awaitable, Callable
from typing import Self

from axil.core.catalog import Catalog
from axil.core.engine import Follower
from axil.core.views import Entry
from axil.errors import NotConnected


class Subscription:
    """Enter it, then iterate. Entries are read when asked for, so a slow reader misses none."""

    def __init__(self, follow: Callable[[], Awaitable[Follower]], catalog: Catalog) -> None:
        self._follow, self._catalog = follow, catalog
        self._follower: Follower | None = None

    async def __aenter__(self) -> Self:
        self._follower = await self._follow()
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._follower = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Entry:
        entry = await self.next()
        if entry is None:
            raise StopAsyncIteration
        return entry

    async def next(self) -> Entry | None:
        """The next entry, or `None` once the run has ended."""
        if self._follower is None:
            raise NotConnected("Read a subscription inside its `with` block.")
        found = await self._follower.next()
        if found is None:
            return None
        state, note = found
        return Entry.of(state, note, self._catalog.sagas.get(state.graph.saga))
