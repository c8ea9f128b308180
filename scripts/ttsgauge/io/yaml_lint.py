"""Find valid YAML that would be parsed differently from what its author intended."""

import re
from bisect import bisect
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

import yaml

from ttsgauge.core.labels import is_known_emotion, normalize_label

_NON_ASCII_SYNTAX = re.compile(
    r"^ *(?:[\xa0\u3000]+[^\s#]|[\w-]+:[\xa0\u3000]|[A-Za-z_]+：)", re.MULTILINE
)
_DECIMAL_COMMA = re.compile(r"(?<![\d.])\d+,\d+(?![\d.])")
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")
_TRAILING_COMMENT = re.compile(r"([ \t]+)#([^\n]*)")
_COLON = re.compile(r"\s*:")
_SENTENCE_END = re.compile(r"[.!?…。！？][\"'”’)]*$")
_FREE_TEXT_KEYS = {"prompt", "control", "group", "reply_contains"}
# Every string nested under one of these keys is free text.
_FREE_TEXT_PARENT_KEYS = {"tiers", "wordings", "options"}
_PATH_REMAINDER = re.compile(r"\d+[/\\]\S+")


def lint_layout(text: str) -> Iterator[tuple[int, str]]:
    """Yield the line number and message of the first non-ASCII colon or space used as syntax.

    YAML reads these characters as part of a word.
    """
    for match in _NON_ASCII_SYNTAX.finditer(text):
        if _is_inside_string(text, match.end() - 1):
            continue
        yield (
            text.count("\n", 0, match.start()) + 1,
            "this line has a full-width colon, or a full-width or no-break space. Use an ASCII "
            "colon and ASCII spaces.",
        )
        return


def _is_inside_string(document: str, index: int) -> bool:
    """Return whether `index` is in a quoted or block scalar, which may hold any character."""
    return bisect(_find_string_boundaries(document), index) % 2 == 1


@lru_cache(maxsize=1)
def _find_string_boundaries(document: str) -> list[int]:
    boundaries: list[int] = []
    with suppress(yaml.YAMLError):  # The text after a mistake may be invalid YAML.
        for token in yaml.scan(document, yaml.SafeLoader):
            if isinstance(token, yaml.ScalarToken) and not token.plain:
                boundaries += (mark.index for mark in (token.start_mark, token.end_mark) if mark)
    return boundaries


def lint_value(node: yaml.Node, keys: tuple[str, ...], text: str) -> Iterator[str]:
    """Yield a message for each mistake in `node`, which is at `keys` in the document `text`."""
    if len(keys) > 1 and normalize_label(keys[0]) == "sentences" and not keys[1].isdecimal():
        keys = (keys[0], *keys[2:])  # One language's sentences have the form of `sentences`.
    setting = next((normalize_label(key) for key in reversed(keys) if not key.isdecimal()), "")
    yield from _find_invalid_tagged_value(node)
    if _is_unquoted_scalar(node):
        yield from _find_misread_number(node.value, is_text=node.tag.endswith(":str"))
        # A scalar directly under `sentences` or `texts` is a path.
        is_synthesized = setting == "text" or (
            setting in ("sentences", "texts") and keys[-1].isdecimal()
        )
        is_free_text = setting in _FREE_TEXT_KEYS or any(
            normalize_label(key) in _FREE_TEXT_PARENT_KEYS for key in keys[:-1]
        )
        yield from _find_truncation_at_hash(node, is_synthesized, is_free_text, text)
    elif isinstance(node, yaml.MappingNode) and node.flow_style:
        yield from _find_split_value(node, text)
    elif isinstance(node, yaml.SequenceNode):
        yield from _find_missing_commas(node, setting)
        if not node.flow_style:
            return
        if setting == "sentences":
            yield from _find_split_sentences(node)
        for item in filter(_is_unquoted_scalar, node.value):
            if re.search("[，、]", item.value):
                yield (
                    f"'{item.value[:40]}' would be one item. Separate items with ASCII commas, "
                    "or put it in quotes."
                )
        source = text[node.start_mark.index : node.end_mark.index]
        if (
            all(map(_is_unquoted_scalar, node.value))
            and ", " in source
            and _DECIMAL_COMMA.search(source)
        ):
            yield (
                f"a comma between digits in {source[:40]} would separate two numbers. "
                "Write 0.5, or 0, 5."
            )


def _find_invalid_tagged_value(node: yaml.Node) -> Iterator[str]:
    """Report a value, as in `!!bool maybe`, for which PyYAML would raise an error with no line."""
    type_name = node.tag.removeprefix("tag:yaml.org,2002:")
    if type_name in ("int", "float", "bool", "timestamp"):
        try:
            yaml.constructor.SafeConstructor().construct_object(node)
        except LookupError, AttributeError, TypeError, ValueError:
            yield f"this value is not a valid {type_name}. Correct it, or quote it without a tag."


