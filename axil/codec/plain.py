"""Quick checks that let plain JSON go straight through msgspec."""

from typing import Any, Final

from axil.codec.wire import MAX_DEPTH

# Together with at most MAX_DEPTH containers, these keep the output well under the size limit.
_MAX_ITEMS: Final = 2000
_MAX_CHARACTERS: Final = 1 << 20


def is_small_json(value: Any) -> bool:
    """Whether a dict or list holds only what msgspec keeps exactly, and is far from any limit."""
    characters = 0
    pending = [value]
    for items in pending:
        if len(items) > _MAX_ITEMS:
            return False
        if type(items) is dict:
            for key in items:
                if type(key) is not str:
                    return False
                characters += len(key)
            items = items.values()
        for item in items:
            cls = type(item)
            if cls is str:
                characters += len(item)
            elif cls is int:
                if item.bit_length() > 64:
                    return False
            elif cls is dict or cls is list:
                pending.append(item)
                if len(pending) > MAX_DEPTH:
                    return False
            elif cls is float:
                if item - item != 0.0:  # NaN or infinite
                    return False
            elif cls is not bool and item is not None:
                return False
    return characters < _MAX_CHARACTERS


def is_shallow(tree: Any) -> bool:
    """Whether parsed JSON keeps to the limit on nesting."""
    level: list[Any] = [[tree]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            item
            for items in level
            for item in (items.values() if isinstance(items, dict) else items)
            if type(item) is dict or type(item) is list
        ]
        if not level:
            return True
    return False
