"""The dashboard on a port of its own, for `axil ui` and `axil demo --ui`."""

import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import anyio
import uvicorn
from starlette.types import ASGIApp

from axil.errors import ConfigurationError


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise ConfigurationError(
            f"Cannot listen on {host!r}, port {port}: {error.strerror}. Choose another address, "
            "or any free port with --port 0."
        ) from None


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


class _UvicornServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # Uvicorn would raise the signal again, before the runtime has closed.


async def serve(app: ASGIApp, listener: socket.socket, ready: Callable[[], object]) -> None:
    """Serve until SIGTERM or SIGINT. `ready` is called once either would stop it cleanly."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=3,
        ws="none",
    )
    server = _UvicornServer(config)
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(server.serve, [listener])
            ready()
            await anext(signals)
            server.should_exit = True
