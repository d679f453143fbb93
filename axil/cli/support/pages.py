"""Runs and their histories, laid out for a person."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from axil import Entry, Run, RunError
from axil.analysis.holds import CURES, TROUBLES, Hold, holds
from axil.analysis.standing import HEADLINES, past_pivot, readable, still_owed, summary
from axil.analysis.text import REMARKS, ago, escape, plural, redact
from axil.cli.support import shapes
from axil.cli.support.advice import Advice, named
from axil.cli.support.output import Part, Screen, header, line, local
from axil.cli.support.text import safe_lines, shorten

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
_MOST_HOLDS = 10
_BRIEF = 400
RUN_HEADER = header("ID", "SAGA", "STATUS", "STARTED", "DETAIL")


def status(word: str) -> Part:
    return word, _STYLES.get(word.rpartition(".")[2], "")


def brief(text: object) -> str:
    # Redacted before it is cut, since half of a URL is not recognised as one.
    return shorten(redact(str(text)[: 20 * _BRIEF]), _BRIEF)


def _value(data: Any, indent: int = 0) -> str:
    return msgspec.json.format(shapes.value(data), indent=indent).decode()


def _error(error: RunError) -> str:
    """axil's own long messages are left out, since the page explains those errors itself."""
    if error.type in TROUBLES:
        return HEADLINES[TROUBLES[error.type]]
    return f"{error} {_value(error.details)}" if error.details else str(error)


def run_row(run: Run) -> list[Part]:
    started = ago(run.started_at) if readable(run) else ""
    return [run.id, run.saga, status(run.status), started, brief(summary(run))]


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
    screen: Screen, run: Run, history: Sequence[Entry], advice: Sequence[Advice], *, full: bool
) -> None:
    """What matters most comes last, where the terminal leaves it in view."""
    screen.say((run.id, "bold"), "  ", status(run.status), *["  ", status("failing")] * run.failing)
    if not readable(run):
        return screen.paragraph(2, f"This run of {run.saga} cannot be read: {run.blocked}")
    facts: list[tuple[str, Part]] = [
        ("Saga", run.saga),
        ("Parent", run.parent or ""),
        ("Started", line(local(run.started_at), (f"  {ago(run.started_at)}", "dim"))),
        ("Updated", line(local(run.updated_at), (f"  {ago(run.updated_at)}", "dim"))),
        ("Input", brief(_value(run.input)) if run.input is not None else ""),
    ]
    screen.table([[(name, "dim"), fact] for name, fact in facts if fact], indent=2)
    if full:
        _everything(screen, run)
    _history(screen, history, full)
    _steps(screen, run)
    held = holds(run, history)
    _problems(screen, run, held, full)
    _pauses(screen, held)
    _owed(screen, run)
    show_advice(screen, advice)


def _everything(screen: Screen, run: Run) -> None:
    values = {"Input": run.input}
    values |= {f"Result of {name}": result for name, result in run.results.items()}
    texts = {title: _value(data, 2) for title, data in values.items() if data is not None}
    errors = [run.error, *(step.error for step in run.steps.values())]
    for number, error in enumerate(dict.fromkeys(e for e in errors if e and e.traceback), 1):
        texts[f"Traceback {number}, in {error.step}"] = error.traceback
    for title, text in texts.items():
        screen.heading(title)
        for row in safe_lines(text):
            screen.say("  ", row)


def _history(screen: Screen, history: Sequence[Entry], full: bool) -> None:
    shown = history if full else [e for e in history if not _routine(e)][-_RECENT:]
    if shown:
        screen.line()
        more = f"  {len(shown)} of {len(history)} entries; --full has all, and the tracebacks"
        screen.say(("History", "bold"), (more * (len(shown) < len(history)), "dim"))
        screen.table([entry_row(entry, results=full) for entry in shown], indent=2)


def _routine(entry: Entry) -> bool:
    return entry.step is not None and entry.kind.endswith(".started")


