"""Transactions, the outbox, the inbox and delivery, on the application's own database.

An event passes through these modules, in this order:

- `calls` runs a decorated method in a `transaction`.
- `outbox` turns each event into a row, in the format of `wire`, which commits with the method.
- `relay` is the worker's loop. It has `queue` copy the row to the queue of each subscriber, and
  takes `leases` on partitions of those queues.
- `delivery` makes each attempt, and gives the message to its queue's consumer: `handlers` calls an
  `@on_event` method, `starts` starts a saga, `replies` answers a waiting step, and `bridge` sends
  the event to a broker.

A step's request takes that path to its handler, and the reply takes it again, back to `replies`.

`pairing` matches commands with their undos and refusals, `database` holds engines, sessions and
receipts, and `admin` reads and repairs queues. `service` opens and closes it all. It loads `parts`,
and with that SQLAlchemy, only when messaging is first used.
"""
