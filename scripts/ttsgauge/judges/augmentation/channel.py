"""The families of channel changes. Each draws a strong setting, and applies it to a 16 kHz clip.

A family changes the sound in one direction, so that its mean effect on a score does not cancel.
"""

import io
from collections.abc import Callable

import numpy as np
import soundfile
import soxr
from numpy.random import RandomState
from numpy.typing import NDArray
from scipy import signal

from ttsgauge.core.audio import ANALYSIS_RATE, Samples

Signal = NDArray[np.float64]

_PEAK_AMPLITUDE = 0.5
_STFT_OPTIONS = {"nperseg": 512, "noverlap": 384}


def _apply_gain_curve(clip: Signal, compute_gain_db: Callable[[Signal], Signal]) -> Signal:
    """Filter with zero phase. `compute_gain_db` takes frequencies in octaves above 1 kHz."""
    frequencies = np.fft.rfftfreq(len(clip), 1 / ANALYSIS_RATE)
    gain_db = compute_gain_db(np.log2(np.maximum(frequencies, 50) / 1000))
    return np.fft.irfft(np.fft.rfft(clip) * 10 ** (gain_db / 20), len(clip))


def _apply_butterworth(clip: Signal, kind: str, order: int, cutoff_hz: object) -> Signal:
    sections = signal.butter(order, cutoff_hz, kind, fs=ANALYSIS_RATE, output="sos")
    return np.asarray(signal.sosfilt(sections, clip))


def _generate_noise(sample_count: int, rms: float, random: RandomState) -> Signal:
    """Return noise with a random slope, from white to brown."""
    slope_db = random.uniform(-6, 0)
    noise = _apply_gain_curve(random.randn(sample_count), lambda octaves: slope_db * octaves)
    return noise * rms / noise.std()


def _compute_envelope(clip: Signal, window_seconds: float) -> Signal:
    window = signal.windows.hann(round(window_seconds * ANALYSIS_RATE))
    power = signal.oaconvolve(clip**2, window / window.sum(), "same")
    return np.asarray(np.sqrt(np.maximum(power, 1e-12)))


def _compute_stft(clip: Signal) -> NDArray[np.complex128]:
    return np.asarray(signal.stft(clip, **_STFT_OPTIONS)[2])


def _invert_stft(spectrogram: NDArray[np.complex128]) -> Signal:
    return np.asarray(signal.istft(spectrogram, **_STFT_OPTIONS)[1])


def _encode_and_decode(clip: Signal, rate: int, **options: object) -> Signal:
    buffer = io.BytesIO()
    soundfile.write(buffer, soxr.resample(clip, ANALYSIS_RATE, rate), rate, **options)
    buffer.seek(0)
    with soundfile.SoundFile(buffer) as file:
        return np.asarray(soxr.resample(file.read(file.frames), rate, ANALYSIS_RATE))


def boost_treble(clip: Signal, random: RandomState) -> Signal:
    return np.asarray(signal.lfilter([1, -random.uniform(0.5, 0.95)], 1, clip))


def boost_bass(clip: Signal, random: RandomState) -> Signal:
    gain_db, corner = random.uniform(8, 15), random.uniform(-2, 0.5)
    return _apply_gain_curve(clip, lambda octaves: gain_db / (1 + 8 ** (octaves - corner)))


def boost_midrange(clip: Signal, random: RandomState) -> Signal:
    gain_db, center, width = random.uniform((6, -0.5, 0.4), (12, 1.8, 1))
    return _apply_gain_curve(
        clip, lambda octaves: gain_db * np.exp(-(((octaves - center) / width) ** 2))
    )


def equalize_randomly(clip: Signal, random: RandomState) -> Signal:
    band_octaves = np.linspace(-4, 3, 12)
    gains_db = random.normal(0, 5, len(band_octaves))
    return _apply_gain_curve(clip, lambda octaves: np.interp(octaves, band_octaves, gains_db))


def apply_high_pass(clip: Signal, random: RandomState) -> Signal:
    return _apply_butterworth(clip, "highpass", random.choice([2, 4]), random.uniform(200, 400))


def apply_low_pass(clip: Signal, random: RandomState) -> Signal:
    return _apply_butterworth(clip, "lowpass", random.choice([2, 6]), random.uniform(2000, 4500))


def apply_telephone_band(clip: Signal, random: RandomState) -> Signal:
    band = _apply_butterworth(clip, "bandpass", 4, random.uniform((200, 3200), (350, 3600)))
    return _encode_and_decode(band, 8000, format="WAV", subtype=random.choice(["ULAW", "GSM610"]))


def resample_down(clip: Signal, random: RandomState) -> Signal:
    """Resample to a low rate and back: in half of the draws, linearly and so with aliasing."""
    rate = random.choice([6000, 8000, 11025])
    if random.rand() < 0.5:
        return np.asarray(
            soxr.resample(soxr.resample(clip, ANALYSIS_RATE, rate), rate, ANALYSIS_RATE)
        )
    times, sample_times = np.arange(len(clip)), np.arange(0, len(clip), ANALYSIS_RATE / rate)
    return np.interp(times, sample_times, np.interp(sample_times, times, clip))


def apply_lossy_codec(clip: Signal, random: RandomState) -> Signal:
    """Encode as Opus, Vorbis or MP3, near the lowest bit rate."""
    container, subtype, compression_range = [
        ("OGG", "OPUS", (0.97, 1)),
        ("OGG", "VORBIS", (0.9, 1)),
        ("MP3", "MPEG_LAYER_III", (0.9, 0.99)),
    ][random.randint(3)]
    level = random.uniform(*compression_range)
    return _encode_and_decode(
        clip, ANALYSIS_RATE, format=container, subtype=subtype, compression_level=level
    )


