"""Patterns, parsers and the comparison of numbers, which both languages share."""

import re
from datetime import date
from decimal import Decimal

from ttsgauge.asr.normalization.lattice import Reading

INTEGER = r"(?:[1-9]\d{0,2}(?:,\d{3}){1,6}(?!\d)|\d{1,30})"
NUMBER = rf"(?:{INTEGER}(?:\.\d{{1,30}}(?!\.?\d))?)"
MAX_CARDINAL_DIGITS = 12  # A longer number without commas is read digit by digit.
# Seven or more digits, in one group or several. A round number or two years is not one.
TELEPHONE_NUMBER = (
    r"(?<![\d.,])(?!\d{4}-(?:1[89]|20)\d\d\b)(?=(?:\d[- ]?){7})"
    r"\d{1,20}+(?:[- ]\d{2,20}+){0,5}+(?<!00)(?![.,:/]?\d)"
)
NUMERIC_DATE = (
    r"(?<![\d./-])(?:\d{4}([-/.·])[01]?\d\1[0-3]?\d|[0-3]?\d([-/.])[0-3]?\d\2(?:\d{4}|\d\d))"
    r"(?![-/.]?\d)"
)
CLOCK_TIME = r"(?<![\d:])(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)"
CURRENCY_SYMBOL = "[$€£¥₩₹₽฿]"
UNIT_SYMBOL = r"(?:° ?[CFcf]|°|[A-Za-zμΩ]{1,4}[23]?)(?![A-Za-z\d'])"
ROMAN_NUMERAL = (
    r"(?<![A-Za-z\d])(?=[IVXLCM])M{0,2}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3})"
    r"(?<=[IVXLCDM])(?![A-Za-z\d'])"
)
_ROMAN_DIGITS = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}


def parse_roman_numeral(numeral: str) -> int:
    values = [_ROMAN_DIGITS[letter] for letter in numeral]
    return sum(
        -value if value < next_value else value
        for value, next_value in zip(values, [*values[1:], 0], strict=True)
    )


def scale_decimal(written: str, exponent: int) -> str:
    """Return the number `written` times 10 to the `exponent`: 1500000 for 1.5 and 6."""
    return f"{Decimal(written.replace(',', '')).scaleb(exponent):f}"


def list_dates(written: str) -> list[tuple[str, int, int]]:
    """Return each (year, month, day) that a match of NUMERIC_DATE can mean."""
    first, second, third = re.split(r"\D", written)
    orders = [(third, first, second), (third, second, first), (first, second, third)]
    return [
        (year, int(month), int(day))
        for year, month, day in orders
        if len(year) in (2, 4) and is_day_of_year(int(month), int(day))
    ]


def is_day_of_year(month: int, day: int) -> bool:
    try:
        date(2000, month, day)  # a leap year
    except ValueError, OverflowError:
        return False
    return True


def is_range(match: re.Match[str]) -> bool:
    """Return whether the hyphen `match` joins just two ascending numbers, as in 3-5."""
    text, start, end = match.string, match.start(), match.end()
    lower = re.search(r"(?<![\d.,-])(\d[\d,]*(?:\.\d+)?)$", text[max(0, start - 20) : start])
    upper = re.match(r"\d[\d,]*+(?:\.\d+)?+(?!-\d)", text[end : end + 20])
    if not (lower and upper) or re.match(r"0\d", lower[0]):
        return False
    return float(lower[0].replace(",", "")) < float(upper[0].replace(",", ""))


def mask_wrong_values(expected: Reading, actual: Reading, pattern: re.Pattern[str]) -> Reading:
    """Return `actual`, with `#` for each character of a value that replaces one of `expected`.

    `pattern` matches a spoken value, such as a number. "Fifteen" for "fifty" is then wrong as a
    whole, and not by three letters.
    """

    def get_key(value: str) -> str:
        return value.replace(" and", "").replace(" ", "").removesuffix("s")

    def mask_value(match: re.Match[str]) -> str:
        return match[0] if get_key(match[0]) in expected_keys else re.sub(r"\w", "#", match[0])

    if expected.characters == actual.characters:
        return actual
    actual_text = " ".join(actual.words)
    expected_keys = set(map(get_key, pattern.findall(" ".join(expected.words))))
    if expected_keys <= set(map(get_key, pattern.findall(actual_text))):
        return actual
    return Reading([pattern.sub(mask_value, actual_text)])
