"""The `axil` command.

Each module in this folder is a group, with a `commands` app. It imports what is slow to load inside
the command that needs it, so that no other command pays for it or needs its extras.
"""

import importlib
import io
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from axil.cli.support.exits import ExitCode, code_of, in_options
from axil.cli.support.output import safe_lines
from axil.errors import AxilError

app = typer.Typer(
    help="Declarative sagas for Python.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for module in pkgutil.iter_modules(__path__):
    if not module.ispkg:
        app.add_typer(importlib.import_module(f"{__name__}.{module.name}").commands)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"axil {version('axil')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="The store, for any command.")
    ] = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    if url is not None:
        context.default_map = _defaults(context.command, url)


def _defaults(group: object, url: str) -> dict[str, object]:
    """Makes `axil --url URL runs list` the same as `axil runs list --url URL`."""
    below = getattr(group, "commands", {})
    return {"url": url} | {name: _defaults(command, url) for name, command in below.items()}


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command. Every error is printed here, as any can hold a password or users' text."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = app(arguments, prog_name="axil", standalone_mode=False)
    except typer.Abort:
        code = ExitCode.INTERRUPTED
    except typer.TyperException as error:
        code, context = error.exit_code, getattr(error, "ctx", None)
        if message := error.format_message():  # It is empty if the help has been shown instead.
            _complain(message + (f"\nSee `{context.command_path} --help`." if context else ""))
    except AxilError as error:
        code = code_of(error)
        _complain(in_options(str(error)))
    except Exception:
        code = ExitCode.FAILED
        _complain(traceback.format_exc())
    raise SystemExit(int(code or 0))


def _complain(message: str) -> None:
    typer.echo("axil: " + "\n  ".join(safe_lines(message)), err=True)
