"""The saga that a new user writes: idempotency keys, and compensations that take the result."""

import httpx

from axil import Context, compensate, retry, saga, step
from benchmarks.orders.client import Receipt, receipt


@saga("natural")
class Checkout:
    def __init__(self, http: httpx.AsyncClient) -> None:
        self.http = http

    async def post(self, path: str, ctx: Context) -> httpx.Response:
        response = await self.http.post(path, headers={"Idempotency-Key": ctx.idempotency_key})
        return response.raise_for_status()

    async def make(self, path: str, ctx: Context) -> Receipt:
        return receipt(await self.post(path, ctx))

    @step
    @retry
    async def reserve(self, order: str, ctx: Context) -> Receipt:
        return await self.make(f"/holds/{order}", ctx)

    @step
    @retry
    async def charge(self, order: str, ctx: Context) -> Receipt:
        return await self.make(f"/charges/{order}", ctx)

    @step
    async def ship(self, order: str, ctx: Context) -> Receipt:
        return await self.make(f"/parcels/{order}", ctx)

    @compensate("reserve")
    async def release(self, order: str, reserve: Receipt, ctx: Context) -> None:
        await self.post(f"/holds/{order}/{reserve.id}/undo", ctx)

    @compensate("charge")
    async def refund(self, order: str, charge: Receipt, ctx: Context) -> None:
        await self.post(f"/charges/{order}/{charge.id}/undo", ctx)

    @compensate("ship")
    async def recall(self, order: str, ship: Receipt, ctx: Context) -> None:
        await self.post(f"/parcels/{order}/{ship.id}/undo", ctx)
