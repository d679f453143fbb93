"""Groups the entries of a run's history into attempts, and lays them out on a timeline."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import accumulate, pairwise

import attrs

from axil.analysis.text import REMARKS
from axil.core.views import Entry

_OUTCOMES = {
    "completed",
    "item_completed",
    "failed",
    "retrying",
    "stuck",
    "interrupted",
    "waiting",
    "unknown",
}
_WORDS = {
    "item_completed": "completed",
    "retrying": "failed, to be retried",
    "succeeded_late": "succeeded late",
    "failed_late": "failed late",
    "unknown": "outcome unknown",
    "retried": "retry requested",
    "resolved": "resolved by hand",
}
_TONES = {
    "completed": {"completed", "item_completed", "answered", "reached"},
    "failed": {"failed", "retrying", "interrupted", "abandoned", "expired"},
    "stuck": {"stuck"},
    "waiting": {"waiting", "delayed"},
    "suspended": {"suspended", "succeeded_late", "failed_late", "unknown"},
    "compensated": {"compensated"},
    "compensating": {"compensating", "cancelled", "reverted"},
    "running": {"started", "resumed", "retried", "resolved"},
}
_TONE = {verb: tone for tone, verbs in _TONES.items() for verb in verbs}


@attrs.define
class TimelineLine:
    """An attempt from its start to its outcome, or an entry that stands alone."""

    start: datetime
    entry: Entry
    end: datetime | None = None
    left: float = 0.0
    width: float = 0.0

    @property
    def subject(self) -> str:
        return self.entry.kind.partition(".")[0]

    @property
    def words(self) -> str:
        verb = self.entry.kind.partition(".")[2]
        if self.subject in ("run", "checkpoint"):
            return f"{self.subject} {verb}"
        return "running" if verb == "started" else _WORDS.get(verb, verb)

    @property
    def detail(self) -> str | None:
        return self.entry.detail or (None if self.entry.error else REMARKS.get(self.entry.kind))

    @property
    def tone(self) -> str:
        tone = _TONE.get(self.entry.kind.partition(".")[2], "pending")
        return "compensated" if (self.subject, tone) == ("compensation", "completed") else tone


def lines_of(history: Sequence[Entry]) -> list[TimelineLine]:
    lines: list[TimelineLine] = []
    running: dict[tuple[str, str | None, int | None], TimelineLine] = {}
    for entry in history:
        subject, _, verb = entry.kind.partition(".")
        key = (subject, entry.step, entry.item)
        if (verb in _OUTCOMES or verb == "abandoned") and key in running:
            line = running.pop(key)
            line.entry, line.end = entry, entry.at
            continue
        lines.append(TimelineLine(entry.at, entry))
        if verb == "started" and entry.step is not None:
            running[key] = lines[-1]
    now = datetime.now(UTC)
    for line in running.values():
        line.end = max(now, line.start)
    return lines


def place(lines: Sequence[TimelineLine]) -> None:
    """Set the bars, in percent. Long gaps are shortened, or a night's wait would hide the rest."""
    moments = sorted({moment for line in lines for moment in (line.start, line.end) if moment})
    gaps = [(later - earlier).total_seconds() for earlier, later in pairwise(moments)]
    if not gaps:
        return
    longest = max(sorted(gaps)[(len(gaps) - 1) * 3 // 4] * 4, 0.5)
    offsets = [0.0, *accumulate(min(gap, longest) for gap in gaps)]
    at = {moment: 98 * x / offsets[-1] for moment, x in zip(moments, offsets, strict=True)}
    for line in lines:
        line.left, line.width = at[line.start], at[line.end or line.start] - at[line.start]
