import os
from urllib.parse import unquote

import numpy as np
import soundfile

from tests.support.helpers import write_clip
from ttsgauge.publication.attachments import Attachments, AudioAttachment

MARKUP_NAME = "<b>情感</b> #1 & 100%"


def test_audio_copy_is_lossless(tmp_path):
    source = write_clip(tmp_path / "a.aiff", rate=22050)
    audio = Attachments(tmp_path / "files").copy_audio(source, MARKUP_NAME)
    samples, rate = soundfile.read(tmp_path / unquote(audio.url))
    assert (rate, audio.note) == (22050, "")
    assert np.array_equal(samples, soundfile.read(source)[0])


def test_file_is_flushed_to_disk_before_it_gets_its_name(tmp_path, monkeypatch):
    flushed_paths = []
    monkeypatch.setattr(os, "fsync", lambda _: flushed_paths.extend(tmp_path.iterdir()))
    Attachments(tmp_path).write_file("a.wav", b"audio")
    [path] = flushed_paths
    assert path.suffix == ".partial"


def test_long_audio_is_truncated_with_a_note(tmp_path):
    source = write_clip(tmp_path / "a.wav", rate=5000, seconds=25)
    audio = Attachments(tmp_path / "files").copy_audio(source, MARKUP_NAME)
    assert soundfile.info(tmp_path / unquote(audio.url)).duration == 20
    assert audio.note == "The first 20 s of 25.0."


def test_missing_audio_has_a_note_and_no_url(tmp_path):
    audio = Attachments(tmp_path / "files").copy_audio(tmp_path / "missing.wav", MARKUP_NAME)
    assert audio == AudioAttachment(url="", note="No audio: the file is missing.")
