"""Typography, tags and stage directions, which both languages share."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Literal

from ttsgauge.asr.normalization.lattice import Grammar, Token, make_optional

_MAX_DIRECTION_WORDS = 4
_MAX_DIRECTION_HAN_CHARACTERS = 8
_CHARACTER_VARIANTS = str.maketrans(
    dict.fromkeys("’‘ʼ`´′", "'")
    | dict.fromkeys("“”″", '"')
    | dict.fromkeys("‐‑‒–−", "-")
    | {"º": "°", "⁄": "/", "〜": "~", "\xad": ""}
)
_VOCALIZATION = re.compile(
    r"\b(?:laugh|chuckl|giggl|snicker|cackl|sigh|gasp|groan|grunt|growl|moan|sob|weep|wail|sniff"
    r"|cough|sneez|yawn|gulp|hiccup|snort|scoff|pant|inhal|exhal|breath|whisper|mutter|murmur"
    r"|mumbl|whimper|shout|yell|scream|shriek|stammer|stutter|paus|hesitat|smil|grin|smirk|frown"
    r"|nod|shrug|wink|clap|hum|whistl|cr[iy])(?:[bdmnp]?(?:ing|ed)|e|e?s|ter|les?|ling)?\b"
    r"|\bthroat\b|笑|哭|泣|叹|咳|喘|吸气|呼吸|呼气|哽咽|抽噎|哈欠|喷嚏|清嗓|停顿|沉默|尖叫|吼|喊",
    re.IGNORECASE,
)
# Between asterisks, these words are emphasized speech. In brackets, they are directions.
_MANNER = re.compile(
    r"\b(?:(?:angri|sad|happi|soft|quiet|loud|slow|quick|calm|cold|warm|gent|firm|bitter|nervous"
    r"|excited|sarcastic(?:al)?|cheerful|tearful|furious|anxious|shy|proud|playful)(?:ly)?|angry"
    r"|happy|surprised|scared|annoyed|disgusted|neutral|voice|tone|aside|beat|silence|music"
    r"|applause|noise|inaudible)\b"
    r"|[小低轻大高]声|语气|生气|愤怒|开心|高兴|兴奋|激动|伤心|难过|悲伤|惊讶|害怕|紧张|温柔|无奈|委屈"
    r"|平静|冷漠|耳语|旁白|音乐|掌声|鼓掌|.地$",
    re.IGNORECASE,
)
# A clause with a subject or a negation, such as (don't laugh), is speech, as is a definite noun.
_CLAUSE = re.compile(r"(?i)^the\b|\b(?:i|you|we|it|not|no|never|don'?t|please)\b|[我你您别不]")
# Two inequalities, as in "a<b and c>d", have words between them and no attribute.
_INEQUALITIES = r"(?<=[A-Za-z\d])<\w+,? [^<>=/]{1,200}>[A-Za-z\d]"
_MARKUP = re.compile(
    rf"(?!{_INEQUALITIES})"
    r"</?[^\W\d][^<>]{0,200}>|<\|[^<>]{0,50}>|\[(?P<square>[^\[\]]{0,200})\]"
    r"|[(【{](?P<round>[^()【】{}]{1,60})[)】}]|(?<![\d*])\*(?P<starred>[^*\s][^*]{0,60})\*"
)


def parse_marked_up_text(text: str, grammar: Grammar) -> tuple[Token, ...]:
    """Return the tokens of `text`, without its tags and stage directions."""
    return tuple(_iterate_tokens(_normalize_characters(text), grammar))


def _normalize_characters(text: str) -> str:
    """Return `text` in NFKC form, with ASCII digits and quotes, and without Latin diacritics."""
    # NFKC alone would turn 1½ into 11/2, and 10² into 102.
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", re.sub(r"(?<=\d)(?=[²³])", "^", text))
    text = unicodedata.normalize("NFKD", text.translate(_CHARACTER_VARIANTS))
    text = unicodedata.normalize("NFC", re.sub(r"(?<=[A-Za-z])[\u0300-\u036f]+", "", text))
    text = re.sub(r"\d", lambda match: str(int(match[0])), text)
    return " ".join(text.translate(_CHARACTER_VARIANTS).split())


def _iterate_tokens(text: str, grammar: Grammar) -> Iterator[Token]:
    position = 0
    for match in _MARKUP.finditer(text):
        if (role := _classify_markup(match)) == "speech":
            continue
        yield from grammar.parse(text[position : match.start()])
        position = match.end()
        if role == "optional":
            yield Token(match[0], make_optional(grammar.parse_lattice(match[0][1:-1])))
    yield from grammar.parse(text[position:])


def _classify_markup(match: re.Match[str]) -> Literal["speech", "optional", "silent"]:
    """Return whether a match of _MARKUP must be spoken, may be, or must not be."""
    if not match.lastgroup:
        return "silent"
    content = match[match.lastgroup].strip()
    if content.isascii():
        is_short = len(content.split()) <= _MAX_DIRECTION_WORDS
    else:
        is_short = len(content) <= _MAX_DIRECTION_HAN_CHARACTERS
    may_be_direction = is_short and not _CLAUSE.search(content)
    has_keyword = _VOCALIZATION.search(content) or (
        _MANNER.search(content) and not match["starred"]
    )
    is_direction = may_be_direction and has_keyword
    if match.lastgroup == "square":
        # Several words can be an editor's insertion, or a Chinese heading.
        is_tag = content.isascii() and " " not in content
        return "silent" if is_direction or is_tag else "optional"
    before = match.string[max(0, match.start() - 2) : match.start()].strip()
    if is_direction:
        # In mid-sentence, it can also be emphasis or an aside: "I never *cry*".
        return "optional" if before[-1:].isalnum() else "silent"
    after = match.string[match.end() : match.end() + 2].strip()
    is_between_sentences = re.fullmatch(r".?[.!?。:)\]*>]|", before) and re.match(
        r"[A-Z一-鿿]|$", after
    )
    has_direction_form = re.match(r"[a-z]+(?:s|ing|ed|ly)\b|[一-鿿]", content)
    return (
        "optional" if may_be_direction and is_between_sentences and has_direction_form else "speech"
    )
