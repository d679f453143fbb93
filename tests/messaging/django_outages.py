"""Drops the connections that Django keeps on the threads of axil, in a process of its own."""

import logging
import sys
import time

from sqlalchemy import make_url

import axil
from tests.messaging.django_settings import configure
from tests.messaging.with_django import note
from tests.servers import sql

URL, DATABASE = sys.argv[1:]
url, once = make_url(URL), axil.retry(attempts=1)
ADMIN = url.set(database="postgres").render_as_string(hide_password=False)
READ_ONLY = f"ALTER DATABASE {url.database} SET default_transaction_read_only = "
atomic = axil.transaction if DATABASE else lambda method: method
failovers, waits = [], []


def drop():
    ending = "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE "
    sql(ADMIN, ending + "application_name = 'django'")


class EndFailover(logging.Handler):
    def emit(self, record):
        if "read-only" in record.getMessage():
            waits.append(sql(ADMIN, READ_ONLY + "off"))


@axil.saga
class Book:
    @axil.step
    @once
    @atomic
    def book(self, n: int) -> None:
        if failovers:
            sql(ADMIN, READ_ONLY + failovers.pop())
            drop()
        note("step")

    @axil.compensate(book)
    @once
    @atomic
    def unbook(self, n: int) -> None:
        note("undo")

    @axil.step
    def refuse(self, n: int) -> None:
        drop()
        raise axil.Reject("no")


class Service:
    @axil.on_event("a")
    @once
    @atomic
    def take(self):
        note("handled")


configure(URL, CONN_MAX_AGE=None, OPTIONS={"application_name": "django"})
logging.getLogger("axil").addHandler(EndFailover())
with axil.connect("memory://", services=[Book, Service], database=DATABASE or URL) as runtime:
    for n in range(3):
        failovers += ["on"] * bool(DATABASE and n == 1)
        assert runtime.wait(runtime.start(Book, n), timeout=30).status == "compensated"
        drop()
        runtime.publish(axil.Event("a", None))
        while runtime.outbox_lag().pending:
            time.sleep(0.01)
        drop()
    assert (runtime.dead_letters(), bool(waits)) == ([], bool(DATABASE))
