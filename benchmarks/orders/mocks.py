"""A warehouse, a bank and a carrier that misbehave over HTTP, and keep true books of what they did.

    POST /{service}/{order}             Makes a record, or declines with a 402.
    POST /{service}/{order}/{id}/undo   Undoes it, once for each Idempotency-Key.
    GET  /{service}/{order}?key=...     Finds the record that was made with this Reference.
    GET  /books

A request to make a record is deduplicated only if it has an Idempotency-Key. A Reference is only
written down, so two requests with the same one make two records.
"""

import heapq
import json
import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any
from urllib.parse import parse_qs, urlsplit

SERVICES = {"reserve": "holds", "charge": "charges", "ship": "parcels"}
"""The service that each step calls."""
TIMEOUT = 1.0
"""How long a client waits for an answer."""
LATEST = 1.8 * TIMEOUT
"""No request takes effect later than this after its Sent-At. Counting from the client's own stamp
keeps that true on a machine so busy that the mocks are slow to read the request."""
DECLINED = 0.03
"""The share of orders that each service declines."""

DROP = 0
Answer = tuple[int, Any]


@dataclass(frozen=True)
class Fault:
    name: str
    share: float
    status: int
    effect: str
    """When the request takes effect: "now", "late" or "never"."""
    hangs: bool = False


FAULTS = [
    Fault("502 after the effect", 0.03, 502, "now"),
    Fault("504 after the effect", 0.03, 504, "now"),
    Fault("502 with no effect", 0.015, 502, "never"),
    Fault("504 with no effect", 0.015, 504, "never"),
    Fault("Dropped after the effect", 0.03, DROP, "now"),
    Fault("Dropped with no effect", 0.015, DROP, "never"),
    Fault("Timed out, with the effect later", 0.03, DROP, "late", hangs=True),
    Fault("Timed out, with no effect", 0.015, DROP, "never", hangs=True),
]
QUEUED = Fault("Dropped at once, with the effect later", 0.03, DROP, "late")
"""Only of a service that queues its work. No default can know how long to wait for this one."""


@dataclass
class Record:
    id: int
    service: str
    order: str
    key: str
    undos: list[str] = field(default_factory=list)
    """The key of each undo that took effect."""


class Books:
    """The state of all three services. Callers hold `lock`."""

    def __init__(self, seed: str, queued: list[str]) -> None:
        self.lock = threading.Lock()
        self._seed, self._queued = seed, queued
        self._records: defaultdict[tuple[str, str], list[Record]] = defaultdict(list)
        self._requests: Counter[tuple[str, ...]] = Counter()
        self._faults: Counter[str] = Counter()
        self._late: list[tuple[float, int, Callable[[], Answer]]] = []
        self._numbers = count(1)

    def make(self, service: str, order: str, key: str, deduplicate: bool) -> Answer:
        if random.Random(f"{self._seed} {service} {order}").random() < DECLINED:
            return 402, {"error": "declined"}
        if deduplicate and (found := self.find(service, order, key))[0] == 200:
            return found
        record = Record(next(self._numbers), service, order, key)
        self._records[service, order].append(record)
        return 201, {"id": record.id}

    def undo(self, service: str, order: str, id: int, key: str) -> Answer:
        for record in self._records[service, order]:
            if record.id == id:
                record.undos += [key] * (key not in record.undos)
                return 200, {}
        return 404, {}

    def find(self, service: str, order: str, key: str) -> Answer:
        ids = [record.id for record in self._records[service, order] if record.key == key]
        return (200, {"id": ids[0]}) if ids else (404, {})

    def serve(
        self, call: tuple[str, str, str], act: Callable[[], Answer], sent: float
    ) -> tuple[Answer, float]:
        """Do as this request's fault says. Returns the answer, and the time at which to give it."""
        self._catch_up(now := time.time())
        if now > sent + LATEST:
            return (503, {}), now
        # The fault depends on the request's place among its own order's, and not on the timing.
        self._requests[call] += 1
        rng = random.Random(f"{self._seed} {call} {self._requests[call]}")
        faults = FAULTS + [QUEUED] * (call[0] in self._queued)
        shares = [fault.share for fault in faults]
        fault = rng.choices([*faults, None], [*shares, 1 - sum(shares)])[0]
        if fault is None:
            return act(), now
        self._faults[fault.name] += 1
        later = sent + rng.uniform(1.1 * TIMEOUT, LATEST)
        if fault.effect == "now":
            act()
        elif fault.effect == "late":
            heapq.heappush(self._late, (later, next(self._numbers), act))
        return (fault.status, {}), later if fault.hangs else now

    def _catch_up(self, now: float) -> None:
        while self._late and self._late[0][0] <= now:
            heapq.heappop(self._late)[2]()

    def close(self) -> dict[str, Any]:
        """Let every late request land, and report."""
        self._catch_up(float("inf"))
        records = [asdict(record) for group in self._records.values() for record in group]
        return {"records": records, "faults": self._faults, "requests": self._requests.total()}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "_Server"

    def do_GET(self) -> None:
        url, books = urlsplit(self.path), self.server.books
        if url.path == "/books":
            with books.lock:
                self._answer(200, books.close())
        else:
            _, service, order = url.path.split("/")
            key = parse_qs(url.query)["key"][0]
            self._serve((service, order, "find"), partial(books.find, service, order, key))

    def do_POST(self) -> None:
        _, service, order, *undo = self.path.split("/")
        books, key = self.server.books, self.headers["Idempotency-Key"]
        if undo:
            act = partial(books.undo, service, order, int(undo[0]), key)
        else:
            act = partial(books.make, service, order, key or self.headers["Reference"], bool(key))
        self._serve((service, order, "undo" if undo else "make"), act)

    def _serve(self, call: tuple[str, str, str], act: Callable[[], Answer]) -> None:
        with self.server.books.lock:
            (status, body), at = self.server.books.serve(call, act, float(self.headers["Sent-At"]))
        time.sleep(max(at - time.time(), 0))
        if status == DROP:
            self.close_connection = True
        else:
            self._answer(status, body)

    def _answer(self, status: int, body: Any) -> None:
        data = json.dumps(body).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def handle(self) -> None:
        with suppress(ConnectionError):  # The client gave up, or was killed.
            super().handle()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    books: Books


def serve(port: str, seed: str, *queued: str) -> None:
    with _Server(("127.0.0.1", int(port)), _Handler) as server:
        server.books = Books(seed, list(queued))
        server.serve_forever()
