"""The readings of English text.

wetext gives one reading of a number, a unit or a currency. The rules here combine those readings
in each order that a speaker may use. A rule takes precedence over those below it.
"""

import re
from functools import lru_cache

from ttsgauge.asr.normalization import numerals
from ttsgauge.asr.normalization.english_words import MONTHS, read_word
from ttsgauge.asr.normalization.lattice import (
    Choice,
    Grammar,
    Lattice,
    Token,
    choose_readings,
    get_default_reading,
    make_optional,
)
from ttsgauge.asr.normalization.markup import parse_marked_up_text
from ttsgauge.asr.normalization.numerals import (
    CURRENCY_SYMBOL,
    INTEGER,
    NUMBER,
    UNIT_SYMBOL,
    mask_wrong_values,
)
from ttsgauge.asr.normalization.pronunciation import (
    index_english_homophones,
    list_unstretched_spellings,
)
from ttsgauge.asr.normalization.verbalizer import list_unit_names, parse_name_table, verbalize

_DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_SCALES = "hundred|thousand|million|billion|trillion"
_TEENS = "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
_NUMBER_WORD = "|".join((*_DIGIT_NAMES, _TEENS, _TENS, _SCALES))
_AFTER_NUMBER = "(?i:{})".format(
    "|".join(rf"(?<={word})" for word in (r"\d", *(rf"\b{w}" for w in _NUMBER_WORD.split("|"))))
)
_MONTH = r"(?i:{}|sept\.?|(?:{})\.?)(?![A-Za-z])".format(
    "|".join(MONTHS), "|".join(month[:3] for month in MONTHS)
)
_DAY = r"(?P<day>0?[1-9]|[12]\d|3[01])(?i:st|nd|rd|th)?(?![A-Za-z\d]|[.,:]\d)"
_MERIDIEM = r"(?i: ?[ap]\.? ?m\b)"
_SCALE_BY_SUFFIX = {"k": "thousand", "m": "million", "b": "billion", "t": "trillion"}
_ZERO = Choice("zero", "oh", "o")
_MINUS = Choice("minus", "negative")
_SYMBOLS: dict[str, Lattice] = {
    "&": Choice("and", "ampersand", "n"),
    "+": Choice("plus", "positive", "and"),
    "=": Choice("equals", "equal", "is", "is equal to", "equal to"),
    "%": Choice("percent"),
    "@": "at",
    "×": Choice("times", "by", "multiplied by", "x"),
    "÷": Choice("divided by", "over"),
    "±": Choice("plus or minus", "plus minus"),
    "≈": Choice("approximately", "about", "is approximately"),
    "≠": Choice("is not equal to", "does not equal", "not equal to"),
    "≤": (make_optional("is"), "less than or equal to"),
    "≥": (make_optional("is"), "greater than or equal to"),
    "°": Choice("degrees", "degree"),
    "¢": Choice("cents", "cent"),
    "§": "section",
    "π": "pi",
    # These are often mere punctuation.
    "<": Choice("", "less than", "is less than", "under"),
    ">": Choice("", "greater than", "is greater than", "more than", "over"),
    "#": Choice("", "hashtag", "hash", "pound", "sharp", "number"),
    "/": Choice("", "slash", "forward slash", "or", "per", "over", "divided by", "out of"),
    "\\": Choice("", "backslash"),
    "*": Choice("", "asterisk", "star", "times"),
    "~": Choice("", "about", "approximately", "around", "to", "tilde"),
    "_": Choice("", "underscore"),
    "^": Choice("", "caret", "to the power of", "to the"),
}
_SEPARATORS = {
    ".": Choice("point", "dot", ""),
    "-": Choice("", "dash", "hyphen", "to", "minus", "through"),
    ":": Choice("", "to", "colon"),
    "/": _SYMBOLS["/"],
}
# These replace wetext's names, which are missing, incomplete or wrong for these symbols.
_UNIT_NAMES = parse_name_table(
    """
    in=inches l=liters w=watts a=amps/amperes p=pence t=tons/tonnes x=times/by d=days
    c=degrees_celsius/celsius/cents f=degrees_fahrenheit/fahrenheit k=thousand/kelvin/kilometers
    °c=degrees_celsius/celsius/degrees_centigrade °f=degrees_fahrenheit/fahrenheit Ω=ohms
    m=meters/minutes/million b=billion bn=billion hr=hours hrs=hours mins=minutes sec=seconds
    secs=seconds ms=milliseconds ps=picoseconds wk=weeks wks=weeks mo=months yr=years yrs=years
    kg=kilograms/kilos kgs=kilograms/kilos pg=picograms mcg=micrograms mW=milliwatts
    kb=kilobytes/kilobits gb=gigabytes/gigs/gigabits gbps=gigabits_per_second px=pixels
    kph=kilometers_per_hour/kilometers_an_hour mph=miles_per_hour/miles_an_hour gal=gallons
    tsp=teaspoons tbsp=tablespoons qt=quarts pt=pints/points pts=points cal=calories
    kcal=kilocalories/calories mah=milliamp_hours/milliampere_hours fps=frames_per_second
    bpm=beats_per_minute mpg=miles_per_gallon s2=seconds_squared usd=dollars/us_dollars eur=euros
    gbp=pounds jpy=yen cny=yuan rmb=yuan pcs=pieces
    """
)
_CURRENCY_NAMES = parse_name_table("$=dollars/us_dollars/bucks ¥=yen/yuan ₹=rupees ₽=rubles ฿=baht")
# After a number, these are words more often than units.
_COMMON_WORDS = frozenset(("in", "am", "as", "at", "us", "ha", "ma", "pa", "bar", "gal", "mo"))
_UNIT_WORD = (
    r"[a-z]*(?:gram|meter|liter|byte|bit|watt|volt|hertz|second)|minute|hour|pound|ounce|mile"
    r"|dollar|euro|cent|percent|celsius|fahrenheit"
)
_ORDINAL_WORD = r"first|second|third|(?:four|fif|six|seven|eigh|nin|ten|twelf|[a-z]+(?:teen|tie))th"
_BELOW_HUNDRED = (
    rf"(?:(?:{_TENS}) )?(?:{'|'.join(_DIGIT_NAMES)}|{_ORDINAL_WORD})\b|(?:{_TEENS}|{_TENS})\b"
)
# "Two hundred ten" is one number, and each word of "two one zero" is one.
_SCALED_NUMBER = rf"(?:(?:{_BELOW_HUNDRED}) )?(?:{_SCALES})\b"
_SPOKEN_NUMBER = (
    rf"{_SCALED_NUMBER}(?:(?: and)? {_SCALED_NUMBER})*(?:(?: and)? (?:{_BELOW_HUNDRED}))?"
    rf"|{_BELOW_HUNDRED}"
)
_SPOKEN_SIGN = "plus|minus|negative"
_SPOKEN_UNIT = rf"[ap] ?m|(?:degrees? )?(?:{_UNIT_WORD})s?"
# A value is a number with its sign or month and its unit, or a sign or unit that has no number.
_VALUE = re.compile(
    rf"\b(?:(?:{_SPOKEN_SIGN}|{'|'.join(MONTHS)}) )?(?:{_SPOKEN_NUMBER})(?: (?:{_SPOKEN_UNIT})\b)?"
    rf"|\b(?:{_SPOKEN_SIGN}|{_SPOKEN_UNIT})\b"
)