def _find_truncation_at_hash(
    node: yaml.Node, is_synthesized: bool, is_free_text: bool, text: str
) -> Iterator[str]:
    """Report a # that starts a comment to YAML, but more likely continues the value."""
    match = _TRAILING_COMMENT.match(text, node.end_mark.index)
    if not match or not node.tag.endswith((":str", ":null")):
        return
    spaces, comment = match.groups()
    has_space_after_hash = not comment.lstrip("#")[:1].strip()
    if is_synthesized:
        is_comment = has_space_after_hash and (len(spaces) > 1 or _SENTENCE_END.search(node.value))
    else:
        may_continue = is_free_text or _PATH_REMAINDER.fullmatch(comment)
        is_comment = has_space_after_hash or len(spaces) > 1 or not may_continue
    if not is_comment:
        yield (
            f"'#{comment[:40]}' would be dropped as a comment. If it is part of the value, put the "
            "whole value in quotes. If not, write two spaces before the # and one after it."
        )


def _find_missing_commas(node: yaml.SequenceNode, setting: str) -> Iterator[str]:
    """Report several numbers, emotions or wordings that would be read as one item."""
    if setting in ("command", "sentences") or not (
        node.flow_style or setting in ("tiers", "emotions")
    ):
        return
    # Except in an emotion, a comma without a space after it may be a decimal comma.
    separators = {"emotions": r"[\s,，、;；|/]+", "tiers": r",?[\s;；|/]+"}.get(
        setting, r"[\s;；]+"
    )
    is_only_item = node.flow_style and len(node.value) == 1
    for item in filter(_is_unquoted_scalar, node.value):
        words = [word for word in re.split(separators, item.value) if word]
        if len(words) < 2:
            continue
        are_numbers = all(
            _DECIMAL.fullmatch(normalize_label(word).replace(",", "")) for word in words
        )
        # A known emotion as the last word may follow a modifier, as in "cold anger".
        may_be_emotions = setting == "emotions" and (
            "," in item.value or any(map(is_known_emotion, words[:-1]))
        )
        if are_numbers or (may_be_emotions and all(map(is_known_emotion, words))):
            items = ", ".join(word.replace(",", ".") for word in words)
            remedy = f"Write [{items[:60]}], or put it in quotes if it is one."
        elif may_be_emotions or (setting == "tiers" and is_only_item):
            remedy = "If it is one, put it in quotes. If not, write the items as [first, second]."
        else:
            continue
        yield f"'{item.value[:40]}' would be one item. {remedy}"


def _find_split_sentences(node: yaml.SequenceNode) -> Iterator[str]:
    """Report a comma within an unquoted sentence in brackets."""
    for item, next_item in pairwise(node.value):
        if (
            _is_unquoted_scalar(item)
            and _is_unquoted_scalar(next_item)
            and not _SENTENCE_END.search(item.value)
        ):
            yield (
                f"the comma after '{item.value[-40:]}' would end that sentence. Put each sentence "
                "in quotes."
            )
            return


def _find_split_value(node: yaml.MappingNode, text: str) -> Iterator[str]:
    """Report a comma within an unquoted value in braces, whose remainder becomes a key."""
    for (_, previous_value), (key, _) in pairwise(node.value):
        has_colon = _COLON.match(text, key.end_mark.index)
        if (
            _is_unquoted_scalar(previous_value)
            and previous_value.value
            and _is_unquoted_scalar(key)
            and not has_colon
        ):
            yield (
                f"the comma after '{previous_value.value[-40:]}' would end that value. Put the "
                f"value in quotes, or give '{key.value[:40]}' a colon and a value."
            )


def _is_unquoted_scalar(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style


def _find_misread_number(scalar: str, is_text: bool) -> Iterator[str]:
    # YAML reads 0011 as 9, and 1:30 as 90.
    if not is_text and re.fullmatch(r"[-+]?(0\d+|\d+(:\d+)+)", scalar):
        yield f"{scalar} would be read as another number. Put it in quotes, or write it in decimal."
    # It reads 1e-3 as text, which as a tier is a wording.
    is_code = scalar.isascii() and scalar.isdecimal()
    if is_text and not is_code and _DECIMAL.fullmatch(normalize_label(scalar)):
        yield (
            f"{scalar} would be read as text. Write it in ASCII decimal, as in 0.001, or put it "
            "in quotes."
        )
