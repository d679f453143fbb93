"""The two annotations that ask for something other than the run's input."""

from typing import Any

import attrs

from axil.declarations.values import label


@attrs.frozen(kw_only=True)
class Context:
    """What a parameter annotated `Context` is told about the attempt that it is part of."""

    run_id: str
    saga: str
    step: str
    attempt: int
    """Counts from 1."""
    idempotency_key: str
    """The same across attempts, crashes and workers. Pass it to the service that is called."""
    step_key: str = ""
    """The `idempotency_key` of the step itself, by which a lookup or an undo finds the effect."""
    token: str
    """Names this execution of the step, for whoever answers its wait."""
    runtime: Any = attrs.field(repr=False)
    error: Any = None
    """In a compensation, the error that started the rollback. In a lookup, the attempt's."""
    request: Any = None
    """In the compensation or lookup of a waiting step, what the step's body returned."""


def _step_name(value: str) -> str:
    return label(value, "The step's name in Result(...)")


@attrs.frozen
class Result:
    """`Annotated[T, Result("step-name")]` asks for that step's result, under any name."""

    step: str = attrs.field(converter=_step_name)