GRAMMAR = Grammar()


def normalize_pair(reference: str, transcript: str) -> tuple[str, str]:
    """Return the letters of the readings of the two texts that agree best."""
    expected, actual = choose_readings(
        _parse_reference(reference), _parse_text(transcript), index_english_homophones
    )
    return expected.characters, mask_wrong_values(expected, actual, _VALUE).characters


@lru_cache(maxsize=4096)
def _parse_text(text: str) -> tuple[Token, ...]:
    return parse_marked_up_text(text, GRAMMAR)


@lru_cache(maxsize=4096)
def _parse_reference(text: str) -> tuple[Token, ...]:
    """Return the tokens of `text`, where a stretched word's default is its usual spelling.

    In a transcript, a long run of letters can be a scream that the reference does not have.
    """
    tokens = []
    for token in _parse_text(text):
        spellings = list_unstretched_spellings(token.written)
        if spellings and not re.fullmatch(numerals.ROMAN_NUMERAL, token.written):
            token = Token(token.written, Choice(*map(read_word, spellings), token.lattice))
        tokens.append(token)
    return tuple(tokens)


def _read_digits(digits: str) -> Lattice:
    parts: list[Lattice] = []
    for run in re.finditer(r"(\d)\1{0,2}", digits):
        name = _ZERO if run[1] == "0" else _DIGIT_NAMES[int(run[1])]
        multiplier = {2: "double", 3: "triple"}.get(len(run[0]))
        parts.append(Choice((name,) * len(run[0]), (multiplier, name)) if multiplier else name)
    return tuple(parts)


