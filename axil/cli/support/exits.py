"""How a command fails: its exit code and its message."""

import re
from enum import IntEnum

from axil import errors


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    NOT_FOUND = 3
    REFUSED = 4
    UNAVAILABLE = 5
    COMPENSATED = 6
    NEEDS_A_PERSON = 7
    TIMED_OUT = 8
    # As a shell reports SIGINT and SIGPIPE.
    INTERRUPTED = 130
    PIPE_CLOSED = 141


_CODES: dict[type, ExitCode] = {
    errors.ConfigurationError: ExitCode.BAD_INPUT,
    errors.DefinitionError: ExitCode.BAD_INPUT,
    errors.PayloadError: ExitCode.BAD_INPUT,
    errors.RunNotFound: ExitCode.NOT_FOUND,
    errors.StepNotFound: ExitCode.NOT_FOUND,
    errors.DeadLetterNotFound: ExitCode.NOT_FOUND,
    errors.InvalidState: ExitCode.REFUSED,
    errors.Conflict: ExitCode.REFUSED,
    errors.Blocked: ExitCode.REFUSED,
    errors.Unsupported: ExitCode.REFUSED,
    errors.StoreError: ExitCode.UNAVAILABLE,
}


def code_of(error: BaseException) -> ExitCode:
    return next((_CODES[cls] for cls in type(error).__mro__ if cls in _CODES), ExitCode.FAILED)


_OPTIONS = {
    "happened=True": "--happened",
    "happened=False": "--not-happened",
    "compensation=True": "--compensation",
    "connect once without create=False": "run `axil migrate`",
    'connect(..., database="postgresql://...")': "--database postgresql://db/shop",
    "Connect without create=False": "Run `axil migrate`",
    "retry_step()": "`axil runs retry`",
    "with resolve()": "with `axil runs resolve`",
    **{f"{name}=": f"--{name}" for name in ("result", "item", "token", "database", "app")},
    **{f"{name}()": f"`axil runs {name}`" for name in ("cancel", "revert", "resume")},
}
_SPELLINGS = re.compile(rf"(?<= )({'|'.join(map(re.escape, _OPTIONS))})(?=[ .,;]|$)")


def in_options(message: str) -> str:
    """Rewrite a message of the Python API so that it names options instead of arguments."""
    return _SPELLINGS.sub(lambda found: _OPTIONS[found[0]], message)
