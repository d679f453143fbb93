"""How users say that a field was renamed, and what they are told when they have not said."""

from collections.abc import Iterable

import attrs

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


def maybe_renamed(label: str, vanished: Iterable[object], appeared: Iterable[str]) -> str:
    """Why a value is refused that holds a field which its class lost, and lacks one it gained."""
    # The keys of a dict may be data, which is shown only if it reads as a name.
    old = sorted(n for n in vanished if type(n) is str and len(n) <= 64 and n.isidentifier())
    new, lost = sorted(appeared), ", ".join(old[:8]) or "a key"
    return (
        f"holds {lost}, which {label} no longer has, and lacks {', '.join(new)}; if that is a "
        f'rename, declare {new[0]}: Annotated[..., axil.Was("{old[0] if old else "the key"}")], '
        "and if the field is new, give it a default and axil.Was(None)"
    )
