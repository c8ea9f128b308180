"""Recognize text that was decoded with the wrong encoding, so that it can be rejected."""

import re

ENCODING_REMEDY = (
    "Save the file as UTF-8, or name its encoding with --encoding or the `encoding` setting, as in "
    "gbk, big5, cp1252 or utf-16-le."
)

# No English or Chinese text contains these, whichever program decoded the text.
_GARBLED_VALUE = re.compile(r"[\xa1-\xff]{4}|¡[¯°±]|â€|[ÂÃ][\xa1-\xbf]|[\ud800-\uf8ff\ufffd]")
_EMBEDDED_NUL = re.compile(r"\0[^\0]")
_NON_ASCII = re.compile(r"[^\0-\x7f]+")
_DOUBLE_BYTE_AS_CP1252 = re.compile(
    r"""(?=[^\0-\x7f]) (?:
        [\xa1-\xff]{3} | â€
        # Two high bytes, except as in "Grüße", "¿Él" and "café»"
        | (?! (?<=[A-Za-z])[ß-ÿ]{2} | [À-ÿ][ß-ÿ][a-z] | [«¿¡][À-ÿ][A-Za-z\ ] | (?<=[a-z])[ß-ÿ][»®] )
          [\xa1-\xff]{2}
        # A character outside GB2312 may have a first byte under 0xa1, or an ASCII second byte.
        | [ƒˆ˜¤¦¨¬¯¸] | [†‡‰‹›„‚•™ŠŒŽšœžŸ][\xa1-\xde] | [ß-öø-ÿ][A-Z@^`~{\[]
        # The exceptions are a bullet before a word, and a suffix as in "Acme™s".
        | (?! •[A-Za-z]{2} | •[AI]\ [a-z] | (?<=[A-Za-z0-9])™s\b ) [†‡‰›™•¢¥§ª¶º»][A-Za-z]
        | «[A-Za-z](?![^«»\n]*»)
    )""",
    re.VERBOSE,
)
# Two adjacent accented letters, as in "ção", form one GB2312 character inside a Latin word.
_CHINESE_OUTSIDE_LATIN_WORD = re.compile(
    r"(?<![A-Za-z])[\u4e00-\u9fff](?![A-Za-z])|[\u4e00-\u9fff]{2}|[^\0-\x7f\u4e00-\u9fff]"
)
# Big5's most frequent characters share their bytes with Cyrillic, kana and bopomofo.
_BIG5_AS_GB2312 = re.compile(r"[\u0401-\u0451\u3041-\u30f6\u3105-\u3129]+")
# Letters outside a Latin word. Greek, which names parameters, and é are excluded.
_ISOLATED_LETTERS = re.compile(
    r"(?<![A-Za-zÀ-\u036f])(?![×÷é])[À-\u036f]++(?![A-Za-z])|[\u03d0-\u07ff]+"
)


def check_no_mojibake(value: str) -> None:
    """Raise ValueError if a cell or a setting contains mojibake."""
    if match := _GARBLED_VALUE.search(value):
        raise ValueError(
            f"{match[0]!r} looks garbled by a wrong encoding. {ENCODING_REMEDY} If it is garbled "
            "in your editor too, type it again."
        )


def find_mojibake(
    text: str, used_encoding: str, configured_encoding: str | None
) -> tuple[int, str] | None:
    """Return the offset and a description of evidence that `used_encoding` is wrong."""
    if match := _EMBEDDED_NUL.search(text):
        return match.start(), f"the file contains NUL bytes, as UTF-16 does. {ENCODING_REMEDY}"
    if used_encoding.startswith("utf-16") and text and not re.search(r"[\n -~]", text):
        return 0, f"this is not {used_encoding} text. Correct --encoding or the `encoding` setting."
    if text.isascii() or used_encoding == configured_encoding:
        return None
    if used_encoding == "utf-8":
        if _is_also_gb2312(text) and (match := _ISOLATED_LETTERS.search(text)):
            return match.start(), (
                f"{match[0][:20]!r} looks garbled: it is {match[0][:20].encode().decode('gbk')!r} "
                "in GBK. If that is correct, save the file as UTF-8. If not, set --encoding or the "
                "`encoding` setting to utf-8."
            )
        return None
    if used_encoding == "cp1252":
        match = _DOUBLE_BYTE_AS_CP1252.search(text)
    elif _CHINESE_OUTSIDE_LATIN_WORD.search(text):
        match = _BIG5_AS_GB2312.search(text)
    else:
        match = _NON_ASCII.search(text)
    if not match:
        return None
    return match.start(), f"{match[0][:20]!r} looks garbled as {used_encoding}. {ENCODING_REMEDY}"


def find_rare_gbk_character(content: bytes) -> tuple[int, str] | None:
    """Return a line number and a description if `content` is GBK that is mostly GB2312."""
    try:
        text = content.decode("gbk")
    except UnicodeDecodeError:
        return None
    characters = {character for character in set(text) if not character.isascii()}
    rare_characters = {
        character for character in characters if not character.encode("gb2312", "ignore")
    }
    if not 0 < 2 * len(rare_characters) < len(characters):
        return None
    offset = next(index for index, character in enumerate(text) if character in rare_characters)
    return len(text[: offset + 1].splitlines()), (
        f"the file looks like GBK, but {text[offset]!r} is outside GB2312, the subset that is read "
        "without the `encoding` setting. Set `encoding: gbk`, pass --encoding gbk, or save the "
        "file as UTF-8."
    )


def _is_also_gb2312(text: str) -> bool:
    """Return whether the UTF-8 bytes of each non-ASCII character are one GB2312 character."""
    byte_sequences = (character.encode() for character in set(text) if not character.isascii())
    return all(len(sequence) == 2 and sequence[1] >= 0xA1 for sequence in byte_sequences)
