"""Whole-clip and streaming VAD, against the silero_vad package."""

import numpy as np
import pytest

from ttsgauge.asr.voice_activity import compute_speech_probabilities
from ttsgauge.dialogue.client.vad import SileroVad, detect_speech_frames, split_frames


@pytest.mark.slow
def test_probabilities_equal_those_of_the_silero_package(speech_clips):
    import torch

    thread_count = torch.get_num_threads()
    from silero_vad import load_silero_vad

    torch.set_num_threads(thread_count)  # The import sets it to 1.
    model = load_silero_vad(onnx=True)
    clip = np.concatenate([speech_clips[0], np.zeros(16000, np.float32), speech_clips[1]])
    for sample_count in (512, 513, 5120, len(clip)):
        expected = model.audio_forward(torch.from_numpy(clip[:sample_count]), 16000)[0].numpy()
        actual = compute_speech_probabilities(clip[:sample_count])
        np.testing.assert_allclose(actual, expected, atol=1e-4, strict=True)

    expected_flags = (expected >= 0.5).tolist()
    assert set(expected_flags) == {True, False}
    assert detect_speech_frames(clip) == expected_flags
    assert list(map(SileroVad().is_speech, split_frames(clip))) == expected_flags
    assert detect_speech_frames(clip[:0]) == []
