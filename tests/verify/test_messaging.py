"""Transactions and events, on a real database that is fresh in each case."""

import pytest
from sqlalchemy import Column, Integer, MetaData, Table, create_engine, func, select

import axil
from axil import (
    ConfigurationError,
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
from axil.testing import VerificationError, verify_blocking

TABLES = MetaData()
LEDGER = Table("ledger", TABLES, Column("amount", Integer))
BALANCE = select(func.coalesce(func.sum(LEDGER.c.amount), 0))


@saga
class Books:
    """Neither method is idempotent, and the compensation assumes that the step happened."""

    @step
    @transaction
    async def book(self) -> int:
        await axil.async_session().execute(LEDGER.insert().values(amount=5))
        return 5

    @compensate("book")
    @transaction
    def unbook(self, book: int) -> None:
        axil.session().execute(LEDGER.insert().values(amount=-book))

    @transaction
    def balance(self) -> int:
        return axil.session().scalar(BALANCE)


def balanced(books, run):
    assert books.balance() == (5 if run.status == "completed" else 0)


def test_transactions_take_effect_once():
    report = verify_blocking(Books, None, balanced, database=TABLES)
    assert report.injected.keys() >= {"crash", "timeout-after", "undo-twice"}


def test_a_sqlite_file_is_put_back_as_it_was(tmp_path):
    engine = create_engine(f"sqlite:///{tmp_path / 'app.db'}")
    TABLES.create_all(engine)
    verify_blocking(Books, None, balanced, database=engine, kinds="crash", faults=1)
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT name FROM sqlite_master").all() == [("ledger",)]
        assert connection.scalar(BALANCE) == 0
    engine.dispose()


def test_a_function_may_make_each_database(tmp_path):
    urls = []

    def database():
        urls.append(f"sqlite:///{tmp_path / str(len(urls))}")
        TABLES.create_all(engine := create_engine(urls[-1]))
        engine.dispose()
        return urls[-1]

    report = verify_blocking(Books, None, balanced, database=database, kinds="crash", faults=1)
    assert report.cases == len(urls) == 2


def test_a_database_that_cannot_be_made_fresh_is_refused():
    with pytest.raises(ConfigurationError, match="fresh database"):
        verify_blocking(Books, None, balanced, database="postgresql:///app")


@saga
class Order:
    def __init__(self):
        self.charged, self.closed = 0, False

    @step(wait=Wait(int, timeout=60, success="paid", failure="declined"))
    @outbox
    def pay(self) -> Event:
        return Event("charge", 5)

    @compensate("pay")
    @outbox
    def unpay(self, pay: int | None) -> Event:
        return Event("refund", 5)


def payments(*, deduplicates=True, declines=False, breaks=False):
    class Payments:
        def __init__(self, order):
            self.order = order

        @(inbox if deduplicates else transaction)
        @on_event("charge")
        def charge(self, event: Event[int]) -> None:
            if breaks:
                raise ValueError("broken")
            if declines:
                raise Reject("no funds")
            self.order.charged += event.payload
            axil.emit(Event("paid", event.payload))

        @on_event("refund")
        def refund(self, event: Event[int]) -> None:
            self.order.charged = 0

    return lambda order: [Payments(order)]


def settled(order, run):
    assert order.charged == (5 if run.status == "completed" else 0)


def test_requests_and_replies_pass():
    report = verify_blocking(Order, None, settled, services=payments(), faults=1)
    assert report.injected.keys() >= {"duplicate", "late", "cancel"}
    assert report.statuses.keys() == {"completed", "compensated"}


def test_a_handler_without_an_inbox_is_found():
    with pytest.raises(VerificationError) as found:
        verify_blocking(
            Order, None, settled, services=payments(deduplicates=False), kinds="duplicate"
        )
    assert found.value.replay == ["duplicate charge to Payments.charge"]


def test_a_refusal_is_the_failure_reply():
    report = verify_blocking(Order, None, settled, services=payments(declines=True), faults=0)
    assert report.statuses == {"compensated": 1}


def test_a_dead_letter_fails_the_case():
    with pytest.raises(VerificationError, match=r"dead letter.*broken"):
        verify_blocking(Order, None, settled, services=payments(breaks=True), faults=0)


def test_an_undo_that_waits_for_its_commands_is_delivered_after_them():
    @saga
    class Twice:
        def __init__(self):
            self.charged = 0

        @step
        @outbox
        def pay(self) -> list[Event]:
            return [Event("charge", 2, key="a"), Event("charge", 3, key="b")]

        @compensate("pay")
        @outbox
        def unpay(self) -> Event:
            return Event("refund", 5)

        @step
        def ship(self) -> None:
            raise Reject("no stock")

    class Till:
        def __init__(self, order):
            self.order = order

        @inbox
        @on_event("charge")
        def charge(self, cents: int) -> None:
            self.order.charged += cents

        @inbox
        @on_event("refund")
        def refund(self, cents: int) -> None:
            self.order.charged -= cents
            assert self.order.charged == 0

    report = verify_blocking(Twice, None, settled, services=lambda order: [Till(order)], faults=0)
    assert report.cases > 3