def _spell_cardinal(value: int, suffix: str = "") -> list[str]:
    # With commas, wetext cannot take the number for a year or a serial number.
    words = verbalize(f"{value:,}{suffix}", "en").split()
    words = [word for word in words if word != "and"]
    return ["one", *words] if re.fullmatch(_SCALES, words[0]) else words


@lru_cache(maxsize=4096)
def _read_cardinal(value: int, suffix: str = "") -> Lattice:
    parts: list[Lattice] = []
    words = _spell_cardinal(value, suffix)
    for index, word in enumerate(words):
        if index and re.fullmatch(_SCALES, words[index - 1]) and not re.match(_SCALES, word):
            parts.append(make_optional("and"))
        parts.append(Choice("one", "a") if (index, word) == (0, "one") else word)
    return _ZERO if words == ["zero"] else tuple(parts)


def _read_ordinal(value: int) -> Lattice:
    suffix = "th" if value % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(value % 10)
    return _read_cardinal(value, suffix or "th")


def _read_digit_pair(pair: str) -> Lattice:
    """Read the end of a year or a time: 00, 05 or 45."""
    if pair == "00":
        return "hundred"
    return (
        (Choice("oh", "o", "zero"), _read_digits(pair[1])) if pair < "10" else _read_integer(pair)
    )


@lru_cache(maxsize=4096)
def _read_integer(written: str) -> Lattice:
    digits = written.replace(",", "")
    if len(digits) == 1:
        return Choice(_read_digits(digits), "a") if digits == "1" else _read_digits(digits)
    if len(written) > numerals.MAX_CARDINAL_DIGITS and digits == written:
        return _read_digits(digits)
    options = [_read_cardinal(int(digits))]
    if digits == written:
        options.insert(0 if digits[0] == "0" else 1, _read_digits(digits))
    if digits[0] == "0" and digits.strip("0"):  # 007, 0063
        significant_digits = digits.lstrip("0")
        zeros = _read_digits(digits.removesuffix(significant_digits))
        options.append((zeros, _read_integer(significant_digits)))
    if len(digits) in (3, 4) and digits[0] != "0":
        hundreds, remainder = _read_cardinal(int(digits[:-2])), int(digits[-2:])
        if digits == written or not remainder:
            is_year = digits == written and (
                1100 <= int(digits) < 2000 or 2009 < int(digits) < 2100
            )
            options.insert(0 if is_year else 1, (hundreds, _read_digit_pair(digits[-2:])))
        if remainder:
            options.append((hundreds, "hundred", make_optional("and"), _read_cardinal(remainder)))
    return Choice(*options)


def _read_number(written: str) -> Lattice:
    integer, _, decimals = written.partition(".")
    if not decimals:
        return _read_integer(integer)
    whole = _read_integer(integer) if integer.strip("0") else Choice(_ZERO, "nought", "")
    if re.fullmatch(r"[12]\d{3}", integer):  # Before decimals, its default is no year.
        whole = Choice(_read_cardinal(int(integer)), whole)
    fraction = Choice(_read_digits(decimals), _read_integer(decimals))
    if decimals[0] == "0":  # Read as an integer, .05 would be .5.
        fraction = Choice(_read_digits(decimals))
    options: list[Lattice] = [(whole, Choice("point", "dot"), fraction)]
    if decimals.endswith("0"):
        options.append(_read_number(f"{integer or 0}.{decimals.rstrip('0')}"))
    if decimals == "5":
        options.append((whole, "and a half") if integer.strip("0") else "half")
    return Choice(*options)


def _read_day_of_year(month: int, day: int, *, is_day_first: bool = False) -> Lattice:
    name, day_name = MONTHS[month - 1], Choice(_read_ordinal(day), _read_cardinal(day))
    orders = [
        (name, make_optional("the"), day_name),
        (make_optional("the"), day_name, Choice("of", ""), name),
    ]
    return Choice(*(orders[::-1] if is_day_first else orders))


