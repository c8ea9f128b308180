"""Which systems get neutral clips, what their engines receive, and what the clips leave alone."""

from pathlib import Path

import pytest

from tests.fakes.models import build_system_settings
from tests.support.engines import synthesize_rows, write_python_model
from tests.support.esd import write_esd_speaker
from tests.support.golden_engines import set_up_engine
from tests.support.helpers import write_clip
from ttsgauge.corpora.esd import Esd
from ttsgauge.corpora.index import build_corpus_index
from ttsgauge.engines import batch_synthesis
from ttsgauge.engines.local.mock import MockEngine, MockSettings
from ttsgauge.intensity.plan import plan_neutral_clips, select_sentences_and_references
from ttsgauge.intensity.sentences import read_sentences
from ttsgauge.intensity.systems import SynthesizedSystem

SENTENCES = read_sentences(["One.", "Two."], "en")
MOCK_SETTINGS = MockSettings(engine="mock", first_chunk_ms=0)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan_neutral_requests(sentences=SENTENCES, **settings):
    system = build_system_settings(settings)
    return [request for _, request in plan_neutral_clips("s", system, sentences, 0)]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"engine": "piper"}, ("neutral", None)),
        ({"engine": "emosphere_tts"}, ("neutral", 0)),
        ({"engine": "cosyvoice3", "language": "en"}, ("neutral", None)),
        ({"engine": "minimax"}, ("calm", None)),
        ({"engine": "piper", "neutral_clips": False}, None),
        ({"engine": "mock"}, None),
        ({"engine": "command", "command": "./tts {text} {output}"}, None),
    ],
)
def test_engine_determines_neutral_request(settings, expected):
    requests = [
        (item.emotion, item.knob, item.prompt) for item in plan_neutral_requests(**settings)
    ]
    assert requests == ([(*expected, "")] * 2 if expected else [])


@pytest.mark.parametrize(("tiers", "knob"), [([0.5, 1], 0), ("prompts", ""), ([], None)])
def test_user_code_gets_neutral_request_only_if_enabled(tiers, knob):
    settings = {"engine": "python", "function": "model.py:speak"} | (
        {"tiers": tiers} if tiers else {}
    )
    assert plan_neutral_requests(**settings) == []
    assert plan_neutral_requests(**settings, neutral_clips=True)[0].knob == knob


def test_sentence_of_several_emotions_has_one_neutral_clip():
    one, two = SENTENCES
    sentences = [one | {"emotion": "angry"}, one | {"emotion": "sad"}, two | {"emotion": "happy"}]
    settings = {"engine": "piper", "knob": "none", "tiers": [1, 2], "emotions": ["angry", "sad"]}
    assert [request.text for request in plan_neutral_requests(sentences, **settings)] == ["One."]
    system = SynthesizedSystem("s", build_system_settings(settings), sentences, None)
    assert system.count_clips(0) == 2 * 2 + 1


@pytest.mark.slow
def test_missing_neutral_recording_does_not_change_other_corpus_references(tmp_path):
    write_esd_speaker(tmp_path, "0011", audio=(21, *range(51, 55)))
    (tmp_path / "0011/Neutral/0011_000051.wav").unlink()
    settings = build_system_settings({"engine": "emospherepp", "emotions": ["angry"]})
    recordings = build_corpus_index(Esd(tmp_path))
    _, references = select_sentences_and_references(settings, SENTENCES, "0011", recordings)
    assert {
        emotion: [Path(clip.file).stem for clip in clips] for emotion, clips in references.items()
    } == {"angry": ["0011_000401", "0011_000402"], "neutral": ["0011_000052", "0011_000053"]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "neutral_count"), [("emospherepp", 1), ("vallex", 0), ("indextts2_http", 1)]
)
def test_existing_directory_gains_only_neutral_clips(engine, neutral_count, monkeypatch):
    # VALL-E X needs a transcript, which this neutral reference lacks.
    references = {
        "sad": {"file": str(write_clip(Path("sad.wav"), 210, seconds=3)), "text": "A line."},
        "neutral": str(write_clip(Path("neutral.wav"), seconds=3)),
    }
    monkeypatch.setattr(batch_synthesis, "open_engine", lambda *_: MockEngine(MOCK_SETTINGS, None))
    with set_up_engine(engine, monkeypatch) as (values, _):
        settings = build_system_settings(values | {"emotions": ["sad"], "references": references})
        old_rows = synthesize_rows(settings.replace_fields(neutral_clips=False), ["Go."])
        rows = synthesize_rows(settings, ["Go."])
    assert rows[: len(old_rows)] == old_rows
    assert [(row["emotion"], row["status"]) for row in rows[len(old_rows) :]] == [
        ("neutral", "ok")
    ] * neutral_count


@pytest.mark.slow
def test_crashes_on_neutral_clips_fail_no_other_clip():
    source = """
        import os
        def speak(text, emotion):
            if emotion == "neutral": os._exit(9)
            return [0.5, -0.5] * 4000, 8000
    """
    settings = write_python_model(source, neutral_clips=True, max_restarts=0)
    rows = synthesize_rows(settings, [f"Line {index}." for index in range(6)])
    assert {(row["emotion"], row["status"]) for row in rows} == {
        ("sad", "ok"),
        ("neutral", "failed"),
    }
