"""The shop's saga and services. Nothing here knows about HTTP."""

import logging
from datetime import timedelta

from pydantic import BaseModel, Field
from sqlalchemy import CheckConstraint, Column, Integer, MetaData, String, Table, select

import axil
from axil import Context, Reject, Wait, compensate, retry, saga, step, transaction

logger = logging.getLogger("shop")

stock = Table(
    "shop_stock",
    MetaData(),
    Column("sku", String, primary_key=True),
    Column("units", Integer, CheckConstraint("units >= 0"), nullable=False),
)


class Order(BaseModel):
    id: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")
    sku: str = Field(pattern=r"^[a-z0-9-]{1,64}$")
    units: int = Field(gt=0, le=100)


class Payment(BaseModel):
    id: str


class Provider:
    """Stands in for a payment provider's client. The provider answers through the webhook."""

    async def request(self, order_id: str, *, key: str) -> None:
        logger.info("Asked for the payment of order %s", order_id)

    async def void_or_refund(self, order_id: str, *, key: str) -> None:
        logger.info("Voided or refunded the payment of order %s", order_id)


class Shelves:
    @transaction
    async def set_up(self) -> None:
        """A real shop has migrations for this."""
        session = axil.async_session()
        await (await session.connection()).run_sync(stock.metadata.create_all)
        if await session.scalar(select(stock.c.sku)) is None:
            await session.execute(stock.insert().values(sku="teapot", units=10))

    @transaction
    async def units(self) -> dict[str, int]:
        return {row.sku: row.units for row in await axil.async_session().execute(select(stock))}


@saga("checkout")
class Checkout:
    def __init__(self, provider: Provider) -> None:
        self.provider = provider

    @step("reserve-stock")
    @transaction
    async def reserve(self, order: Order) -> None:
        taken = await axil.async_session().scalar(
            stock.update()
            .where(stock.c.sku == order.sku, stock.c.units >= order.units)
            .values(units=stock.c.units - order.units)
            .returning(stock.c.sku)
        )
        if taken is None:
            raise Reject("out of stock")

    @step("take-payment", wait=Wait(Payment, timeout=timedelta(minutes=30)))
    @retry(attempts=3)
    async def pay(self, order: Order, ctx: Context) -> None:
        await self.provider.request(order.id, key=ctx.idempotency_key)

    @step("ship")
    async def ship(self, order: Order, pay: Payment) -> str:
        return f"parcel-{order.id}"

    @compensate(reserve)
    @transaction
    async def restock(self, order: Order) -> None:
        await axil.async_session().execute(
            stock.update().where(stock.c.sku == order.sku).values(units=stock.c.units + order.units)
        )

    @compensate(pay, always=True)
    async def refund(self, order: Order, ctx: Context) -> None:
        await self.provider.void_or_refund(order.id, key=ctx.idempotency_key)
