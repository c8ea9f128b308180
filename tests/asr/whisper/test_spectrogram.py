"""The batched spectrogram against openai-whisper's."""

import numpy as np
import pytest


@pytest.mark.slow
@pytest.mark.parametrize("mel_count", [80, 128])
def test_each_row_is_the_input_of_transcribe(mel_count):
    import torch
    from whisper.audio import HOP_LENGTH, N_FRAMES, N_SAMPLES, log_mel_spectrogram, pad_or_trim

    from ttsgauge.asr.whisper.spectrogram import compute_spectrograms

    generator = np.random.default_rng(0)
    # The fade spans more than the dynamic range, whose floor differs among the clips.
    clips = [
        (generator.normal(0, level, length) * np.logspace(0, -6, length)).astype(np.float32)
        for length, level in ((16011, 0.3), (100, 0.1), (N_SAMPLES, 0.01), (8000, 0))
    ]
    actual = compute_spectrograms(clips, mel_count, N_FRAMES, torch.device("cpu"))
    for clip, row in zip(clips, actual, strict=True):
        mel = log_mel_spectrogram(clip, mel_count, padding=N_SAMPLES)
        torch.testing.assert_close(row, pad_or_trim(mel[:, : len(clip) // HOP_LENGTH], N_FRAMES))
