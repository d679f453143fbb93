"""Every exception that axil raises, and the one that steps raise to refuse."""

from collections.abc import Mapping
from typing import Any


class AxilError(Exception):
    """The base of axil's errors."""


class DefinitionError(AxilError):
    """A saga or service class is declared wrongly."""


class ConfigurationError(AxilError, ValueError):
    """A URL, an option or an argument cannot be used."""


class PayloadError(AxilError):
    """A value cannot be stored, or does not fit its declared type."""


class Conflict(AxilError):
    """The run id is taken by another saga or another input."""


class RunNotFound(AxilError, LookupError):
    """No run has this id."""


class DeadLetterNotFound(AxilError, LookupError):
    """No dead letter has this id."""


class InvalidState(AxilError):
    """The call does not fit the state that the run is in."""


class StepNotFound(InvalidState, LookupError):
    """The run has no such step."""


class NotConnected(AxilError):
    """The runtime is not open."""


class Unsupported(AxilError):
    """This runtime cannot honour the feature."""


class StoreError(AxilError):
    """The store could not be opened, read or written."""


class Blocked(AxilError):
    """This process lacks the code or the key that a run needs."""


class Reject(AxilError):
    """Raised by a step to say that nothing happened. It is neither retried nor compensated.

    `details` is plain data, such as a decline code. It is kept in `run.error.details`.
    """

    details: Mapping[str, Any] | None = None

    def __init__(self, *args: object, details: Mapping[str, Any] | None = None) -> None:
        super().__init__(*args)
        if details is not None:
            self.details = details


class StepError(AxilError):
    """Stands in for an exception that a step raised in another process."""


class SagaFailed(AxilError):
    """The run came to rest without completing. `run` is its `Run`."""

    def __init__(self, message: str, run: Any = None) -> None:
        super().__init__(message)
        self.run = run