def _allow_singular(names: list[str]) -> Choice:
    """Return the plural `names` of a unit, and their singulars, as in "a 5 kg bag"."""
    return Choice(*names, *map(_make_singular, names))


def _make_singular(name: str) -> str:
    return re.sub(r"(?:(?<=ch)e)?(?<!u)s\b", "", name, count=1).replace("feet", "foot")


def _list_unit_names(symbol: str) -> list[str]:
    symbol = symbol.replace(" ", "")
    names = _UNIT_NAMES.get(symbol) or _UNIT_NAMES.get(symbol.lower())
    return names or list(list_unit_names(symbol, "en"))


def _read_unit_symbol(symbol: str) -> Lattice:
    letters = GRAMMAR.parse_lattice(symbol)
    if not (names := _list_unit_names(symbol)):
        return letters
    if symbol.lower() in _COMMON_WORDS or (len(symbol) == 1 and symbol.isalpha()):
        return Choice(letters, _allow_singular(names))
    return Choice(_allow_singular(names), letters)


def _read_currency(symbol: str) -> Choice:
    names = _CURRENCY_NAMES.get(symbol) or [verbalize(f"{symbol}2", "en").removeprefix("two ")]
    return _allow_singular(names)


def _read_separately(written: str) -> Lattice:
    """Read the numbers of `written` one by one, as if it were no date, time or fraction."""
    return tuple(
        _read_integer(part) if part.isdigit() else _SEPARATORS[part]
        for part in re.findall(r"\d+|\S", written)
    )


@GRAMMAR.add_rule(numerals.NUMERIC_DATE)
def _read_numeric_date(match: re.Match[str]) -> Lattice:
    dates = [
        (
            _read_day_of_year(month, day),
            Choice(_read_integer(year), _read_integer(f"20{year[-2:]}")),
        )
        if len(year) == 2
        else (_read_day_of_year(month, day), _read_integer(year))
        for year, month, day in numerals.list_dates(match[0])
    ]
    return Choice(*dates, _read_separately(match[0]))


@GRAMMAR.add_rule(rf"\b(?P<month>{_MONTH})[ -]?(?:the )?{_DAY}")
@GRAMMAR.add_rule(rf"(?<![\w.,:])(?:[Tt]he )?{_DAY}(?: of |[ -])(?P<month>{_MONTH})")
def _read_date(match: re.Match[str]) -> Lattice:
    month = [name[:3] for name in MONTHS].index(match["month"][:3].lower()) + 1
    is_day_first = match.start("day") < match.start("month")
    article = Choice("the", "") if match[0].lower().startswith("the") else ""
    return (article, _read_day_of_year(month, int(match["day"]), is_day_first=is_day_first))


@GRAMMAR.add_rule(rf"{numerals.CLOCK_TIME}:(?P<second>[0-5]\d)(?!:?\d)")
def _read_duration(match: re.Match[str]) -> Lattice:
    hours, minutes, seconds = (
        (_read_cardinal(int(match[unit])), _allow_singular([f"{unit}s"]))
        for unit in ("hour", "minute", "second")
    )
    return Choice((hours, minutes, Choice("and", ""), seconds), _read_separately(match[0]))


@GRAMMAR.add_rule(rf"{numerals.CLOCK_TIME}(?!:?\d)")
@GRAMMAR.add_rule(rf"(?<![\d.])(?P<hour>1[0-2]|0?\d)\.(?P<minute>[0-5]\d)(?={_MERIDIEM})")
def _read_time(match: re.Match[str]) -> Lattice:
    hour, minute = int(match["hour"]), int(match["minute"])
    hour_name = Choice(_read_cardinal(hour), _read_integer(match["hour"]))
    clock_hour, next_hour = (_read_cardinal((hour + step) % 12 or 12) for step in (0, 1))
    minutes = _read_digit_pair(match["minute"])
    if not minute:
        is_qualified = re.match(rf"{_MERIDIEM}|(?i: o'? ?clock)", match.string[match.end() :][:10])
        minutes = Choice("" if is_qualified else "o clock", "", "o clock", minutes)
    meridiem = make_optional("pm" if 12 <= hour < 24 else "am")
    options: list[Lattice] = [(hour_name, minutes), (clock_hour, minutes, meridiem)]
    if minute:
        past, remaining = (
            Choice(
                (_read_cardinal(count), make_optional("minutes")),
                *{15: ["quarter", "a quarter"], 30: ["half"]}.get(count, []),
            )
            for count in (minute, 60 - minute)
        )
        options += [(past, Choice("past", "after"), clock_hour), (remaining, "to", next_hour)]
        # A recognizer may write the time 9:30 as 9.30.
        options.append(get_default_reading(_read_number(f"{hour}.{match['minute']}")))
    elif hour % 12 == 0:
        options.append("noon" if hour == 12 else "midnight")
    return Choice(*options, _read_separately(match[0]))


