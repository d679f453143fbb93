"""The ways in which an attempt at a message can end, other than in a success or an error."""

from axil.errors import AxilError

PATIENCE = 300.0
"""Seconds for which a message waits for another. A handler's default retries end well within it."""


class Unfit(AxilError):
    """No attempt could handle this message."""


class Undecided(Unfit):
    """A person must say whether it is to be handled. `mark` records that one has been asked."""

    def __init__(self, reason: str, mark: str) -> None:
        super().__init__(reason)
        self.mark = mark


class Early(AxilError):
    """It must wait for another message, which uses no attempt. The text is stored as its error."""


class Overtaken(AxilError):
    """Another worker has this message and its line, or will have after this one's drain."""
