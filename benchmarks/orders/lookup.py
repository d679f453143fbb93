"""The same saga with `@lookup` and `rejects=`, on services that do not deduplicate its steps."""

import httpx

from axil import Context, Reject, lookup, saga, step
from benchmarks.orders import natural
from benchmarks.orders.client import Receipt, receipt
from benchmarks.orders.mocks import TIMEOUT


def declined(error: Exception) -> bool:
    return isinstance(error, httpx.HTTPStatusError) and error.response.status_code == 402


@saga("lookup", rejects=declined)
class Checkout(natural.Checkout):
    async def make(self, path: str, ctx: Context) -> Receipt:
        return receipt(await self.http.post(path, headers={"Reference": ctx.idempotency_key}))

    async def find(self, path: str, ctx: Context) -> Receipt:
        response = await self.http.get(path, params={"key": ctx.step_key})
        if response.status_code == 404:
            raise Reject("the service has no such record")
        return receipt(response)

    # The carrier queues its work, so a parcel can appear long after a connection that dropped at
    # once. The default would wait only half a second after so short an attempt.
    @step(settle=2 * TIMEOUT)
    async def ship(self, order: str, ctx: Context) -> Receipt:
        return await super().ship(order, ctx)

    @lookup("reserve")
    async def find_hold(self, order: str, ctx: Context) -> Receipt:
        return await self.find(f"/holds/{order}", ctx)

    @lookup("charge")
    async def find_charge(self, order: str, ctx: Context) -> Receipt:
        return await self.find(f"/charges/{order}", ctx)

    @lookup("ship")
    async def find_parcel(self, order: str, ctx: Context) -> Receipt:
        return await self.find(f"/parcels/{order}", ctx)
