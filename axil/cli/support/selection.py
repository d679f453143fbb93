"""Choosing runs and dead letters by filter, a page at a time."""

import functools
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, TypeVar

import attrs

from axil import BlockingRuntime, ConfigurationError, DeadLetter, Run
from axil.cli.support import parsing
from axil.cli.support.options import OptionGroup, option
from axil.core import arguments

T = TypeVar("T", Run, DeadLetter)

PAGE = 100

_filter = functools.partial(option, "Filter")
_WHEN = "this age (90m, 2h, '3 days') or date (2026-01-31, 2026-01-31T14:30Z)"


def _paged(read: Callable[..., Sequence[T]], after: str | None, size: int) -> Iterator[T]:
    while page := read(after=after, limit=size):
        yield from page
        if len(page) < size:
            return
        after = page[-1].id


@attrs.frozen
class _Filter(OptionGroup):
    older_than: Annotated[
        str | None,
        _filter("--older-than", "--until", metavar="WHEN", help=f"From before {_WHEN}."),
    ] = None
    newer_than: Annotated[
        str | None, _filter("--newer-than", "--since", metavar="WHEN", help="From after it.")
    ] = None

    def __attrs_post_init__(self) -> None:
        for name, given in attrs.asdict(self).items():
            # An unset shell variable must not widen a bulk action to everything.
            words = given if isinstance(given, list) else [given]
            if any(isinstance(word, str) and not word.strip(" ,") for word in words):
                raise ConfigurationError(f"--{name.replace('_', '-')} is empty.")
        before, after = self._span()
        if before and after and before <= after:
            raise ConfigurationError(
                f"Nothing is both older than {self.older_than} and newer than {self.newer_than}."
            )

    def __bool__(self) -> bool:
        return any(attrs.astuple(self))

    def _span(self) -> tuple[datetime | None, datetime | None]:
        now = datetime.now(UTC)
        return (
            parsing.moment(self.older_than, "--older-than", now) if self.older_than else None,
            parsing.moment(self.newer_than, "--newer-than", now) if self.newer_than else None,
        )


@attrs.frozen
class RunFilter(_Filter):
    status: Annotated[
        list[str] | None,
        _filter("--status", "-s", metavar="STATUS", help="One, or several with commas."),
    ] = None
    saga: Annotated[str | None, _filter(metavar="NAME", help="Runs of this saga.")] = None
    id_prefix: Annotated[str | None, _filter(metavar="TEXT", help="Ids that start so.")] = None
    blocked: Annotated[
        bool, _filter("--blocked", help="Runs that lack code or a key to go on.")
    ] = False
    unconfirmed: Annotated[
        bool, _filter("--unconfirmed", help="Runs with a failed step that was not undone.")
    ] = False
    failing: Annotated[
        bool, _filter("--failing", help="Runs whose compensation or lookup keeps failing.")
    ] = False

    @property
    def statuses(self) -> tuple[str, ...]:
        return arguments.statuses(" ".join(self.status or ()).replace(",", " ").split())

    def select(
        self, runtime: BlockingRuntime, after: str | None = None, size: int = PAGE
    ) -> Iterator[Run]:
        started_before, started_after = self._span()
        read = functools.partial(
            runtime.runs,
            saga=self.saga,
            status=self.statuses,
            started_before=started_before,
            started_after=started_after,
            blocked=self.blocked,
            unconfirmed=self.unconfirmed,
            failing=self.failing,
            id_prefix=self.id_prefix,
        )
        return _paged(read, after, size)

    def still_holds(self, run: Run) -> bool:
        """Tell whether the run still meets those conditions that can change over time."""
        return (
            run.status in (self.statuses or (run.status,))
            and bool(run.blocked) >= self.blocked
            and bool(run.unconfirmed) >= self.unconfirmed
            and run.failing >= self.failing
        )


@attrs.frozen
class LetterFilter(_Filter):
    handler: Annotated[str | None, _filter(metavar="NAME", help="Those of this handler.")] = None
    type: Annotated[str | None, _filter("--type", metavar="TYPE", help="Events of this type.")] = (
        None
    )
    app: Annotated[str | None, _filter(metavar="NAME", help="Those of this app.")] = None

    def select(self, runtime: BlockingRuntime, after: str | None = None) -> Iterator[DeadLetter]:
        before, since = self._span()
        read = functools.partial(runtime.dead_letters, handler=self.handler)
        return (
            letter
            for letter in _paged(read, after, PAGE)
            if self.type in (None, letter.type)
            and self.app in (None, letter.app)
            and (before is None or letter.at < before)
            and (since is None or letter.at >= since)
        )
