"""The readings of Chinese text.

wetext gives one reading of a number, a unit or a currency. The rules here combine those readings
in each order that a speaker may use. A rule takes precedence over those below it.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache

from rapidfuzz.distance import Levenshtein

from ttsgauge.asr.normalization import numerals
from ttsgauge.asr.normalization.lattice import (
    Choice,
    Grammar,
    Lattice,
    Reading,
    Token,
    choose_readings,
    make_optional,
)
from ttsgauge.asr.normalization.markup import parse_marked_up_text
from ttsgauge.asr.normalization.numerals import (
    CURRENCY_SYMBOL,
    NUMBER,
    UNIT_SYMBOL,
    mask_wrong_values,
)
from ttsgauge.asr.normalization.pronunciation import (
    index_english_homophones,
    is_english_word,
    replace_chinese_homophones,
)
from ttsgauge.asr.normalization.verbalizer import (
    CHINESE_NUMERAL_VARIANTS,
    list_unit_names,
    parse_name_table,
    remove_erhua,
    split_words,
    verbalize,
)

_DIGIT_NAMES = "零一二三四五六七八九"
# An English word counts as a Chinese word does: two characters, or one if it is this short.
_MAX_SHORT_WORD_LETTERS = 2
_MIN_MISSPELLING_SIMILARITY = 0.75
_FIRST_PRIVATE_USE_CODE_POINT = 0xF0000
_MERIDIEM = r"(?: ?(?P<meridiem>[AaPp])\.?[Mm]\b)?"


def _choose(*phrases: str) -> Choice:
    return Choice(*map(split_words, phrases))


_MINUS = _choose("负", "零下", "减", "负的")
_TO = _choose("到", "至")
_DAY = _choose("日", "号")
_SYMBOLS = {
    "+": _choose("加", "正", "加上", "零上"),
    "=": _choose("等于"),
    "×": _choose("乘", "乘以"),
    "÷": _choose("除以"),
    "±": _choose("正负"),
    "≈": _choose("约等于", "约"),
    "≠": _choose("不等于"),
    "≤": _choose("小于等于", "小于或等于"),
    "≥": _choose("大于等于", "大于或等于"),
    "°": _choose("度"),
    # These are often mere punctuation.
    "<": _choose("", "小于"),
    ">": _choose("", "大于"),
    "&": _choose("", "和", "与", "and"),
    "@": _choose("", "at", "艾特"),
    "#": _choose("", "井号", "号", "井"),
    "%": _choose("", "百分号"),
    "/": _choose("", "每", "或", "斜杠", "杠", "除以"),
    "*": _choose("", "星号", "乘"),
    "~": _choose("", "到", "至"),
    "-": _choose("", "到", "至", "杠", "减", "比"),
    "_": _choose("", "下划线"),
    ".": _choose("", "点", "dot"),
}
# These replace wetext's names, which are missing, incomplete or wrong for these symbols.
_UNIT_NAMES = parse_name_table(
    """
    kg=千克/公斤 g=克 t=吨 km=公里/千米 cm=厘米/公分 km2=平方千米/平方公里 m2=平方米/平米/平方/平
    m3=立方米/立方 l=升 °c=摄氏度/度 °f=华氏度/度 w=瓦/万 k=千 v=伏/伏特 a=安/安培 Ω=欧姆/欧 d=天
    s=秒/秒钟 min=分钟/分 h=小时/个小时/时 mb=兆/兆字节 gb=吉字节/G/个G kwh=千瓦时/度
    mah=毫安时/毫安 MW=兆瓦
    """
)
_CURRENCY_NAMES = parse_name_table(
    """
    ¥=元/块/块钱/元人民币/人民币/日元 CNY=元/人民币/元人民币 RMB=元/人民币/元人民币 $=美元/美金/刀
    US$=美元/美金 HK$=港元/港币 HKD=港元/港币 EUR=欧元 ₩=韩元 £=英镑/镑
    """
)
_DIGIT = f"[{_DIGIT_NAMES}]"
# 三百零五 is one number, and each digit of 三零五 is one.
_SPOKEN_NUMBER = rf"(?:{_DIGIT} )?[十百千万亿](?: [{_DIGIT_NAMES}十百千万亿])*|{_DIGIT}"
_SPOKEN_SIGN = "[负加减乘]|零 下|[乘除] 以"
# 元 and 摄氏度 are left out, because a speaker may say 块 and 度 for them.
_SPOKEN_UNIT = "[毫厘微] [克米升秒]|[美欧日港韩] 元|英 [镑里尺寸]|公 [斤里]|华 氏"
# A value is a number with its sign and its unit.
_VALUE = re.compile(rf"(?:(?:{_SPOKEN_SIGN}) )?(?:{_SPOKEN_NUMBER})(?: (?:{_SPOKEN_UNIT}))?")

GRAMMAR = Grammar()


def normalize_pair(reference: str, transcript: str) -> tuple[str, str]:
    """Return the readings of the two texts that agree best, with about a character a syllable."""
    expected, actual = choose_readings(
        _parse_text(reference), _parse_text(transcript), index_english_homophones
    )
    expected = Reading(_split_like(word, actual) for word in expected.words)
    actual_words = Reading(_split_like(word, expected) for word in actual.words).words
    actual_words = [_correct_misspelling(word, expected.words) for word in actual_words]
    actual_words = replace_chinese_homophones(expected.words, actual_words)
    actual = mask_wrong_values(expected, Reading(actual_words), _VALUE)
    # Each English word becomes a private-use character, so that it is right or wrong as a whole.
    codes: dict[str, str] = {}

    def encode_word(word: str) -> str:
        if not word.isascii():
            return word
        code = codes.setdefault(word, chr(_FIRST_PRIVATE_USE_CODE_POINT + len(codes) % 0xFFFE))
        return code if len(word) <= _MAX_SHORT_WORD_LETTERS else code * 2

    return "".join(map(encode_word, expected.words)), "".join(map(encode_word, actual.words))


def simplify_characters(text: str) -> str:
    """Return `text` in simplified characters."""
    text = text.encode(errors="replace").decode()  # OpenCC rejects lone surrogates.
    # Unlike t2s, tw2s also converts 著, which Whisper often outputs, to 着. But it takes a lone 么
    # for the Taiwanese form of 幺.
    return "么".join(map(_load_simplifier(), text.split("么")))


@cache
def _load_simplifier() -> Callable[[str], str]:
    import opencc

    convert: Callable[[str], str] = opencc.OpenCC("tw2s").convert
    return convert


@lru_cache(maxsize=4096)
def _parse_text(text: str) -> tuple[Token, ...]:
    return parse_marked_up_text(simplify_characters(text), GRAMMAR)


def _split_like(word: str, other: Reading) -> str:
    """Return an English `word` with the spaces that `other` has in it, as in "blue tooth"."""
    if not word.isascii() or word in other.words:
        return word
    return " ".join(other.find_words(word) or [word])


def _correct_misspelling(word: str, expected_words: list[str]) -> str:
    """Return the expected word that `word` nearly spells, unless `word` is itself a word."""
    if not word.isascii() or word in expected_words or is_english_word(word):
        return word
    for expected_word in expected_words:
        # A different start can be a prefix that negates the word.
        is_similar = (
            Levenshtein.normalized_similarity(word, expected_word) >= _MIN_MISSPELLING_SIMILARITY
        )
        if is_similar and word[0] == expected_word[0]:
            return expected_word
    return word


def _read_digits(digits: str) -> str:
    return " ".join(_DIGIT_NAMES[int(digit)] for digit in digits)


@lru_cache(maxsize=4096)
def _read_cardinal(value: int) -> Lattice:
    if value < 10:
        return _DIGIT_NAMES[value]
    # Before a measure word, wetext cannot take the number for a year or a telephone number.
    reading = verbalize(f"{value}个", "zh").removesuffix(" 个")
    # In speech, 三千五百 is also 三千五.
    return Choice(reading, re.sub("(?<=[百千万] [一二三四五六七八九]) [十百千]$", "", reading))


def _read_number(written: str, *, prefer_digits: bool = False) -> Lattice:
    integer, _, decimals = written.partition(".")
    digits = integer.replace(",", "")
    options: list[Lattice] = [_read_digits(digits)]
    if len(digits) <= numerals.MAX_CARDINAL_DIGITS:
        is_code = digits[0] == "0" or (digits == integer and len(digits) > 9)
        options.insert(1 if prefer_digits or is_code else 0, _read_cardinal(int(digits)))
    whole = Choice(*options)
    if not decimals:
        return whole
    significant_decimals = decimals.rstrip("0")
    return Choice(
        (whole, "点", _read_digits(decimals)),
        (whole, "点", _read_digits(significant_decimals)) if significant_decimals else whole,
    )


def _read_year(year: str) -> Lattice:
    return (_read_number(year, prefer_digits=True), "年")


def _read_day_of_year(month: int, day: int) -> Lattice:
    return (_read_cardinal(month), "月", _read_cardinal(day), Choice(_DAY, ""))


def _read_separately(written: str, separator: Lattice) -> Lattice:
    """Read the numbers of `written` one by one, as if it were no date or time."""
    numbers = [_read_number(digits) for digits in re.findall(r"\d+", written)]
    return (numbers[0], *((separator, number) for number in numbers[1:]))


@lru_cache(maxsize=4096)
def _read_unit_symbol(symbol: str) -> Lattice:
    symbol = symbol.replace(" ", "")
    names = (
        _UNIT_NAMES.get(symbol) or _UNIT_NAMES.get(symbol.lower()) or list_unit_names(symbol, "zh")
    )
    letters = GRAMMAR.parse_lattice(symbol)
    if not names:
        return letters
    # The G of 5G is a letter, and the g of 5g is a unit.
    is_letter = len(symbol) == 1 and symbol.isupper()
    return Choice(letters, _choose(*names)) if is_letter else Choice(_choose(*names), letters)


@GRAMMAR.add_rule(numerals.NUMERIC_DATE)
def _read_numeric_date(match: re.Match[str]) -> Lattice:
    dates = [
        (_read_year(year), _read_day_of_year(month, day))
        for year, month, day in reversed(numerals.list_dates(match[0]))
    ]
    return Choice(*dates, _read_separately(match[0], _choose("", "点", "杠", "斜杠")))


@GRAMMAR.add_rule(r"(?<![\d./-])(?P<year>[12]\d{3})[-/.](?P<month>0[1-9]|1[0-2])(?![-/.]?\d)")
@GRAMMAR.add_rule(r"(?<![\d./-])(?P<month>0[1-9]|1[0-2])[-/.](?P<year>(?:19|20)\d\d)(?![-/.]?\d)")
def _read_month(match: re.Match[str]) -> Lattice:
    month = (_read_year(match["year"]), _read_cardinal(int(match["month"])), "月")
    if "." in match[0]:
        return Choice(_read_number(match[0]), month)
    return Choice(month, _read_separately(match[0], Choice(_SYMBOLS["-"], _SYMBOLS["/"])))


@GRAMMAR.add_rule(r"(?<![\d./-])(?P<month>0[1-9])-(?P<day>[0-3]\d)(?![-/.]?\d)")
def _read_day(match: re.Match[str]) -> Lattice:
    day = _read_day_of_year(int(match["month"]), int(match["day"]))
    return Choice(day, _read_separately(match[0], _SYMBOLS["-"]))


@GRAMMAR.add_rule(r"(?P<year>\d{4}) ?年")
def _read_written_year(match: re.Match[str]) -> Lattice:
    return _read_year(match["year"])


@GRAMMAR.add_rule(r"(?<=[\d一二三四五六七八九十])[日号]")
def _read_day_suffix(match: re.Match[str]) -> Lattice:
    return Choice(match[0], _DAY)


@GRAMMAR.add_rule(rf"{numerals.CLOCK_TIME}(?::(?P<second>[0-5]\d))?(?!:?\d){_MERIDIEM}")
@GRAMMAR.add_rule(r"(?<!\d)(?P<hour>[01]?\d|2[0-4])[点时](?:半|(?P<minute>[0-5]?\d)分(?!钟))")
def _read_time(match: re.Match[str]) -> Lattice:
    fields = match.groupdict()
    hour, minute = int(fields["hour"]), int(fields["minute"] or 30)
    minutes: list[Lattice] = [(_read_sexagesimal(minute), _choose("分", ""))]
    if names := {0: ("", "整", "钟"), 15: ("一刻",), 30: ("半",), 45: ("三刻",)}.get(minute):
        minutes.insert(1 if minute else 0, _choose(*names))
    seconds: Lattice = ""
    if fields.get("second"):
        seconds = (_read_sexagesimal(int(fields["second"])), "秒")
        seconds = make_optional(seconds) if fields["second"] == "00" else seconds
    hours: list[Lattice] = [_read_cardinal(hour)]
    if hour > 12:
        hours.append((_choose("", "下午", "晚上"), _read_cardinal(hour - 12)))
    time = (Choice(*hours), _choose("点", "时", "小时"), Choice(*minutes), seconds)
    if letter := (fields.get("meridiem") or "").lower():
        period = _choose("上午", "早上", "凌晨") if letter == "a" else _choose("下午", "晚上")
        return Choice((period, time), (time, f"{letter}m"))
    return Choice(time, _read_separately(match[0], "比")) if ":" in match[0] else time


def _read_sexagesimal(value: int) -> Lattice:
    return (Choice("零", "") if 0 < value < 10 else "", _read_cardinal(value))


@GRAMMAR.add_rule(
    rf"(?P<symbol>{CURRENCY_SYMBOL}|\b(?:(?:US|HK|A)\$|CNY|RMB|USD|HKD|EUR|GBP|JPY|AUD|CAD|CHF)) ?"
    rf"(?:(?P<lower>{NUMBER})[-~])?(?P<amount>{NUMBER})(?P<scale>[百千]?[万亿]{{0,2}})"
    r"(?P<name>[美欧日港]?元)?"
)
@GRAMMAR.add_rule(rf"(?P<amount>{NUMBER})(?P<scale>[万亿]?)(?P<symbol>[$€£¥])(?!\d)")
@GRAMMAR.add_rule(rf"(?P<amount>{NUMBER})(?P<name>[元块])")
def _read_money(match: re.Match[str]) -> Lattice:
    fields = match.groupdict()
    symbol, scale, lower = fields.get("symbol"), fields.get("scale") or "", fields.get("lower")
    names = [name] if (name := fields.get("name")) else []
    if symbol:
        names += _CURRENCY_NAMES.get(symbol) or [verbalize(f"{symbol}7", "zh").removeprefix("七")]
    lower_amount = (_read_number(lower), _TO) if lower else ()
    amount = (lower_amount, _read_number(match["amount"]), split_words(scale))
    options: list[Lattice] = [(amount, _choose(*names))]
    if symbol and symbol.isalpha():
        options.append((split_words(symbol), amount))
    integer, _, decimals = match["amount"].partition(".")
    if len(decimals) in (1, 2) and names[0] in ("元", "块") and not (scale or lower):
        tenths, hundredths = decimals[0], decimals[1:] or "0"
        yuan = (_read_number(integer), _choose("元", "块")) if integer != "0" else ""
        jiao = (_read_digits(tenths), _choose("角", "毛", ""))
        fen = (_read_digits(hundredths), _choose("分", "")) if hundredths != "0" else ""
        options.append((yuan, jiao, fen))
    return Choice(*options)


@GRAMMAR.add_rule(rf"(?:(?P<lower>{NUMBER})[-~到至])?(?P<value>{NUMBER}) ?(?P<symbol>[%‰])")
def _read_percentage(match: re.Match[str]) -> Lattice:
    prefix = split_words("百分之" if match["symbol"] == "%" else "千分之")
    value = _read_number(match["value"])
    if match["lower"]:
        return (prefix, _read_number(match["lower"]), _TO, make_optional(prefix), value)
    return (prefix, Choice(value, "百") if match["value"] == "100" else value)


@GRAMMAR.add_rule(r"(?<![\d/.])(?P<numerator>\d{1,6}) ?/ ?(?P<denominator>\d{1,6})(?![/.]?\d)")
def _read_fraction(match: re.Match[str]) -> Lattice:
    numerator, denominator = int(match["numerator"]), int(match["denominator"])
    options: list[Lattice] = [
        (_read_cardinal(denominator), "分 之", _read_cardinal(numerator)),
        _read_separately(match[0], _choose("除以", "斜杠", "杠", "比")),
    ]
    if numerals.is_day_of_year(numerator, denominator):
        options.append(_read_day_of_year(numerator, denominator))
    return Choice(*options)


@GRAMMAR.add_rule(rf"(?P<value>{NUMBER}) ?(?P<unit>{UNIT_SYMBOL})/(?P<divisor>{UNIT_SYMBOL})")
def _read_rate(match: re.Match[str]) -> Lattice:
    quantity = (_read_number(match["value"]), _read_unit_symbol(match["unit"]))
    divisor = ("每", _read_unit_symbol(match["divisor"]))
    return Choice((quantity, divisor), (divisor, quantity))


@GRAMMAR.add_rule(rf"{numerals.TELEPHONE_NUMBER}(?![年个元万亿])")
def _read_telephone_number(match: re.Match[str]) -> Lattice:
    digits = _read_digits(re.sub(r"\D", "", match[0]))
    return Choice(digits, _read_separately(match[0], _SYMBOLS["-"]))


@GRAMMAR.add_rule(r"(?P<value>\d{1,3}\.\d{1,3})(?P<scale>[万亿])")
def _read_scaled_decimal(match: re.Match[str]) -> Lattice:
    integer = numerals.scale_decimal(match["value"], {"万": 4, "亿": 8}[match["scale"]])
    return Choice((_read_number(match["value"]), match["scale"]), _read_cardinal(int(integer)))


@GRAMMAR.add_rule(r"(?P<value>(?P<integer>\d\d?)\.(?P<decimal>\d)) ?(?P<unit>°C|度)")
def _read_temperature(match: re.Match[str]) -> Lattice:
    unit = "度" if match["unit"] == "度" else _read_unit_symbol("°C")
    colloquial = (_read_number(match["integer"]), "度", _read_digits(match["decimal"]))
    return Choice((_read_number(match["value"]), unit), colloquial)


@GRAMMAR.add_rule(NUMBER)
def _read_plain_number(match: re.Match[str]) -> Lattice:
    return _read_number(match[0])


@GRAMMAR.add_rule(rf"(?:(?<=[\d一二两三四五六七八九十百千万]) ?|(?<=/))(?P<unit>{UNIT_SYMBOL})")
def _read_unit(match: re.Match[str]) -> Lattice:
    return _read_unit_symbol(match["unit"])


@GRAMMAR.add_rule(r"(?:(?<=[\d%°])|(?<=°[CF])) ?(?P<operator>[-~:*x.<>]) ?(?=-?\d)")
def _read_operator(match: re.Match[str]) -> Lattice:
    if match["operator"] == "-":
        is_spoken = numerals.is_range(match) or not match.string[match.start() - 1].isdigit()
        return _choose("到", "至", "减", "比", "杠") if is_spoken else _SYMBOLS["-"]
    names = {":": ("比",), ".": ("点",), "<": ("小于",), ">": ("大于",), "~": ("到", "至")}
    return _choose(*names.get(match["operator"], ("乘", "乘以", "x")))


@GRAMMAR.add_rule(rf"(?<![\w-])-(?={CURRENCY_SYMBOL}?\d)")
def _read_minus_sign(match: re.Match[str]) -> Lattice:
    # In 3月-5月, the hyphen follows a number and its measure word.
    if re.search(r"\d[一-鿿]{1,2}$", match.string[max(0, match.start() - 3) : match.start()]):
        return Choice(_TO, _MINUS)
    return _MINUS


@GRAMMAR.add_rule(r"(?<=[A-Za-z])-(?=\d)")
def _read_hyphen_after_letter(_: re.Match[str]) -> Lattice:
    return Choice(_SYMBOLS["-"], _MINUS)  # a hyphen in A-7, and a sign in GDP-2%


@GRAMMAR.add_rule(numerals.ROMAN_NUMERAL)
def _read_roman_numeral(match: re.Match[str]) -> Lattice:
    if len(match[0]) == 1 and match[0] not in "IVX":
        return match[0].lower()
    return Choice(match[0].lower(), _read_cardinal(numerals.parse_roman_numeral(match[0])))


@GRAMMAR.add_rule(r"[A-Za-z]+(?:'[A-Za-z]+)*")
def _read_english_word(match: re.Match[str]) -> Lattice:
    return split_words(match[0])


@GRAMMAR.add_rule(r"([啊呀哇哦噢喔嗯呜哈嘿嘻呵哼唉哎啦])\1+")
def _read_repeated_interjection(match: re.Match[str]) -> Lattice:
    count = len(match[0])
    counts = (count, *range(max(1, count - 6), count))
    return Choice(*(" ".join(match[1] * repeat_count) for repeat_count in counts))


@GRAMMAR.add_rule(r"(?<=[一-鿿])儿")
def _read_erhua(match: re.Match[str]) -> Lattice:
    before = re.split("[^一-鿿]|儿", match.string[max(0, match.start() - 4) : match.start()])[-1]
    after = re.split("[^一-鿿]|儿", match.string[match.end() : match.end() + 4])[0]
    return "儿" if "儿" in remove_erhua(f"{before}儿{after}") else Choice("儿", "")


@GRAMMAR.add_rule(rf"[{re.escape(''.join(_SYMBOLS))}]")
def _read_symbol(match: re.Match[str]) -> Lattice:
    return _SYMBOLS[match[0]]


@GRAMMAR.add_rule(r"[^\x00-\x7f]")
def _read_character(match: re.Match[str]) -> Lattice:
    character = match[0].translate(CHINESE_NUMERAL_VARIANTS)
    return character.lower()[0] if character.isalnum() else ""
