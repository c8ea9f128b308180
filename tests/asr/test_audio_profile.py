"""The speech, noise and repeats that are found in Piper's speech."""

import numpy as np
import pytest

from ttsgauge.asr.audio_check import MAX_NOISE_SECONDS
from ttsgauge.asr.audio_profile import AudioProfile, compute_audio_profile
from ttsgauge.asr.voice_activity import FRAME_SAMPLES

pytestmark = pytest.mark.slow


def create_noise(seconds, amplitude):
    return np.random.default_rng(0).normal(0, amplitude, seconds * 16000).astype(np.float32)


@pytest.mark.parametrize("gain", [1, 0.01])
def test_loud_noise_counts_but_room_tone_and_background_do_not(speech_clips, gain):
    clip = speech_clips[0]
    noise, room_tone = create_noise(3, clip.std() / 2), create_noise(3, clip.std() / 30)
    for parts in ([clip, noise], [noise, clip]):
        profile = compute_audio_profile(gain * np.concatenate(parts))
        assert profile.noise_seconds == pytest.approx(3, abs=0.5)
    padded_clip = np.concatenate([room_tone, clip, room_tone])
    for background in (0, np.resize(noise, len(padded_clip)) / 2):
        profile = compute_audio_profile(gain * (padded_clip + background))
        assert profile.noise_seconds < MAX_NOISE_SECONDS / 3
        assert 0.6 < profile.speech_seconds / (len(clip) / 16000) < 1.1


@pytest.mark.parametrize("copy_count", [1, 2, 3, 4])
def test_repeats_are_found_where_the_copies_start(speech_clips, copy_count):
    clip, other_clip = speech_clips
    profile = compute_audio_profile(np.concatenate([other_clip, *[clip] * copy_count]))
    expected_frames = (len(other_clip) + len(clip) * np.arange(1, copy_count)) / FRAME_SAMPLES
    assert profile.repeat_frames == pytest.approx(expected_frames.tolist(), abs=8)


def test_constant_signal_has_no_speech():
    assert compute_audio_profile(np.ones(3200, np.float32)) == AudioProfile([])
