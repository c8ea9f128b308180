"""Read a YAML or JSON config file, and record the line number of each key."""

import json
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from ttsgauge.core.errors import KeyPath, UserError, raise_problems
from ttsgauge.core.labels import normalize_label
from ttsgauge.io.text import read_text
from ttsgauge.io.yaml_lint import lint_layout, lint_value

MAX_BYTES = 2**20
# Counted with aliases expanded, since a few lines of aliases can expand to gigabytes.
MAX_ENTRIES, MAX_CHARACTERS, MAX_DEPTH = 100_000, 4 * MAX_BYTES, 30
_COMMENT_KEY = re.compile(
    r"[_#/$].*|comments?|descriptions?|notes?|remarks?|name|title", re.IGNORECASE
)


def describe_json_error(error: Exception) -> str:
    """Return the cause and the remedy. For a trailing comma, `error.lineno` is the comma's line."""
    reason = str(getattr(error, "msg", error))
    if "trailing comma" in reason:
        return "this is not valid JSON: the last item is followed by a comma. Remove the comma."
    return (
        f"this is not valid JSON ({reason}). JSON requires ASCII commas, colons and double quotes, "
        "escaped backslashes, and no comments."
    )


def strip_comment_keys(settings: dict[str, Any]) -> dict[str, Any]:
    """Return `settings` without keys such as "_comment", which replace comments in JSON."""
    return {key: value for key, value in settings.items() if not _COMMENT_KEY.fullmatch(str(key))}


class ConfigFile:
    """The parsed `values` of a file. The constructor raises UserError if it is not a mapping."""

    def __init__(self, path: Path, as_json: bool = False, allow_empty: bool = False) -> None:
        self.path = path
        self._line_numbers: dict[tuple[str, ...], int] = {}
        self._key_paths: dict[yaml.Node, tuple[str, ...]] = {}
        self._character_count = 0
        text = read_text(path, max_bytes=MAX_BYTES)
        is_json = as_json or path.suffix.lower() == ".json"
        try:
            self.values: Any = self._read_json(text) if is_json else self._read_yaml(text)
        except RecursionError:
            raise self._build_depth_error() from None
        except (yaml.YAMLError, ValueError) as error:
            mark = getattr(error, "problem_mark", None)
            line_number = mark.line + 1 if mark else getattr(error, "lineno", None)
            location = f"{path}, line {line_number}" if line_number else str(path)
            if is_json:
                raise UserError(f"{location}: {describe_json_error(error)}") from None
            raise UserError(
                f"{location}: this is not valid YAML ({getattr(error, 'problem', error)}). Indent "
                "with spaces, and single-quote values that contain ': ', '{' or a backslash."
            ) from None
        if self.values is None and allow_empty:
            self.values = {}
        if not isinstance(self.values, dict):
            raise UserError(
                f"{path} contains no settings. Its top level must be a key-value mapping."
            )

    @property
    def is_vendors_file(self) -> bool:
        return self.path.suffix.lower() == ".json" and "study" not in self.values

    def format_location(self, keys: KeyPath) -> str:
        """Return the file, the line and the dotted key path, as the prefix of a message."""
        parts = [str(self.path)]
        if line_number := self._find_line_number(keys):
            parts.append(f"line {line_number}")
        if key_path := ".".join(map(str, keys)):
            parts.append(key_path)
        return ", ".join(parts)

    def _read_json(self, text: str) -> Any:
        values = json.loads(text)
        # YAML reads JSON too, except for its tabs and for numbers such as 1e3.
        self._index_node(yaml.compose(text.replace("\t", " "), yaml.SafeLoader), ())
        return values

    def _read_yaml(self, text: str) -> Any:
        self._report_problems(lint_layout(text))
        loader = yaml.SafeLoader(text)
        if (root := loader.get_single_node()) is None:
            return None
        self._index_node(root, ())
        self._report_problems(
            (node.start_mark.line + 1, message)
            for node, keys in self._key_paths.items()
            for message in lint_value(node, keys, text)
        )
        return loader.construct_document(root)

    def _report_problems(self, problems: Iterable[tuple[int, str]]) -> None:
        raise_problems(
            [
                f"{self.path}, line {line_number}: {message}"
                for line_number, message in sorted(problems)
            ]
        )

    def _build_depth_error(self) -> UserError:
        return UserError(f"{self.path} is nested over {MAX_DEPTH} levels deep. Flatten it.")

    def _find_line_number(self, keys: KeyPath) -> int | None:
        """Return the line of `keys` or, if it is not in the file, of its nearest ancestor."""
        names = tuple(map(str, keys))
        for length in range(len(names), 0, -1):
            prefix = names[:length]
            if prefix in self._line_numbers:
                return self._line_numbers[prefix]
            normalized_prefix = tuple(map(normalize_label, prefix))
            if normalized_prefix in self._line_numbers_by_normalized_keys:
                return self._line_numbers_by_normalized_keys[normalized_prefix]
        return None

    @cached_property
    def _line_numbers_by_normalized_keys(self) -> dict[tuple[str, ...], int]:
        return {
            tuple(map(normalize_label, keys)): line_number
            for keys, line_number in self._line_numbers.items()
        }

    def _index_node(self, node: yaml.Node | None, keys: tuple[str, ...]) -> None:
        if len(keys) > MAX_DEPTH:
            raise self._build_depth_error()
        if len(self._line_numbers) > MAX_ENTRIES or self._character_count > MAX_CHARACTERS:
            raise UserError(
                f"{self.path} has over {MAX_ENTRIES:,} entries or {MAX_CHARACTERS:,} characters, "
                "with its aliases expanded. Shorten it."
            )
        children = []
        if isinstance(node, yaml.MappingNode):
            children = [(str(key.value), key, value) for key, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            children = [(str(index), item, item) for index, item in enumerate(node.value)]
        for name, key_node, child in children:
            line_number = key_node.start_mark.line + 1
            # YAML would keep the last of two equal keys, and silently lose a system.
            if first_line_number := self._line_numbers.get((*keys, name)):
                raise UserError(
                    f"{self.path}, line {line_number}: '{name}' is already set on line "
                    f"{first_line_number}. Remove or rename one."
                )
            self._line_numbers[*keys, name] = line_number
            self._key_paths |= {key_node: (), child: (*keys, name)}
            self._character_count += len(name) + len(child.value)
            self._index_node(child, (*keys, name))
