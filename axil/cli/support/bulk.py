"""One action on many runs or dead letters.

The ids are written to a temporary file first. So what is confirmed is exactly what is acted on,
however the store changes meanwhile, and memory does not grow with their number.
"""

import functools
import json
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any

import attrs
import typer

from axil.analysis.text import plural, redact
from axil.cli.support.exits import ExitCode
from axil.cli.support.options import OptionGroup, option
from axil.cli.support.output import Terminal, print_json, shorten
from axil.errors import (
    Blocked,
    ConfigurationError,
    DeadLetterNotFound,
    InvalidState,
    RunNotFound,
    Unsupported,
)

_REFUSALS = (InvalidState, RunNotFound, DeadLetterNotFound, Blocked, Unsupported)
_REASONS = 20
_EXAMPLES = 10
_OTHER = "Other reasons."

_bulk = functools.partial(option, "Many at once")
Yes = Annotated[bool, _bulk("--yes", "-y", help="Do not ask for confirmation.")]
DryRun = Annotated[bool, _bulk("--dry-run", help="Say what would be done, and change nothing.")]


@attrs.frozen
class BulkOptions(OptionGroup):
    every: Annotated[bool, _bulk("--all", help="Every one, with no filter.")] = False
    dry_run: DryRun = False
    yes: Yes = False

    def check(self, ids: list[str], filtered: bool) -> None:
        if ids and (filtered or self.every):
            raise ConfigurationError("Give ids or a filter, not both.")
        if not (ids or filtered or self.every):
            raise ConfigurationError("Give an id, a filter or --all. --help lists the filters.")


class Unchanged(Exception):
    """The action was harmless, and had nothing to do."""


@attrs.frozen
class BulkAction:
    verb: str
    noun: str
    check: Callable[[str], object]
    """Raises what `do` would, as far as that can be told without doing it."""
    do: Callable[[str], str]
    """Returns a sentence that says what it did."""


@attrs.define
class _Tally:
    action: str
    dry_run: bool
    matched: int = 0
    done: int = 0
    unchanged: int = 0
    refused: int = 0
    refusals: dict[str, dict[str, Any]] = attrs.Factory(dict)

    def refuse(self, id: str, error: Exception) -> None:
        reason = shorten(redact(str(error)).replace(f" {id!r}", "", 1), 300)
        if reason not in self.refusals and len(self.refusals) >= _REASONS:
            reason = _OTHER
        group = self.refusals.setdefault(reason, {"reason": reason, "count": 0, "ids": []})
        self.refused += 1
        group["count"] += 1
        group["ids"] += [id] * (group["count"] <= _EXAMPLES)


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise ConfigurationError(f"{question} Add --yes to confirm, or --dry-run to see more.")
    if not typer.confirm(question, err=True):
        raise InvalidState("Nothing was changed.")


def perform(
    action: BulkAction, ids: list[str], matching: Iterable[str], bulk: BulkOptions, as_json: bool
) -> None:
    """Act on the given ids or, if there are none, on the matching ones after confirmation."""
    report = _Tally(action.verb, bulk.dry_run)
    if len(ids) == 1 and not bulk.dry_run:
        report.matched = 1
        try:
            said, report.done = action.do(ids[0]), 1
        except Unchanged as unchanged:
            said, report.unchanged = str(unchanged), 1
        return _summarise(report, action, as_json) if as_json else Terminal().say(said)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
        for id in _tracked(dict.fromkeys(ids) or matching, "Finding", None):
            report.matched += 1
            spool.write(json.dumps(id) + "\n")
        if report.matched and not (ids or bulk.dry_run):
            confirm(f"{action.verb.capitalize()} {plural(report.matched, action.noun)}?", bulk.yes)
        spool.seek(0)
        try:
            _each(action, map(json.loads, spool), report, as_json)
        finally:  # Also after an outage or Ctrl-C, when it matters most how far it came.
            _summarise(report, action, as_json)
    if report.refused and not bulk.dry_run:
        raise typer.Exit(ExitCode.REFUSED)


def _each(action: BulkAction, ids: Iterable[str], report: _Tally, as_json: bool) -> None:
    terminal, listed = Terminal(), report.dry_run and not as_json
    for id in ids if listed else _tracked(ids, action.verb.capitalize(), report.matched):
        try:
            (action.check if report.dry_run else action.do)(id)
        except Unchanged:
            report.unchanged += 1
        except _REFUSALS as error:
            report.refuse(id, error)
        else:
            report.done += 1
            if listed:
                terminal.say((f"Would {action.verb} ", "dim"), id)


def _tracked(ids: Iterable[str], label: str, total: int | None) -> Iterator[str]:
    from rich import progress  # Only bulk actions should pay for this import.

    terminal = Terminal(stderr=True)
    with progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=terminal,
        transient=True,
        redirect_stdout=False,
        disable=not terminal.is_terminal,
    ) as bar:
        task = bar.add_task(label, total=total)
        for id in ids:
            yield id
            bar.advance(task)


def _summarise(report: _Tally, action: BulkAction, as_json: bool) -> None:
    if as_json:
        return print_json(attrs.asdict(report) | {"refusals": list(report.refusals.values())})
    terminal, would = Terminal(), "would be " * report.dry_run
    if not report.matched:
        return terminal.say(f"No {action.noun} matches.")
    left = report.matched - report.done - report.unchanged - report.refused
    terminal.say(
        (f"{action.verb.capitalize()}: ", "bold"),
        f"{report.done:,} of {plural(report.matched, action.noun)} {would}accepted",
        f", {report.unchanged:,} already under way or done" * bool(report.unchanged),
        (f", {report.refused:,} {would}refused" * bool(report.refused), "red"),
        (f", {left:,} not reached" * bool(left), "yellow"),
        ". Nothing was changed." if report.dry_run else ".",
    )
    for group in report.refusals.values():
        more = group["count"] - len(group["ids"])
        terminal.paragraph(2, (f"{group['count']:,} refused: ", "red"), group["reason"])
        terminal.paragraph(4, (", ".join(group["ids"]) + f" and {more:,} more" * bool(more), "dim"))
