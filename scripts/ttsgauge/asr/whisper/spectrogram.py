"""Whisper's input for a batch. openai-whisper's function would take one maximum over all clips."""

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence
from whisper.audio import HOP_LENGTH, N_FFT, mel_filters

from ttsgauge.core.audio import Samples

MIN_POWER, DYNAMIC_RANGE_BELS = 1e-10, 8.0


def compute_spectrograms(
    clips: list[Samples], mel_count: int, frame_count: int, device: torch.device
) -> Tensor:
    """Return the log-mel spectrograms of `clips`, with the shape (clips, mel_count, frame_count).

    As in openai-whisper's `transcribe`, the spectrogram is padded with zeros, and not the audio.
    """
    samples = pad_sequence([torch.from_numpy(clip) for clip in clips], batch_first=True)
    samples = pad(samples.to(device, non_blocking=True), (0, 2 * N_FFT))
    window = torch.hann_window(N_FFT).to(device, non_blocking=True)
    spectrum = torch.stft(samples, N_FFT, HOP_LENGTH, window=window, return_complex=True)
    power = mel_filters(device, mel_count) @ spectrum[..., :-1].abs() ** 2
    bels = power.clamp(min=MIN_POWER).log10()
    bels = torch.maximum(bels, bels.amax((1, 2), keepdim=True) - DYNAMIC_RANGE_BELS)
    mel = pad((bels + 4.0) / 4.0, (0, frame_count - bels.shape[2]))
    lengths = torch.tensor([len(clip) // HOP_LENGTH for clip in clips])
    is_padding = torch.arange(frame_count) >= lengths[:, None, None]
    return mel.masked_fill_(is_padding.to(device, non_blocking=True), 0)
