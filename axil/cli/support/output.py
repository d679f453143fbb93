"""Everything that the commands print. No string is ever read as markup."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NoReturn

import msgspec
import typer
from rich.console import Console
from rich.text import Text

from axil.analysis.text import escape, redact
from axil.cli.support.exits import ExitCode

Part = str | tuple[str, str] | Text
"""Text, which may come with a style."""

_BEYOND_ASCII = re.compile(r"[^\x00-~]+")


def safe(text: str) -> str:
    return escape(redact(text))


def safe_lines(text: str) -> list[str]:
    return [escape(line.removesuffix("\r")) for line in redact(text).rstrip("\n").split("\n")]


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _pipe_closed() -> NoReturn:
    # Python flushes once more at exit, and would complain then.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    raise typer.Exit(ExitCode.PIPE_CLOSED)


class Terminal(Console):
    def __init__(self, *, stderr: bool = False) -> None:
        super().__init__(stderr=stderr, markup=False, emoji=False, highlight=False)

    def on_broken_pipe(self) -> None:
        self.quiet = True
        _pipe_closed()

    def say(self, *parts: Part) -> None:
        """Print one line. Only the terminal wraps it, so that it can be copied whole."""
        self.print(line(*parts), soft_wrap=True)

    def paragraph(self, indent: int, *parts: Part) -> None:
        text = line(*parts)
        for row in text.wrap(self, max(self.width - indent, 20)) if self.is_terminal else [text]:
            row.rstrip()
            self.say(" " * indent, row)

    def heading(self, title: str) -> None:
        self.line()
        self.say((title, "bold"))

    def section(self, title: str, text: str) -> None:
        self.heading(title)
        for row in safe_lines(text):
            self.say("  ", row)

    def table(
        self, rows: Iterable[Sequence[Part]], indent: int = 0, widths: list[int] | None = None
    ) -> None:
        """Print rows, cutting only the last column. `widths` keeps several tables aligned."""
        cells = [[line(cell) for cell in row] for row in rows]
        widths = [] if widths is None else widths
        for row in cells:
            widths += [0] * (len(row) - len(widths))
            for column, cell in enumerate(row):
                widths[column] = max(widths[column], cell.cell_len)
        lines = []
        for *first, last in cells:
            text = Text(" " * indent)
            for cell, width in zip(first, widths, strict=False):
                text.append(cell).append(" " * (width - cell.cell_len + 2 * bool(width)))
            if self.is_terminal:
                last.truncate(max(self.width - text.cell_len, 12), overflow="ellipsis")
            text.append(last).rstrip()
            lines.append(text)
        if lines:
            self.print(Text("\n").join(lines), soft_wrap=True)


def line(*parts: Part) -> Text:
    text = Text()
    for part in parts:
        if isinstance(part, Text):
            text.append(part)
        else:
            words, style = (part, "") if isinstance(part, str) else part
            text.append(safe(words), style)
    return text


def header(*names: str) -> list[Part]:
    return [(name, "dim") for name in names]


def local(at: datetime) -> str:
    return at.astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def _write(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        _pipe_closed()


def _json(data: Any, indent: int) -> str:
    """Encode JSON in ASCII, so that it holds no control character and suits any locale."""
    text = msgspec.json.format(msgspec.json.encode(data), indent=indent).decode()
    return _BEYOND_ASCII.sub(lambda found: json.dumps(found[0])[1:-1], text)


def print_json(data: Any, *, indent: int = 2) -> None:
    _write(_json(data, indent) + "\n")


def print_json_array(items: Iterable[Any]) -> None:
    """Print a JSON array while its items arrive, with one item on each line."""
    count = 0
    for count, item in enumerate(items, 1):
        _write(("[\n  " if count == 1 else ",\n  ") + _json(item, 0))
    _write("\n]\n" if count else "[]\n")
