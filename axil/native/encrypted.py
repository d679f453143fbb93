"""A store whose records are encrypted, made of any other."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from axil.core.cipher import Cipher
from axil.core.engine import Query
from axil.errors import Blocked
from axil.native.store import Store, Stored, Write


class EncryptedStore:
    """A record that no key decrypts is passed on as it is, so that it blocks only its own run."""

    def __init__(self, store: Store, cipher: Cipher) -> None:
        self._store, self._cipher = store, cipher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._store, name)

    def _encrypt(self, write: Write) -> Write:
        encrypt, place = self._cipher.encrypt, write.place
        if place is not None and place.blocked is not None:  # It may quote an error.
            place = replace(place, blocked=encrypt(place.blocked.encode()).decode())
        return replace(write, record=write.record and encrypt(write.record), place=place)

    def _decrypt(self, stored: Stored) -> Stored:
        with suppress(Blocked):
            records = [(version, self._cipher.decrypt(data)) for version, data in stored.records]
            stored = replace(stored, records=records)
            if stored.blocked is not None:
                stored.blocked = self._cipher.decrypt(stored.blocked.encode()).decode()
        return stored

    async def write(self, writes: Sequence[Write]) -> Collection[str]:
        return await self._store.write([self._encrypt(write) for write in writes])

    async def amend(self, id: str, decide: Callable[[Stored], Write | None]) -> bool:
        def encrypted(stored: Stored) -> Write | None:
            write = decide(self._decrypt(stored))
            return None if write is None else self._encrypt(write)

        return await self._store.amend(id, encrypted)

    async def load(self, ids: Collection[str], after: int | None = None) -> list[Stored]:
        return [self._decrypt(stored) for stored in await self._store.load(ids, after)]

    async def find(self, query: Query) -> list[Stored]:
        return [self._decrypt(stored) for stored in await self._store.find(query)]

    async def claim(
        self, worker: str, sagas: Collection[str], limit: int, lease: float
    ) -> tuple[list[Stored], float | None]:
        found, due = await self._store.claim(worker, sagas, limit, lease)
        return [self._decrypt(stored) for stored in found], due