@GRAMMAR.add_rule(
    rf"(?:\bUS(?=\$))?(?P<symbol>{CURRENCY_SYMBOL}) ?(?:(?P<lower>{NUMBER})-)?"
    rf"(?P<amount>{NUMBER}|\.\d{{1,30}})"
    rf"(?i:[ -]?(?P<scale>{_SCALES})\b| ?(?P<suffix>[kmbt]|bn|mn)(?![\w']))?"
)
def _read_money(match: re.Match[str]) -> Lattice:
    currency, amount = _read_currency(match["symbol"]), _read_number(match["amount"])
    lower = (_read_number(match["lower"]), "to") if match["lower"] else ()
    if match["scale"]:
        return (lower, amount, match["scale"].lower(), currency)
    if suffix := (match["suffix"] or "").lower():
        return (lower, amount, Choice(_SCALE_BY_SUFFIX[suffix[0]], suffix), currency)
    integer, _, decimals = match["amount"].partition(".")
    units, cents = int(integer.replace(",", "") or 0), decimals.rstrip("0").ljust(2, "0")
    # Some synthesizers read the symbol where it is written.
    options: list[Lattice] = [(amount, currency), (currency, amount)]
    if len(cents) == 2 and len(str(units)) <= numerals.MAX_CARDINAL_DIGITS:
        major = (_read_cardinal(units), currency)
        subunit = Choice("pence", "penny", "p") if match["symbol"] == "£" else _SYMBOLS["¢"]
        minor = (_read_cardinal(int(cents)), subunit)
        if cents == "00":
            options.insert(0, major)
        elif not units:
            options.insert(0, minor)
        else:
            options.insert(0, (major, make_optional("and"), minor))
            options.append((_read_cardinal(units), Choice(currency, ""), _read_digit_pair(cents)))
    return (lower, Choice(*options))


@GRAMMAR.add_rule(
    r"(?<![\d/.])(?:(?P<whole>\d{1,3}) )?(?P<numerator>\d{1,6}) ?/ ?(?P<denominator>\d{1,6})"
    r"(?i:st|nd|rd|th)?(?![/.]?\d)"
)
def _read_fraction(match: re.Match[str]) -> Lattice:
    numerator, denominator = int(match["numerator"]), int(match["denominator"])
    plural = "" if numerator == 1 else "s"
    names: list[Lattice] = [(_read_ordinal(denominator), plural)]
    if name := {2: "halves" if plural else "half", 4: f"quarter{plural}"}.get(denominator):
        names.insert(0, name)
    options: list[Lattice] = [(_read_cardinal(numerator), Choice(*names))]
    if match["whole"]:
        options = [(_read_integer(match["whole"]), Choice("and", ""), options[0])]
    elif (numerator, denominator) == (1, 2):
        options.append(("half", make_optional("a")))
    whole = _read_integer(match["whole"]) if match["whole"] else ""
    options += [
        (whole, _read_day_of_year(month, day))
        for month, day in ((numerator, denominator), (denominator, numerator))
        if numerals.is_day_of_year(month, day)
    ]
    # Without a spoken slash, 1/2 would match 12. Only 24/7, 9/11 and the like omit it.
    slash = _SYMBOLS["/"] if max(numerator, denominator) > 9 else Choice("slash", "over", "out of")
    parts = (_read_integer(match["numerator"]), slash, _read_integer(match["denominator"]))
    options += [(whole, parts), (whole, parts[0], "divided by", parts[2])]
    return Choice(*options, (options[0], "of", Choice("a", "an")))


