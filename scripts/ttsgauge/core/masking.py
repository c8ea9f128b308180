"""Replace known secret values in text, also when they are encoded or truncated."""

import base64
import html
import json
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

MASK = "***"
# Servers that check no key are given keys such as "x", which would match in every message.
MIN_SECRET_LENGTH = 6
# A generated secret is also recognized from a prefix, or from any fragment, of this length.
MIN_PREFIX_LENGTH, MIN_FRAGMENT_LENGTH = 8, 12
_TOKEN_WITH_DIGIT = re.compile(r"(?=[A-Za-z_+/.~-]{0,200}\d)[\w+/.~-]{12,}=*", re.ASCII)
_SEPARATOR = re.compile(r"%[0-9A-Fa-f]{2}|[\W_]")
_WORD = re.compile(r"[A-Z]?[a-z]{0,12}\d{0,4}")
_NUMBER_CHARACTERS = frozenset("0123456789.")


class SecretMasker:
    """Masks in time linear in the text's length. `add_secret` and `mask_text` are thread-safe."""

    def __init__(self) -> None:
        self._patterns_by_prefix: dict[str, frozenset[str]] = {}

    def add_secret(self, secret: str) -> None:
        for pattern in _iter_patterns(secret):
            if len(prefix := pattern[:MIN_SECRET_LENGTH]) == MIN_SECRET_LENGTH:
                patterns = self._patterns_by_prefix.get(prefix, frozenset())
                self._patterns_by_prefix[prefix] = patterns | {pattern}

    def mask_text(self, text: str) -> str:
        """Replace each run of overlapping matches with one MASK."""
        if not self._patterns_by_prefix:
            return text
        parts, masked_end = [], 0
        for start in range(len(text) - MIN_SECRET_LENGTH + 1):
            for pattern in self._patterns_by_prefix.get(
                text[start : start + MIN_SECRET_LENGTH], ()
            ):
                end = start + len(pattern)
                if text.startswith(pattern, start) and not _is_inside_number(text, start, end):
                    if start >= masked_end:
                        parts += [text[masked_end:start], MASK]
                    masked_end = max(masked_end, end)
        return "".join([*parts, text[masked_end:]])


def _iter_patterns(secret: str) -> Iterator[str]:
    # Fragments of a JSON document, a PEM file or a sentence would match non-secret text.
    is_token = not re.search(r"^\{|\s", secret)
    for encoded_secret in _get_encodings(secret):
        yield encoded_secret
        if is_token and not _consists_of_words(encoded_secret):
            yield from (
                fragment for fragment in _iter_fragments(encoded_secret) if not _is_number(fragment)
            )
    if not is_token:
        for token in _TOKEN_WITH_DIGIT.findall(secret):
            yield from _iter_patterns(token)


def _consists_of_words(text: str) -> bool:
    """Return whether `text` is like "project-cluster", whose fragments occur in non-secret text."""
    has_lower_case = any(map(str.islower, text))
    return has_lower_case and all(map(_WORD.fullmatch, _SEPARATOR.split(text)))


def _get_encodings(secret: str) -> set[str]:
    secret_bytes = secret.encode(errors="surrogateescape")
    url_encodings = {quote(secret_bytes), quote(secret_bytes, safe=""), quote_plus(secret_bytes)}
    json_encoding = json.dumps(secret)[1:-1]
    return {
        *(secret, repr(secret)[1:-1], repr(secret_bytes)[2:-1], html.escape(secret)),
        *(json_encoding, json_encoding.replace("/", "\\/")),
        *url_encodings,
        *(re.sub("%..", lambda escape: escape[0].lower(), encoding) for encoding in url_encodings),
        # Inside longer data, as in HTTP basic authentication, base64 has three alignments.
        *(base64.b64encode(secret_bytes[offset:]).decode() for offset in range(3)),
    }


def _iter_fragments(token: str) -> Iterator[str]:
    yield from (token[:length] for length in range(MIN_PREFIX_LENGTH, MIN_FRAGMENT_LENGTH))
    for start in range(len(token) - MIN_FRAGMENT_LENGTH + 1):
        yield token[start : start + MIN_FRAGMENT_LENGTH]


def _is_number(text: str) -> bool:
    return _NUMBER_CHARACTERS.issuperset(text)


def _is_inside_number(text: str, start: int, end: int) -> bool:
    if not _is_number(text[start:end]):
        return False
    preceding_text, following_text = text[max(start - 2, 0) : start], text[end : end + 2]
    return bool(re.search(r"\d\.?$", preceding_text) or re.match(r"\.?\d", following_text))
