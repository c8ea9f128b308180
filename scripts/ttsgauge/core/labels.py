"""Emotions, tiers, languages and columns, with their accepted alternative spellings."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache

from ttsgauge.core.mojibake import check_no_mojibake

NEUTRAL = "neutral"
ALL_EMOTIONS = "all"
WEAK, MEDIUM, STRONG = TIERS = ("weak", "medium", "strong")
SINGLE_TIER = "single"
LANGUAGE_NAMES = {"en": "English", "zh": "Chinese"}
MAX_LEVELS = 200  # of one knob; the rank correlation compares every two
MAX_TEXT_LENGTH = 2000
MAX_NAME_LENGTH = 200
_TAG = re.compile(r"<[^<>\s][^<>]*>|\[[^\[\]]*\]")


def _build_spelling_index(spellings: dict[str, str]) -> dict[str, str]:
    """Map each label, and each of its space-separated alternatives, to that label."""
    return {
        spelling: label
        for label, aliases in spellings.items()
        for spelling in (label, *aliases.split())
    }


_EMOTIONS = _build_spelling_index(
    {
        NEUTRAL: "neu 中立 中性",
        "angry": "anger ang 生气 生氣 愤怒 憤怒",
        "happy": "happiness hap 快乐 快樂 开心 開心 高兴 高興",
        "sad": "sadness 伤心 傷心 悲伤 悲傷 难过 難過",
        "surprise": "surprised 惊喜 驚喜 惊讶 驚訝",
        "fear": "fearful fea 害怕 恐惧 恐懼",
        "disgust": "disgusted dis 厌恶 厭惡",
    }
)
_TIERS = _build_spelling_index(
    {
        WEAK: "low lo 弱 低 较弱 較弱 轻微 輕微",
        MEDIUM: "mid md 中 中等 适中 適中",
        STRONG: "high hi 强 強 高 较强 較強 强烈 強烈",
        SINGLE_TIER: "",
    }
)
_LANGUAGES = _build_spelling_index(
    {"en": "eng english 英文 英语 英語", "zh": "cmn chinese mandarin 中文 汉语 漢語 普通话 普通話"}
)
_COLUMNS = _build_spelling_index(
    {
        "file": "文件 文件名 文件路径 路径 音频 音频文件 音频路径 檔案 檔名 路徑",
        "system": "系统 系統 模型",
        "emotion": "情感 情绪 情緒",
        "tier": "强度 強度 档位 檔位 等级 等級",
        "text": "文本 文字",
        "speaker": "说话人 說話人 发音人 發音人",
        "sentence": "句子 句子编号 句子編號",
        "language": "语言 語言 语种 語種",
        "knob": "旋钮 旋鈕",
        "split": "划分 劃分",
        "rating": "评分 評分",
        "id": "编号 編號",
    }
)
HAN_CHARACTER = re.compile(r"[\u3400-\u9fff]")
# Zero-width spaces and direction marks are common in text pasted from a web page or a chat.
INVISIBLE_CHARACTER = re.compile(r"[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_CONTROL = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f]")
_TYPOGRAPHIC_VARIANTS = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ′`´‹›『』", "'")
    | dict.fromkeys("“”„‟″«»「」", '"')
    | dict.fromkeys("‐‑‒–—―−", "-")
    | {"。": ".", "、": ",", "\xad": ""}
)
_REPEATED_MARK = re.compile(r"(?<=-)-+|(?<=\.\.\.)\.+")
# A space matters only between two Latin letters or digits.
_OPTIONAL_SPACE = re.compile(r" (?![A-Za-z0-9À-ɏ])|(?<![A-Za-z0-9À-ɏ]) ")
# A table repeats the same few words on every row, and is read at every start.
_memoize = lru_cache(maxsize=4096)


def strip_invisible_characters(text: str) -> str:
    """Remove zero-width and direction characters anywhere, and whitespace at both ends."""
    return (text if text.isascii() else INVISIBLE_CHARACTER.sub("", text)).strip()


@_memoize
def normalize_label(label: str) -> str:
    """Return `label` stripped, case-folded and in NFKC form, which has no full-width letters."""
    return strip_invisible_characters(unicodedata.normalize("NFKC", label)).casefold()


def get_natural_sort_key(text: str) -> tuple[list[str], str]:
    """Return a key that sorts s2 before s10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", text)], text


