"""`axil describe`, `axil graph` and `axil check`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import anyio
import attrs
import typer

from axil import ConfigurationError
from axil.analysis.text import plural
from axil.cli.support import parsing
from axil.cli.support.exits import ExitCode
from axil.cli.support.options import AsJson, StoreOptions, command, option
from axil.cli.support.output import Terminal, header, print_json

if TYPE_CHECKING:
    from axil.analysis.deploy import Totals
    from axil.analysis.findings import Findings

commands = typer.Typer()

Targets = Annotated[
    list[str],
    typer.Argument(metavar="TARGET...", help="A module, package, file or folder, or module:Class."),
]


class Language(StrEnum):
    MERMAID = "mermaid"
    DOT = "dot"


def _print_schema(wanted: bool) -> None:
    if wanted:
        from axil.analysis.description import schema

        typer.echo(schema(), nl=False)
        raise typer.Exit


@commands.command()
def describe(
    targets: Targets,
    as_json: AsJson = False,
    json_schema: Annotated[
        bool,
        typer.Option(
            "--json-schema",
            callback=_print_schema,
            is_eager=True,
            help="Print the schema of --json.",
        ),
    ] = False,
) -> None:
    """Show the steps and options of sagas, and the methods of services."""
    from axil.analysis import description
    from axil.analysis.targets import load

    specs, terminal = load(targets).valid(), Terminal()
    if as_json:
        return print_json(description.document(specs))
    for spec in specs:
        terminal.say((description.title(spec), "bold"))
        for line in description.summary(spec):
            terminal.paragraph(2, line)
        for headings, *rows in description.tables(spec):
            terminal.line()
            terminal.table([header(*headings), *rows], indent=2)
        terminal.line()


@commands.command()
def graph(
    targets: Targets,
    language: Annotated[
        Language, typer.Option("--format", case_sensitive=False, help="The diagram's language.")
    ] = Language.MERMAID,
    events: Annotated[
        bool, typer.Option("--events", help="Draw who emits and who handles each event.")
    ] = False,
) -> None:
    """Draw sagas, or the flow of events, in Mermaid or DOT."""
    from axil.analysis import diagrams
    from axil.analysis.events import links_of
    from axil.analysis.source import Sources
    from axil.analysis.targets import load
    from axil.declarations.render import mermaid

    project = load(targets)
    specs = project.valid()
    if events:
        parts = diagrams.of_events(links_of(specs, Sources()))
        missing = 'No event is named there. Name those that a method sends: @outbox(emits=["a.b"]).'
    else:
        parts = diagrams.of_sagas(project.sagas)
        missing = "There are only services there, and no saga. Draw them with --events."
    if not parts:
        raise ConfigurationError(missing)
    # As bytes, since both languages are UTF-8 whatever the locale is.
    typer.echo((diagrams.dot if language is Language.DOT else mermaid)(parts).encode(), nl=False)


@command(commands)
def check(
    targets: Targets,
    store: StoreOptions,
    app: Annotated[
        str | None, option("Store", metavar="NAME", help="Compare only this app's subscriptions.")
    ] = None,
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE[:NAME]", help="Silence a code, or one name's. Repeatable."),
    ] = None,
    message_ttl: Annotated[
        str | None, typer.Option(metavar="AGE", help="What connect() is given, if not 7d.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find risky declarations, and exit with 1 if there are any.

    Only with --url does it also read that store, to find what this code would break there.
    """
    from axil.analysis.deploy import check_store
    from axil.analysis.findings import Findings
    from axil.analysis.rules import check_code
    from axil.analysis.targets import load

    if app is not None and store.url is None:
        raise ConfigurationError("--app chooses among a store's subscriptions, so it needs --url.")
    report = Findings(ignore or ())
    life = None if message_ttl is None else parsing.age(message_ttl, "--message-ttl")
    project = load(targets)
    usable, totals = check_code(project, report, life), None
    if store.url is not None and usable:
        totals = anyio.run(check_store, project, report, store.connect(), app)
    if as_json:
        findings = [attrs.asdict(finding) for finding in report.findings]
        stored = totals and attrs.asdict(totals)
        print_json({"findings": findings, "silenced": report.silenced, "store": stored})
    else:
        _print_findings(report, len(project.specs) + len(project.faults), totals)
    if store.url is not None and not usable:
        Terminal(stderr=True).say(
            "The store was not compared, since no worker could load this code."
        )
        raise typer.Exit(ExitCode.FAILED)
    raise typer.Exit(ExitCode.FAILED if report.failed else ExitCode.OK)


def _print_findings(report: "Findings", classes: int, totals: "Totals | None") -> None:
    terminal = Terminal()
    for finding in report.findings:
        place = f"{finding.file}:{finding.line}: "
        terminal.say((place, "bold"), (finding.code, "red"), f": {finding.message}")
        if finding.run_ids:
            more = ", ..." * ((finding.runs or 0) > len(finding.run_ids))
            terminal.paragraph(4, f"Runs: {', '.join(map(repr, finding.run_ids))}{more}")
        terminal.paragraph(4, f"Fix: {finding.fix}")
    silenced = f", and {report.silenced} silenced" * bool(report.silenced)
    found = plural(len(report.findings), "finding")
    terminal.say(f"{found}{silenced}, in {classes} class{'es' * (classes != 1)}.")
    if totals is not None:
        stranded = f", and {totals.unknown:,} would have no saga" * bool(totals.unknown)
        runs = plural(totals.runs, "unfinished run")
        terminal.say(f"Of {runs}, {totals.blocked:,} would be blocked{stranded}.")
        if totals.subscriptions is None:
            terminal.say("No subscriptions were compared. If there are any, pass --database.")
        else:
            terminal.say(f"Compared {plural(totals.subscriptions, 'subscription')}.")