@GRAMMAR.add_rule(r"(?<!\d)(?P<feet>\d)' ?(?P<inches>\d\d?)(?:\"|'')?")
def _read_height(match: re.Match[str]) -> Lattice:
    feet, inches = _read_integer(match["feet"]), _read_integer(match["inches"])
    return (feet, Choice("foot", "feet", ""), inches, make_optional(_allow_singular(["inches"])))


@GRAMMAR.add_rule(r"(?<=\d)['\"](?![A-Za-z])")
def _read_prime(match: re.Match[str]) -> Lattice:
    return make_optional(_allow_singular(["feet" if match[0] == "'" else "inches"]))


@GRAMMAR.add_rule(r"\b(?:[1-4]Q|[12]H)\d\d\b")
def _read_fiscal_period(match: re.Match[str]) -> Lattice:
    letters = (_read_digits(match[0][0]), match[0][1].lower(), _read_integer(match[0][2:]))
    return Choice(letters, verbalize(match[0], "en"))


@GRAMMAR.add_rule(r"(?<![\d.])\d{1,4}(?:\.\d{1,4}){2,7}")
def _read_dotted_numbers(match: re.Match[str]) -> Lattice:
    return _read_separately(match[0])


@GRAMMAR.add_rule(r"(?P<year>(?:[12]\d)?\d0)'?s\b")
def _read_decade(match: re.Match[str]) -> Lattice:
    year = _read_integer(match["year"])
    decade = re.sub("y$", "ie", get_default_reading(year)) + "s"
    return Choice(decade, (year, _read_unit_symbol("s")))


@GRAMMAR.add_rule(rf"(?P<value>{INTEGER})(?i:st|nd|rd|th)(?![A-Za-z])")
def _read_ordinal_number(match: re.Match[str]) -> Lattice:
    digits = match["value"].replace(",", "")
    if len(digits) > numerals.MAX_CARDINAL_DIGITS:
        return _read_digits(digits)
    return (make_optional("the"), _read_ordinal(int(digits)))


@GRAMMAR.add_rule(numerals.TELEPHONE_NUMBER)
def _read_telephone_number(match: re.Match[str]) -> Lattice:
    return Choice(_read_digits(re.sub(r"\D", "", match[0])), _read_separately(match[0]))


@GRAMMAR.add_rule(r"(?P<value>\d{1,3}\.\d{1,3}) (?P<scale>[mb]illion)\b")
def _read_scaled_decimal(match: re.Match[str]) -> Lattice:
    integer = numerals.scale_decimal(match["value"], {"million": 6, "billion": 9}[match["scale"]])
    return Choice((_read_number(match["value"]), match["scale"]), _read_cardinal(int(integer)))


@GRAMMAR.add_rule(rf"{NUMBER}|(?<![\w.])\.\d{{1,30}}")
def _read_plain_number(match: re.Match[str]) -> Lattice:
    return _read_number(match[0])


@GRAMMAR.add_rule(r"(?<=\d)(?:\^(?P<exponent>[23])(?!\d)| ?[x*] ?(?=\d))")
def _read_product(match: re.Match[str]) -> Lattice:
    if exponent := match["exponent"]:
        power = ("to the power of", _read_digits(exponent))
        return Choice({"2": "squared", "3": "cubed"}[exponent], power)
    return Choice(_SYMBOLS["×"], "asterisk", "star")


@GRAMMAR.add_rule(
    rf"{_AFTER_NUMBER}(?:[ -]?(?P<unit>(?:sq\.? |cu\.? )?{UNIT_SYMBOL})"
    rf"(?: ?/ ?(?P<divisor>{UNIT_SYMBOL}))?|/(?P<rate>[A-Za-z]{{1,12}}[23]?\b))"
)
def _read_unit(match: re.Match[str]) -> Lattice:
    parts: list[Lattice] = []
    if unit := match["unit"]:
        if power := re.match(r"(sq|cu)\.? ", unit):
            parts.append({"sq": "square", "cu": "cubic"}[power[1]])
        parts.append(_read_unit_symbol(unit[power.end() if power else 0 :]))
    if divisor := match["divisor"] or match["rate"]:
        names = map(_make_singular, _list_unit_names(divisor))
        letters = GRAMMAR.parse_lattice(divisor)
        parts += [Choice("per", "a", "an", _SYMBOLS["/"]), Choice(*names, letters)]
    return tuple(parts)