def _steps(screen: Screen, run: Run) -> None:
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
            word = ("stuck" if error.type in TROUBLES else usual, _STYLES["stuck"])
        rows.append([name, word, (attempts, "dim"), detail])
    if rows:
        screen.heading("Steps")
        screen.table(rows, indent=2)


def _problems(screen: Screen, run: Run, held: Sequence[Hold], full: bool) -> None:
    def told(error: RunError) -> str:
        return _error(error) if full else brief(_error(error))

    problems: list[tuple[str, str]] = []
    steps = run.steps.items()
    held_up = [("compensation", name, e) for name, step in steps if (e := step.compensation_error)]
    held_up += [("lookup", name, e) for name, step in steps if (e := step.lookup_error)]
    if (error := run.error) is not None and error not in [e for *_, e in held_up]:
        lead = "Rollback: " if error.step is None else f"{error.step} failed: "
        problems.append((lead, brief(error.message) if error.step is None else told(error)))
    explained = {hold.entry.step for hold in held if hold.trouble}
    for subject, name, error in held_up:
        if name not in explained:
            retried = "is failing" if run.failing else "is being retried"
            state = "is stuck" if run.steps[name].status == "stuck" else retried
            problems.append((f"The {subject} of {name} {state}: ", told(error)))
    if run.blocked:
        problems.append(("Blocked by: ", run.blocked if full else brief(run.blocked)))
    doubts = [problem for hold in held for problem in _doubt(run, hold)]
    problems += doubts[:_MOST_HOLDS]
    if problems:
        screen.heading("What went wrong")
    for lead, text in problems:
        screen.paragraph(2, (lead, "red"), text)
    if doubts[_MOST_HOLDS:]:
        screen.paragraph(2, f"{len(doubts) - _MOST_HOLDS:,} more show as these are dealt with.")
    if any(hold.trouble == "unknown" for hold in held):
        screen.paragraph(2, (CURES, "dim"))


def _doubt(run: Run, hold: Hold) -> Iterator[tuple[str, str]]:
    """What a person must find out, if anything."""
    what = named(hold)
    cause = f" ({brief(_error(hold.error))})" if hold.error and hold.error != run.error else ""
    if hold.trouble == "late":
        yield f"{what} succeeded after it had been undone: ", hold.question
    elif hold.trouble == "unknown":
        yield f"The outcome of {what} is unknown{cause}: ", hold.question
    elif hold.state == "unconfirmed":
        yield f"{what} is unconfirmed{cause * (not hold.child)}: ", hold.question
    elif hold.question:
        yield f"The outcome of {what} is unknown: ", hold.question


def _pauses(screen: Screen, held: Sequence[Hold]) -> None:
    paused = [hold for hold in held if hold.state == "settling" or hold.failing]
    if paused:
        screen.heading("What it waits for")
    for hold in paused[:_MOST_HOLDS]:
        when = local(hold.due) if hold.due else "a person's retry"
        if hold.failing:
            why = f"It has failed {hold.entry.attempt} times."
        else:
            why = "The step's request was given up, and is left that long to land."
        screen.paragraph(2, f"The {hold.subject} of {named(hold)} waits until {when}. {why}")


def _owed(screen: Screen, run: Run) -> None:
    if now := still_owed(run):
        screen.heading("Compensations still owed, in this order")
        screen.paragraph(2, (", ".join(now), "yellow"))
    elif run.status == "compensated" and not run.unconfirmed:
        screen.heading("No compensation is owed")
    rest = [name for name in run.owed if name not in now]
    if past_pivot(run) and run.status != "completed":
        screen.heading("It is past its pivot, so it can only go forward")
    elif rest and run.parent is None and (would := run.actions & {"cancel", "revert"}):
        screen.heading(f"A {min(would)} would {'also ' * bool(now)}undo, in this order")
        screen.paragraph(2, ", ".join(rest))


def show_advice(screen: Screen, advice: Sequence[Advice]) -> None:
    if advice:
        screen.heading("What you can do")
    for when, command in advice:
        screen.paragraph(2, f"{when}:")
        screen.print(f"    {escape(command)}", style="bold cyan", soft_wrap=True)
