"""Downmixing, silence detection, encoding, and the validation of samples in memory."""

import io

import numpy as np
import pytest
import soundfile

from tests.support.audio import generate_chirp
from ttsgauge.core.audio import (
    Audio,
    SilentClipError,
    downmix_to_mono,
    encode_wav,
    prepare_speech,
    read_mono_audio,
    read_speech,
)
from ttsgauge.core.errors import ClipError

CHIRP = generate_chirp()


@pytest.mark.parametrize(
    "right_channel",
    [
        -CHIRP,
        -0.5 * CHIRP + 0.1,
        -0.9 * np.roll(CHIRP, 1),
        np.concatenate([CHIRP[:8000], -CHIRP[8000:]]),
    ],
    ids=["opposite", "quieter with DC offset", "delayed", "second half only"],
)
def test_cancelling_stereo_selects_louder_channel(tmp_path, right_channel):
    stereo = np.stack([CHIRP, 0.99 * right_channel], axis=1)
    path = tmp_path / "clip.wav"
    for samples in (stereo, stereo[:, ::-1]):
        soundfile.write(path, samples, 16000, "FLOAT")
        assert np.array_equal(read_mono_audio(path).samples, CHIRP)


@pytest.mark.parametrize(
    "right_channel",
    [0 * CHIRP, -0.02 * CHIRP, np.roll(CHIRP, 3), CHIRP[::-1]],
    ids=["silent", "crosstalk", "delayed", "unrelated"],
)
def test_non_cancelling_stereo_is_averaged(right_channel):
    stereo = np.stack([CHIRP, right_channel], axis=1)
    assert np.array_equal(downmix_to_mono(Audio(stereo, 16000)).samples, stereo.mean(axis=1))


def test_rejects_silent_stereo(tmp_path):
    soundfile.write(tmp_path / "clip.flac", np.zeros((8000, 2)), 16000)
    with pytest.raises(SilentClipError):
        read_mono_audio(tmp_path / "clip.flac")


@pytest.mark.parametrize("channel_count", [1, 2])
@pytest.mark.parametrize(
    ("dtype", "subtype"), [("int16", "PCM_16"), ("int32", "PCM_32"), ("float64", "DOUBLE")]
)
def test_samples_in_memory_match_their_file(tmp_path, dtype, subtype, channel_count):
    path, chirp = tmp_path / "clip.wav", generate_chirp(rate=22050)
    soundfile.write(path, np.stack([chirp, chirp[::-1]][:channel_count], axis=1), 22050, subtype)
    samples, rate = soundfile.read(path, dtype=dtype)
    assert prepare_speech(samples, rate).tobytes() == read_speech(path).tobytes()


@pytest.mark.parametrize(
    ("samples", "rate", "reason"),
    [
        (CHIRP[:0], 16000, "the clip is empty"),
        (CHIRP[:100], 16000, "too short"),
        (np.zeros(4000 * 121, np.int16), 4000, "too long"),
        (CHIRP, 16, "16 Hz, is outside"),
        (np.stack([CHIRP, CHIRP]), 16000, "16000 channels"),
        (CHIRP[None, None], 16000, r"not float32 shaped \(1, 1, 16000\)"),
        (CHIRP > 0, 16000, "not bool"),
        (CHIRP * np.nan, 16000, "non-finite"),
        (CHIRP * 32768, 16000, "full scale is 1"),
        (CHIRP * 0, 16000, "silent"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_rejects_invalid_samples_in_memory(samples, rate, reason):
    with pytest.raises(ClipError, match=reason):
        prepare_speech(samples, rate)


@pytest.mark.parametrize(("values", "subtype"), [([0.5, -1], "PCM_16"), ([0.1, 1.7], "FLOAT")])
def test_encode_wav_is_lossless(values, subtype):
    samples = np.float32(values)
    with soundfile.SoundFile(io.BytesIO(encode_wav(Audio(samples, 24000)))) as file:
        assert (file.subtype, file.read(dtype="float32").tolist()) == (subtype, samples.tolist())
