"""How users say that a field was renamed, and what they are told when they have not said."""

from collections.abc import Iterable, Sequence

import attrs

from axil.codec.wire import Change, Refusal
from axil.errors import DefinitionError


@attrs.frozen(init=False)
class Was:
    """Gives the names that a field had: `discount_cents: Annotated[int, Was("discount")]`.

    `Was(None)` says that the field is new, and takes the place of no field that was removed.
    """

    names: tuple[str | None, ...]

    def __init__(self, name: str | None, /, *earlier: str | None) -> None:
        names = (name, *earlier)
        if not all(one is None or type(one) is str for one in names):
            raise DefinitionError(
                'Was takes the names that a field had, as in Was("discount"), or None for a new '
                "field."
            )
        object.__setattr__(self, "names", names)


def check_moves(changes: Sequence[Change]) -> None:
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
    """The keys of a dict may be data, which is shown only if it reads as a name."""
    return sorted(key for key in keys if type(key) is str and len(key) <= 64 and key.isidentifier())


def maybe_renamed(label: str, vanished: Iterable[object], appeared: Iterable[str]) -> str:
    """Why a value is refused that holds a field which its class lost, and lacks one it gained."""
    old = _names(vanished)
    new, lost = sorted(appeared), ", ".join(old[:8]) or "a key"
    return (
        f"holds {lost}, which {label} no longer has, and lacks {', '.join(new)}; if that is a "
        f'rename, declare {new[0]}: Annotated[..., axil.Was("{old[0] if old else "the key"}")], '
        "and if the field is new, give it a default and axil.Was(None)"
    )
