"""Runs and their histories, laid out for a person."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from shlex import quote
from typing import Any

import msgspec

from axil import DeadLetter, Entry, Run, RunError
from axil.analysis.diagnosis import HEADLINES, past_pivot, readable, still_owed, summary
from axil.analysis.open_tasks import PREVENTION, STUCK_CAUSES, OpenTask, open_tasks
from axil.analysis.text import REMARKS, ago, escape, plural, redact
from axil.cli.support import json_output
from axil.cli.support.output import (
    Part,
    Terminal,
    header,
    line,
    local,
    print_json_array,
    shorten,
)
from axil.cli.support.selection import PAGE
from axil.cli.support.suggestions import Suggestion, named

_STYLES = {
    word: style
    for style, words in {
        "green": "completed item_completed reached",
        "bold red": "stuck",
        "red": "failed expired",
        "yellow": "suspended retrying interrupted abandoned unknown failing "
        "succeeded_late failed_late",
        "cyan": "running waiting delayed",
        "bright_blue": "compensating compensated cancelled reverted",
        "dim": "pending skipped",
    }.items()
    for word in words.split()
}
_RECENT = 10
_MOST_TASKS = 10
_BRIEF = 400


def status(word: str) -> Part:
    return word, _STYLES.get(word.rpartition(".")[2], "")


def brief(text: object) -> str:
    # Redacted before it is cut, since half of a URL is not recognised as one.
    return shorten(redact(str(text)[: 20 * _BRIEF]), _BRIEF)


def _value(data: Any, indent: int = 0) -> str:
    return msgspec.json.format(json_output.value(data), indent=indent).decode()


def _error(error: RunError) -> str:
    """axil's own long messages are left out, since the page explains those errors itself."""
    if error.type in STUCK_CAUSES:
        return HEADLINES[STUCK_CAUSES[error.type]]
    return f"{error} {_value(error.details)}" if error.details else str(error)


def _run_row(run: Run) -> list[Part]:
    started = ago(run.started_at) if readable(run) else ""
    return [run.id, run.saga, status(run.status), started, brief(summary(run))]


def handler_of(letter: DeadLetter) -> str:
    return letter.handler if letter.app is None else f"{letter.handler} ({letter.app})"


def _letter_row(it: DeadLetter) -> list[Part]:
    return [it.id, handler_of(it), brief(it.type or ""), ago(it.at), brief(it.reason)]


_LISTS: dict[str, tuple[str, Callable[[Any], list[Part]], Callable[[Any], object]]] = {
    "run": ("ID SAGA STATUS STARTED DETAIL", _run_row, json_output.summary),
    "dead letter": ("ID HANDLER TYPE FAILED REASON", _letter_row, json_output.dead_letter),
}


def show_list(
    noun: str, items: Iterator[Run | DeadLetter], limit: int | None, as_json: bool
) -> None:
    """Print runs or dead letters while they are being read, and say how to get the next page."""
    headings, row, to_json = _LISTS[noun]
    last = None
    shown = (last := item for item in islice(items, limit))
    if as_json:
        print_json_array(map(to_json, shown))
    else:
        terminal, top, widths = Terminal(), [header(*headings.split())], list[int]()
        while page := list(islice(shown, PAGE)):
            terminal.table([*top, *map(row, page)], widths=widths)
            top = []
        if last is None:
            Terminal(stderr=True).say(f"No {noun}s.")
    if last is not None and next(items, None) is not None:
        more = f"There are more: add --after {quote(last.id)}, or --all."
        Terminal(stderr=True).say((more, "dim"))


def entry_row(entry: Entry, results: bool = True) -> list[Part]:
    step = (entry.step or "") + ("" if entry.item is None else f"[{entry.item}]")
    facts = [
        _error(entry.error) if entry.step and entry.error else "",
        _value(entry.result) if results and entry.step and entry.result is not None else "",
        entry.detail or REMARKS.get(entry.kind, ""),
        f"attempt {entry.attempt}" if (entry.attempt or 1) > 1 else "",
    ]
    detail = brief(", ".join(filter(None, facts)))
    return [
        (entry.at.astimezone().strftime("%b %d %H:%M:%S"), "dim"),
        status(entry.kind),
        step,
        detail,
    ]


def show_run(
    terminal: Terminal,
    run: Run,
    history: Sequence[Entry],
    suggestions: Sequence[Suggestion],
    *,
    full: bool,
) -> None:
    """Print a run. The most important parts come last, where they stay in view."""
    terminal.say(
        (run.id, "bold"), "  ", status(run.status), *["  ", status("failing")] * run.failing
    )
    if not readable(run):
        return terminal.paragraph(2, f"This run of {run.saga} cannot be read: {run.blocked}")
    facts: list[tuple[str, Part]] = [
        ("Saga", run.saga),
        ("Parent", run.parent or ""),
        ("Started", line(local(run.started_at), (f"  {ago(run.started_at)}", "dim"))),
        ("Updated", line(local(run.updated_at), (f"  {ago(run.updated_at)}", "dim"))),
        ("Input", brief(_value(run.input)) if run.input is not None else ""),
    ]
    terminal.table([[(name, "dim"), fact] for name, fact in facts if fact], indent=2)
    if full:
        _everything(terminal, run)
    _history(terminal, history, full)
    _steps(terminal, run)
    held = open_tasks(run, history)
    _problems(terminal, run, held, full)
    _pauses(terminal, held)
    _owed(terminal, run)
    show_suggestions(terminal, suggestions)


