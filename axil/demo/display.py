"""Prints the demo. The words carry the meaning, so the output also reads without colour."""

from collections.abc import Iterable

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from axil import Entry, describe
from axil.demo.shop import Checkout, Ledger, ShopOrder

_WIDEST = 78
_ROOMY = 56
"""In fewer columns, a line's detail goes under its subject."""
_COLOURS = {"completed": "green", "compensated": "yellow"}


class Display:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._width = min(console.width, _WIDEST)

    def _print(self, content: RenderableType, above: int = 0, indent: int = 0) -> None:
        self._console.print(
            Padding(content, (above, 0, 0, indent), expand=False), width=self._width
        )

    def opening(self) -> None:
        steps = " > ".join(step.name for step in describe(Checkout).steps)
        self._print(Text.assemble(("axil demo", "bold"), ": one saga, three runs, on SQLite"), 1)
        self._print(Text(steps, "dim"))

    def heading(self, number: int, title: str) -> None:
        self._print(Text(f"{number}. {title}", "bold cyan"), 1)

    def line(self, verb: str, colour: str, subject: str, detail: str = "") -> None:
        grid = Table.grid(Column(width=9), Column(overflow="fold"))
        word, note = Text(verb, f"bold {colour}"), Text(detail, "dim")
        if self._width >= _ROOMY:
            grid.columns[1].width = 19
            grid.add_row(word, Text(subject), note)
        else:
            grid.add_row(word, Text("\n").join(text for text in (Text(subject), note) if text))
        self._print(grid, indent=3)

    def entry(self, entry: Entry) -> None:
        step = entry.step or ""
        match entry.kind:
            case "step.completed":
                self.line("done", "green", step, entry.result)
            case "step.failed" if entry.error:
                self.line("refused", "red", step, entry.error.message)
            case "step.interrupted":
                self.line("unknown", "magenta", step, f"cut off when {entry.detail}")
            case "lookup.completed" if entry.error is None:
                self.line("found", "magenta", step, "by its lookup, so no second charge")
            case "compensation.completed":
                self.line("undone", "yellow", step, "by its compensation")
            case "run.completed" | "run.compensated":
                status = entry.kind.removeprefix("run.")
                self._print(Text(f"{entry.run_id} is {status}", _COLOURS[status]), indent=3)

    def closing(self, ledger: Ledger, orders: Iterable[ShopOrder]) -> None:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        table.add_column("Run")
        for head in ("Books", "Charged", "Orders"):
            table.add_column(head, justify="right")
        for order in orders:
            holds, charges, placed = (ledger.count(order, k) for k in ("hold", "charge", "order"))
            table.add_row(
                order.id, f"{holds * order.books}", f"${charges * order.dollars}", f"{placed}"
            )
        self._print(Text("What the warehouse, the bank and the shop now hold", "bold cyan"), 1)
        self._print(table, indent=3)
        self._print(Text("Write your own: docs/tutorial.md", "dim"), 1)