@GRAMMAR.add_rule(r"(?<=\d)(?: ?- ?(?=\.?\d)| - (?=[$€£¥]))")
def _read_hyphen_between_numbers(match: re.Match[str]) -> Lattice:
    if numerals.is_range(match) or " " in match[0]:
        return Choice("to", "minus", "through", "dash", "and")
    return _SEPARATORS["-"]


@GRAMMAR.add_rule(rf"(?<![\w%°)-])-(?={CURRENCY_SYMBOL}?\.?\d)")
def _read_minus_sign(_: re.Match[str]) -> Lattice:
    return _MINUS


@GRAMMAR.add_rule(r"(?:#|\b(?i:no)\.) ?(?=\d)")
def _read_number_sign(match: re.Match[str]) -> Lattice:
    return Choice("number", *(("hash", "hashtag", "pound") if "#" in match[0] else ("no",)))


@GRAMMAR.add_rule(r"(?<=[a-z], )(?!OK|II|IV|VI|IX|XI)[A-Z]{2}(?![\w'])")
def _read_us_state(match: re.Match[str]) -> Lattice:
    return Choice(read_word(match[0]), verbalize(f"Town, {match[0]}", "en").removeprefix("town "))


@GRAMMAR.add_rule(numerals.ROMAN_NUMERAL)
def _read_roman_numeral(match: re.Match[str]) -> Lattice:
    numeral = match[0]
    previous_text = match.string[max(0, match.start() - 20) : match.start()]
    if len(numeral) == 1 and (numeral not in "IVX" or not re.search(r"[A-Z]\w+ $", previous_text)):
        return read_word(numeral)
    value = numerals.parse_roman_numeral(numeral)
    if numeral == "I":  # The pronoun is too common to load wetext for.
        return Choice("i", "one", "first", "the first")
    number = Choice(_read_integer(str(value)), (make_optional("the"), _read_ordinal(value)))
    is_numeral = len(numeral) > 1 and set(numeral) <= set("IVX")
    return Choice(number, read_word(numeral)) if is_numeral else Choice(read_word(numeral), number)


@GRAMMAR.add_rule(r"\b(?i:e\.g|i\.e|o\.k|a\.k\.a)\b|\bw/o?(?![A-Za-z])")
def _read_punctuated_abbreviation(match: re.Match[str]) -> Lattice:
    return {"w/": "with", "w/o": "without"}.get(match[0]) or read_word(match[0].replace(".", ""))


@GRAMMAR.add_rule(rf"(?i:\b(?:{_SCALES}) and (?=(?:{_NUMBER_WORD})))")
def _read_scale_with_conjunction(match: re.Match[str]) -> Lattice:
    return (match[0].split()[0].lower(), Choice("and", ""))


@GRAMMAR.add_rule(rf"(?i:\b(?:a|one)(?= (?:{_SCALES})\b))")
def _read_scale_article(match: re.Match[str]) -> Lattice:
    return Choice(match[0].lower(), "one")


@GRAMMAR.add_rule(r"[A-Za-z]+(?:'[A-Za-z]+)*")
def _read_word(match: re.Match[str]) -> Lattice:
    return read_word(match[0])


@GRAMMAR.add_rule(r"(?<=[\w%])[-.:](?=[\w/$€£¥])| - ")
def _read_separator(match: re.Match[str]) -> Lattice:
    separator = match[0].strip()
    is_between_digits = re.fullmatch(r"\d.\d", match.string[match.start() - 1 : match.end() + 1])
    if separator == "." and not is_between_digits:
        return Choice("", "dot", "point")
    return _SEPARATORS[separator]


@GRAMMAR.add_rule(rf"{CURRENCY_SYMBOL}|[{re.escape(''.join(_SYMBOLS))}]")
def _read_symbol(match: re.Match[str]) -> Lattice:
    return _SYMBOLS.get(match[0]) or _read_currency(match[0])


@GRAMMAR.add_rule(r"[^\x00-\x7f]")
def _read_other_character(match: re.Match[str]) -> Lattice:
    return read_word(match[0]) if match[0].isalnum() else ""
