"""Selecting, checking and storing the reference recordings that a model clones."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.support.esd import write_esd_speaker
from tests.support.helpers import write_clip
from ttsgauge.core.errors import UserError
from ttsgauge.corpora.esd import Esd
from ttsgauge.corpora.index import build_corpus_index
from ttsgauge.engines.base import ReferenceRequirements
from ttsgauge.engines.references import (
    load_configured_references,
    select_corpus_references,
    store_reference,
)
from ttsgauge.engines.settings import EngineSettings

pytestmark = pytest.mark.slow


@pytest.fixture
def esd_directory(tmp_path):
    """An ESD directory in which every clip lasts 0.5 s."""
    duplicate_of_test_sentence = {"0011_000403": "\tWELL this is line 30\tAngry"}
    for speaker in ("0011", "0012"):
        write_esd_speaker(
            tmp_path, speaker, audio=(1, 21, *range(51, 58)), rows=duplicate_of_test_sentence
        )
    return tmp_path


def select_references(esd_directory, tested_texts=(), speaker="0011", **limits):
    recordings = build_corpus_index(Esd(esd_directory))
    return select_corpus_references(
        recordings,
        speaker,
        "en",
        ["neutral", "angry"],
        ReferenceRequirements(**limits),
        tested_texts,
    )


def get_file_stems(references):
    return {
        emotion: [Path(clip.file).stem for clip in clips] for emotion, clips in references.items()
    }


def build_reference_settings(emotions, references):
    return EngineSettings(engine="any", emotions=emotions, references=references)


def test_selects_first_training_sentences_up_to_min_seconds(esd_directory):
    assert get_file_stems(select_references(esd_directory, speaker="0012", min_seconds=1.2)) == {
        "neutral": ["0012_000051", "0012_000052", "0012_000053"],
        "angry": ["0012_000401", "0012_000402", "0012_000403"],
    }


def test_skips_tested_or_corrupt_sentence_in_every_emotion(esd_directory):
    (esd_directory / "0011/Angry/0011_000401.wav").write_bytes(b"RIFF")
    write_clip(esd_directory / "0011/Neutral/0011_000052.wav", gain=0)
    (esd_directory / "0011/Angry/0011_000405.wav").unlink()
    assert get_file_stems(
        select_references(esd_directory, ["Well, this is line 54!"], min_seconds=1)
    ) == {
        "neutral": ["0011_000056", "0011_000057"],
        "angry": ["0011_000406", "0011_000407"],
    }


def test_skips_sentence_that_would_exceed_max_seconds(esd_directory):
    write_clip(esd_directory / "0011/Angry/0011_000401.wav", seconds=3)
    assert get_file_stems(select_references(esd_directory, min_seconds=0.5, max_seconds=2))[
        "angry"
    ] == ["0011_000402"]


def test_rejects_short_training_split_instead_of_using_test_sentences(esd_directory):
    with pytest.raises(UserError, match=r"lacks 3\.5 s of the speaker 0011"):
        select_references(esd_directory, min_seconds=3.5)


def test_stored_reference_concatenates_clips_and_is_named_by_content(esd_directory):
    clips = select_references(esd_directory, min_seconds=1)["neutral"]
    reference = store_reference(clips, esd_directory / "first")
    original_samples = [soundfile.read(clip.file)[0] for clip in clips]
    assert np.array_equal(soundfile.read(reference.file)[0], np.concatenate(original_samples))
    assert np.array_equal(soundfile.read(reference.clips[1])[0], original_samples[1])
    assert reference.text == "Well, this is line 51. Well, this is line 52."
    assert (
        Path(store_reference(clips, esd_directory / "second").file).name
        == Path(reference.file).name
    )

    write_clip(Path(clips[0].file), pitch=300)
    assert (
        store_reference(
            select_references(esd_directory, min_seconds=1)["neutral"], esd_directory / "first"
        ).file
        != reference.file
    )


def test_rejects_configured_reference_that_is_too_long_or_silent(tmp_path):
    file = write_clip(tmp_path / "voice.wav", seconds=2)
    settings = build_reference_settings(["sad"], {"sad": {"file": str(file), "text": "Hello."}})
    [clip] = load_configured_references(settings, ReferenceRequirements(emotion_clip=True))["sad"]
    assert (clip.text, len(clip.audio.samples)) == ("Hello.", 32000)
    with pytest.raises(UserError, match="is over 1 s"):
        load_configured_references(
            settings, ReferenceRequirements(emotion_clip=True, max_seconds=1)
        )
    write_clip(file, gain=0)
    with pytest.raises(UserError, match="silent"):
        load_configured_references(settings, ReferenceRequirements(emotion_clip=True))


def test_rejects_configured_test_sentence_and_short_voice(esd_directory):
    copied_file = esd_directory / "copy.wav"
    copied_file.write_bytes((esd_directory / "0011/Angry/0011_000371.wav").read_bytes())
    requirements = ReferenceRequirements(emotion_clip=True)
    settings = build_reference_settings(
        ["angry"], {"angry": {"file": str(copied_file), "text": "Hi!"}}
    )
    for test_material in (
        {"recordings": build_corpus_index(Esd(esd_directory))},
        {"tested_texts": ["hi."]},
    ):
        with pytest.raises(UserError, match="is of a test sentence"):
            load_configured_references(settings, requirements, **test_material)
    settings = build_reference_settings(["angry"], {"neutral": str(copied_file)})
    with pytest.raises(UserError, match="under 30 s"):
        load_configured_references(
            settings, ReferenceRequirements(voice=True, min_voice_seconds=30)
        )