def _everything(terminal: Terminal, run: Run) -> None:
    values = {"Input": run.input}
    values |= {f"Result of {name}": result for name, result in run.results.items()}
    texts = {title: _value(data, 2) for title, data in values.items() if data is not None}
    errors = [run.error, *(step.error for step in run.steps.values())]
    for number, error in enumerate(dict.fromkeys(e for e in errors if e and e.traceback), 1):
        texts[f"Traceback {number}, in {error.step}"] = error.traceback
    for title, text in texts.items():
        terminal.section(title, text)


def _history(terminal: Terminal, history: Sequence[Entry], full: bool) -> None:
    shown = history if full else [e for e in history if not _routine(e)][-_RECENT:]
    if shown:
        terminal.line()
        more = f"  {len(shown)} of {len(history)} entries; --full has all, and the tracebacks"
        terminal.say(("History", "bold"), (more * (len(shown) < len(history)), "dim"))
        terminal.table([entry_row(entry, results=full) for entry in shown], indent=2)


def _routine(entry: Entry) -> bool:
    return entry.step is not None and entry.kind.endswith(".started")


def _steps(terminal: Terminal, run: Run) -> None:
    rows: list[list[Part]] = []
    for name, step in run.steps.items():
        result, children = run.results.get(name), run.children.get(name)
        detail: Part = "" if result is None else brief(_value(result))
        if children:
            detail = brief(f"{plural(len(children), 'child run')}: {', '.join(children[:20])}")
        elif result is None and step.error is not None:
            detail = brief(_error(step.error))
        attempts = plural(step.attempts, "attempt") if step.attempts > 1 else ""
        word = status(step.status)
        if step.status == "stuck" and (error := step.compensation_error or step.lookup_error):
            usual = "undo stuck" if step.compensation_error else "lookup stuck"
            word = ("stuck" if error.type in STUCK_CAUSES else usual, _STYLES["stuck"])
        rows.append([name, word, (attempts, "dim"), detail])
    if rows:
        terminal.heading("Steps")
        terminal.table(rows, indent=2)


def _problems(terminal: Terminal, run: Run, held: Sequence[OpenTask], full: bool) -> None:
    def told(error: RunError) -> str:
        return _error(error) if full else brief(_error(error))

    problems: list[tuple[str, str]] = []
    steps = run.steps.items()
    held_up = [("compensation", name, e) for name, step in steps if (e := step.compensation_error)]
    held_up += [("lookup", name, e) for name, step in steps if (e := step.lookup_error)]
    if (error := run.error) is not None and error not in [e for *_, e in held_up]:
        lead = "Rollback: " if error.step is None else f"{error.step} failed: "
        problems.append((lead, brief(error.message) if error.step is None else told(error)))
    explained = {task.entry.step for task in held if task.cause}
    for subject, name, error in held_up:
        if name not in explained:
            retried = "is failing" if run.failing else "is being retried"
            state = "is stuck" if run.steps[name].status == "stuck" else retried
            problems.append((f"The {subject} of {name} {state}: ", told(error)))
    if run.blocked:
        problems.append(("Blocked by: ", run.blocked if full else brief(run.blocked)))
    doubts = [problem for task in held for problem in _question(run, task)]
    problems += doubts[:_MOST_TASKS]
    if problems:
        terminal.heading("What went wrong")
    for lead, text in problems:
        terminal.paragraph(2, (lead, "red"), text)
    if doubts[_MOST_TASKS:]:
        terminal.paragraph(2, f"{len(doubts) - _MOST_TASKS:,} more show as these are dealt with.")
    if any(task.cause == "unknown" for task in held):
        terminal.paragraph(2, (PREVENTION, "dim"))


def _question(run: Run, task: OpenTask) -> Iterator[tuple[str, str]]:
    """Yield what a person must find out about the task, if anything."""
    what = named(task)
    error = f" ({brief(_error(task.error))})" if task.error and task.error != run.error else ""
    if task.cause == "late":
        yield f"{what} succeeded after it had been undone: ", task.question
    elif task.cause == "unknown":
        yield f"The outcome of {what} is unknown{error}: ", task.question
    elif task.state == "unconfirmed":
        yield f"{what} is unconfirmed{error * (not task.child)}: ", task.question
    elif task.question:
        yield f"The outcome of {what} is unknown: ", task.question


def _pauses(terminal: Terminal, held: Sequence[OpenTask]) -> None:
    paused = [task for task in held if task.state == "settling" or task.failing]
    if paused:
        terminal.heading("What it waits for")
    for task in paused[:_MOST_TASKS]:
        when = local(task.due) if task.due else "a person's retry"
        if task.failing:
            why = f"It has failed {task.entry.attempt} times."
        else:
            why = "The step's request was given up, and is left that long to land."
        terminal.paragraph(2, f"The {task.subject} of {named(task)} waits until {when}. {why}")


def _owed(terminal: Terminal, run: Run) -> None:
    if now := still_owed(run):
        terminal.heading("Compensations still owed, in this order")
        terminal.paragraph(2, (", ".join(now), "yellow"))
    elif run.status == "compensated" and not run.unconfirmed:
        terminal.heading("No compensation is owed")
    rest = [name for name in run.owed if name not in now]
    if past_pivot(run) and run.status != "completed":
        terminal.heading("It is past its pivot, so it can only go forward")
    elif rest and run.parent is None and (would := run.actions & {"cancel", "revert"}):
        terminal.heading(f"A {min(would)} would {'also ' * bool(now)}undo, in this order")
        terminal.paragraph(2, ", ".join(rest))


def show_suggestions(terminal: Terminal, suggestions: Sequence[Suggestion]) -> None:
    if suggestions:
        terminal.heading("What you can do")
    for when, command in suggestions:
        terminal.paragraph(2, f"{when}:")
        terminal.print(f"    {escape(command)}", style="bold cyan", soft_wrap=True)
