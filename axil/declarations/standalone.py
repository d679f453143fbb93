"""What a step's method says of itself, for a process that has not been given its class."""

import inspect
from typing import Any

from axil.declarations.compiler import describe
from axil.declarations.functions import Function, title
from axil.declarations.hints import resolve
from axil.declarations.marks import StepMark, marks_of
from axil.declarations.spec import StepSpec
from axil.errors import StepNotFound


def step_names(method: Function) -> tuple[str, ...]:
    """The step's name, and then its earlier ones."""
    mark = _mark(method)
    return (mark.name or method.__name__, *mark.was)


def item_result_type(method: Function) -> Any:
    """The type of the step's result, or of one item's."""
    mark = _mark(method)
    if mark.saga is not None:
        last: StepSpec = describe(mark.saga).steps[-1]
        while last.saga is not None:
            last = last.saga.steps[-1]
        return last.item_result_type
    if mark.wait is not None:
        return mark.wait.type
    returns = {"return": inspect.get_annotations(inspect.unwrap(method)).get("return", Any)}
    return resolve(method, returns, {}, [marks_of(method)["scope"]], title(method))["return"]


def _mark(method: Function) -> StepMark:
    mark = marks_of(method).get("step")
    if mark is None:
        raise StepNotFound(f"{title(method)} is not a step. Pass a @step method, or a step's name.")
    return mark
