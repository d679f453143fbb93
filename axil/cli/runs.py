"""`axil runs` reads, starts and controls runs."""

import sys
from contextlib import redirect_stdout
from datetime import timedelta
from typing import Annotated

import anyio
import typer

from axil import ConfigurationError, InvalidState, RunStatus
from axil.analysis.diagnosis import FLAGS, readable
from axil.analysis.importing import load
from axil.cli.support import json_output, output, pages, parsing
from axil.cli.support.bulk import BulkOptions
from axil.cli.support.control import control, follow
from axil.cli.support.exits import ExitCode
from axil.cli.support.options import After, AsJson, Every, Limit, StoreOptions, command
from axil.cli.support.selection import PAGE, RunFilter
from axil.cli.support.suggestions import PLACEHOLDERS, suggest_commands
from axil.codec import Codec
from axil.declarations import describe_saga, is_saga

commands = typer.Typer()
runs = typer.Typer(help="Read, start and steer runs.", no_args_is_help=True)
commands.add_typer(runs, name="runs")

_JSON = "JSON, @file, or - for standard input."

Id = Annotated[str, typer.Argument(metavar="ID", help="The run's id.")]
Ids = Annotated[
    list[str] | None, typer.Argument(metavar="ID", help="Run ids. Or choose runs by filter.")
]
Step = Annotated[str, typer.Argument(metavar="STEP", help="The step's name.")]
Item = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="Which item of the step, from 0.")
]
Result = Annotated[str | None, typer.Option(metavar="JSON", help=f"The step's result: {_JSON}")]
Token = Annotated[
    str | None,
    typer.Option("--token", metavar="TOKEN", help="Of the wait, as `runs show` gives it."),
]
OfCompensation = Annotated[
    bool, typer.Option("--compensation", help="It is about the step's compensation.")
]
Timeout = Annotated[
    str | None, typer.Option(metavar="AGE", help="Stop waiting after this long, such as 30s.")
]


@command(runs, "list")
def list_(
    where: RunFilter,
    store: StoreOptions,
    limit: Limit = 50,
    after: After = None,
    every: Every = False,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first."""
    with store.connect() as runtime:
        found = where.select(runtime, after, PAGE if every else min(limit + 1, PAGE))
        pages.show_list("run", found, None if every else limit, as_json)


@command(runs)
def count(
    store: StoreOptions,
    saga: Annotated[str | None, typer.Option(metavar="NAME", help="Only this saga's.")] = None,
    as_json: AsJson = False,
) -> None:
    """Count runs by status, and those that are blocked, unconfirmed or failing."""
    with store.connect() as runtime:
        found = runtime.counts(saga)
    counts = {str(key): found.get(key, 0) for key in (*RunStatus, *FLAGS)}
    if as_json:
        return output.print_json(counts)
    output.Terminal().table([pages.status(key), f"{n:>9,}"] for key, n in counts.items())


@command(runs)
def show(
    id: Id,
    store: StoreOptions,
    full: Annotated[
        bool, typer.Option("--full", help="Add whole values, tracebacks and the whole history.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show what happened to a run, what it owes, and the commands that would fix it."""
    with store.connect() as runtime:
        run = runtime.get(id)
        history = runtime.history(id) if readable(run) else []
        suggestions = suggest_commands(runtime, store, run, history)
    if not as_json:
        return pages.show_run(output.Terminal(), run, history, suggestions, full=full)
    entries, hints = (
        [json_output.entry(entry) for entry in history],
        [a._asdict() for a in suggestions],
    )
    output.print_json(json_output.details(run) | {"history": entries, "advice": hints})


@command(runs)
def watch(
    store: StoreOptions,
    id: Annotated[
        str | None, typer.Argument(metavar="ID", help="Without one, all runs from now on.")
    ] = None,
    saga: Annotated[str | None, typer.Option(metavar="NAME", help="Only this saga's.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, an entry a line.")] = False,
) -> None:
    """Print a run's history as it happens, until it is completed or compensated."""

    async def main() -> None:
        terminal, widths = output.Terminal(), [0, len("compensation.completed"), 18]
        async with store.connect() as runtime, runtime.subscribe(id, saga=saga) as entries:
            async for entry in entries:
                if as_json:
                    output.print_json(json_output.entry(entry), indent=0)
                else:
                    row = pages.entry_row(entry)
                    row[3:3] = [] if id else [entry.run_id]
                    terminal.table([row], widths=widths)

    anyio.run(main)


@command(runs)
def wait(id: Id, store: StoreOptions, timeout: Timeout = None, as_json: AsJson = False) -> None:
    """Wait until a run rests, and show it. The exit code says how it ended."""
    _wait(store, id, _limit(timeout), as_json)


def _limit(timeout: str | None) -> timedelta | None:
    return None if timeout is None else parsing.age(timeout, "--timeout")


def _wait(store: StoreOptions, id: str, limit: timedelta | None, as_json: bool) -> None:
    codes = {"completed": ExitCode.OK, "compensated": ExitCode.COMPENSATED}
    with store.connect() as runtime:
        try:
            code = codes.get(runtime.wait(id, timeout=limit).status, ExitCode.NEEDS_A_PERSON)
        except TimeoutError:
            code = ExitCode.TIMED_OUT
    show(id, store, as_json=as_json)
    if code is ExitCode.TIMED_OUT:
        typer.echo("axil: The wait timed out, and the run goes on. Is a worker up?", err=True)
    raise typer.Exit(code)


@command(runs)
def start(
    saga: Annotated[str, typer.Argument(metavar="MODULE:CLASS", help="The saga.")],
    store: StoreOptions,
    data: Annotated[str | None, typer.Argument(metavar="INPUT", help=_JSON)] = None,
    input: Annotated[str | None, typer.Option(metavar="JSON", help="The same as INPUT.")] = None,
    id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="With one, a repeat is harmless.")
    ] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Go on as `runs wait` does.")] = False,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Store a new run for a worker, and print its id."""
    given, limit = _one("the input", data, input), _limit(timeout)
    with redirect_stdout(sys.stderr):  # What a module prints must not pass for the id.
        cls = load(saga)
    if not (isinstance(cls, type) and is_saga(cls)):
        raise ConfigurationError(f"{saga} is not a class with @saga.")
    spec = describe_saga(cls)
    what = f"the input of saga {spec.name!r}"
    value = None if given is None else parsing.value(given, what)
    if spec.input_name is not None:
        if given is None:
            raise ConfigurationError(f"Saga {spec.name!r} takes an input. Give it as {_JSON}")
        codec = Codec(spec.input_type)
        value = codec.decode(codec.coerce(value, what), what)
    with store.connect(create=True) as runtime:
        id = runtime.start(cls, value, id=id)
    if wait or limit is not None:
        _wait(store, id, limit, as_json)
    elif as_json:
        output.print_json({"id": id})
    else:
        output.Terminal().say(id)


