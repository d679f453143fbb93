"""Reads a step's name and type from its method, for a process that has not been given its class."""

import inspect
from typing import Any

from axil.declarations.compiler import describe
from axil.declarations.functions import Function, title
from axil.declarations.hints import resolve
from axil.declarations.metadata import StepOptions, metadata_of
from axil.declarations.spec import StepSpec
from axil.errors import StepNotFound


def step_names(method: Function) -> tuple[str, ...]:
    """The step's name, and then its earlier ones."""
    options = _step_options(method)
    return (options.name or method.__name__, *options.was)


def item_result_type(method: Function) -> Any:
    """The type of the step's result, or of one item's."""
    options = _step_options(method)
    if options.saga is not None:
        last: StepSpec = describe(options.saga).steps[-1]
        while last.saga is not None:
            last = last.saga.steps[-1]
        return last.item_result_type
    if options.wait is not None:
        return options.wait.type
    returns = {"return": inspect.get_annotations(inspect.unwrap(method)).get("return", Any)}
    return resolve(method, returns, {}, [metadata_of(method)["scope"]], title(method))["return"]


def _step_options(method: Function) -> StepOptions:
    options = metadata_of(method).get("step")
    if options is None:
        raise StepNotFound(f"{title(method)} is not a step. Pass a @step method, or a step's name.")
    return options
