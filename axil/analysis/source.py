"""Where a class or method is written, and the comments that silence findings there."""

import ast
import inspect
import io
import re
import tokenize
from collections.abc import Iterator
from typing import Any

import attrs

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

_IGNORE = re.compile(r"#\s*axil\s*:\s*ignore\s*(?:\[([^\]]*)\])?", re.IGNORECASE)


@attrs.frozen
class Location:
    file: str
    line: int
    """The line of the `def` or `class` statement."""
    ignored: frozenset[str] = frozenset()
    """The codes that are silenced here."""
    node: Definition | None = attrs.field(default=None, eq=False)


class _SourceFile:
    def __init__(self, path: str) -> None:
        with tokenize.open(path) as file:
            text = file.read()
        self.definitions = {
            min([node.lineno, *(d.lineno for d in node.decorator_list)]): node
            for node in ast.walk(ast.parse(text))
            if isinstance(node, Definition)
        }
        """The definitions by their first line, which is a decorator's if they have one."""
        tokens = tokenize.generate_tokens(io.StringIO(text).readline)
        comments = [token for token in tokens if token.type == tokenize.COMMENT]
        self.lines = text.split("\n")
        self.comment_lines = {c.start[0] for c in comments if not c.line[: c.start[1]].strip()}
        self.ignores = {
            comment.start[0]: [spelling(code) for code in (found[1] or "").split(",")]
            for comment in comments
            if (found := _IGNORE.search(comment.string))
        }

    def ignored_at(self, first: int, node: Definition) -> frozenset[str]:
        """Collect the codes silenced above a definition, on its decorators or on its signature."""
        while first - 1 in self.comment_lines:
            first -= 1
        body = node.body[0]
        last = min([body.lineno, *(d.lineno for d in getattr(body, "decorator_list", ()))])
        if not self.lines[body.lineno - 1][: body.col_offset].strip():
            last -= 1  # The body has lines of its own, and so have the comments above it.
            while last in self.comment_lines:
                last -= 1
        lines = range(first, max(last, node.lineno) + 1)
        return frozenset(code for line in lines for code in self.ignores.get(line, ()))


def spelling(code: str) -> str:
    return code.strip().lower().replace("_", "-")


class Sources:
    """Finds definitions in their source files, and reads each file only once."""

    def __init__(self) -> None:
        self._files: dict[str, _SourceFile] = {}
        self._classes: dict[type, int] = {}

    def place(self, target: Any) -> Location:
        """Locate a class or a function. If its source is missing, the location is rough."""
        target, path, first = inspect.unwrap(target), "<unknown>", 1
        try:
            path = inspect.getsourcefile(target) or inspect.getfile(target)
            if path not in self._files:
                self._files[path] = _SourceFile(path)
            first = self._first_line(target)
        except (OSError, TypeError, SyntaxError):
            return Location(path, first)
        file = self._files[path]
        if (node := file.definitions.get(first)) is None:
            return Location(path, first)
        return Location(path, node.lineno, file.ignored_at(first, node), node)

    def _first_line(self, target: Any) -> int:
        if not isinstance(target, type):
            return int(target.__code__.co_firstlineno)
        if target not in self._classes:
            self._classes[target] = inspect.findsource(target)[1] + 1
        return self._classes[target]

    def ignores(self) -> Iterator[tuple[Location, str]]:
        """Yield every code that a comment names, in the files that have been read."""
        for path, file in self._files.items():
            for line, codes in file.ignores.items():
                yield from ((Location(path, line), code) for code in codes)
