"""A saga's steps, compensations and graph: all that can be checked without annotations."""

from typing import NamedTuple

from axil.declarations.functions import MethodIndex, title
from axil.declarations.graph import DependencyGraph, StepOrder
from axil.declarations.members import Member, members_of
from axil.declarations.metadata import SAGA_ROLES, StepOptions, StepRef, role_of
from axil.declarations.services import check_decorators
from axil.declarations.state import check_no_shared_state
from axil.declarations.values import suggest
from axil.errors import DefinitionError


class DeclaredStep(NamedTuple):
    name: str
    member: Member
    options: StepOptions

    @property
    def checkpoint(self) -> str | None:
        metadata = self.member.metadata
        return (metadata["checkpoint"] or self.name) if "checkpoint" in metadata else None


class Outline:
    def __init__(self, cls: type, retired: tuple[str, ...]) -> None:
        self.retired: dict[str, Member | None] = dict.fromkeys(retired)
        """The compensation of each retired step, if it has stayed."""
        self.members = members_of(cls)
        for member in self.members:
            _check_decorators(member)
        self.steps = [
            DeclaredStep(options.name or member.method, member, options)
            for member in self.members
            if (options := member.metadata.get("step"))
        ]
        """The steps in order of definition, which gives each its number."""
        if not self.steps:
            raise DefinitionError(f"{cls.__name__} has no steps. Put @step on one of its methods.")
        self._check_names()
        self.by_name = {step.name: i for i, step in enumerate(self.steps)}
        self.by_method = {step.member.method: i for i, step in enumerate(self.steps)}
        self._methods = MethodIndex(cls, self.by_method)
        self.compensations: dict[int, Member] = {}
        self._pair_compensations()
        self.lookups: dict[int, Member] = {}
        self._pair_lookups()
        self.graph = DependencyGraph([self._node(step) for step in self.steps])
        self._check_barriers()
        check_no_shared_state(cls, [m for m in self.members if role_of(m.metadata) in SAGA_ROLES])

    def _position(self, ref: StepRef) -> int | None:
        if isinstance(ref, str):
            return self.by_name.get(ref)
        return self.by_method.get(self._methods.name_of(ref) or "")

    def _find(self, ref: StepRef, what: str) -> int:
        if (found := self._position(ref)) is None:
            word = ref if isinstance(ref, str) else title(ref)
            spellings = {
                text: step.name
                for step in self.steps
                for text in (*step.options.was, step.member.method, step.name)
            }
            raise DefinitionError(
                f"{what} names {word!r}, which is not a step of this saga."
                + suggest(word, spellings)
            )
        return found

    def _node(self, step: DeclaredStep) -> StepOrder:
        where, after = step.member.where, step.options.after
        needs = dict.fromkeys(self._find(ref, f"{where}: after") for ref in after or ())
        return StepOrder(
            step.name, where, step.options.order, None if after is None else tuple(needs)
        )

    def _check_names(self) -> None:
        taken: dict[str, DeclaredStep] = {}
        checkpoints: dict[str, DeclaredStep] = {}
        for step in self.steps:
            if (other := taken.setdefault(step.name, step)) is not step:
                raise DefinitionError(
                    f"{step.member.where} and {other.member.where} are both the step "
                    f"{step.name!r}. Give each its own name."
                )
            if (name := step.checkpoint) and checkpoints.setdefault(name, step) is not step:
                raise DefinitionError(
                    f"{step.member.where} and {checkpoints[name].member.where} are both the "
                    f"checkpoint {name!r}. Give each its own name."
                )
        for step in self.steps:
            for old in step.options.was:
                if old in taken:
                    raise DefinitionError(
                        f"{step.member.where}: was has {old!r}, which already means "
                        f"{taken[old].member.where}. A run in flight must find one step by that "
                        "name, so remove it from was or rename the other."
                    )
                taken[old] = step
        for name in self.retired.keys() & taken.keys():
            raise DefinitionError(
                f"{name!r} is retired, but it still means {taken[name].member.where}. "
                "Remove that step, or take the name out of retired."
            )

    def _pair_compensations(self) -> None:
        for member in self.members:
            options = member.metadata.get("compensate")
            if options and isinstance(options.step, str) and options.step in self.retired:
                _check_one_compensation(self.retired[options.step], member, options.step)
                self.retired[options.step] = member
            elif options:
                i = self._find(options.step, f"{member.where}: @compensate")
                step = self.steps[i]
                _check_one_compensation(self.compensations.get(i), member, step.name)
                self.compensations[i] = member
                if step.options.saga:
                    raise DefinitionError(
                        f"{member.where} compensates {step.name!r}, which runs a child saga and "
                        "is undone by undoing the child. Move it into the child."
                    )
                if options.wait and step.options.each:
                    raise DefinitionError(
                        f"{member.where} cannot have wait, since {step.name!r} has each and an "
                        "answer names a step, not an item. Give each item a child saga that waits."
                    )
        for member in self.members:
            self._check_none_lost(member)

    def _pair_lookups(self) -> None:
        for member in self.members:
            if (ref := member.metadata.get("lookup")) is None:
                continue
            step = self.steps[i := self._find(ref, f"{member.where}: @lookup")]
            if (other := self.lookups.setdefault(i, member)) is not member:
                raise DefinitionError(
                    f"{member.where} and {other.where} both look up {step.name!r}. "
                    "A step has one lookup, so merge them."
                )
            if step.options.saga:
                raise DefinitionError(
                    f"{member.where} looks up {step.name!r}, which runs a child saga, and the "
                    "child knows its own outcome. Move the lookup to a step of the child."
                )
            if step.member.has_transaction and not step.options.wait:
                raise DefinitionError(
                    f"{member.where} looks up {step.name!r}, which has a transaction, so axil "
                    "finds out by itself whether it committed. Remove the lookup."
                )

    def _check_none_lost(self, member: Member) -> None:
        for hidden in member.definitions[1:]:
            options = hidden.metadata.get("compensate")
            i = self._position(options.step) if options else None
            if i is not None and i not in self.compensations and not self.steps[i].options.saga:
                raise DefinitionError(
                    f"{member.where} hides {hidden.owner.__name__}.{member.method}, which leaves "
                    f"{self.steps[i].name!r} without its compensation. Rename one of the methods."
                )

    def _check_barriers(self) -> None:
        pivots = [step.member.where for step in self.steps if step.options.pivot]
        if len(pivots) > 1:
            raise DefinitionError(
                f"{pivots[1]} and {pivots[0]} are both pivots. A saga has one point of no return, "
                "so keep only the earlier."
            )
        self.graph.check_alone(
            {
                i: "pivot" if step.options.pivot else "checkpoint"
                for i, step in enumerate(self.steps)
                if step.options.pivot or step.checkpoint
            }
        )


def _check_one_compensation(other: Member | None, member: Member, step: str) -> None:
    if other is not None:
        raise DefinitionError(
            f"{member.where} and {other.where} both compensate {step!r}. "
            "A step has one compensation, so merge them."
        )


def _check_decorators(member: Member) -> None:
    check_decorators(member)
    runs_child = "step" in member.metadata and member.metadata["step"].saga
    if runs_child and member.has_transaction:
        raise DefinitionError(
            f"{member.where} runs a child saga, and nothing would undo its own writes. "
            "Move them, with the transaction, to a step of the child."
        )
    if runs_child and "retry" in member.metadata:
        raise DefinitionError(
            f"{member.where} runs a child saga, so it cannot have @retry. "
            "Put @retry on the child's steps."
        )
