import numpy as np
import pytest

from tests.fakes.toy_tts import generate_harmonic_tone
from ttsgauge.judges.augmentation.channel import FAMILIES, apply_channel_change
from ttsgauge.judges.features.prosody import track_pitch

NOISE = (0.1 * np.random.default_rng(0).standard_normal(16000)).astype(np.float32)


def compute_band_gain_db(family, low_hz, high_hz):
    powers = [
        np.mean(np.abs(np.fft.rfft(clip[:16000])[low_hz:high_hz]) ** 2)
        for clip in (apply_channel_change(NOISE, family, 1), NOISE)
    ]
    return 10 * np.log10(powers[0] / powers[1])


@pytest.mark.parametrize("family", FAMILIES)
def test_change_is_seeded_and_keeps_pitch(family):
    tone = generate_harmonic_tone(220, 0.1, 0, seconds=0.4)
    changed_tone = apply_channel_change(tone, family, 1)
    assert np.array_equal(changed_tone, apply_channel_change(tone, family, 1))
    assert not np.array_equal(changed_tone, tone)
    frequencies = track_pitch(changed_tone)[1]
    assert np.median(frequencies[frequencies > 0]) == pytest.approx(220, rel=0.02)


@pytest.mark.parametrize(
    ("family", "stronger_band", "weaker_band"),
    [
        ("Treble boost", (6000, 7000), (100, 300)),
        ("Bass boost", (50, 150), (6000, 7000)),
        ("High-pass", (1000, 2000), (40, 100)),
        ("Low-pass", (100, 1000), (7000, 8000)),
        ("Telephone", (500, 3000), (4500, 8000)),
    ],
)
def test_filter_tilts_the_spectrum_as_named(family, stronger_band, weaker_band):
    gains = [compute_band_gain_db(family, *band) for band in (stronger_band, weaker_band)]
    assert gains[0] > gains[1] + 6
