"""What the outbox adds to a transaction, and how draining grows with the backlog.

    python -m benchmarks.messaging [SMALL_BACKLOG]

The large backlog is ten times the small one, which is 10,000 events unless given.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table
from sqlalchemy import Engine, create_engine, event
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

import axil

TRANSACTIONS = 1000
KEYS = 100


class Base(DeclarativeBase):
    pass


class OrderRow(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    cents: Mapped[int]


class Orders:
    @axil.outbox
    def create(self) -> axil.Event:
        axil.session().add(OrderRow(cents=100))
        return axil.Event("order.created", {"cents": 100}, key="k")

    @axil.outbox
    def pile_up(self, count: int) -> list[axil.Event]:
        return [axil.Event("order.created", {"cents": 100}, key=n % KEYS) for n in range(count)]


class Parcels:
    handled = 0

    @axil.inbox
    @axil.on_event("order.created")
    def prepare(self, event: axil.Event) -> None:
        self.handled += 1


@contextmanager
def database() -> Iterator[Engine]:
    with tempfile.TemporaryDirectory() as folder:
        engine = create_engine(f"sqlite:///{folder}/shop.db")
        event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA journal_mode = WAL"))
        Base.metadata.create_all(engine)
        yield engine
        engine.dispose()


def timed(function: Callable[[], object], times: int) -> tuple[float, float]:
    """Microseconds for each call: by the clock, and of CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(times):
        function()
    return (time.perf_counter() - wall) / times * 1e6, (time.process_time() - cpu) / times * 1e6


def overhead() -> list[tuple[float, ...]]:
    """Time only the writer. As with a web server, the relay is left to another process."""
    orders = Orders()
    with (
        database() as engine,
        axil.connect("memory://", services=[orders], database=engine, worker=False),
    ):

        def plain() -> None:
            with Session(engine) as session, session.begin():
                session.add(OrderRow(cents=100))

        rounds = [[timed(f, TRANSACTIONS) for f in (plain, orders.create)] for _ in range(3)]
    return [
        tuple(map(statistics.median, zip(*times, strict=True)))
        for times in zip(*rounds, strict=True)
    ]


def drain(backlog: int) -> tuple[float, ...]:
    orders, parcels = Orders(), Parcels()

    def work() -> None:
        with axil.connect("memory://", services=[parcels], database=engine):
            while parcels.handled < backlog:
                time.sleep(0.02)

    with database() as engine:
        with axil.connect("memory://", services=[orders], database=engine, worker=False):
            orders.pile_up(backlog)
        return tuple(total / backlog for total in timed(work, 1))


def main(small: int = 10_000) -> None:
    table = Table("On SQLite", "µs each", "µs of CPU", "Against the row above", "Target")
    plain, outbox = overhead()
    few, many = drain(small), drain(10 * small)
    for name, times, ratio, target in [
        ("A transaction", plain, "", ""),
        ("With @outbox", outbox, f"{plain[0] / outbox[0]:.2f}x the rate", "at least 0.5x"),
        (f"Draining {small:,}", few, "", ""),
        (f"Draining {10 * small:,}", many, f"{many[0] / few[0]:.2f}x the cost", "at most 2x"),
    ]:
        table.add_row(name, *(f"{each:,.0f}" for each in times), ratio, target)
    Console().print(table)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