def _one(what: str, argument: str | None, option: str | None) -> str | None:
    if argument is not None and option is not None:
        raise ConfigurationError(f"Give {what} once.")
    return option if argument is None else argument


def _add_control(verb: str, summary: str) -> None:
    @command(runs, verb, help=summary)
    def send(
        where: RunFilter,
        bulk: BulkOptions,
        store: StoreOptions,
        ids: Ids = None,
        as_json: AsJson = False,
    ) -> None:
        control(verb, ids or [], where, bulk, store, as_json)


_add_control("cancel", "Roll back unfinished runs.")
_add_control("revert", "Roll back completed runs.")
_add_control("resume", "Retry what is stuck, or go on from a checkpoint.")


@command(runs)
def retry(
    where: RunFilter,
    bulk: BulkOptions,
    store: StoreOptions,
    id: Annotated[str | None, typer.Argument(metavar="ID", help="Or a filter.")] = None,
    name: Annotated[str | None, typer.Argument(metavar="STEP", help="The step's name.")] = None,
    step: Annotated[
        str | None, typer.Option(metavar="NAME", help="The same as STEP, for use with a filter.")
    ] = None,
    item: Item = None,
    as_json: AsJson = False,
) -> None:
    """Try now a step, lookup or compensation that is backing off, held, waiting or stuck."""
    if (step := _one("the step", name, step)) is None:
        raise ConfigurationError("Name the step: `retry ID STEP`, or --step with a filter.")
    control("retry", [] if id is None else [id], where, bulk, store, as_json, step, item)


@command(runs)
def resolve(
    id: Id,
    step: Step,
    store: StoreOptions,
    words: Annotated[str | None, typer.Argument(metavar="NOTE", help="As --note.")] = None,
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What you found or did, for the history.")
    ] = None,
    happened: Annotated[
        bool | None,
        typer.Option(
            "--happened/--not-happened",
            help="Whether it took effect. Where that is unknown, a note alone is refused.",
        ),
    ] = None,
    result: Result = None,
    compensation: OfCompensation = False,
    item: Item = None,
    as_json: AsJson = False,
) -> None:
    """Record what you found or did about a stuck or unconfirmed step, and go on."""
    value = ... if result is None else parsing.value(result, "--result")
    note = _own_words("--note", words, note)
    with store.connect() as runtime:
        runtime.resolve(
            id, step, note, happened=happened, result=value, item=item, compensation=compensation
        )
    _done("resolve", f"Resolved {step} of {id}.", store, id, as_json)


@command(runs)
def complete(
    id: Id,
    step: Step,
    store: StoreOptions,
    data: Annotated[str | None, typer.Argument(metavar="RESULT", help="As --result.")] = None,
    result: Result = None,
    compensation: OfCompensation = False,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Answer a waiting step with its result."""
    given = _one("the result", data, result)
    value = None if given is None else parsing.value(given, "the result")
    with store.connect() as runtime:
        if not runtime.complete_step(id, step, value, compensation=compensation, token=token):
            raise InvalidState(
                f"Step {step!r} was already answered or given up. If it was given up or failed, "
                "this counts as a late success, which is undone. See: "
                + store.command_line("runs show", id)
            )
    _done("complete", f"Completed {step} of {id}.", store, id, as_json)


@command(runs)
def fail(
    id: Id,
    step: Step,
    store: StoreOptions,
    words: Annotated[str | None, typer.Argument(metavar="REASON", help="As --reason.")] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why it was refused.")] = None,
    compensation: OfCompensation = False,
    token: Token = None,
    as_json: AsJson = False,
) -> None:
    """Answer a waiting step with a refusal, which says that nothing happened."""
    reason = _own_words("--reason", words, reason)
    with store.connect() as runtime:
        if not runtime.fail_step(id, step, reason, compensation=compensation, token=token):
            raise InvalidState(f"Step {step!r} was already answered or given up. Nothing changed.")
    _done("fail", f"Failed {step} of {id}.", store, id, as_json)


def _own_words(option: str, *given: str | None) -> str:
    """Refuse a placeholder, so that pasting a suggestion cannot write off a compensation."""
    text = _one(option, *given) or ""
    if not text.strip() or text in PLACEHOLDERS:
        raise ConfigurationError(f"Give {option} in your own words. It stays in the run's history.")
    return text


def _done(action: str, said: str, store: StoreOptions, id: str, as_json: bool) -> None:
    if as_json:
        output.print_json({"action": action, "id": id})
    else:
        output.Terminal().say(f"{said} {follow(store, id)}")
