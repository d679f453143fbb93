"""`axil ui`."""

from typing import Annotated

import typer

from axil.cli.support.options import StoreOptions, command
from axil.core.extras import load
from axil.errors import ConfigurationError

commands = typer.Typer()


@command(commands)
def ui(
    store: StoreOptions,
    host: Annotated[str, typer.Option(help="Any but a loopback address needs a token.")] = (
        "127.0.0.1"
    ),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 is any free port.")] = 8321,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="AXIL_UI_TOKEN", help="What visitors sign in with. By default, one is made."
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name that it is reached by. Needs a token."),
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer no actions.")] = False,
    title: Annotated[str, typer.Option(help="Shown on each page, such as 'production'.")] = "",
) -> None:
    """Serve the dashboard."""
    server = load("axil.ui.server", "ui")

    import anyio

    from axil.ui import dashboard, guards, tokens

    names = [host, *(allow_host or ())]
    secret = (token or "").strip()
    if not secret and (allow_host or not guards.is_loopback(host)):
        raise ConfigurationError(
            "Beyond this machine the dashboard needs a token of your own. Set AXIL_UI_TOKEN to a "
            f"secret of {tokens.MIN_TOKEN} or more characters."
        )
    temporary = tokens.TemporaryToken()
    authorize = tokens.token(secret) if secret else temporary.authorize

    async def serve() -> None:
        async with store.connect() as runtime:
            app = dashboard(
                runtime, authorize=authorize, read_only=read_only, hosts=names, title=title
            )
            with server.listen(host, port) as listener:
                address = server.address(listener)
                link = address if secret else temporary.link(address)
                await server.serve(app, listener, lambda: typer.echo(f"The dashboard is at {link}"))

    anyio.run(serve)
