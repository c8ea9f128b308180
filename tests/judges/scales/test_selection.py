from dataclasses import replace

import pytest

from ttsgauge import bundled
from ttsgauge.core.errors import UserError
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.scales.scale import EmotionScale, Scale
from ttsgauge.judges.scales.selection import find_stored_scale, select_scale
from ttsgauge.judges.scales.validity import Validity


def select_ra_scale(directory, language, level_match):
    extractor = FeatureExtractor.from_record("ra", {"level_match": level_match}, None)
    return select_scale(directory, extractor, language)


@pytest.mark.parametrize("level_match", [True, False])
def test_selects_shipped_scale_by_feature_spec(level_match):
    scale = select_ra_scale(bundled.SCALES, "zh", level_match)
    assert (scale.recipe["level_match"], scale.language) == (level_match, "zh")
    assert scale.can_score("sad")
    assert not scale.can_score("surprise")


def test_rejects_scale_with_other_feature_spec(tmp_path):
    Scale.read_file(bundled.SCALES / "ra_en.json").write_file(tmp_path / "ra_en.json")
    with pytest.raises(UserError, match="no ra scale that matches"):
        select_ra_scale(tmp_path, "en", level_match=False)


def test_ignores_scale_of_judge_with_longer_name(tmp_path):
    scale = Scale.read_file(bundled.SCALES / "loudness_en.json")
    replace(scale, judge="loudness_peak").write_file(tmp_path / "loudness_peak_en.json")
    assert not find_stored_scale(tmp_path, FeatureExtractor.from_record("loudness", {}, None), "en")


def test_prefers_validity_of_requested_language(tmp_path):
    accuracies = {"en": 0.9, "zh": 0.4}
    for language, accuracy in accuracies.items():
        sad_scale = EmotionScale(validity=Validity("table", accuracy, 0.3, 1, 60, language))
        scale = Scale("loudness", language, {}, emotions={"sad": sad_scale})
        scale.write_file(tmp_path / f"loudness_{language}.json")
    for language, accuracy in accuracies.items():
        extractor = FeatureExtractor.from_record("loudness", {}, None)
        scale = find_stored_scale(tmp_path, extractor, language)
        assert scale.get_validity("sad").accuracy == accuracy
