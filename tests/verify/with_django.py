"""Verifies the Django example. It is a program, since Django's settings are a process's."""

import os
import sqlite3
from contextlib import closing

import django
from django.core.management import call_command

from axil.testing import verify_blocking


def main():
    django.setup()
    from examples.django_app.models import Booking
    from examples.django_app.sagas import Book, Cards

    call_command("migrate", verbosity=0)
    Booking.objects.create(id="b", seat="a1", card="visa")
    path, saved = os.environ["BOOKINGS_DATABASE"], sqlite3.connect(":memory:")
    with closing(sqlite3.connect(path)) as file:
        file.backup(saved)

    class FakeCards(Cards):
        def __init__(self):
            self.charges = set()

        def charge(self, booking_id, card, *, key):
            self.charges.add(key)
            return key

        def refund_if_charged(self, charge_key):
            self.charges.discard(charge_key)

    def database():
        with closing(sqlite3.connect(path)) as file:
            saved.backup(file)
        return "django:default"

    def check(book, run):
        query = "SELECT confirmed, (SELECT count(*) FROM django_app_hold) FROM django_app_booking"
        with closing(sqlite3.connect(path)) as file:
            found = (*file.execute(query).fetchone(), len(book.cards.charges))
        assert found == (run.status == "completed",) * 3

    report = verify_blocking(lambda: Book(FakeCards()), "b", check, database=database, faults=1)
    assert report.statuses.keys() == {"completed", "compensated"} and not report.bounded


if __name__ == "__main__":
    main()
