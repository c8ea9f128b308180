"""The CREMA-D reader."""

import pytest

from tests.support.helpers import (
    write_clip,
)
from ttsgauge.core.errors import UserError
from ttsgauge.corpora.crema_d import CremaD


def test_parses_labels_from_file_names(tmp_path):
    for name in (
        "1001_IEO_ANG_HI.wav",
        "1040_ITH_SAD_X.flac",
        "._1001_IEO_ANG_LO.wav",
        "notes.wav",
    ):
        write_clip(tmp_path / "AudioWAV" / name)
    assert [
        (recording.speaker, recording.emotion, recording.tier, recording.split)
        for recording in CremaD(tmp_path).read_recordings()
    ] == [
        ("1001", "angry", "strong", "train"),
        ("1040", "sad", "", "test"),
    ]


def test_rejects_directory_without_clips(tmp_path):
    with pytest.raises(UserError, match="holds no clip named like"):
        CremaD(tmp_path).read_recordings()
