"""Cartesia's emotion names, and their order by intensity, which the vendor does not define."""

from collections.abc import Mapping, Sequence

from ttsgauge.core.labels import NEUTRAL, parse_emotion
from ttsgauge.engines.base import Knob, check_emotions

type NamesByEmotion = Mapping[str, Sequence[str]]  # each from the weakest

NAMES = (
    *("neutral", "happy", "excited", "enthusiastic", "elated", "euphoric", "triumphant", "amazed"),
    *("surprised", "flirtatious", "curious", "content", "peaceful", "serene", "calm", "grateful"),
    *("affectionate", "trust", "sympathetic", "anticipation", "mysterious", "angry", "mad"),
    *("outraged", "frustrated", "agitated", "threatened", "disgusted", "contempt", "envious"),
    *("sarcastic", "ironic", "sad", "dejected", "melancholic", "disappointed", "hurt", "guilty"),
    *("bored", "tired", "rejected", "nostalgic", "wistful", "apologetic", "hesitant", "insecure"),
    *("confused", "resigned", "anxious", "panicked", "alarmed", "scared", "proud", "confident"),
    *("distant", "skeptical", "contemplative", "determined"),
)
_NAME_BY_EMOTION = {"surprise": "surprised", "fear": "scared", "disgust": "disgusted"}
# Model-labelled, from the meanings of the words.
_DEFAULT_GRADED_NAMES = {
    "angry": ("frustrated", "angry", "outraged"),
    "happy": ("content", "happy", "euphoric"),
    "sad": ("disappointed", "sad", "dejected"),
    "surprise": ("curious", "surprised", "amazed"),
    "fear": ("anxious", "scared", "panicked"),
}


def list_graded_names(overrides: NamesByEmotion | None, emotion: str) -> Sequence[str]:
    """Return the names of the grades 1, 2, ... of `emotion`. `overrides` is `emotion_names`."""
    names_by_emotion = {parse_emotion(label): names for label, names in (overrides or {}).items()}
    return names_by_emotion.get(emotion) or _DEFAULT_GRADED_NAMES.get(emotion, ())


def get_name(overrides: NamesByEmotion | None, emotion: str, knob: Knob) -> str | None:
    """Return the name for `knob`, which is a grade or a name, or None to send no emotion."""
    if isinstance(knob, str):
        return knob
    if knob is not None:
        return list_graded_names(overrides, emotion)[int(knob) - 1]
    return None if emotion == NEUTRAL else _NAME_BY_EMOTION.get(emotion, emotion)


def check_tiers(
    overrides: NamesByEmotion | None, knobs: Sequence[Knob], emotions: Sequence[str]
) -> None:
    """Raise ValueError unless each of `knobs` selects a distinct name for each of `emotions`."""
    grades = [knob for knob in knobs if isinstance(knob, int | float)]
    tier_names = [knob for knob in knobs if isinstance(knob, str)]
    if overrides is not None and not grades:
        raise ValueError("emotion_names needs numeric tiers. Set tiers: [1, 2, 3].")
    if unknown_names := [name for name in tier_names if name not in NAMES]:
        raise ValueError(
            f"the tier '{unknown_names[0]}' is not an emotion name, and Cartesia takes no wording "
            "or level. Set tiers: [1, 2, 3], or list names, as in [frustrated, angry, outraged]."
        )
    if tier_names and len(emotions) > 1:
        raise ValueError(
            f"every emotion would get the names {tier_names}. Set emotions to one emotion, or set "
            "tiers: [1, 2, 3] and list each emotion's names under emotion_names."
        )
    for emotion in emotions:
        if grades:
            _check_grades(list_graded_names(overrides, emotion), grades, emotion)
        elif not tier_names:
            check_emotions([_NAME_BY_EMOTION.get(emotion, emotion)], NAMES, "Cartesia")


def _check_grades(names: Sequence[str], grades: Sequence[float], emotion: str) -> None:
    if not names:
        raise ValueError(
            f"'{emotion}' has no graded names. List them from weak to strong, under "
            f"emotion_names.{emotion}."
        )
    check_emotions(names, NAMES, f"emotion_names.{emotion}: Cartesia")
    if len(set(names)) < len(names):
        raise ValueError(f"emotion_names.{emotion} repeats a name in {list(names)}. Remove one.")
    if not all(grade in range(1, len(names) + 1) for grade in grades):
        raise ValueError(
            f"Cartesia has no numeric strength. A tier is a position in {list(names)}, so the "
            f"tiers must be integers from 1 to {len(names)}, not {list(grades)}."
        )
