"""Each service's own tables, and the local changes that both shops make to them."""

from dataclasses import dataclass

from sqlalchemy import Column, Engine, Integer, MetaData, Table, Text, select

import axil


@dataclass
class Order:
    id: str
    sku: str
    quantity: int
    cents: int


class OrderBook:
    tables = MetaData()
    orders = Table(
        "orders",
        tables,
        Column("id", Text, primary_key=True),
        Column("status", Text, nullable=False),
        Column("reason", Text),
    )

    def add(self, order: Order) -> None:
        axil.session().execute(self.orders.insert().values(id=order.id, status="pending"))

    def end(self, id: str, status: str, reason: str | None = None) -> None:
        change = self.orders.update().where(self.orders.c.id == id)
        axil.session().execute(change.values(status=status, reason=reason))

    @axil.transaction
    def status(self, id: str) -> tuple[str, str | None]:
        found = select(self.orders.c.status, self.orders.c.reason).where(self.orders.c.id == id)
        return tuple(axil.session().execute(found).one())


class Ledger:
    LIMIT = 50_000
    tables = MetaData()
    payments = Table(
        "payments",
        tables,
        Column("order_id", Text, primary_key=True),
        Column("status", Text, nullable=False),
    )

    @axil.transaction
    def status(self, id: str) -> str | None:
        found = select(self.payments.c.status).where(self.payments.c.order_id == id)
        return axil.session().scalar(found)

    def take(self, order: Order) -> str | None:
        """Charge for the order, or return why not."""
        if order.cents > self.LIMIT:
            return "over the card's limit"
        axil.session().execute(self.payments.insert().values(order_id=order.id, status="paid"))
        return None

    def give_back(self, order: Order) -> None:
        change = self.payments.update().filter_by(order_id=order.id)
        axil.session().execute(change.values(status="refunded"))


class Shelves:
    tables = MetaData()
    stock = Table("stock", tables, Column("sku", Text, primary_key=True), Column("free", Integer))

    @axil.transaction
    def fill(self, sku: str, quantity: int) -> None:
        axil.session().execute(self.stock.insert().values(sku=sku, free=quantity))

    @axil.transaction
    def free(self, sku: str) -> int:
        return axil.session().scalar(select(self.stock.c.free).filter_by(sku=sku)) or 0

    def _move(self, sku: str, by: int) -> bool:
        free = self.stock.c.free
        change = self.stock.update().where(self.stock.c.sku == sku, free + by >= 0)
        return bool(axil.session().execute(change.values(free=free + by)).rowcount)

    def take(self, order: Order) -> str | None:
        """Hold the goods, or return why not."""
        return None if self._move(order.sku, -order.quantity) else "out of stock"

    def give_back(self, order: Order) -> None:
        self._move(order.sku, order.quantity)


def create_tables(engine: Engine, *services: OrderBook | Ledger | Shelves) -> None:
    for service in services:
        service.tables.create_all(engine)
