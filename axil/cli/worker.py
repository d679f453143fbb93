"""`axil worker`."""

import functools
import inspect
import logging
import os
import signal
from typing import Annotated, Any, Literal

import anyio
import typer

from axil import ConfigurationError
from axil.analysis.importing import load
from axil.cli.support import parsing
from axil.cli.support.options import StoreOptions, command, option
from axil.cli.support.output import safe_lines
from axil.runtime.connection import Connection

commands = typer.Typer()
logger = logging.getLogger("axil.worker")

_setting = functools.partial(option, "For a factory that returns services")


@command(commands)
def worker(
    factory: Annotated[
        str,
        typer.Argument(
            metavar="MODULE:FACTORY",
            help="A function that returns a list of services, or axil.connect(...).",
        ),
    ],
    store: StoreOptions,
    broker: Annotated[str | None, _setting(metavar="URL", envvar="AXIL_BROKER")] = None,
    app: Annotated[str | None, _setting(metavar="NAME", help="Its name on the broker.")] = None,
    concurrency: Annotated[int | None, _setting(metavar="N", help="Steps at once.")] = None,
    lease: Annotated[str | None, _setting(metavar="AGE", help="The wait for a takeover.")] = None,
    drain: Annotated[str | None, _setting(metavar="AGE", help="The grace on SIGTERM.")] = None,
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], typer.Option(case_sensitive=False)
    ] = "info",
) -> None:
    """Run steps and handlers until SIGTERM or Ctrl-C, and then drain."""
    settings = {
        "broker": broker,
        "app": app,
        "concurrency": concurrency,
        "lease": None if lease is None else parsing.age(lease, "--lease"),
        "drain": None if drain is None else parsing.age(drain, "--drain"),
    }
    if store.url:
        os.environ["AXIL_URL"] = store.url  # For a factory that calls connect() with no URL.
    handler = logging.StreamHandler()
    handler.setFormatter(_SafeFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler], level=log_level.upper())
    # Called before the event loop starts, since Django refuses to query on one.
    made = _call(load(factory), factory)
    anyio.run(_serve, made, factory, store, settings)


class _SafeFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """Further lines are indented, so that none can pass for a record."""
        return "\n  ".join(safe_lines(super().format(record)))


def _call(factory: Any, name: str) -> Any:
    if not callable(factory):
        return factory
    try:
        inspect.signature(factory).bind()
    except TypeError:
        raise ConfigurationError(f"{name} needs arguments. Name a function with none.") from None
    return factory()


def _connection(made: Any, name: str, store: StoreOptions, settings: dict[str, Any]) -> Connection:
    if isinstance(made, list | tuple) and made:
        return store.connect(create=True, worker=True, services=made, **settings)
    if not isinstance(made, Connection):
        raise ConfigurationError(
            f"{name} gave {'no services' if made == [] else f'a {type(made).__name__}'}. Return a "
            "list of services, such as [Checkout()], or axil.connect(...) without entering it."
        )
    given = {"schema": store.schema, "database": store.database, **settings}
    # A variable is there for the factory to read; an option would be lost.
    unused = [
        key
        for key, value in given.items()
        if value not in (None, os.environ.get(f"AXIL_{key.upper()}"))
    ]
    if store.url and made.url != store.url.strip():
        unused.append("url")
    if unused:
        raise ConfigurationError(
            f"{name} returns a connection with its own settings, so --{unused[0]} would be "
            "ignored. Set it in that call of connect()."
        )
    if not made.worker:
        raise ConfigurationError(f"{name} connects with worker=False, so nothing would run.")
    return made


async def _serve(made: Any, name: str, store: StoreOptions, settings: dict[str, Any]) -> None:
    made = await made if inspect.isawaitable(made) else made
    connection = _connection(made, name, store, settings)
    # Caught from before the first step is claimed until the last has ended.
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT) as signals:
        async with connection:
            logger.info("Worker %d is serving %s", os.getpid(), name)
            received = await anext(signals)
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            logger.info("Draining after %s. Ctrl-C stops at once.", received.name)
    logger.info("Worker %d has stopped", os.getpid())
