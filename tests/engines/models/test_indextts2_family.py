"""The settings that IndexTTS2's worker engine and HTTP engine share."""

import pytest

from tests.fakes.models import build_system_settings
from ttsgauge.core.errors import UserError
from ttsgauge.engines.registry import get_engine_class


@pytest.fixture(
    params=[{"engine": "indextts2"}, {"engine": "indextts2_http", "url": "http://127.0.0.1/t"}]
)
def settings(request):
    return request.param


def test_defaults_to_group_a_with_three_tiers(settings):
    defaults = build_system_settings(settings)
    assert (defaults.group, defaults.tiers) == ("A", [0.2, 0.5, 0.8])


@pytest.mark.parametrize("tiers", [[0.5, 1.2], [-0.1, 0.5], "prompts"])
def test_rejects_tiers_that_the_model_would_clamp_or_ignore(settings, tiers):
    with pytest.raises(UserError, match=r"emo_alpha.*from 0 to 1"):
        build_system_settings(settings | {"tiers": tiers})


def test_emotion_outside_the_vector_requires_a_clip(settings):
    engine_class = get_engine_class(settings["engine"])
    with pytest.raises(UserError, match="has no 'bored'"):
        build_system_settings(settings | {"emotions": ["bored"]})
    clip_settings = build_system_settings(
        settings | {"emotions": ["bored"], "emotion_from": "clip"}
    )
    assert engine_class.get_reference_requirements(clip_settings).emotion_clip
    assert not engine_class.get_reference_requirements(build_system_settings(settings)).emotion_clip
