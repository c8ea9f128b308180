"""The split assignment of a corpus that a table lists."""

from collections import Counter

import pytest

from tests.support.helpers import (
    write_rows,
)
from ttsgauge.core.errors import UserError
from ttsgauge.corpora.table import TableCorpus


def test_holds_out_speakers_if_splits_are_absent(tmp_path):
    rows = [
        {"file": f"{speaker}{number}.wav", "emotion": "Anger", "speaker": speaker}
        for speaker in "hgfedcba"
        for number in "12"
    ]
    recordings = TableCorpus(write_rows(tmp_path / "c.csv", rows)).read_recordings()
    assert sorted(recording.speaker for recording in recordings if recording.split == "test") == [
        "d",
        "d",
        "h",
        "h",
    ]
    assert {(recording.emotion, recording.language) for recording in recordings} == {
        ("angry", "en")
    }


def test_holds_out_clips_per_emotion_for_single_speaker(tmp_path):
    rows = [
        {"file": f"{number}{emotion}.wav", "emotion": emotion}
        for number in range(8)
        for emotion in ("sad", "neutral")
    ]
    recordings = TableCorpus(write_rows(tmp_path / "c.csv", rows)).read_recordings()
    assert Counter(recording.emotion for recording in recordings if recording.split == "test") == {
        "sad": 2,
        "neutral": 2,
    }


def test_rejects_file_in_two_splits(tmp_path):
    rows = [{"file": "a.wav", "emotion": "sad", "split": split} for split in ("train", "test")]
    with pytest.raises(UserError, match="line 3: line 2 lists the same file"):
        TableCorpus(write_rows(tmp_path / "c.csv", rows)).read_recordings()
