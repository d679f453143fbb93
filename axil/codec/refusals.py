"""Why a value is refused, and where in the value. No message quotes the value itself."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from axil.codec.wire import MAX_BYTES, MAX_DEPTH


class Refusal(Exception):
    """Why a value was refused. The path grows, innermost part first, as it travels up."""

    def __init__(self, reason: str, *path: str) -> None:
        self.reason = reason
        self.path = list(path)

    def describe(self, what: str) -> str:
        parts = self.path[::-1]
        if len(parts) > 12:
            parts = [*parts[:8], "...", *parts[-3:]]
        place = f" at {''.join(parts).removeprefix('.')}" if parts else ""
        return f"{what}{place} {self.reason}"


class TypeMismatch(Refusal):
    """The value is not of this type, though another member of a union may take it."""


def too_big() -> Refusal:
    return Refusal(
        f"is larger than the limit of {MAX_BYTES >> 20} MiB; keep it elsewhere and pass its id"
    )


def too_deep() -> Refusal:
    return Refusal(f"is nested deeper than the limit of {MAX_DEPTH} levels; flatten it")


def key_path(key: object, position: int) -> str:
    """Shows a key only if it reads as a name, since other keys are data and may be secret."""
    if type(key) is str and len(key) <= 32 and key.isidentifier():
        return f"[{key!r}]"
    return f"[entry {position}]"


class TypeChange(NamedTuple):
    """A part was converted to the type `label`, or that class lost or gained fields."""

    label: str
    lost: Sequence[Any] = ()
    gained: Sequence[str] = ()
    renamed: bool = False
    """The part was stored as a class of another name."""
    doubtful: bool = False
    """The fields differ, and no name shows that the part was of this class."""


def check_moves(changes: Sequence[TypeChange]) -> None:
    """Refuses a value that lost a field in one place and gained one in another, by any name."""
    source = next((change for change in changes if change.lost), None)
    target = next((change for change in changes if change.gained), None)
    if source and target:
        lost = ", ".join(_names(source.lost)[:8]) or "a key"
        raise Refusal(
            f"holds {lost} in {source.label}, which no longer has it, and lacks "
            f"{', '.join(target.gained)} in {target.label}; if the field was moved, keep it where "
            f"it was too, and if it is new, declare {target.gained[0]}: "
            "Annotated[..., axil.Was(None)]"
        )


def _names(keys: Iterable[object]) -> list[str]:
    """Returns the keys that read as names. Other keys of a dict are data, and may be secret."""
    return sorted(key for key in keys if type(key) is str and len(key) <= 64 and key.isidentifier())


def maybe_renamed(label: str, vanished: Iterable[object], appeared: Iterable[str]) -> str:
    """The reason for a value that has a field which its class lost, and lacks one it gained."""
    old = _names(vanished)
    new, lost = sorted(appeared), ", ".join(old[:8]) or "a key"
    return (
        f"holds {lost}, which {label} no longer has, and lacks {', '.join(new)}; if that is a "
        f'rename, declare {new[0]}: Annotated[..., axil.Was("{old[0] if old else "the key"}")], '
        "and if the field is new, give it a default and axil.Was(None)"
    )
