"""Decides what fills each parameter, and checks that the types agree."""

import functools
import inspect
import operator
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from axil.declarations import compatibility as types
from axil.declarations.context import Context, Result
from axil.declarations.outline import Outline
from axil.declarations.signatures import Signature
from axil.declarations.spec import ParameterSpec, StepSpec
from axil.declarations.values import closest, suggest
from axil.errors import DefinitionError


def _without_results(annotation: Any) -> tuple[Any, list[str]]:
    """Take `Result(...)` out of an annotation, and give the steps that it named."""
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        inner, steps = _without_results(args[0])
        rest = [extra for extra in args[1:] if not isinstance(extra, Result)]
        steps += [extra.step for extra in args[1:] if isinstance(extra, Result)]
        return (Annotated[(inner, *rest)] if rest else inner), steps
    if origin in (Union, UnionType):
        parts = [_without_results(arg) for arg in args]
        if steps := [step for _, found in parts for step in found]:
            return functools.reduce(operator.or_, (inner for inner, _ in parts)), steps
    return annotation, []


def _as_name(step: str) -> str:
    """Returns the parameter name that stands for a step which has no method."""
    return re.sub(r"\W", "_", step)


def accepts_none(parameter: inspect.Parameter, annotation: Any) -> bool:
    """Whether the parameter allows `None` explicitly, unlike one that is untyped or `Any`."""
    return parameter.default is None or types.admits_none(annotation)


class ResultType(NamedTuple):
    """What a parameter that names a step will be given."""

    type: Any
    why_none: str | None


def result_type_of(step: StepSpec) -> ResultType:
    last = step
    while not (last.optional or last.when) and last.saga and not last.each:
        last = last.saga.steps[-1]
    cause = "is optional" if last.optional else "can be skipped" if last.when else None
    return ResultType(step.result_type, cause and f"{last.name!r} {cause}")


class _Input(NamedTuple):
    parameter: ParameterSpec
    where: str
    step: int | None
    undoes: bool


