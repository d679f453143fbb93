"""Options that several commands share, and the connection that they describe."""

import functools
import inspect
import os
from collections.abc import Callable
from shlex import quote
from typing import Annotated, Any, TypeVar

import attrs
import typer

import axil
from axil.analysis.text import redact
from axil.runtime.connection import Connection

F = TypeVar("F", bound=Callable[..., None])

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, help="How many to list.")]
After = Annotated[
    str | None, typer.Option(metavar="ID", help="List the page that follows this id.")
]
Every = Annotated[bool, typer.Option("--all", help="List them all, with no limit.")]


def option(panel: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel=panel, show_default=False, **settings)


class OptionGroup:
    """A group of options. A command takes it as one parameter, and `command` spreads it out."""


def command(app: typer.Typer, name: str | None = None, help: str | None = None) -> Callable[[F], F]:
    def register(function: F) -> F:
        groups: dict[str, type] = {}
        flat: list[inspect.Parameter] = []
        for parameter in inspect.signature(function).parameters.values():
            kind = parameter.annotation
            if isinstance(kind, type) and issubclass(kind, OptionGroup):
                groups[parameter.name] = kind
                flat += inspect.signature(kind).parameters.values()
            else:
                flat.append(parameter)

        @functools.wraps(function)
        def spread(**given: Any) -> None:
            for key, cls in groups.items():
                given[key] = cls(**{field: given.pop(field) for field in attrs.fields_dict(cls)})
            function(**given)

        flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
        vars(spread)["__signature__"] = inspect.Signature(flat)
        spread.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
        app.command(name, help=help)(spread)
        return function

    return register


_store = functools.partial(option, "Store")


@attrs.frozen(repr=False)
class StoreOptions(OptionGroup):
    """The store that a command works on."""

    url: Annotated[
        str | None,
        _store("--url", metavar="URL", help="By default $AXIL_URL, else sqlite:///axil.db."),
    ] = None
    schema: Annotated[
        str | None,
        _store(metavar="NAME", envvar="AXIL_SCHEMA", help="PostgreSQL's schema, if not axil."),
    ] = None
    database: Annotated[
        str | None,
        _store(metavar="URL", envvar="AXIL_DATABASE", help="Where events are, if elsewhere."),
    ] = None

    def connect(self, *, create: bool = False, worker: bool = False, **more: Any) -> Connection:
        if self.url is not None and not self.url.strip():
            raise axil.ConfigurationError("--url is empty. Is a shell variable unset?")
        given = {"schema": self.schema, "database": self.database, **more}
        options = {name: value for name, value in given.items() if value is not None}
        return axil.connect(self.url, worker=worker, create=create, **options)

    def _given(self) -> dict[str, str]:
        """Return the options that the environment would not supply to the next command."""
        return {
            f"--{name}": value
            for name, value in attrs.asdict(self).items()
            if value not in (None, os.environ.get(f"AXIL_{name.upper()}"))
        }

    def command_line(self, verb: str, *arguments: str, options: str = "") -> str:
        """Write a command for this store, ready to paste. A secret URL is left as a variable."""
        flags = [options] if options else []
        for name, value in self._given().items():
            hidden = f'"${{AXIL_{name[2:].upper()}:?}}"'
            flags += [name, quote(value) if redact(value) == value else hidden]
        words = [quote(argument) for argument in arguments]
        dashed = any(argument.startswith("-") for argument in arguments)
        return " ".join(["axil", verb, *([*flags, "--", *words] if dashed else [*words, *flags])])
