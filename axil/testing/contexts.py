"""A `Context` for calling a step as an ordinary method."""

from typing import Any

from axil.core.failures import failure_of
from axil.core.identity import idempotency_key, token_of
from axil.core.views import RunError
from axil.declarations import Context
from axil.machine import Call
from axil.machine.graph import DO, UNDO, Role


def context(
    *,
    run_id: str = "test-run",
    saga: str = "test-saga",
    step: str = "test-step",
    attempt: int = 1,
    error: BaseException | RunError | None = None,
    **fields: Any,
) -> Context:
    """Any field can be given. The key and the token follow from the names, as in a real run.

    With an `error`, which may be an exception, it is the context of a compensation. Without one,
    it suits a step or its lookup, whose `step_key` is its `idempotency_key`.
    """
    if isinstance(error, BaseException):
        error = RunError.of(failure_of(error, step))
    role: Role = UNDO if error else DO
    call = Call(0, 0, role, run_id, saga, step, b"", attempt, None, None, 0, 0, 0, 0)
    made = {"idempotency_key": idempotency_key(call), "token": token_of(call), "runtime": None}
    own_key = None if error else fields.get("idempotency_key")
    made["step_key"] = own_key or idempotency_key(call, of_step=True)
    return Context(
        run_id=run_id, saga=saga, step=step, attempt=attempt, error=error, **{**made, **fields}
    )
