"""Django's settings are global, so this runs in a process of its own."""

import sys
from contextlib import suppress

import pytest
from django.conf import settings
from django.db import OperationalError, connection
from django.db.transaction import atomic, on_commit
from sqlalchemy import make_url

import axil
import axil.testing
from tests.messaging.kit import conflict


def note(words):
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO notes (text) VALUES (%s)", [words])


def meet_a_lock():
    raise OperationalError from conflict().orig


class Service:
    @axil.outbox
    def create(self, payload):
        note(payload)
        with suppress(KeyError), atomic():
            axil.emit(axil.Event("a", "savepoint"))
            raise KeyError
        return axil.Event("a", payload, key="k")

    @axil.transaction
    def pay(self, hooks):
        note("paid")
        on_commit(hooks.pop())

    @axil.inbox
    @axil.on_event("a")
    def handle(self, event):
        note(f"handled {event.payload}")

    @axil.inbox
    @axil.on_event("request")
    def answer(self, event):
        axil.emit(axil.Event("before", None))
        axil.emit(axil.Event("yes", None))

    @axil.inbox
    @axil.on_event("withdrawn")
    def withdraw(self, event):
        with suppress(KeyError), atomic():
            axil.emit(axil.Event("yes", None))
            raise KeyError
        axil.emit(axil.Event("before", None))

    @axil.on_event("before")
    def refuse(self):
        raise axil.Reject("too late")


if __name__ == "__main__":
    url, service = make_url(sys.argv[1]), Service()
    engine = "sqlite3" if url.get_backend_name() == "sqlite" else "postgresql"
    where = {"HOST": url.host, "PORT": url.port, "USER": url.username, "PASSWORD": url.password}
    default = {"ENGINE": f"django.db.backends.{engine}", "NAME": url.database, **where}
    settings.configure(DATABASES={"default": default})
    with axil.testing.runtime([service], "django:default") as runtime:
        with pytest.raises(axil.ConfigurationError, match="autocommit"):
            runtime.publish(axil.Event("a", "bare"), using=connection)
        with suppress(KeyError), atomic():
            runtime.publish(axil.Event("a", "lost"), using=connection)
            service.create("lost")
            raise KeyError
        with atomic():
            runtime.publish(axil.Event("a", "direct", key="k"), using="django:default")
            service.create("service")
        runtime.drain()
        assert runtime.dead_letters() == []
        request = {"axilreply": "token", "axilsuccess": "yes", "axilfailure": "no"}
        runtime.publish(axil.Event("request", None, extensions=request))
        runtime.drain()
        assert [letter.type for letter in runtime.dead_letters()] == ["before"]
        runtime.publish(axil.Event("withdrawn", None, extensions=request))
        runtime.drain()
        assert runtime.events[-1].type == "no"
        with pytest.raises(OperationalError):  # It has committed, so it must not be repeated.
            service.pay([lambda: None, meet_a_lock])
