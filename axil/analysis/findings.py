"""What `axil check` reports, and which of it has been silenced."""

import os
from collections.abc import Iterable
from typing import Any

import attrs

from axil.analysis.source import Location, Sources, spelling
from axil.declarations.values import closest
from axil.errors import ConfigurationError

CODES = (
    "invalid-definition",
    "duplicate-name",
    "wait-without-limit",
    "undo-needs-result",
    "undo-skipped",
    "undo-does-nothing",
    "undo-never-runs",
    "rejects-too-wide",
    "inbox-ttl",
    "no-inbox",
    "unhandled-event",
    "event-cycle",
    "unknown-code",
    "blocked-runs",
    "unknown-saga",
    "lost-handler",
)
SILENCEABLE = (*CODES, "undo-missed")
"""`undo-missed` is no longer reported, but a script or comment that names it must not fail."""


@attrs.frozen
class Finding:
    code: str
    file: str
    line: int
    subject: str
    """The name of the saga, service, handler or event, as `--ignore CODE:SUBJECT` takes it."""
    message: str
    fix: str
    step: str | None = None
    runs: int | None = None
    """How many unfinished runs it concerns."""
    run_ids: tuple[str, ...] = ()
    """The ids of the first few of those runs."""


class Findings:
    def __init__(self, ignore: Iterable[str] = ()) -> None:
        """`ignore` holds codes, each alone or as `CODE:SUBJECT`."""
        self.sources = Sources()
        self._found: dict[Finding, bool] = {}
        """Each finding, and whether it is silenced."""
        self._ignored = set()
        for given in ignore:
            codes, _, subject = given.partition(":")
            for code in map(spelling, codes.split(",")):
                if code not in SILENCEABLE:
                    raise ConfigurationError(unknown_code(code))
                self._ignored.add((code, subject.strip()))

    def add(
        self,
        code: str,
        at: Any,
        cls: type | None,
        subject: str,
        message: str,
        fix: str,
        **more: Any,
    ) -> None:
        """A comment at `at` (a function, a class or a location) or on `cls` may silence it."""
        place = at if isinstance(at, Location) else self.sources.place(at)
        comments = place.ignored | (self.sources.place(cls).ignored if cls else frozenset())
        finding = Finding(code, _short(place.file), place.line, subject, message, fix, **more)
        self._found[finding] = code in comments or bool(
            {(code, ""), (code, subject)} & self._ignored
        )

    @property
    def findings(self) -> list[Finding]:
        shown = (finding for finding, silenced in self._found.items() if not silenced)
        return sorted(shown, key=lambda finding: (finding.file, finding.line))

    @property
    def silenced(self) -> int:
        return sum(self._found.values())

    @property
    def failed(self) -> bool:
        return bool(self.findings)


def unknown_code(code: str) -> str:
    return f"No finding has the code {code!r}.{near(code, CODES)}"


def near(word: str, known: Iterable[str]) -> str:
    match = closest(word, known)
    return f" Did you mean {match!r}?" if match else ""


def _short(file: str) -> str:
    return os.path.relpath(file) if file.startswith(os.getcwd() + os.sep) else file
