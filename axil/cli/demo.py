"""`axil demo`."""

from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def demo(
    ui: Annotated[bool, typer.Option("--ui", help="Show the dashboard, on sample data.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For --ui. 0 is any free port.")] = 0,
    browser: Annotated[bool, typer.Option(help="For --ui: open it in a browser.")] = True,
) -> None:
    """Watch three checkouts: one completes, one is undone, and one outlives its worker."""
    if ui:
        return _dashboard(port, browser)

    from rich.console import Console

    from axil.demo.walkthrough import play

    play(Console(highlight=False))


def _dashboard(port: int, browser: bool) -> None:
    import logging
    import sys
    import threading
    import webbrowser

    import anyio

    from axil.core.extras import load

    server = load("axil.ui.server", "ui")

    from axil.demo.traffic import show
    from axil.ui.tokens import TemporaryToken

    token = TemporaryToken()

    def ready() -> None:
        typer.echo(f"The dashboard is at {token.link(address)}")
        typer.echo("The bank was down, and the refund of order-1007 is stuck. Can you mend it?")
        typer.echo("Ctrl-C stops the demo and deletes its data.")
        if browser and sys.stdout.isatty():  # Some browsers do not return until they are closed.
            link = token.single_use_link(address)
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    logging.getLogger("axil").setLevel(logging.CRITICAL)  # The samples fail on purpose.
    with server.listen("127.0.0.1", port) as listener:
        address = server.address(listener)
        anyio.run(show, listener, token.authorize, ready)
