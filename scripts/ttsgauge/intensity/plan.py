"""Plan a system's clips: one for each emotion, sentence and knob point, and neutral ones."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ttsgauge.core.errors import UserError
from ttsgauge.core.hashing import compute_digest
from ttsgauge.core.labels import NEUTRAL, TIERS
from ttsgauge.core.logging import get_logger
from ttsgauge.engines.base import Knob, Request
from ttsgauge.engines.knobs import build_prompt, list_knob_points, list_tier_knobs
from ttsgauge.engines.references import (
    ReferenceClips,
    get_configured_references,
    list_reference_emotions,
    load_configured_references,
    select_corpus_references,
)
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.intensity.clips import Clip
from ttsgauge.intensity.sentences import Sentence, select_corpus_sentences

if TYPE_CHECKING:
    import pandas as pd

_SEED_LIMIT = 2**31  # Every library's generator accepts a seed below this.

logger = get_logger(__name__)


def plan_clips(
    system: str, settings: EngineSettings, sentences: list[Sentence], study_seed: int
) -> Iterator[tuple[Clip, Request]]:
    """Yield each clip of the system named `system`, with its request, which has no references."""
    language = settings.get_language()
    knob_points, seed_keys = list_knob_points(settings), _list_seed_keys(settings)
    knob_numbers = _list_knob_numbers(knob_points)
    points = list(zip(knob_points, knob_numbers, seed_keys, strict=True))
    for emotion in settings.get_emotions():
        for sentence in sentences:
            if sentence["emotion"] not in ("", emotion):
                continue
            speaker, text = sentence["speaker"], sentence["text"]
            for (tier, knob), knob_number, seed_key in points:
                seed = _derive_seed(study_seed, system, emotion, speaker, text, seed_key)
                clip = Clip(
                    system=system,
                    emotion=emotion,
                    tier=tier,
                    speaker=speaker,
                    sentence=sentence["sentence"],
                    text=text,
                    language=language,
                    knob=knob_number,
                    wording=knob if isinstance(knob, str) else "",
                    seed=seed,
                )
                prompt = build_prompt(settings, emotion, knob)
                yield clip, Request(text, emotion, knob, prompt, seed, language, speaker)


def _list_seed_keys(settings: EngineSettings) -> list[str | float | None]:
    """Return what distinguishes the seeds of each knob point.

    It is the tier's name for up to three `tiers`, and otherwise the value. So neither
    `protocol_tiers` nor one more level in a long list changes the other levels' clips.
    """
    knob_points = list_knob_points(settings.replace_fields(protocol_tiers=None))
    if settings.share_seeds:
        return [None] * len(knob_points)
    uses_names = len(list_tier_knobs(settings)) <= len(TIERS)
    return [
        tier if tier and uses_names else knob if isinstance(knob, str) else float(knob or 0)
        for tier, knob in knob_points
    ]


def _list_knob_numbers(knob_points: list[tuple[str, Knob]]) -> list[float | None]:
    """Return each point's `Clip.knob`. Wordings get their positions if one of them has no tier."""
    needs_positions = not all(tier for tier, _ in knob_points)
    return [
        (position if needs_positions else None) if isinstance(knob, str) else knob
        for position, (_, knob) in enumerate(knob_points, 1)
    ]


def has_neutral_clips(settings: EngineSettings) -> bool:
    """Return whether the system is to speak each sentence neutrally, given any reference for it."""
    if settings.neutral_clips is not None:
        return settings.neutral_clips
    return get_engine_class(settings.engine).speaks_neutrally


def select_neutral_sentences(settings: EngineSettings, sentences: list[Sentence]) -> list[Sentence]:
    """Return each tested (speaker, sentence) once, or none if the system has no neutral clips."""
    if not has_neutral_clips(settings):
        return []
    distinct_sentences: dict[tuple[str, str], Sentence] = {}
    for sentence in sentences:
        if sentence["emotion"] in ("", *settings.get_emotions()):
            distinct_sentences.setdefault((sentence["speaker"], sentence["sentence"]), sentence)
    return list(distinct_sentences.values())


def plan_neutral_clips(
    system: str, settings: EngineSettings, sentences: list[Sentence], study_seed: int
) -> Iterator[tuple[Clip, Request]]:
    """Yield each neutral clip as `plan_clips` does. It has neither a tier nor a knob value."""
    language, engine_class = settings.get_language(), get_engine_class(settings.engine)
    for sentence in select_neutral_sentences(settings, sentences):
        speaker, text = sentence["speaker"], sentence["text"]
        seed = _derive_seed(study_seed, system, NEUTRAL, speaker, text, None)
        clip = Clip(system, NEUTRAL, "", speaker, sentence["sentence"], text, language, seed=seed)
        request = Request(text, NEUTRAL, seed=seed, language=language, speaker=speaker)
        yield clip, engine_class.adapt_neutral_request(settings, request)


def select_sentences_and_references(
    settings: EngineSettings,
    configured_sentences: list[Sentence],
    speaker: str | None,
    recordings: pd.DataFrame | None,
) -> tuple[list[Sentence], ReferenceClips]:
    """Return a system's sentences, and its reference clips by emotion.

    Values that the config omits come from `speaker` in `recordings`, the corpus's index. The
    references lack NEUTRAL if only the neutral clips need it, and no usable recording exists.
    """
    language, emotions = settings.get_language(), settings.get_emotions()
    sentences = configured_sentences
    if not sentences:
        assert recordings is not None
        sentences = select_corpus_sentences(recordings, language, emotions, speaker)
    requirements = get_engine_class(settings.engine).get_reference_requirements(settings)
    if not requirements:
        return sentences, {}
    texts = [sentence["text"] for sentence in sentences]

    def select_references(emotions: list[str]) -> ReferenceClips:
        if settings.references is not None:
            emotion_settings = settings.replace_fields(emotions=emotions)
            return load_configured_references(emotion_settings, requirements, texts, recordings)
        assert recordings is not None
        assert speaker
        reference_emotions = list_reference_emotions(requirements, emotions)
        return select_corpus_references(
            recordings, speaker, language, reference_emotions, requirements, texts
        )

    references = select_references(emotions)
    if NEUTRAL in references or not has_neutral_clips(settings):
        return sentences, references
    # It is selected separately, so that it cannot change the others, which are in clips' keys.
    try:
        if settings.references is not None:
            _check_neutral_reference(settings, requirements.text)
        references |= select_references([NEUTRAL])
    except UserError as error:
        logger.warning(f"The engine {settings.engine} synthesizes no neutral clips. {error}")
    return sentences, references


def _check_neutral_reference(settings: EngineSettings, needs_text: bool) -> None:
    file, text = get_configured_references(settings).get(NEUTRAL, (None, ""))
    if not file or (needs_text and not text):
        entry = "a clip and its transcript" if needs_text else "a clip"
        raise UserError(f"Add {entry} as references.{NEUTRAL}, or set neutral_clips: false.")


def _derive_seed(*identity: object) -> int:
    return int(compute_digest(*identity), 16) % _SEED_LIMIT
