"""`axil dead-letters`: messages that could not be delivered or handled."""

from typing import Annotated

import typer

from axil.analysis.text import indent_json, plural
from axil.cli.support import json_output, output, pages
from axil.cli.support.bulk import BulkAction, BulkOptions, perform
from axil.cli.support.options import After, AsJson, Every, Limit, StoreOptions, command
from axil.cli.support.selection import LetterFilter
from axil.cli.support.suggestions import Suggestion

commands = typer.Typer()
letters = typer.Typer(help="Read, replay and discard failed messages.", no_args_is_help=True)
commands.add_typer(letters, name="dead-letters")

Ids = Annotated[
    list[str] | None, typer.Argument(metavar="ID", help="Their ids. Or choose by filter.")
]


@command(letters, "list")
def list_(
    where: LetterFilter,
    store: StoreOptions,
    limit: Limit = 50,
    after: After = None,
    every: Every = False,
    as_json: AsJson = False,
) -> None:
    """List dead letters, oldest first."""
    with store.connect() as runtime:
        found = where.select(runtime, after)
        pages.show_list("dead letter", found, None if every else limit, as_json)


@command(letters)
def show(
    id: Annotated[str, typer.Argument(metavar="ID", help="The dead letter's id.")],
    store: StoreOptions,
    as_json: AsJson = False,
) -> None:
    """Show a dead letter's message, and why it failed."""
    with store.connect() as runtime:
        letter = runtime.dead_letter(id)
    if as_json:
        return output.print_json(json_output.dead_letter(letter))
    terminal = output.Terminal()
    terminal.say((f"Dead letter {letter.id}", "bold"))
    facts = {
        "Handler": pages.handler_of(letter),
        "Type": letter.type,
        "Key": letter.key,
        "Failed": f"{output.local(letter.at)}, after {plural(letter.attempts, 'attempt')}",
    }
    terminal.table([[(name, "dim"), fact] for name, fact in facts.items() if fact], indent=2)
    terminal.section("Body", indent_json(letter.body).decode(errors="backslashreplace"))
    terminal.section("Reason", letter.reason)
    choices = {"replay": "If the cause has gone, to send it again", "discard": "To delete it"}
    pages.show_suggestions(
        terminal,
        [
            Suggestion(when, store.command_line(f"dead-letters {verb}", id))
            for verb, when in choices.items()
        ],
    )


def _add_action(verb: str, summary: str) -> None:
    @command(letters, verb, help=summary)
    def act(
        where: LetterFilter,
        bulk: BulkOptions,
        store: StoreOptions,
        ids: Ids = None,
        as_json: AsJson = False,
    ) -> None:
        bulk.check(ids or [], bool(where))

        def do(id: str) -> str:
            getattr(runtime, verb)(id)
            return f"{verb.capitalize()}ed dead letter {id}."

        with store.connect() as runtime:
            action = BulkAction(verb, "dead letter", runtime.dead_letter, do)
            matching = (letter.id for letter in where.select(runtime))
            perform(action, ids or [], matching, bulk, as_json)


_add_action("replay", "Send dead letters again, each to the handler that it failed in.")
_add_action("discard", "Delete dead letters for good.")
