"""A small trial of `benchmarks.orders` on each store, and proof that its audit finds faults."""

import time
from functools import partial

import anyio
import pytest

from benchmarks.orders import mocks
from benchmarks.orders.audit import Claim, audit
from benchmarks.orders.mocks import Books, Record
from benchmarks.orders.trial import Plan, trial
from benchmarks.stores import SQLITE
from tests.servers import fresh_database


@pytest.mark.parametrize("store", [SQLITE.fresh, fresh_database], ids=["sqlite", "postgres"])
def test_the_books_are_right_through_faults_cancels_and_kills(store):
    with store() as url:
        report = anyio.run(trial, url, Plan(seed=1, orders=40, kills=1, lease=4))
    assert report.faults == []
    natural, lookup = report.runs["natural"], report.runs["lookup"]
    assert natural["Stuck, with an effect left"] > 0
    assert lookup["Completed"] + lookup["Compensated"] == 40
    for figure in ["Completed", "Compensated", "Cancelled in time", "Cut off by a kill"]:
        assert natural[figure] + lookup[figure] > 0, figure
    assert {fault.name for fault in mocks.FAULTS} <= set(report.injected)


HOLD, CHARGE, PARCEL = (
    partial(Record, id, service, "o", "key")
    for id, service in enumerate(mocks.SERVICES.values(), start=1)
)
COMPLETED = Claim("completed", {"reserve": 1, "charge": 2, "ship": 3})
COMPENSATED, STUCK = Claim("compensated"), Claim("stuck", named={"charge"})


@pytest.mark.parametrize(
    ("claim", "records", "fault"),
    [
        (COMPLETED, [HOLD(), CHARGE(), PARCEL()], None),
        (COMPENSATED, [HOLD(["undo"]), CHARGE(["undo"])], None),
        (STUCK, [HOLD(["undo"]), CHARGE()], None),
        (COMPLETED, [HOLD(), CHARGE()], "is completed, with the live parcels []"),
        (COMPLETED, [HOLD(), CHARGE(["undo"]), PARCEL()], "is completed, with the live charges []"),
        (COMPENSATED, [HOLD(["undo"]), CHARGE()], "is compensated, with the live charges [2]"),
        (COMPENSATED, [CHARGE(["undo", "other"])], "had one of its charges undone twice"),
        (STUCK, [HOLD(), CHARGE()], "is stuck, with the live holds [1]"),
        (STUCK, [CHARGE(), CHARGE()], "made 2 charges"),
        (Claim("compensating"), [], "never came to rest, and is compensating"),
        (None, [HOLD()], "has effects, but no run"),
    ],
)
def test_the_audit_finds_a_planted_fault(claim, records, fault):
    assert audit({"o": claim} if claim else {}, records) == ({"o": [fault]} if fault else {})


def test_the_mocks_deduplicate_only_when_they_are_asked_to():
    books = Books("1", [])
    for order, deduplicate in [("once", True), ("twice", False)] * 2:
        books.make("charges", order, "key", deduplicate)
    assert [record["order"] for record in books.close()["records"]] == ["once", "twice", "twice"]


def test_a_late_request_is_not_found_at_first_and_lands_in_the_end(monkeypatch):
    monkeypatch.setattr(mocks, "FAULTS", [mocks.Fault("late", 1, mocks.DROP, "late")])
    books = Books("1", [])
    make = partial(books.make, "charges", "o", "key", False)
    books.serve(("charges", "o", "make"), make, time.time())
    assert books.find("charges", "o", "key")[0] == 404
    assert len(books.close()["records"]) == 1
