"""Give a scale its validity: on a validation corpus, or on the corpus that it is fitted on."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from ttsgauge import bundled
from ttsgauge.core.labels import TIERS
from ttsgauge.corpora import CORPORA
from ttsgauge.corpora.base import Corpus
from ttsgauge.corpora.index import build_corpus_index
from ttsgauge.intensity.judge_validation.evaluation import JudgeEvaluation
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.scales.fitting import fit_scale
from ttsgauge.judges.scales.scale import Scale
from ttsgauge.judges.scales.selection import find_stored_scale


def validate_judge(
    scale: Scale,
    extractor: FeatureExtractor,
    corpus: Corpus,
    emotions: list[str],
    cache_path: Path | None = None,
) -> tuple[Scale, pd.DataFrame]:
    """Return `scale` with its validity on `corpus`, and a row for each graded clip."""
    title = corpus.path.name if corpus.path.is_file() else corpus.title
    extractor = extractor.select_version(scale.recipe)
    evaluation = JudgeEvaluation(scale, extractor, title, _format_credit(type(corpus)), cache_path)
    return evaluation.validate_scale(build_corpus_index(corpus).astype({"rating": float}), emotions)


def fit_validated_scale(
    extractor: FeatureExtractor,
    recordings: pd.DataFrame,
    corpus_type: str,
    language: str,
    emotions: list[str],
    cache_path: Path | None = None,
) -> Scale:
    """Fit a scale as `fit_scale` does and, if `recordings` have levels, validate it on them."""
    scale = fit_scale(extractor, recordings, corpus_type, language, emotions, cache_path)
    scale = _inherit_shipped_validity(scale, extractor)
    if not recordings["tier"].isin(TIERS).any():
        return scale
    corpus_class = CORPORA[corpus_type]
    credit = _format_credit(corpus_class)
    evaluation = JudgeEvaluation(scale, extractor, corpus_class.title, credit, cache_path)
    return evaluation.validate_scale(recordings, emotions)[0]


def _inherit_shipped_validity(scale: Scale, extractor: FeatureExtractor) -> Scale:
    """Copy the shipped validity of a judge without a ranker, whose scores no corpus changes."""
    if extractor.judge_class.needs_ranker:
        return scale
    shipped_scale = find_stored_scale(bundled.SCALES, extractor, scale.language)
    if not shipped_scale:
        return scale
    emotion_scales = {
        emotion: replace(emotion_scale, validity=shipped_scale.get_emotion_scale(emotion).validity)
        for emotion, emotion_scale in scale.emotions.items()
    }
    return replace(scale, emotions=emotion_scales)


def _format_credit(corpus_class: type[Corpus]) -> str:
    return f"{corpus_class.credit}. {corpus_class.license}." if corpus_class.credit else ""
