"""Every saga in examples/ keeps its invariant under every schedule of two faults."""

import os
import subprocess
import sys
from decimal import Decimal

import pytest
from sqlalchemy import create_engine, select

from axil.testing import verify_blocking
from examples import checkout, documents, fraud_review, fulfilment, product_variant, returns, video
from examples.fastapi_shop import checkout as web
from examples.shop import orchestration
from examples.shop.books import Ledger, Order, OrderBook, Shelves, create_tables
from tests.pages import ROOT

# Each gives the effects that exist in a completed run, and in no other.
EXAMPLES = {
    checkout: (
        checkout.Order("o", 2, Decimal(40)),
        lambda s: {1: [s.stock.holds, s.payments.charges, s.orders.placed]},
        {},
    ),
    documents: (documents.Document("d", b"text"), lambda s: {1: [s.search.entries]}, {}),
    fraud_review: (
        fraud_review.Transfer("t", 900_000),
        lambda s: {1: [s.bank.settled, s.desk.cases], 0: [s.bank.held]},
        {"review": fraud_review.Approval("fine")},
    ),
    fulfilment: (
        fulfilment.Order("o", 100),
        lambda s: {
            1: [s.warehouse.picked, s.carrier.labels, s.carrier.collections, s.gateway.payments]
        },
        {"payment": fulfilment.Payment("p")},
    ),
    product_variant: (
        product_variant.Draft("sku", "title"),
        lambda s: {1: [s.catalog.variants, s.catalog.links, s.inventory.items]},
        {},
    ),
    returns: (
        returns.Claim("c", 100),
        lambda s: {1: [s.accounts.credits, s.depot.labels]},
        {"receive-parcel": returns.Parcel("as new")},
    ),
    video: (video.Video("v", (480, 720)), lambda s: {3: [s.studio.files], 1: [s.site.pages]}, {}),
}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda module: module.__name__)
def test_an_example_passes(example):
    input, effects, answers = EXAMPLES[example]

    def check(instance, run):
        for count, collections in effects(instance).items():
            for collection in collections:
                assert len(collection) == (count if run.status == "completed" else 0)

    report = verify_blocking(example.make, input, check, answers=answers)
    assert report.statuses.keys() == {"completed", "compensated"}
    assert not report.bounded


def test_the_orchestrated_shop_passes(tmp_path):
    """Each single fault and a few orders, since a case runs three services on a database."""
    engine = create_engine(f"sqlite:///{tmp_path}/shop.db")
    create_tables(engine, OrderBook, Ledger, Shelves)
    with engine.begin() as db:
        db.execute(Shelves.stock.insert().values(sku="mug", free=10))
        db.execute(OrderBook.orders.insert().values(id="o", status="pending"))

    def check(instance, run):
        columns = (OrderBook.orders.c.status, Ledger.payments.c.status, Shelves.stock.c.free)
        with engine.connect() as db:
            status, payment, free = (db.scalar(select(column)) for column in columns)
        if run.status == "completed":
            assert (status, payment, free) == ("completed", "paid", 8)
            return
        assert payment != "paid" and free == 10
        # Nothing undoes a first step that never happened, so then the order stays as it was placed.
        assert status == ("cancelled" if run.steps["accept"].status == "compensated" else "pending")

    services = [orchestration.Payments, orchestration.Inventory]
    order = Order("o", "mug", quantity=2, cents=2_400)
    report = verify_blocking(
        orchestration.Orders,
        order,
        check,
        services=services,
        database=engine,
        faults=1,
        max_cases=80,
    )
    engine.dispose()
    assert report.statuses.keys() == {"completed", "compensated"} and report.depth >= 1
    assert report.injected["duplicate"] and report.injected["late"]


def test_the_fastapi_shop_passes(tmp_path):
    url = f"sqlite:///{tmp_path}/shop.db"
    engine = create_engine(url)
    web.stock.metadata.create_all(engine)
    with engine.begin() as db:
        db.execute(web.stock.insert().values(sku="teapot", units=10))

    class Provider:
        paid = False

        async def request(self, order_id, *, key): ...

        async def void_or_refund(self, order_id, *, key):
            self.paid = False

    def pay(instance):
        instance.provider.paid = True
        return web.Payment(id="p")

    def check(instance, run):
        with engine.connect() as db:
            found = db.scalar(select(web.stock.c.units)), instance.provider.paid
        assert found == ((7, True) if run.status == "completed" else (10, False))

    order = web.Order(id="o", sku="teapot", units=3)
    options = {"answers": {"take-payment": pay}, "database": url, "faults": 1}
    report = verify_blocking(lambda: web.Checkout(Provider()), order, check, **options)
    engine.dispose()
    assert report.statuses.keys() == {"completed", "compensated"} and not report.bounded


def test_the_django_app_passes(tmp_path):
    settings = {
        "DJANGO_SETTINGS_MODULE": "examples.django_app.settings",
        "BOOKINGS_DATABASE": str(tmp_path / "bookings.db"),
    }
    command = [sys.executable, "-m", "tests.verify.with_django"]
    subprocess.run(command, cwd=ROOT, env=os.environ | settings, check=True)


def test_no_example_is_left_out():
    sagas = {path.stem for path in ROOT.glob("examples/*.py") if "@saga" in path.read_text()}
    assert sagas == {module.__name__.rpartition(".")[2] for module in EXAMPLES}
