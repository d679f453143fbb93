"""Where a graph's steps and edges go: left to right, and wrapped like text."""

from collections.abc import Sequence
from statistics import fmean

import attrs

WIDTH, HEIGHT = 184, 54
_ACROSS, _DOWN, _GUTTER, _MARGIN, _EDGE_HEIGHT, _BEND = 40, 14, 44, 22, 8, 10


@attrs.define(eq=False)
class LayoutCell:
    """A step's place in a column, or that of an edge from it which passes through the column."""

    step: int
    is_step: bool
    sources: list["LayoutCell"]
    x: float = 0
    y: float = 0

    @property
    def height(self) -> int:
        return HEIGHT if self.is_step else _EDGE_HEIGHT

    @property
    def middle(self) -> float:
        return self.y + self.height / 2


@attrs.frozen
class Layout:
    width: float
    height: float
    steps: list[LayoutCell]
    """The cells of the steps, in the graph's order."""
    lines: str
    arrows: str
    """`lines` and `arrows` are SVG path data."""


def lay_out(after: Sequence[Sequence[int]], across: int) -> Layout:
    """`after` has each step's dependencies. A row is `across` columns, if it can break there."""
    columns = _columns(after)
    lines: list[str] = []
    top, width, before = 4.0, 0.0, list[LayoutCell]()
    for row in _rows(columns, across):
        height = max(map(_height, row))
        for number, column in enumerate(row):
            column.sort(key=lambda slot: fmean([s.middle for s in slot.sources] or [0]))
            y = top + (height - _height(column)) / 2
            for slot in column:
                slot.x, slot.y = _MARGIN + number * (WIDTH + _ACROSS), y
                y += slot.height + _DOWN
            if before:
                lines += _join(before, column) if number else _wrap(before, column, top)
            before = column
        width = max(width, before[0].x + WIDTH + _MARGIN)
        top += height + _GUTTER
    steps = sorted((s for column in columns for s in column if s.is_step), key=lambda s: s.step)
    arrows = "".join(f"M{s.x:g} {s.middle:g}l-7 -4v8z" for s in steps if s.sources)
    return Layout(width, max(top - _GUTTER + 4, 0), steps, "".join(lines), arrows)


def _columns(after: Sequence[Sequence[int]]) -> list[list[LayoutCell]]:
    columns: list[list[LayoutCell]] = []
    depths: list[int] = []
    trails: list[list[LayoutCell]] = []  # Each step, and then the cells that its edges share.
    for step, sources in enumerate(after):
        depth = max((depths[source] + 1 for source in sources), default=0)
        for source in sources:
            trail = trails[source]
            while (reached := depths[source] + len(trail)) < depth:
                trail.append(LayoutCell(source, False, [trail[-1]]))
                columns[reached].append(trail[-1])
        slot = LayoutCell(
            step, True, [trails[source][depth - depths[source] - 1] for source in sources]
        )
        if depth == len(columns):
            columns.append([])
        columns[depth].append(slot)
        depths.append(depth)
        trails.append([slot])
    return columns


def _rows(columns: list[list[LayoutCell]], across: int) -> list[list[list[LayoutCell]]]:
    rows: list[list[list[LayoutCell]]] = []
    for column in columns:
        if not rows or (len(rows[-1]) >= across and _bundled(column)):
            rows.append([])
        rows[-1].append(column)
    return rows


def _bundled(column: list[LayoutCell]) -> bool:
    """Tell whether all cells have the same sources, so that one line can stand for all edges."""
    return len({frozenset(slot.sources) for slot in column}) == 1


def _height(column: list[LayoutCell]) -> float:
    return sum(slot.height + _DOWN for slot in column) - _DOWN


def _curve(x: float, y: float, to_x: float, to_y: float) -> str:
    half = (x + to_x) / 2
    return f"M{x:g} {y:g}C{half:g} {y:g} {half:g} {to_y:g} {to_x:g} {to_y:g}"


def _passing_edges(column: list[LayoutCell]) -> list[str]:
    return [f"M{slot.x:g} {slot.middle:g}h{WIDTH}" for slot in column if not slot.is_step]


def _join(before: list[LayoutCell], column: list[LayoutCell]) -> list[str]:
    left, right, sources = before[0].x + WIDTH, column[0].x, column[0].sources
    lines = [f"M{right - 6:g} {slot.middle:g}h6" for slot in column] + _passing_edges(column)
    if len(column) > 1 and len(sources) > 1 and _bundled(column):
        x, y = (left + right - 6) / 2, fmean(slot.middle for slot in column)
        lines += [_curve(left, source.middle, x, y) for source in sources]
        return lines + [_curve(x, y, right - 6, slot.middle) for slot in column]
    return lines + [
        _curve(left, source.middle, right - 6, slot.middle)
        for slot in column
        for source in slot.sources
    ]


def _wrap(before: list[LayoutCell], column: list[LayoutCell], top: float) -> list[str]:
    """Draw edges out to the right, back along the gutter above `top`, and in from the left."""
    left, y, r = before[0].x + WIDTH, top - _GUTTER / 2, _BEND
    lines = [
        f"M{left:g} {source.middle:g}h8q{r} 0 {r} {r}V{y - r:g}q0 {r} -{r} {r}"
        for source in column[0].sources
    ]
    lines.append(f"M{left + 8:g} {y:g}H{_MARGIN - 8}q-{r} 0 -{r} {r}")
    lines += [
        f"M{_MARGIN - 8 - r} {y + r:g}V{slot.middle - r:g}q0 {r} {r} {r}h8" for slot in column
    ]
    return lines + _passing_edges(column)
