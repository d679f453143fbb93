"""The shop with a saga in charge: it sends commands and rollbacks, and waits for the replies."""

from axil import (
    Context,
    Event,
    Reject,
    Wait,
    compensate,
    inbox,
    on_event,
    outbox,
    saga,
    step,
    transaction,
)
from examples.shop.books import Ledger, Order, OrderBook, Shelves
from examples.shop.trading import trade


@saga("place-order")
@on_event("order.placed")
class Orders(OrderBook):
    @outbox(emits="order.placed")
    def place(self, order: Order) -> Event:
        self.add(order)
        return Event("order.placed", order, key=order.id)

    @step
    @transaction
    def accept(self) -> None:
        """Has nothing to do. It is here for its compensation, which is the last to run."""

    @compensate(accept, always=True)
    @transaction
    def cancel(self, order: Order, ctx: Context) -> None:
        self.end(order.id, "cancelled", ctx.error.message)

    @step(wait=Wait(None, timeout=600, success="payment.charged", failure="payment.declined"))
    @outbox(emits="payment.charge")
    def charge(self, order: Order) -> Event:
        return Event("payment.charge", order)

    @compensate(charge, always=True, wait=Wait(timeout=3600, success="payment.returned"))
    @outbox(emits="payment.return")
    def refund(self, order: Order) -> Event:
        return Event("payment.return", order)

    @step(wait=Wait(None, timeout=600, success="inventory.held", failure="inventory.short"))
    @outbox(emits="inventory.hold")
    def reserve(self, order: Order) -> Event:
        return Event("inventory.hold", order)

    @compensate(reserve, always=True, wait=Wait(timeout=3600, success="inventory.released"))
    @outbox(emits="inventory.release")
    def release(self, order: Order) -> Event:
        return Event("inventory.release", order)

    @step
    @transaction
    def complete(self, order: Order) -> None:
        self.end(order.id, "completed")


class Payments(Ledger):
    @inbox
    @outbox(emits="payment.charged")
    @on_event("payment.charge")
    def charge(self, order: Order) -> Event:
        if reason := self.take(order):
            raise Reject(reason)
        return Event("payment.charged", None)

    @inbox
    @outbox(emits="payment.returned")
    @on_event("payment.return")
    def refund(self, order: Order) -> Event:
        self.give_back(order)
        return Event("payment.returned", None)


class Inventory(Shelves):
    @inbox
    @outbox(emits="inventory.held")
    @on_event("inventory.hold")
    def reserve(self, order: Order) -> Event:
        if reason := self.take(order):
            raise Reject(reason)
        return Event("inventory.held", None)

    @inbox
    @outbox(emits="inventory.released")
    @on_event("inventory.release")
    def release(self, order: Order) -> Event:
        self.give_back(order)
        return Event("inventory.released", None)


if __name__ == "__main__":
    trade(Orders(), Payments(), Inventory(), style="orchestration", nonsense="payment.charge")
