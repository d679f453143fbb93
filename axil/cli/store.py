"""`axil migrate` and `axil purge`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from axil import ConfigurationError
from axil.analysis.text import plural
from axil.cli.support import output, parsing
from axil.cli.support.bulk import DryRun, Yes, confirm
from axil.cli.support.options import AsJson, StoreOptions, command
from axil.cli.support.selection import RunFilter

commands = typer.Typer()


@command(commands)
def migrate(
    store: StoreOptions,
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing, and exit with 5 if it is needed.")
    ] = False,
) -> None:
    """Create axil's tables, or bring them up to date."""
    with store.connect(create=not check):
        typer.echo("The store is up to date.")


@command(commands)
def purge(
    older_than: Annotated[
        str, typer.Option(metavar="WHEN", help="An age such as 30d, or a date such as 2026-01-31.")
    ],
    store: StoreOptions,
    dry_run: DryRun = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Delete the completed and compensated runs that ended before a time."""
    before = parsing.moment(older_than, "--older-than")
    if before > datetime.now(UTC):
        raise ConfigurationError(f"--older-than {older_than} is in the future.")
    which = f"that ended before {output.local(before)}"
    with store.connect() as runtime:
        if dry_run:
            ended = RunFilter(older_than=before.isoformat(), status=["completed,compensated"])
            count = sum(run.updated_at < before for run in ended.select(runtime))
        else:
            confirm(f"Delete for good the runs {which}?", yes)
            with output.Terminal(stderr=True).status("Purging"):
                count = runtime.purge(datetime.now(UTC) - before)
    if as_json:
        return output.print_json({"purged": count, "before": before, "dry_run": dry_run})
    verb = "Would delete up to" if dry_run else "Deleted"
    output.Terminal().say(f"{verb} {plural(count, 'run')} {which}.")
