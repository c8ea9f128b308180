"""Select a stored scale that matches a judge's features: the user's, or a shipped one."""

from dataclasses import replace
from pathlib import Path

from ttsgauge import bundled
from ttsgauge.core.errors import UserError
from ttsgauge.core.logging import get_logger
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.scales.scale import Scale

logger = get_logger(__name__)


def select_scale(directory: Path, extractor: FeatureExtractor, language: str) -> Scale:
    """Return the matching scale in `directory`, or a fallback, with its channel responses.

    A judge that is trained on levels falls back to the shipped scale, and a judge without a ranker
    to a scale without anchors. For any other judge, raise UserError.
    """
    scale = _find_or_create_scale(directory, extractor, language)
    if scale.channel_responses:
        return scale
    # It imports scipy.signal, which takes longer than the rest of a selection.
    from ttsgauge.judges.scales.channel_response import add_channel_responses

    return add_channel_responses(scale, extractor)


def _find_or_create_scale(directory: Path, extractor: FeatureExtractor, language: str) -> Scale:
    judge, judge_class, feature_spec = (
        extractor.judge,
        extractor.judge_class,
        extractor.feature_spec,
    )
    if scale := find_stored_scale(directory, extractor, language):
        return scale
    if scale := find_stored_scale(directory, extractor.version2_extractor, language):
        logger.warning(
            f"The {judge} scale in {directory} was not fitted to ignore the channel, so a finding "
            f"needs a large effect. To fit it again: {scale.remake}"
        )
        return scale
    if judge_class.fits_levels:
        scale = load_shipped_scale(extractor, language)
        logger.warning(f"{directory} has no matching {judge} scale, so the shipped one is used.")
        return scale
    if judge_class.needs_ranker:
        raise UserError(
            f"{directory} has no {judge} scale that matches these settings. The value of "
            "level_match (false with --raw) must equal the one used for fitting. Fit one with "
            "`ttsgauge fit-scale`, or specify the scales directory of an earlier run."
        )
    return Scale(judge, language, feature_spec)


def find_stored_scale(directory: Path, extractor: FeatureExtractor, language: str) -> Scale | None:
    """Return the scale in `directory` for the extractor's features, preferably of `language`."""
    judge, feature_spec = extractor.judge, extractor.feature_spec
    candidates = [
        scale
        for scale in map(Scale.read_file, sorted(directory.rglob(f"{judge}_*.json")))
        # The pattern also matches the files of a judge whose name extends this one's.
        if scale.judge == judge and scale.recipe == feature_spec and _has_measurements(scale)
    ]
    if not candidates:
        return None

    def get_language_rank(scale: Scale) -> tuple[bool, bool]:
        corpus_language = scale.corpus["language"] if scale.corpus else None
        return corpus_language != language, scale.language != language

    selected_scale = min(candidates, key=get_language_rank)
    for emotion_scale in selected_scale.emotions.values():
        # Weights apply by index, so a file whose keys were re-sorted would give wrong scores.
        rankers = filter(None, (emotion_scale.ranker, emotion_scale.logit))
        if any(
            list(ranker.weights) != extractor.judge_class.get_feature_names() for ranker in rankers
        ):
            raise UserError(
                f"The feature names of the {judge} scale in {directory} differ from the judge's. "
                "Fit it again."
            )
    return replace(selected_scale, language=language)


def load_shipped_scale(extractor: FeatureExtractor, language: str) -> Scale:
    """Return the shipped scale for the extractor's features, or raise UserError."""
    judge = extractor.judge
    if scale := find_stored_scale(bundled.SCALES, extractor, language):
        return scale
    raise UserError(
        f"The shipped {judge} scale was fitted with other weights than those under {judge}.model. "
        "Remove that setting, or fit a scale on a corpus with levels: `ttsgauge fit-scale`."
    )


def _has_measurements(scale: Scale) -> bool:
    return bool(scale.corpus) or any(entry.validity for entry in scale.emotions.values())
