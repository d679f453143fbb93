"""The HTTP client that both sagas use."""

import time
from dataclasses import dataclass

import httpx

from benchmarks.orders.mocks import TIMEOUT


@dataclass
class Receipt:
    id: int


async def _stamp(request: httpx.Request) -> None:
    request.headers["Sent-At"] = str(time.time())


def connect(url: str) -> httpx.AsyncClient:
    hooks = {"request": [_stamp]}
    return httpx.AsyncClient(base_url=url, timeout=TIMEOUT, event_hooks=hooks, trust_env=False)


def receipt(response: httpx.Response) -> Receipt:
    return Receipt(**response.raise_for_status().json())
