"""Connects to the Temporal server that a URL names, and turns its errors into axil's."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import TypeVar
from urllib.parse import unquote_plus

import attrs
from temporalio.api.common.v1 import Payload
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client, WorkflowExecutionDescription
from temporalio.common import RawValue
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode, TLSConfig

from axil.backends.temporal import wire
from axil.core.backoff import persist
from axil.core.cipher import Cipher
from axil.core.logs import log
from axil.core.urls import Url, join_server
from axil.errors import ConfigurationError, StoreError

T = TypeVar("T")

_CONNECT_TIMEOUT = 10.0
"""Seconds to wait for an address that neither answers nor refuses."""
_URL_HINT = "Write temporal://host:7233/namespace, with ?tls=true or ?task_queue=name if needed."
_IMPORTED_IN = os.getpid()
_BOOLEANS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


@cache
def _runtime_of(pid: int) -> Runtime:
    """The threads of Temporal's default runtime do not survive a fork."""
    return Runtime(telemetry=TelemetryConfig())


@attrs.frozen(kw_only=True)
class TemporalTarget:
    address: str
    namespace: str
    task_queue: str
    tls: bool | TLSConfig | None = attrs.field(repr=False)
    api_key: str | None = attrs.field(repr=False)
    client: Client | None

    @classmethod
    def of(
        cls,
        url: str,
        task_queue: str | None,
        tls: bool | TLSConfig | None,
        api_key: str | None,
        client: Client | None,
    ) -> "TemporalTarget":
        parts = Url.parse(url)
        servers = parts.servers(7233)
        # With a slash before the @, the text could be a host and a path as well as a key.
        if servers is None or len(servers) > 1 or "/" in parts.login:
            raise ConfigurationError(f"The URL's host or port is malformed. {_URL_HINT}")
        query, namespace = dict(parts.options(unquote_plus)), parts.path.strip("/")
        if query.keys() - {"tls", "task_queue"} or "#" in url or {"/", "@"} & set(namespace):
            raise ConfigurationError(f"The URL has a part that means nothing here. {_URL_HINT}")
        if tls is None and "tls" in query and (tls := _BOOLEANS.get(query["tls"].lower())) is None:
            raise ConfigurationError("In the URL, tls is true or false.")
        api_key = (api_key or parts.password or parts.user).strip() or None
        if api_key is not None and not (api_key.isascii() and api_key.isprintable()):
            raise ConfigurationError("The API key has characters that no key has. Copy it again.")
        task_queue = query.get("task_queue", "axil") if task_queue is None else task_queue
        if not task_queue or "/" in task_queue or not task_queue.isprintable():
            raise ConfigurationError("task_queue is a name without a slash, such as 'shop'.")
        if client is not None:
            if servers or tls is not None or api_key or namespace not in ("", client.namespace):
                raise ConfigurationError(
                    "client= has its own address, namespace, TLS and key. Pass the bare URL "
                    "'temporal://' with it."
                )
            address, namespace = client.service_client.config.target_host, client.namespace
        elif not servers:
            raise ConfigurationError(f"The URL has no host. {_URL_HINT}")
        else:
            address = join_server(*servers[0]).lower()
        return cls(
            address=address,
            namespace=namespace or "default",
            task_queue=task_queue,
            tls=tls,
            api_key=api_key,
            client=client,
        )


class TemporalServer:
    client: Client

    def __init__(self, target: TemporalTarget, cipher: Cipher) -> None:
        self.target, self._cipher = target, cipher
        self.max_payload = wire.MAX_ENCRYPTED if cipher else wire.MAX_PAYLOAD

    async def connect(self) -> None:
        target = self.target
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT):
                client = target.client or await Client.connect(
                    target.address,
                    namespace=target.namespace,
                    tls=target.tls,
                    api_key=target.api_key,
                    runtime=None if os.getpid() == _IMPORTED_IN else _runtime_of(os.getpid()),
                )
                config = client.config()
                codec = config["data_converter"].payload_codec
                self._codec = wire.EncryptingCodec(codec, self._cipher)
                config["data_converter"] = wire.converter(codec, self._cipher)
                config["plugins"] = []  # They have run already, and could replace the converter.
                self.client = Client(**config)
                await self.probe()
                return
        except (RuntimeError, ValueError, RPCError, TimeoutError) as error:
            if is_missing(error):
                raise ConfigurationError(
                    f"Temporal at {target.address} has no namespace {target.namespace!r}. Correct "
                    "the URL, or create it with `temporal operator namespace create`."
                ) from None
            failure = self.failure(error)
        raise failure

    async def probe(self) -> None:
        await self.client.workflow_service.describe_namespace(
            DescribeNamespaceRequest(namespace=self.target.namespace),
            timeout=timedelta(seconds=_CONNECT_TIMEOUT),
        )

    def queue(self, saga: str) -> str:
        """Each saga has a task queue of its own, so a worker is offered only what it serves."""
        return f"{self.target.task_queue}/{saga}"

    async def describe(self, workflow_id: str) -> WorkflowExecutionDescription | None:
        try:
            return await self.client.get_workflow_handle(workflow_id).describe()
        except RPCError as error:
            if is_missing(error):
                return None
            raise self.failure(error) from None

    async def decode(self, payload: Payload) -> RawValue:
        return RawValue((await self._codec.decode([payload]))[0])

    def failure(self, error: BaseException) -> StoreError:
        cause = str(error).partition("\n\nStack backtrace:")[0] or "it did not answer in time"
        key = self.target.api_key or (
            self.target.client and self.target.client.service_client.config.api_key
        )
        cause = cause.replace(key, "***") if key else cause
        return StoreError(f"Temporal at {self.target.address} failed: {cause}")

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except RPCError as error:
            raise self.failure(error) from None


def is_missing(error: BaseException) -> bool:
    return isinstance(error, RPCError) and error.status == RPCStatusCode.NOT_FOUND


async def retry(action: Callable[[], Awaitable[T]]) -> T:
    """Repeat the action for as long as the server fails."""
    message = "Temporal failed, and is being retried: %s"
    return await persist(action, lambda error: log(logging.WARNING, message, error))