class ParameterBinder:
    """Binds the parameters of one saga. Steps are numbered as in its graph."""

    def __init__(self, outline: Outline) -> None:
        self._names = [step.name for step in outline.steps]
        self._methods = [step.member.method for step in outline.steps]
        self._graph, self._by_name = outline.graph, outline.by_name
        self._by_method = outline.by_method
        self._inputs: list[_Input] = []
        self._has_items = False
        self.result_types: dict[int, ResultType] = {}
        """The results of the steps that have been bound so far."""

    def bind(
        self,
        found: Signature,
        step: int | None,
        *,
        item: bool = False,
        own: ResultType | None = None,
    ) -> tuple[ParameterSpec, ...]:
        """`step` is `None` for the key. A compensation has its `own` step's outcome too."""
        self._has_items |= item
        specs = []
        for parameter in found.parameters:
            spec = self._classify(parameter, found, item=item)
            if step is None and spec.kind != "input":
                raise DefinitionError(
                    f"{found.where} takes {spec.name!r}, but a key is worked out before the run "
                    "starts. Take only the run's input."
                )
            if spec.kind == "input":
                self._inputs.append(_Input(spec, found.where, step, own is not None))
            elif spec.step is not None and step is not None:
                self._check_result(spec, found.where, self._by_name[spec.step], step, own)
            specs.append(spec)
        return tuple(specs)

    def bind_retired(self, found: Signature, retired: str) -> tuple[ParameterSpec, ...]:
        """Binds the compensation of a retired step, of which only the name is left."""
        specs = tuple(
            self._classify(parameter, found, item=True, retired=retired)
            for parameter in found.parameters
        )
        self._inputs += [_Input(s, found.where, None, True) for s in specs if s.kind == "input"]
        return specs

    def _classify(
        self,
        parameter: inspect.Parameter,
        found: Signature,
        *,
        item: bool,
        retired: str | None = None,
    ) -> ParameterSpec:
        name, where = parameter.name, found.where
        annotation, named = _without_results(found.hints.get(name, Any))
        spec = functools.partial(
            ParameterSpec,
            name=name,
            step=None,
            annotation=annotation,
            has_default=parameter.default is not parameter.empty,
            nullable=accepts_none(parameter, annotation) or types.is_open(annotation),
        )
        is_context = Context in types.alternatives(annotation)
        if len(set(named)) + is_context > 1:
            raise DefinitionError(f"{where}: {name!r} asks for two things. Give each a parameter.")
        if retired and not is_context and (named or [name])[0] in (retired, _as_name(retired)):
            return spec(kind="result", step=retired)
        if named and named[0] not in self._by_name:
            raise DefinitionError(
                f"{where}: {name!r} asks for the result of {named[0]!r}, which is not a step."
                + suggest(named[0], self.spellings(self._names))
            )
        if named:
            return spec(kind="result", step=named[0])
        if is_context:
            return spec(kind="context")
        if item and name == "item":
            if name in self._by_method:
                raise DefinitionError(
                    f"{where}: 'item' is ambiguous, since a step's method has that name too. "
                    "Rename that method."
                )
            return spec(kind="item")
        if name in self._by_method:
            return spec(kind="result", step=self._names[self._by_method[name]])
        if name == "ctx" and annotation is Any:
            raise DefinitionError(
                f"{where}: 'ctx' has no type, so it would get the run's input. "
                "Write `ctx: Context`, in a `def` if this is a lambda."
            )
        return spec(kind="input")

    def spellings(self, right: Sequence[str]) -> dict[str, str]:
        """Maps each step's name, and its method's name, to the step's entry in `right`."""
        return dict(zip((*self._methods, *self._names), (*right, *right), strict=True))

    def _check_result(
        self, spec: ParameterSpec, where: str, source: int, step: int, own: ResultType | None
    ) -> None:
        what = f"{where}: {spec.name!r} is the result of {spec.step!r}"
        if source == step and own:
            result = own
        elif self._graph.precedes(source, step):
            result = self.result_types[source]
        else:
            fix = "Remove it" if source == step else "Use order or after to run that step earlier"
            raise DefinitionError(
                f"{what}, which is not ready by then. {fix}. If {spec.name!r} is meant to be the "
                "run's input, give it a name that no step's method has."
            )
        written = types.show(spec.annotation)
        if not types.overlaps(result.type, spec.annotation):
            raise DefinitionError(
                f"{what}, which is {types.show(result.type)}, but it is annotated {written}. "
                "Make the two agree."
            )
        why_none = result.why_none or (
            types.admits_none(result.type) and f"its type is {types.show(result.type)}"
        )
        if why_none and not spec.nullable:
            raise DefinitionError(
                f"{what}, which may be None, since {why_none}. Annotate it `{written} | None`."
            )

    def input(self, retired: Iterable[str]) -> tuple[str | None, Any]:
        """The name and type of the run's input, once every function is bound."""
        if not self._inputs:
            return None, Any
        self._check_not_retired({_as_name(step): step for step in retired})
        # `most_common` breaks a tie in favour of the earliest step.
        name = Counter(use.parameter.name for use in self._inputs).most_common(1)[0][0]
        for use in self._inputs:
            if use.parameter.name != name:
                raise self._second_input(use, name)
        self._check_not_misspelt(name)
        if name == "item" and self._has_items:
            raise DefinitionError(
                f"{self._inputs[0].where}: 'item' is ambiguous: here it is the run's input, and "
                "in a step with each it is one item. Give the input another name."
            )
        return name, self._input_type()

    def _check_not_retired(self, retired: dict[str, str]) -> None:
        """A parameter that meant a step's result must not get the input once that step has gone."""
        for use in self._inputs:
            if (name := use.parameter.name) in retired:
                raise DefinitionError(
                    f"{use.where}: {name!r} is the result of the retired step {retired[name]!r}, "
                    "which only its own compensation can take. Remove the parameter."
                )
        if all(use.step is None and use.undoes for use in self._inputs):
            use = self._inputs[0]
            raise DefinitionError(
                f"{use.where}: {use.parameter.name!r} would get the run's input, which no step "
                "takes. If it is the result of the retired step, annotate it "
                'Annotated[T, Result("step-name")]. If it is the input, let a step take it too.'
            )

    def _second_input(self, use: _Input, name: str) -> DefinitionError:
        word = use.parameter.name
        first = next(other for other in self._inputs if other.parameter.name == name)
        spellings = {**self.spellings(self._methods), name: name}
        if word == "item":
            hint = " Only a step with each, and its compensation, get an item."
        else:
            hint = suggest(word, spellings) if closest(word, spellings) else ""
        return DefinitionError(
            f"{use.where}: nothing can fill {word!r}. It is not an earlier step's method or "
            f"annotated Context, and the run's input is {name!r}, as in {first.where}.{hint} "
            "Rename or remove it."
        )

    def _check_not_misspelt(self, name: str) -> None:
        """Refuses a name that is nearly a step's and is never used before that step, as a typo."""
        spellings = self.spellings(self._methods)
        if not (match := closest(name, spellings, cutoff=0.8)):
            return
        source = self._by_method[spellings[match]]
        if all(
            use.step is not None
            and (self._graph.precedes(source, use.step) or (use.step == source and use.undoes))
            and types.overlaps(self.result_types[source].type, use.parameter.annotation)
            for use in self._inputs
        ):
            raise DefinitionError(
                f"{self._inputs[0].where}: {name!r} would get the run's input, which no earlier "
                f"step takes. Did you mean {spellings[match]!r}? If it is the input, add it to "
                f"the parameters of {spellings[match]} too."
            )

    def _input_type(self) -> Any:
        """The narrowest annotation, which has to satisfy all the others."""
        typed = [use for use in self._inputs if not types.is_open(use.parameter.annotation)]
        if not typed:
            return Any
        best = typed[0]
        for use in typed:
            new, old = use.parameter.annotation, best.parameter.annotation
            if types.fits(new, old) and (
                not types.fits(old, new) or len(get_args(new)) > len(get_args(old))
            ):
                best = use
        for use in typed:
            if not types.fits(best.parameter.annotation, use.parameter.annotation):
                raise DefinitionError(
                    f"{use.where}: the run's input {use.parameter.name!r} is annotated "
                    f"{types.show(use.parameter.annotation)} here, but "
                    f"{types.show(best.parameter.annotation)} in {best.where}. Use one type."
                )
        return best.parameter.annotation
