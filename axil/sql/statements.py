"""Messaging's tables, and SQLAlchemy Core statements that are compiled once and run on any driver.

A statement is a function of the tables and of its values:

    sql(lambda t, n: select(t.messages.c.body).where(t.messages.c.n == n), 7)

The function is called once, with a bound parameter in place of each value, and the SQL is cached.
A list of values, or of rows, becomes a list of parameters, and is compiled once for each length.
"""

from collections.abc import Callable, Collection, Sequence
from itertools import chain
from typing import Any, TypeAlias

from sqlalchemy import (
    ClauseElement,
    TableClause,
    bindparam,
    column,
    literal_column,
    quoted_name,
    table,
)

from axil.sql.dialect import Dialect, Execute
from axil.sql.migrations import Rows

_ROWS_AT_A_TIME, _ITEMS_AT_A_TIME = 50, 512
_MAX_COMPILED = 2000
_compiled: dict[object, tuple[str, list[int], list[object]]] = {}
"""For each statement: its SQL, where each placeholder finds its value, and its constants."""


class Tables:
    def __init__(self, dialect: Dialect) -> None:
        schema = dialect.schema and quoted_name(dialect.schema, quote=True)

        def make(name: str, columns: str) -> TableClause:
            name = name if dialect.schema else dialect.prefix + name
            return table(name, *map(column, columns.split()), schema=schema)

        self.outbox = make("outbox", "n state type key body created app")
        self.subscriptions = make("subscriptions", "type queue since")
        self.messages = make("messages", "n line queue type key created attempts cuts error body")
        self.partitions = make("message_lines", "line queue due owner")
        self.receipts = make("marks", "id run store expires result")
        self.dead_letters = make("dead_letters", "n queue type key reason attempts at body")
        self.runs = make("runs", "id")
        self.now: Any = literal_column(dialect.now)
        self.identity: Any = literal_column(dialect.identity)
        self._insert = dialect.core()[1]

    def insert(self, into: TableClause, columns: str, *rows: Sequence[object]) -> Any:
        """Return an INSERT of the rows, to which an ON CONFLICT clause can be added."""
        values = [dict(zip(columns.split(), row, strict=True)) for row in rows]
        return self._insert(into).values(values)


Statement: TypeAlias = Callable[..., ClauseElement]


def compile_statement(
    dialect: Dialect, style: str, statement: Statement, *arguments: Any
) -> tuple[str, tuple[Any, ...]]:
    """Return the SQL and the values to send to a driver with this `paramstyle`."""
    values: list[Any] = []
    key: list[object] = [statement.__code__, dialect.identity, style]
    for argument in arguments:
        if type(argument) is list:
            key.append(len(argument))
            values += chain(*argument) if argument and isinstance(argument[0], tuple) else argument
        else:
            values.append(argument)
    if (found := _compiled.get(frozen := tuple(key))) is None:
        if len(_compiled) > _MAX_COMPILED:
            _compiled.clear()
        found = _compiled[frozen] = _compile(dialect, style, statement, arguments)
    text, positions, constants = found
    values += constants
    return text, tuple([values[position] for position in positions])


def _compile(
    dialect: Dialect, style: str, statement: Statement, arguments: Sequence[Any]
) -> tuple[str, list[int], list[object]]:
    assert statement.__closure__ is None, "A cached statement must take its values as arguments."
    positions: dict[str, int] = {}

    def parameter(value: Any) -> Any:
        if type(value) is list or isinstance(value, tuple):
            return [parameter(part) for part in value]
        name = f"v{len(positions)}"
        positions[name] = len(positions)
        return bindparam(name, None)

    built = statement(Tables(dialect), *map(parameter, arguments))
    compiled: Any = built.compile(dialect=dialect.core()[0](paramstyle=style))
    constants = {name: value for name, value in compiled.params.items() if name not in positions}
    positions |= {name: n for n, name in enumerate(constants, len(positions))}
    return str(compiled), [positions[name] for name in compiled.positiontup], [*constants.values()]


class Sql:
    """Runs statements in one open transaction."""

    def __init__(self, dialect: Dialect, style: str, execute: Execute) -> None:
        self.dialect, self.style, self.execute = dialect, style, execute

    def __call__(self, statement: Statement, *values: object) -> Rows:
        return self.execute(*compile_statement(self.dialect, self.style, statement, *values))

    def among(
        self, statement: Statement, items: Collection[object], *values: object
    ) -> list[Sequence[Any]]:
        """Run a statement whose first value is the list for an `IN`, unless the list is empty."""
        rows: list[Sequence[Any]] = []
        every = list(items)
        for start in range(0, len(every), _ITEMS_AT_A_TIME):
            batch = every[start : start + _ITEMS_AT_A_TIME]
            # Repeating the last item, by up to a quarter, leaves few lengths to compile.
            step = 1 << max(len(batch).bit_length() - 3, 0)
            rows += self(statement, batch + batch[-1:] * (-len(batch) % step), *values)
        return rows

    def insert(self, statement: Statement, rows: Sequence[tuple[object, ...]]) -> None:
        """Run a statement whose only value is a list of rows, unless the list is empty."""
        for start in range(0, len(rows), _ROWS_AT_A_TIME):
            self(statement, list(rows[start : start + _ROWS_AT_A_TIME]))

    def lock(self, name: str, *, wait: bool = True) -> bool:
        return self.dialect.lock(self.execute, name, wait=wait)
