"""The checks for steps whose outcome can be unknown, such as after a timeout."""

import ast
import re
from collections.abc import Iterator

from axil.analysis.findings import Findings
from axil.analysis.none_handling import gives_up_on_none
from axil.core.failures import is_refusal
from axil.declarations import CompensationSpec, SagaSpec, StepSpec
from axil.declarations.compatibility import show
from axil.declarations.functions import title
from axil.declarations.members import class_metadata

_NO_ANSWER = (TimeoutError, ConnectionError, ExceptionGroup)
# Clients of HTTP and of databases have classes of their own, which only their names give away.
_NO_ANSWER_NAMES = re.compile(
    r"(Timeout|TimedOut|DeadlineExceeded|Connection(Error|Closed)|Disconnected)(Error|Exception)?$"
    r"|^(HTTP|HTTPStatus|ClientResponse|Read|Write|RemoteProtocol|Operational)Error$"
)
_NEVER_SENT_NAMES = re.compile(r"ConnectionRefused|Connect(ion)?Timeout|PoolTimeout")


def check_compensation(saga: SagaSpec, step: StepSpec, report: Findings) -> None:
    """Check the compensation of a step that a rollback can reach."""
    undo = step.compensation
    if undo is None or step.lookup:
        return
    where = f"step {step.name!r} of {saga.name!r}"
    own = next((p.name for p in undo.parameters if p.step == step.name), None)
    # A transaction's mark settles what its body did, but not what became of its request.
    doubt = step.wait or (step.timeout is not None and not step.transaction)
    if undo.requires_result and doubt:
        code = "undo-needs-result"
        message = (
            f"If {where} {'is never answered' if step.wait else 'times out'}, the run is "
            f"stuck, since {undo.method}() requires the result."
        )
    elif step.transaction:
        return
    elif not undo.copes:
        code = "undo-skipped"
        message = (
            f"If {where} raises an error that is no refusal, it may have taken effect. "
            f"Then {undo.method}() is not run, and the run is stuck."
        )
    elif own and undo.takes_result and _gives_up(undo, own, report):
        code = "undo-does-nothing"
        message = (
            f"{undo.method}() does nothing when `{own}` is None, which is when {where} may have "
            "taken effect. The run then counts as undone, with the effect left behind."
        )
    else:
        return
    by_key = f"make {undo.method}() undo by ctx.step_key"
    if own and undo.takes_result:
        by_key += f" in place of `{own}`"
    fix = (
        f"Add a @lookup({step.method}) that returns {_result(step)} or raises Reject. "
        f"Or {by_key}{', with always=True' * (not undo.always)}."
    )
    report.add(code, undo.function, saga.cls, saga.name, message, fix, step=step.name)


def _result(step: StepSpec) -> str:
    name = show(step.item_result_type)
    return "if it took effect," if name in ("None", "Any") else f"the {name} that it finds,"


def _gives_up(undo: CompensationSpec, result: str, report: Findings) -> bool:
    node = report.sources.place(undo.function).node
    return isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and gives_up_on_none(
        node, result
    )


def check_rejects(saga: SagaSpec, report: Findings) -> None:
    default = class_metadata(saga.cls)["saga"].rejects
    # A transaction that raises has rolled back, and the body of a child's step has no effect.
    for step in (step for step in saga.steps if not (step.transaction or step.saga)):
        hidden = [(rule, name) for rule in step.rejects if (name := _hidden_by(rule))]
        if not hidden:
            continue
        (rule, name), own = hidden[0], step.rejects is not default
        where = f"Step {step.name!r} of {saga.name!r}" if own else f"The saga {saga.name!r}"
        given = title(rule) if isinstance(rule, type) else "a function"
        report.add(
            "rejects-too-wide",
            step.function if own else saga.cls,
            saga.cls,
            saga.name,
            f"{where} has {given} in rejects=, so {name} counts as a refusal, though it can come "
            "after the effect. That effect would be neither looked up nor undone.",
            "List only errors by which the other side says no, such as a declined card, or give "
            "a function that tells them by their status. Leave the rest to a @lookup.",
            step=step.name if own else None,
        )


def _hidden_by(rule: object) -> str | None:
    """Name an error that leaves the outcome unknown, but that this `rejects=` rule matches."""
    if not isinstance(rule, type):
        assert callable(rule)
        samples = (TimeoutError(), ConnectionResetError())
        return next((type(e).__name__ for e in samples if is_refusal(e, (rule,))), None)
    matched = [*(cls for cls in _NO_ANSWER if issubclass(cls, rule)), *_family(rule)]
    return next((cls.__name__ for cls in matched if _means_no_answer(cls)), None)


def _family(cls: type[object]) -> Iterator[type]:
    """Yield a class and its subclasses in its own package. Others depend on what is imported."""
    yield cls
    for subclass in cls.__subclasses__():
        if subclass.__module__.partition(".")[0] == cls.__module__.partition(".")[0]:
            yield from _family(subclass)


def _means_no_answer(cls: type) -> bool:
    if _NEVER_SENT_NAMES.search(cls.__name__):
        return False
    return issubclass(cls, _NO_ANSWER) or bool(_NO_ANSWER_NAMES.search(cls.__name__))