def extract_alphanumerics(text: str) -> str:
    """Return a key that compares sentences regardless of case, spaces and punctuation."""
    return "".join(filter(str.isalnum, normalize_label(text)))


@_memoize
def normalize_typography(text: str) -> str:
    """Return a key that ignores the style of quotes, dashes and ellipses, and character width."""
    normalized_text = unicodedata.normalize("NFKC", text.translate(_TYPOGRAPHIC_VARIANTS))
    return _REPEATED_MARK.sub("", _OPTIONAL_SPACE.sub("", normalized_text))


def normalize_column_name(label: str) -> str:
    """Return the English name of a known column, or else the normalized `label`."""
    name = normalize_label(label)
    return _COLUMNS.get(name, name)


def is_known_emotion(label: str) -> bool:
    return normalize_label(label) in _EMOTIONS


def find_tier_or_language(label: str) -> str | None:
    return (_TIERS | _LANGUAGES).get(normalize_label(label))


@_memoize
def parse_emotion(label: str) -> str:
    """Return the canonical name of the emotion `label`.

    An unknown emotion is accepted, since a user's corpus may have it. Raise ValueError for a
    reserved or invalid name, or a likely misspelling of a known one.
    """
    check_no_mojibake(label)  # Normalization would turn mojibake such as ·ßÅ into letters.
    label = validate_name(normalize_label(label))
    if label == ALL_EMOTIONS:
        raise ValueError(f"'{ALL_EMOTIONS}' is reserved for the summary. Rename that emotion.")
    if label in _EMOTIONS:
        return _EMOTIONS[label]
    if close_matches := get_close_matches(label, _EMOTIONS, n=1, cutoff=0.85):
        suggestion = _EMOTIONS[close_matches[0]]
        raise ValueError(f"the emotion '{label}' is unknown. Did you mean '{suggestion}'?")
    return label


@_memoize
def parse_tier(label: str) -> str:
    """Return the canonical name of the tier `label`. Raise ValueError if it is unknown."""
    if normalize_label(label) not in _TIERS:
        check_no_mojibake(label)
        raise ValueError(
            f"the tier '{label}' is unknown. Use weak, medium or strong; a value goes under 'knob'."
        )
    return _TIERS[normalize_label(label)]


def choose_tiers[T](levels: Sequence[T]) -> dict[T, str]:
    """Map the first, middle (the upper of two) and last of the distinct `levels` to their tiers."""
    if len(levels) < 2:
        return dict.fromkeys(levels, SINGLE_TIER)
    middle_tier = {levels[len(levels) // 2]: MEDIUM} if len(levels) > 2 else {}
    return {levels[0]: WEAK, **middle_tier, levels[-1]: STRONG}


@_memoize
def resolve_language(specified_language: str, text: str, default_language: str) -> str:
    """Return the code of `specified_language`, or else that of the dominant script in `text`.

    Tags in <> or [] count only if `text` has no other letters. Return `default_language` if it has
    none at all. Raise ValueError for an unsupported language.
    """
    if specified_language:
        language_code = re.split("[-_]", normalize_label(specified_language))[0]
        if language_code not in _LANGUAGES:
            check_no_mojibake(specified_language)
            raise ValueError(f"the language '{specified_language}' is not supported. Use en or zh.")
        return _LANGUAGES[language_code]
    for counted_text in (_TAG.sub(" ", text), text):
        han_character_count = len(HAN_CHARACTER.findall(counted_text))
        latin_word_count = len(re.findall("[A-Za-z]+", counted_text))
        if han_character_count or latin_word_count:
            return "zh" if han_character_count >= latin_word_count else "en"
    return default_language


@_memoize
def validate_text(text: str) -> str:
    """Return `text` on one line, without control or invisible characters.

    Raise ValueError if it exceeds MAX_TEXT_LENGTH or contains mojibake.
    """
    if len(text) > MAX_TEXT_LENGTH:
        raise ValueError(
            f"the text is over {MAX_TEXT_LENGTH} characters: it has {len(text)}. Split it."
        )
    check_no_mojibake(text)
    return " ".join(_CONTROL.sub(" ", strip_invisible_characters(text)).split())


def validate_name(name: str) -> str:
    """Apply `validate_text`, with the lower length limit of a label in a table or figure."""
    if len(name) > MAX_NAME_LENGTH:
        raise ValueError(f"'{name[:20]}…' is over {MAX_NAME_LENGTH} characters. Shorten it.")
    return validate_text(name)
