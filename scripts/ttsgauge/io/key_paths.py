"""Address a value in nested JSON data by a dotted key path, as in options.vector.2."""

from typing import Any


def set_nested_value(data: dict[str, Any], key_path: str, value: Any) -> None:
    """Set `key_path` in place. Create missing mappings, but raise ValueError for a list item."""
    keys = key_path.split(".")
    container: Any = data
    for depth, key in enumerate(keys):
        is_last = depth == len(keys) - 1
        index: str | int = key
        if isinstance(container, list) and key.isdecimal() and int(key) < len(container):
            index = int(key)
        elif not (isinstance(container, dict) and key):
            raise ValueError(
                f"{key_path} does not exist, since '{'.'.join(keys[:depth])}' has no '{key}'. "
                "Join keys, and list indices from 0, with dots."
            )
        elif not is_last and key not in container:
            if keys[depth + 1].isdecimal():
                raise ValueError(
                    f"{key_path} is an item of the list '{key}', which is not set. Write the list "
                    "with its other items."
                )
            container[key] = {}
        if is_last:
            container[index] = value
        else:
            container = container[index]
