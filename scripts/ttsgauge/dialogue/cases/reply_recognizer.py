"""Select the recognizer that transcribes a reply for reply_contains."""

from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.asr.whisper.models import DEFAULT_MODELS
from ttsgauge.core.labels import HAN_CHARACTER, resolve_language
from ttsgauge.dialogue.cases.discovery import Case


def select_reply_recognizer(case: Case, turn_number: int, model: str | None) -> RecognizerSpec:
    """Return `model`, or the default one, for the language of the turn's phrases and line.

    It runs on the CPU, since the agent under test may occupy the GPU.
    """
    phrases = "".join(case.criteria.reply_contains[str(turn_number)])
    if HAN_CHARACTER.search(phrases):
        language = "zh"
    else:
        case_language = resolve_language("", " ".join(line.text for line in case.lines), "en")
        language = resolve_language("", case.lines[turn_number - 1].text, case_language)
    return RecognizerSpec(language, model or DEFAULT_MODELS[language], uses_gpu=False)
