"""Convert a system's tiers to knob values or wordings, and build the prompt for each."""

from ttsgauge.core.labels import TIERS, choose_tiers
from ttsgauge.engines.base import Knob
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.engines.settings import EngineSettings

STANDARD_WORDINGS = {"en": ["slightly", "moderately", "very"], "zh": ["有点", "比较", "非常"]}
STANDARD_PROMPTS = {"en": "{degree} {emotion}", "zh": "{degree}{emotion}"}
_EMOTION_WORDS = {
    "en": {"surprise": "surprised", "fear": "fearful", "disgust": "disgusted"},
    "zh": {
        "angry": "生气",
        "happy": "快乐",
        "sad": "伤心",
        "surprise": "惊喜",
        "fear": "害怕",
        "disgust": "厌恶",
    },
}


def list_knob_points(settings: EngineSettings) -> list[tuple[str, Knob]]:
    """Return (tier, knob) for each of `tiers` and then of `extra_knobs`.

    The tier is "" for a level that is not one of the protocol's.
    """
    if settings.protocol_tiers:
        tiers_by_knob = choose_tiers(list[Knob](settings.protocol_tiers))
    elif isinstance(settings.tiers, dict):
        tiers_by_knob = {knob: tier for tier, knob in settings.tiers.items()}
    else:
        tiers_by_knob = choose_tiers(list_tier_knobs(settings))
    knobs = [*list_tier_knobs(settings), *settings.extra_knobs]
    return [(tiers_by_knob.get(knob, ""), knob) for knob in knobs]


def list_tier_knobs(settings: EngineSettings) -> list[Knob]:
    """Return the values of `tiers`, from the weakest to the strongest."""
    if settings.tiers is None:
        return [None]
    if isinstance(settings.tiers, dict):
        tier_points = sorted(settings.tiers.items(), key=lambda point: TIERS.index(point[0]))
        return [knob for _, knob in tier_points]
    if isinstance(settings.tiers, list):
        return list(settings.tiers)
    return list(STANDARD_WORDINGS[settings.get_language()])


def check_tiers(settings: EngineSettings) -> None:
    """Raise ValueError if `tiers`, `extra_knobs`, `protocol_tiers` and `prompt` conflict."""
    tier_knobs = list_tier_knobs(settings)
    knobs = [*tier_knobs, *settings.extra_knobs]
    wordings = [knob for knob in knobs if isinstance(knob, str)]
    if wordings and len(wordings) < len(knobs):
        raise ValueError(
            f"the tiers mix numbers and wordings: {knobs}. Use one type, with numbers unquoted."
        )
    if settings.extra_knobs and len(tier_knobs) < 2:
        raise ValueError(f"extra_knobs requires at least two tiers, but got {len(tier_knobs)}.")
    if len(set(knobs)) < len(knobs):
        raise ValueError(
            f"two tiers or extra_knobs have the same value in {knobs}. Use distinct values."
        )
    numeric_knobs = [knob for knob in tier_knobs if isinstance(knob, int | float)]
    if numeric_knobs not in (sorted(numeric_knobs), sorted(numeric_knobs, reverse=True)):
        raise ValueError(
            f"the tiers {numeric_knobs} neither rise nor fall throughout. Put them in order, from "
            "weak to strong."
        )
    _check_protocol_levels(settings, knobs)
    if wordings and settings.prompt is not None and "{degree}" not in settings.prompt:
        raise ValueError(
            f"the prompt needs {{degree}}, the placeholder for the tier's wording, "
            f"but is {settings.prompt!r}."
        )


def _check_protocol_levels(settings: EngineSettings, knobs: list[Knob]) -> None:
    if not settings.protocol_tiers:
        return
    for level in settings.protocol_tiers:
        if level not in knobs:
            raise ValueError(f"the protocol tier {level!r} is not a level. Choose from {knobs}.")
    # `tiers` goes from weak to strong. `extra_knobs` are numbers, in any order.
    tier_knobs = list_tier_knobs(settings)
    numbers = [knob for knob in knobs if isinstance(knob, int | float)]
    ordered_knobs = knobs
    if numbers:
        ordered_knobs = [*sorted(numbers, reverse=numbers[0] > numbers[len(tier_knobs) - 1])]
    indices = [ordered_knobs.index(level) for level in settings.protocol_tiers]
    if indices != sorted(indices):
        raise ValueError(
            f"protocol_tiers is {settings.protocol_tiers}. Put it in the order of tiers, from weak "
            f"to strong: {tier_knobs}."
        )


def build_prompt(settings: EngineSettings, emotion: str, knob: Knob) -> str:
    """Fill the system's prompt template with `emotion`, and with `knob` if it is a wording."""
    language = settings.get_language()
    engine_class = get_engine_class(settings.engine)
    template = settings.prompt
    if template is None:
        template = (STANDARD_PROMPTS | engine_class.prompt_templates)[language]
    emotion_words = _EMOTION_WORDS[language] | engine_class.emotion_words.get(language, {})
    prompt = template.replace("{emotion}", emotion_words.get(emotion, emotion))
    prompt = prompt.replace("{degree}", knob if isinstance(knob, str) else "")
    return " ".join(prompt.split())
