"""`Was`, with which users say that a field was renamed."""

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
