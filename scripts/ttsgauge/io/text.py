"""Read users' text files in any common encoding."""

import codecs
import logging
import unicodedata
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path

from ttsgauge import bundled
from ttsgauge.core.errors import UserError
from ttsgauge.core.mojibake import ENCODING_REMEDY, find_mojibake, find_rare_gbk_character

MAX_FILE_BYTES = 200 * 2**20
MAX_LINES = 500_000
# The `encoding` setting. A study sets it while it reads files, and so does each job that reads any.
ENCODING: ContextVar[str | None] = ContextVar("encoding", default=None)

# GBK would also accept most Windows-1252 files, so only its subset GB2312 is tried.
_DEFAULT_ENCODINGS = ("utf-8", "gb2312", "cp1252")
# An alias of Latin-1. It accepts any bytes, so UnicodeDammit never reaches a statistical detector.
_CATCH_ALL_ENCODING = "l1"

# UnicodeDammit logs a false warning about replaced characters for an empty file.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)


def read_text(path: Path, encoding: str | None = None, max_bytes: int = MAX_FILE_BYTES) -> str:
    """Return NFC text with LF line endings. `encoding` overrides the setting of that name."""
    try:
        check_file_size(path, max_bytes)
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if not path.is_relative_to(bundled.ROOT / "resources"):
        encoding = encoding or ENCODING.get()
    text = _decode_text(path, content, normalize_encoding(encoding) if encoding else None)
    text = text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")
    check_line_count(path, text.count("\n"))
    return unicodedata.normalize("NFC", text)


def normalize_encoding(name: str) -> str:
    """Return Python's canonical name of a text encoding, or raise ValueError."""
    try:
        "\n".encode(name)
    except LookupError, ValueError:
        raise ValueError(
            f"the encoding '{name}' is unknown. Use a Python codec name, such as gbk or cp1252."
        ) from None
    return codecs.lookup(name).name


def _decode_text(path: Path, content: bytes, encoding: str | None) -> str:
    text, used_encoding, bom_encoding, body = _detect_encoding(content, _order_encodings(encoding))
    mojibake = None if bom_encoding else find_mojibake(text, used_encoding, encoding)
    is_undecodable = used_encoding == _CATCH_ALL_ENCODING
    may_be_gbk = is_undecodable or (mojibake and used_encoding == "cp1252")
    if (
        may_be_gbk
        and not (encoding or bom_encoding)
        and (rare_character := find_rare_gbk_character(content))
    ):
        line_number, description = rare_character
        raise UserError(f"{path}, line {line_number}: {description}")
    if is_undecodable or bom_encoding not in (None, used_encoding):
        raise _build_decoding_error(path, body, bom_encoding or encoding or "utf-8")
    if mojibake:
        offset, description = mojibake
        raise UserError(f"{path}, line {len((text[:offset] + '.').splitlines())}: {description}")
    if used_encoding == "gb2312":  # Python's GB2312 and GBK tables differ in two characters.
        return text.replace("\u30fb", "\u00b7").replace("\u2015", "\u2014")
    return text


def _detect_encoding(
    content: bytes, encodings: tuple[str, ...]
) -> tuple[str, str, str | None, bytes]:
    """Return the text, its encoding, that of any byte-order mark, and the bytes after the mark."""
    if encodings[0] == "utf-8" and not content.startswith(codecs.BOM_UTF8):
        with suppress(UnicodeDecodeError):
            return content.decode(), "utf-8", None, content  # This avoids the slow import of bs4.
    from bs4 import UnicodeDammit

    result = UnicodeDammit(content, user_encodings=[*encodings, _CATCH_ALL_ENCODING])
    text, used_encoding = result.unicode_markup or "", str(result.original_encoding)
    return text, used_encoding, result.detector.sniffed_encoding, result.markup


def _order_encodings(encoding: str | None) -> tuple[str, ...]:
    """Return the encodings to try, in order, on a file without a byte-order mark."""
    if not encoding:
        return _DEFAULT_ENCODINGS
    # UTF-8 comes first, since one study mixes it with other encodings. But English text in
    # UTF-16 or UTF-32 is also valid UTF-8.
    return ("utf-8", encoding) if "\n".encode(encoding) == b"\n" else (encoding, "utf-8")


def _build_decoding_error(path: Path, content: bytes, encoding: str) -> UserError:
    line_number = content.decode(encoding, "replace").partition("\ufffd")[0].count("\n") + 1
    return UserError(f"{path}, line {line_number}: this is not {encoding} text. {ENCODING_REMEDY}")


def check_file_size(path: Path, max_bytes: int = MAX_FILE_BYTES) -> None:
    if path.stat().st_size > max_bytes:
        raise UserError(f"{path} is over {max_bytes >> 20} MB. Split it.")


def check_line_count(path: Path, line_count: int) -> None:
    if line_count > MAX_LINES:
        raise UserError(f"{path} has over {MAX_LINES:,} lines, empty ones included. Split it.")
