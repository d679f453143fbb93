"""Finds steps that pass values to each other on `self`.

One instance serves every run and is lost in a crash, so such a value may be another run's, or
missing. The check reads bytecode, since a method need not have source.
"""

import dis
import inspect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from types import CodeType
from typing import Any, NamedTuple

from axil.declarations.functions import binds
from axil.declarations.members import Member
from axil.errors import DefinitionError

_LOADS = ("LOAD_ATTR", "LOAD_METHOD")


class _Uses(NamedTuple):
    reads: set[str]
    writes: set[str]
    calls: list[CodeType]


def check_no_shared_state(cls: type, members: Sequence[Member]) -> None:
    uses: dict[CodeType, _Uses] = {}
    writers = _reach(cls, [m for m in members if "step" in m.metadata], uses)
    if not any(use.writes for use in uses.values()):
        return
    readers: dict[str, list[tuple[CodeType, Member]]] = defaultdict(list)
    for code, callers in _reach(cls, members, uses).items():
        for name in uses[code].reads:
            readers[name] += [(code, caller) for caller in callers]
    for code, callers in writers.items():
        for name, writer in product(sorted(uses[code].writes), callers):
            for reading, reader in readers[name]:
                # A helper with no arguments that fills its own attribute is a cache.
                if reader is not writer and not (reading == code and _takes_only_self(code)):
                    raise _shared(name, writer, code, reader)


def _shared(name: str, writer: Member, code: CodeType, reader: Member) -> DefinitionError:
    through = "" if code.co_name == writer.method else f" (in {code.co_name})"
    return DefinitionError(
        f"{writer.where} assigns self.{name}{through}, which {reader.where} reads. One instance "
        "serves every run, and its memory does not survive a crash. Return the value from the "
        f"step, and give {reader.method} a parameter named {writer.method!r}."
    )


def _takes_only_self(code: CodeType) -> bool:
    return code.co_argcount + code.co_kwonlyargcount == 1 and not code.co_flags & (
        inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
    )


def _reach(
    cls: type, members: Sequence[Member], uses: dict[CodeType, _Uses]
) -> dict[CodeType, list[Member]]:
    """Finds up to two members that reach each piece of code, which keeps the check linear."""
    callers: dict[CodeType, list[Member]] = defaultdict(list)
    for member in members:
        options = member.metadata.get("step")
        callables = [f for f in (options.when, options.each) if _takes_self(f)] if options else []
        pending = [code for f in (member.function, *callables) for code in _code_of(f)]
        while pending:
            code = pending.pop()
            if len(callers[code]) < 2 and all(m is not member for m in callers[code]):
                callers[code].append(member)
                if code not in uses:
                    uses[code] = _scan(cls, code)
                pending += uses[code].calls
    return callers


def _takes_self(function: Any) -> bool:
    return any(code.co_varnames[0] == "self" for code in _code_of(function))


def _code_of(value: Any) -> list[CodeType]:
    if not callable(value) or isinstance(value, staticmethod) or inspect.ismethod(value):
        return []
    original = inspect.unwrap(value)
    has_self = inspect.isfunction(original) and original.__code__.co_argcount
    return [original.__code__] if has_self else []


def _scan(cls: type, code: CodeType) -> _Uses:
    uses = _Uses(set(), set(), [])
    for name, stored in _accesses(code, code.co_varnames[0]):
        value = next(iter(_definitions(cls, name)), None)
        if isinstance(value, property):
            uses.calls.extend(_code_of(value.fset if stored else value.fget))
            continue
        (uses.writes if stored else uses.reads).add(name)
        if not stored:
            uses.calls.extend(_code_of(value.func if isinstance(value, cached_property) else value))
    # `super().name()` and `Parent.name(self)` reach definitions that an override hides.
    inherited = code.co_names if "super" in code.co_names else {code.co_name} & {*code.co_names}
    for name in sorted({*inherited} - uses.reads):
        for value in _definitions(cls, name):
            uses.calls.extend(_code_of(value))
    return uses


def _definitions(cls: type, name: str) -> list[Any]:
    return [vars(owner)[name] for owner in cls.__mro__ if binds(vars(owner).get(name))]


def _accesses(code: CodeType, this: str) -> Iterator[tuple[str, bool]]:
    """Each attribute of the variable `this` that the code touches, and whether it is stored."""
    on_top = copied = False
    for instruction in dis.get_instructions(code):
        operation, argument = instruction.opname, instruction.argval
        if operation == "EXTENDED_ARG":
            continue
        if on_top and (operation in _LOADS or operation == "STORE_ATTR"):
            # `self.n += 1` copies `self` first. It feeds only itself, so it is not a read.
            yield argument, copied or operation == "STORE_ATTR"
        copied = on_top and operation == "COPY" and argument == 1
        # From Python 3.13, one instruction can handle two variables.
        last = argument[-1] if isinstance(argument, tuple) and argument else argument
        on_top = copied or (
            ("LOAD_FAST" in operation or operation == "LOAD_DEREF") and last == this
        )
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and this in constant.co_freevars:
            yield from _accesses(constant, this)
