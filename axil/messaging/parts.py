"""Builds the parts of messaging, and hands each what it uses. Importing this loads SQLAlchemy."""

from collections.abc import Callable

from axil.core.engine import Settings
from axil.core.runs import Runs
from axil.declarations import MethodSpec
from axil.messaging.admin import Admin
from axil.messaging.bridge import Bridge
from axil.messaging.broker import Broker
from axil.messaging.calls import Calls
from axil.messaging.database.storage import Storage
from axil.messaging.delivery import Dispatcher
from axil.messaging.handlers import Consumer, Handler
from axil.messaging.messages import REPLIES
from axil.messaging.options import App, EventObservers, subscribed_types
from axil.messaging.outbox import Listener, Outbox, Publisher
from axil.messaging.queue import Queues
from axil.messaging.relay import Relay
from axil.messaging.replies import Replies
from axil.messaging.starts import PendingStarts, Starter
from axil.messaging.subscriptions import Subscriptions


class Parts:
    """The runtime and the testing tools call the parts through this. No part refers back to it."""

    def __init__(
        self,
        app: App,
        storage: Storage,
        settings: Settings,
        runs: Runs,
        observers: EventObservers | None,
        listener: Listener | None,
        wake: Callable[[], None],
        loop_thread: int,
    ) -> None:
        self._app, self._settings, self._clock = app, settings, storage.clock
        catalog = settings.catalog
        self.outbox = Outbox(app, catalog, observers, listener, wake)
        self.database = database = storage.open(self.outbox, settings.lease, loop_thread)
        self.queues = queues = Queues(app)
        self.subscriptions = subscriptions = Subscriptions(app, database, worker=settings.worker)
        self.publisher = Publisher(self.outbox, database, subscriptions, lambda: storage.identity)
        self.calls = Calls(app, database, subscriptions, runs, settings.monitors, storage.prepared)
        self.starts = PendingStarts(app, database, queues, catalog, runs)
        self.dispatcher = Dispatcher(app, database, queues, observers)
        self.admin = Admin(app, queues)
        consumers: list[Consumer] = [
            Starter(app, database, saga, runs, observers)
            for saga in catalog.served.values()
            if saga.spec.on_event is not None
        ]
        replies = subscribed_types(catalog).get(REPLIES, set())
        # A retired step may still wait for a reply, whose type is among the stored subscriptions.
        if replies or any(saga.retired for saga in catalog.served.values()):
            consumers.append(Replies(app, database, replies, catalog, runs))
        for spec, instance in catalog.services:
            consumers += [self.handler(each, instance) for each in spec.methods if each.on_event]
        subscriptions.add(consumers)

    def handler(self, method: MethodSpec, instance: object) -> Handler:
        recent, clock = self.subscriptions.recent, self._settings.clock
        return Handler(self._app, self.database, method, instance, clock, recent)

    def relay(self, broker: Broker | None) -> Relay:
        """Make the worker's loop. Call this on the event loop."""
        app, database, queues, settings = self._app, self.database, self.queues, self._settings
        bridge = None
        if broker is not None:
            monitor = settings.monitors["broker connection"]
            wake, lease = self.outbox.wake, settings.lease
            bridge = Bridge(app, database, queues, broker, lease, monitor, wake)
        return Relay(
            app=app,
            database=database,
            queues=queues,
            subscriptions=self.subscriptions,
            dispatcher=self.dispatcher,
            starts=self.starts,
            bridge=bridge,
            routed=self.outbox.routed,
            clock=self._clock,
            settings=settings,
        )
