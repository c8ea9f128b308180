"""The EmotiVoice engine, against a fake checkout."""

from pathlib import Path

import pytest

from tests.fakes.models import (
    build_system_settings,
    emotivoice,
    open_system_engine,
    read_recorded_calls,
)
from tests.fakes.models.checkpoints import write_checkpoint
from ttsgauge.core.errors import ClipError, EngineUnavailableError, UserError
from ttsgauge.engines.base import Request
from ttsgauge.engines.models.emotivoice import EmotiVoiceEngine
from ttsgauge.intensity.plan import plan_clips

SENTENCE = {"sentence": "1", "text": "你好。", "speaker": "", "emotion": ""}


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return emotivoice.install_fake(tmp_path_factory.mktemp("emotivoice"))


@pytest.fixture(scope="module")
def engine(settings):
    with open_system_engine(settings) as engine:
        yield engine


@pytest.mark.slow
def test_reports_missing_nltk_data_before_loading(settings, tmp_path):
    incomplete_settings = build_system_settings(settings | {"nltk_data": str(tmp_path)})
    [problem] = EmotiVoiceEngine.find_missing_requirements(incomplete_settings)
    assert "lacks corpora/cmudict*, taggers/averaged_perceptron_tagger*" in problem
    assert "`ttsgauge setup` gets it from https://raw.githubusercontent.com/nltk/" in problem


@pytest.mark.slow
def test_prompts_each_tier_with_the_models_emotion_label(settings, engine):
    sad_settings = build_system_settings(settings | {"emotions": ["sad"]})
    for _, request in plan_clips("s", sad_settings, [SENTENCE], 0):
        [audio] = engine.stream_audio(request)
        assert (audio.samples.shape, audio.rate) == ((8000,), 16000)
    common_arguments = {"ids": [[1, 5, 4, 3, 2, 1]], "speaker": [2], "content": "你好。"}
    assert read_recorded_calls(settings["checkout"], "generate")[-3:] == [
        common_arguments | {"style": style} for style in ("有点悲伤", "比较悲伤", "非常悲伤")
    ]


@pytest.mark.slow
def test_neutral_request_uses_the_neutral_label(settings, engine):
    list(engine.stream_audio(Request("你好", language="zh")))
    assert read_recorded_calls(settings["checkout"], "generate")[-1]["style"] == "普通"


@pytest.mark.slow
@pytest.mark.usefixtures("engine")
def test_loads_without_downloading(settings):
    assert read_recorded_calls(settings["checkout"], "download") == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("clip_request", "message"),
    [
        (Request("你好", "angry", prompt="非常😡", language="zh"), "vocabulary lacks"),
        (Request("Room 12", language="en"), "digits in Chinese"),
        (Request("...", language="en"), "no Chinese or English words"),
        (Request("哟", language="zh"), "no phoneme io1"),
    ],
)
def test_unsupported_text_or_prompt_raises_clip_error(engine, clip_request, message):
    with pytest.raises(ClipError, match=message):
        list(engine.stream_audio(clip_request))


@pytest.mark.slow
def test_rejects_incomplete_style_encoder_weights(tmp_path):
    settings = emotivoice.install_fake(tmp_path)
    write_checkpoint(Path(settings["weights"], emotivoice.STYLE_ENCODER), {"model": {}})
    with pytest.raises(
        EngineUnavailableError, match=r"cannot load .*checkpoint_163431 .*bert\.weight"
    ):
        open_system_engine(settings)


@pytest.mark.slow
def test_rejects_the_tagger_of_another_nltk_version(tmp_path):
    settings = emotivoice.install_fake(tmp_path)
    tagger = Path(settings["nltk_data"], "taggers/averaged_perceptron_tagger.zip")
    tagger.rename(tagger.with_stem("averaged_perceptron_tagger_eng"))
    with pytest.raises(
        EngineUnavailableError, match=r"nltk\.downloader -d \S+ averaged_perceptron_tagger`"
    ):
        open_system_engine(settings)


def test_rejects_numeric_tiers():
    with pytest.raises(UserError, match="no numeric knob"):
        build_system_settings({"engine": "emotivoice", "tiers": [0.1, 0.5, 0.9]})


def test_caveat_names_the_voice_and_warns_of_english_prompts():
    defaults = build_system_settings({"engine": "emotivoice"})
    assert "Chinese BERT" not in EmotiVoiceEngine.get_caveat(defaults)
    english_settings = build_system_settings(
        {"engine": "emotivoice", "language": "en", "voice": 9017}
    )
    caveat = EmotiVoiceEngine.get_caveat(english_settings)
    assert "Chinese BERT" in caveat
    assert "9017" in caveat