def quantize_coarsely(clip: Signal, random: RandomState) -> Signal:
    level_count = 2 ** random.uniform(5, 7)
    return np.round(clip * level_count) / level_count


def apply_clipping(clip: Signal, random: RandomState) -> Signal:
    """Clip hard or softly, 10 to 18 dB below the peak."""
    limit = _PEAK_AMPLITUDE / 10 ** (random.uniform(10, 18) / 20)
    return clip.clip(-limit, limit) if random.rand() < 0.5 else limit * np.tanh(clip / limit)


def compress_dynamics(clip: Signal, random: RandomState) -> Signal:
    envelope = _compute_envelope(clip, random.uniform(0.03, 0.2))
    threshold = envelope.max() / 10 ** (random.uniform(12, 24) / 20)
    return clip * np.maximum(envelope / threshold, 1) ** (1 / random.uniform(3, 8) - 1)


def suppress_noise(clip: Signal, random: RandomState) -> Signal:
    """Attenuate the weak time-frequency bins, as a spectral denoiser does."""
    spectrogram = _compute_stft(clip)
    power = np.abs(spectrogram) ** 2 + 1e-20
    noise_power = np.quantile(power, random.uniform(0.4, 0.6), axis=1, keepdims=True)
    gains = np.sqrt(np.maximum(1 - noise_power / power, 0.01))
    return _invert_stft(spectrogram * gains)


def resynthesize_phase(clip: Signal, random: RandomState) -> Signal:
    """Discard the phase, and estimate it as the Griffin-Lim vocoder does."""
    magnitude = np.abs(_compute_stft(clip))
    phase = random.uniform(0, 2 * np.pi, magnitude.shape)
    for _ in range(random.randint(4, 10)):
        estimate = _invert_stft(magnitude * np.exp(1j * phase))
        phase = np.angle(_compute_stft(estimate))
    return estimate


def add_reverberation(clip: Signal, random: RandomState) -> Signal:
    decay_seconds, direct_to_reverberant_db = random.uniform((0.3, -3), (0.8, 6))
    decay = np.logspace(0, -3, round(decay_seconds * ANALYSIS_RATE))
    impulse_response = _generate_noise(len(decay), 1, random) * decay
    impulse_response /= np.linalg.norm(impulse_response) * 10 ** (direct_to_reverberant_db / 20)
    impulse_response[0] = 1
    return np.asarray(signal.oaconvolve(clip, impulse_response))


def add_echo(clip: Signal, random: RandomState) -> Signal:
    delay = round(random.uniform(0.03, 0.15) * ANALYSIS_RATE)
    return np.pad(clip, (0, delay)) + random.uniform(0.25, 0.5) * np.pad(clip, (delay, 0))


def add_noise(clip: Signal, random: RandomState) -> Signal:
    rms = clip.std() / 10 ** (random.uniform(12, 22) / 20)
    return clip + _generate_noise(len(clip), rms, random)


def add_hiss(clip: Signal, random: RandomState) -> Signal:
    return clip + random.randn(len(clip)) * clip.std() / 10 ** (random.uniform(14, 24) / 20)


def add_hum(clip: Signal, random: RandomState) -> Signal:
    phase = 2 * np.pi * random.choice([50, 60]) * np.arange(len(clip)) / ANALYSIS_RATE
    hum = sum(random.rand() * np.sin(harmonic * phase) / harmonic for harmonic in range(1, 6))
    return clip + hum * clip.std() / np.std(hum) / 10 ** (random.uniform(12, 24) / 20)


def pad_with_room_tone(clip: Signal, random: RandomState) -> Signal:
    rms = clip.std() / 10 ** (random.uniform(18, 32) / 20)
    leading_noise, trailing_noise = (
        _generate_noise(round(seconds * ANALYSIS_RATE), rms, random)
        for seconds in random.uniform(0.4, 1.2, 2)
    )
    return np.concatenate([leading_noise, clip, trailing_noise])


def pad_with_silence(clip: Signal, random: RandomState) -> Signal:
    return np.pad(clip, random.randint(ANALYSIS_RATE // 4, ANALYSIS_RATE, 2))


def reduce_gain(clip: Signal, random: RandomState) -> Signal:
    return clip / 10 ** (random.uniform(9, 18) / 20)


# Scale files store these names.
FAMILIES: dict[str, Callable[[Signal, RandomState], Signal]] = {
    "Treble boost": boost_treble,
    "Bass boost": boost_bass,
    "Midrange boost": boost_midrange,
    "Random EQ": equalize_randomly,
    "High-pass": apply_high_pass,
    "Low-pass": apply_low_pass,
    "Telephone": apply_telephone_band,
    "Resampling": resample_down,
    "Lossy codec": apply_lossy_codec,
    "Quantization": quantize_coarsely,
    "Clipping": apply_clipping,
    "Compression": compress_dynamics,
    "Noise suppression": suppress_noise,
    "Vocoder": resynthesize_phase,
    "Reverberation": add_reverberation,
    "Echo": add_echo,
    "Noise": add_noise,
    "Hiss": add_hiss,
    "Hum": add_hum,
    "Room tone": pad_with_room_tone,
    "Edge silence": pad_with_silence,
    "Gain": reduce_gain,
}


def apply_channel_change(clip: Samples, family: str, seed: int) -> Samples:
    """Apply `family` with the setting that `seed` draws. NumPy never changes that stream."""
    peak = np.abs(clip).max()
    normalized_clip = clip.astype(np.float64) * (_PEAK_AMPLITUDE / peak)
    changed_clip = FAMILIES[family](normalized_clip, RandomState(seed))
    return np.asarray(changed_clip * (peak / _PEAK_AMPLITUDE), dtype=np.float32)
