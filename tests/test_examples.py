"""Each example runs as a program, and its saga is also led down the paths that `main` omits."""

import os
import subprocess
import sys
from datetime import timedelta
from decimal import Decimal

import pytest

import axil.testing
from examples import checkout, fraud_review, fulfilment, product_variant, returns, video
from tests.pages import ROOT

OUTPUT = {
    "checkout": [
        "good card: completed, paid 39.90",
        "expired card: compensated, card declined",
        "in stock: 8 of 10",
        "charges: 1, orders: 1",
    ],
    "product_variant": [
        "shirt-s: completed",
        "shirt-m: compensated (no warehouse at north)",
        "variants: ['shirt-s']",
        "inventory items: 1, links: 1",
    ],
    "documents": [
        "extracted on attempt 2",
        "suspended: RuntimeError: the index is being rebuilt",
        "completed: {'scan-17': ('invoice', 'Amount due: 120.00')}",
        "classifications: 1",
    ],
    "video": [
        "suspended after publish failed: the site is over its quota",
        "kept: launch/1080p.mp4 launch/480p.mp4 launch/720p.mp4",
        "completed: /watch/launch",
        "transcodes: 3, files: 4",
    ],
    "fulfilment": [
        "paid: completed (webhook counted: True, its repeat: False)",
        "insufficient funds: compensated (webhook counted: True, its repeat: False)",
        "payments: 1, picked: 1",
        "collections booked: 1",
    ],
    "fraud_review": [
        "25.00: completed, low risk; review skipped",
        "6000.00: completed, known payee",
        "9000.00: compensated, stolen card",
        "settled: 6025.00, holds: 0",
    ],
    "returns": [
        "as new: completed",
        "damaged: compensated (the goods are damaged)",
        "refunded: 75.00",
        "parcels sent back: 1",
    ],
}


def check_example(name, url, folder):
    """Run an example on any backend, and compare what it prints."""
    done = subprocess.run(
        [sys.executable, ROOT / "examples" / f"{name}.py"],
        cwd=folder,
        env={**os.environ, "AXIL_URL": url},
        capture_output=True,
        text=True,
        timeout=100,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines() == OUTPUT[name]


def test_every_example_is_listed():
    assert {path.stem for path in (ROOT / "examples").glob("[!_]*.py")} == OUTPUT.keys()


@pytest.mark.parametrize("name", OUTPUT)
def test_runs_in_memory_and_leaves_nothing(name, tmp_path):
    check_example(name, "", tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", OUTPUT)
def test_runs_on_sqlite(name, tmp_path):
    check_example(name, "sqlite:///runs.db", tmp_path)
    assert (tmp_path / "runs.db").exists()


def lose_answer(fake, method):
    """The call takes effect, and then its caller gets an error."""
    real = getattr(fake, method)

    async def call(*args, **kwargs):
        await real(*args, **kwargs)
        raise RuntimeError("502 Bad Gateway")

    setattr(fake, method, call)


def test_checkout_looks_up_a_charge_whose_answer_was_lost():
    service = checkout.make()
    lose_answer(service.payments, "charge")
    with axil.testing.runtime([service]) as runtime:
        run = runtime.run(checkout.Checkout, checkout.Order("1", 2, Decimal(5)))
    assert list(service.payments.charges.values()) == [run.result_of(checkout.Checkout.charge)]
    assert run.steps["charge-payment"].attempts == 1


@pytest.mark.parametrize(("fake", "method"), [("stock", "hold"), ("orders", "create")])
def test_checkout_undoes_a_call_whose_answer_was_lost(fake, method):
    service = checkout.make()
    lose_answer(getattr(service, fake), method)
    with axil.testing.runtime([service]) as runtime:
        run = runtime.wait(runtime.start(checkout.Checkout, checkout.Order("1", 2, Decimal(5))))
    assert (run.status, run.unconfirmed) == ("compensated", [])
    assert service.stock.holds == service.payments.charges == service.orders.placed == {}


def test_a_link_goes_with_its_variant():
    service = product_variant.make()
    lose_answer(service.catalog, "link")
    with axil.testing.runtime([service]) as runtime:
        draft = product_variant.Draft("cap", "Cap")
        run = runtime.wait(runtime.start(product_variant.CreateVariant, draft))
    assert run.status == "compensated"
    assert service.catalog.links == service.catalog.variants == service.inventory.items == {}


def test_cancelling_a_suspended_video_deletes_its_renditions():
    service = video.make()
    lose_answer(service.site, "publish")
    with axil.testing.runtime([service]) as runtime:
        id = runtime.start(video.ProcessVideo, video.Video("v"))
        assert (runtime.wait(id).status, len(service.studio.files)) == ("suspended", 3)
        runtime.cancel(id)
        assert runtime.wait(id).status == "compensated"
    assert (service.studio.files, service.site.pages) == (set(), {})


def test_a_failed_dispatch_undoes_both_branches_and_the_payment():
    service = fulfilment.make()
    lose_answer(service.carrier, "book")
    with axil.testing.runtime([service]) as runtime:
        id = runtime.start(fulfilment.Fulfilment, fulfilment.Order("1", 100))
        runtime.complete_step(id, "payment", fulfilment.Payment("p"))
        assert runtime.wait(id).status == "compensated"
    assert service.gateway.payments == service.carrier.labels == service.carrier.collections == {}
    assert service.warehouse.picked == set()


def test_a_review_that_nobody_does_releases_the_money():
    service = fraud_review.make()
    with axil.testing.runtime([service]) as runtime:
        id = runtime.start(fraud_review.FraudCheck, fraud_review.Transfer("1", 900_000))
        runtime.advance(timedelta(days=1))
        assert (service.bank.held, list(service.desk.cases)) == ({"1": 900_000}, ["1"])
        runtime.advance(timedelta(days=1))
        assert runtime.get(id).status == "compensated"
    assert service.bank.held == service.bank.settled == service.desk.cases == {}


def test_a_parcel_on_the_last_day_is_refunded():
    service = returns.make()
    with axil.testing.runtime([service]) as runtime:
        id = runtime.start(returns.Return, returns.Claim("1", 7500))
        runtime.advance(timedelta(days=13, hours=23))
        assert runtime.get(id).status == "waiting"
        assert runtime.complete_step(id, "receive-parcel", returns.Parcel("as new"))
        assert runtime.wait(id).result == 7500
    assert service.accounts.credits == {"1": 7500}


def test_a_return_expires_after_14_days_and_a_late_parcel_is_sent_back():
    service = returns.make()
    with axil.testing.runtime([service]) as runtime:
        id = runtime.start(returns.Return, returns.Claim("1", 7500))
        runtime.advance(timedelta(days=14))
        run = runtime.get(id)
        assert (run.status, run.error.type) == ("compensated", "TimeoutError")
        assert service.depot.labels == service.depot.sent_back == set()

        assert not runtime.complete_step(id, "receive-parcel", returns.Parcel("as new"))
        assert runtime.wait(id).status == "compensated"
    assert (service.depot.sent_back, service.accounts.credits) == ({"1"}, {})
