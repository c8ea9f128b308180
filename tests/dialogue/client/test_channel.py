"""Measure the frames that an agent receives under noise and the telephone band."""

import audioop
import numpy as np
import pytest
from scipy import signal

from tests.support.agent_audio import load_speech, load_user_audio
from tests.support.dialogue import Simulation, make_reply_events, write_files
from ttsgauge.core.audio import Audio
from ttsgauge.core.errors import ClipError
from ttsgauge.dialogue.client.case_run import CaseRun
from ttsgauge.dialogue.client.channel import Channel
from ttsgauge.dialogue.client.clips import UserClip
from ttsgauge.dialogue.client.events import CaseError
from ttsgauge.dialogue.client.noise import read_noise_file
from ttsgauge.dialogue.client.vad import TurnDetector
from ttsgauge.dialogue.condition import AudioCondition

LINE_START_SECONDS = 1.6  # a multiple of both frame durations


def make_tone(frequency, seconds=4, amplitude=0.1):
    times = np.arange(round(seconds * 16000)) / 16000
    return Audio((amplitude * np.sin(2 * np.pi * frequency * times)).astype(np.float32), 16000)


def receive_audio(audio, rate=16000, frame_seconds=0.032, noise_audio=None, repeat=1, **condition):
    """Return the PCM of one line between two pauses of LINE_START_SECONDS, with full scale at 1."""
    run = CaseRun("case", repeat, condition=AudioCondition(**condition))
    clip = UserClip(audio, (0, 1) if audio.samples.any() else None, [])
    channel = Channel(run, [clip], noise_audio, rate, frame_seconds)
    pause = [None] * round(LINE_START_SECONDS / frame_seconds)
    frames = [*pause, *channel.line_frames[0], *pause]
    pcm = b"".join(map(channel.transmit_frame, frames, [*frames[1:], None], strict=True))
    samples = np.frombuffer(pcm, "<i2") / 32768
    np.testing.assert_array_equal(channel.get_sent_audio().samples, samples)
    return samples


def measure_level(samples):
    return 10 * np.log10(np.mean(samples**2))


def measure_band_level(samples, low_hz, high_hz):
    frequencies, densities = signal.welch(samples, 16000, "blackmanharris", nperseg=2048)
    return 10 * np.log10(densities[(frequencies >= low_hz) & (frequencies < high_hz)].sum())


def simulate_case(lines, events, condition, noise_audio=None, vad=None):
    def create_channel(run, clips):
        run.condition = condition
        return Channel(run, clips, noise_audio, 16000, 0.032, with_vad=bool(vad))

    return Simulation(lines, events, vad, create_channel=create_channel)


@pytest.mark.parametrize(
    ("noise", "snr_db", "telephone", "rate", "frame_seconds"),
    [
        ("white", 0, False, 16000, 0.032),
        ("pink", 20, False, 24000, 0.032),
        ("white", 10, True, 22050, 0.032),
        ("pink", -5, True, 8000, 0.02),
    ],
)
def test_received_snr_and_continuous_noise(noise, snr_db, telephone, rate, frame_seconds):
    samples = receive_audio(
        make_tone(1000, 8), rate, frame_seconds, noise=noise, snr_db=snr_db, telephone=telephone
    )
    pause_size = round(LINE_START_SECONDS * rate)
    line = samples[pause_size + 500 : -pause_size - 500]
    powers = np.abs(np.fft.rfft(line * signal.windows.hann(len(line)))) ** 2
    is_tone = np.abs(np.fft.rfftfreq(len(line), 1 / rate) - 1000) < 5
    # P.56 counts about 0.27 s after the tone as active, which lowers its level by 0.15 dB.
    received_snr_db = 10 * np.log10(powers[is_tone].sum() / powers[~is_tone].sum()) - 0.15
    assert received_snr_db == pytest.approx(snr_db, abs=0.4)
    noise_level = measure_level(line) + 10 * np.log10(powers[~is_tone].sum() / powers.sum())
    for pause in (samples[: pause_size - 500], samples[500 - pause_size :]):
        assert measure_level(pause) == pytest.approx(noise_level, abs=0.6)


def test_noise_level_follows_speech_level_but_not_pauses():
    speech = load_speech("cori_00", 16000, peak=0.1)
    levels = [
        measure_level(receive_audio(Audio(samples, 16000), noise="white", snr_db=10)[:16000])
        for samples in (speech, np.pad(speech, 80000), 2 * speech)
    ]
    assert levels[0] == pytest.approx(measure_level(speech) - 10, abs=1)
    assert levels[1:] == pytest.approx([levels[0], levels[0] + 6.02], abs=0.05)


def test_case_without_speech_has_noise_relative_to_nominal_level():
    samples = receive_audio(make_tone(1000, amplitude=0), noise="white", snr_db=10)
    assert measure_level(samples) == pytest.approx(-36, abs=0.1)


@pytest.mark.parametrize(("noise", "octave_gain_db"), [("white", 3), ("pink", 0)])
def test_noise_has_spectrum_of_its_color(noise, octave_gain_db):
    samples = receive_audio(make_tone(1000, amplitude=0), noise=noise, snr_db=0)
    levels = [measure_band_level(samples, low_hz, 2 * low_hz) for low_hz in (500, 1000, 2000)]
    assert np.diff(levels) == pytest.approx(octave_gain_db, abs=0.4)


def test_noise_depends_only_on_seed_and_repeat():
    signals = [
        receive_audio(make_tone(1000, 1), 8000, noise="white", snr_db=10, **settings).tobytes()
        for settings in ({}, {}, {"noise_seed": 1}, {"repeat": 2})
    ]
    assert signals[0] == signals[1]
    assert len(set(signals)) == 3


@pytest.mark.parametrize("telephone", [False, True])
def test_full_scale_speech_in_loud_noise_does_not_clip(telephone):
    speech = Audio(load_speech("john_00", 16000, peak=1), 16000)
    assert (
        np.abs(receive_audio(speech, noise="white", snr_db=-10, telephone=telephone)).max() < 0.95
    )


def test_short_noise_file_loops_without_gap_or_click():
    hum = make_tone(101.3, seconds=0.7)
    samples = receive_audio(make_tone(1000, amplitude=0), noise_audio=hum, noise="h", snr_db=0)
    assert measure_level(samples) == pytest.approx(-26, abs=0.1)
    assert measure_band_level(samples, 400, 8000) < measure_band_level(samples, 0, 400) - 60


def test_noise_file_outside_telephone_band_is_refused():
    hum = make_tone(50, 20)
    hum = Audio(hum.samples * signal.windows.tukey(len(hum.samples), 0.1).astype("f4"), hum.rate)
    with pytest.raises(CaseError, match="has no sound in the band"):
        receive_audio(make_tone(1000), noise_audio=hum, noise="hum.wav", snr_db=0, telephone=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [(make_tone(50, amplitude=0), "silent"), (make_tone(50, 0.1), "too short"), (b"x", "corrupt")],
)
def test_unusable_noise_file_is_refused(tmp_path, content, message):
    with pytest.raises(ClipError, match=message):
        read_noise_file(write_files(tmp_path, {"n.wav": content}) / "n.wav")


@pytest.mark.parametrize(
    ("frequency", "is_passed"),
    [(150, False), (300, True), (1010, True), (3400, True), (3600, False), (5000, False)],
)
def test_telephone_band_response(frequency, is_passed):
    tone = make_tone(frequency, 1)
    gain = receive_audio(tone, telephone=True)[28000:38000].std() / tone.samples.std()
    assert gain == pytest.approx(float(is_passed), abs=0.02 if is_passed else 0.002)


def test_telephone_samples_are_g711_values():
    pcm = receive_audio(make_tone(1010), 8000, 0.02, telephone=True) * 32768
    values = np.frombuffer(audioop.ulaw2lin(bytes(range(256)), 2), "<i2")
    assert set(pcm) <= set(values)
    assert len(set(pcm)) > 50


@pytest.mark.parametrize("rate", [8000, 16000, 24000, 48000])
def test_telephone_band_adds_no_delay_or_frame_artifacts(rate):
    def make_chirp(sample_rate):
        times = np.arange(sample_rate) / sample_rate
        return 0.3 * signal.chirp(times, 500, 1, 3000) * np.sin(np.pi * times) ** 2

    samples = receive_audio(Audio(make_chirp(16000).astype("f4"), 16000), rate, telephone=True)
    line = samples[round(LINE_START_SECONDS * rate) :][:rate]
    # G.711's quantization noise is about 37 dB down. One sample of delay would leave under 15 dB.
    assert measure_level(line) - measure_level(line - make_chirp(rate)) > 33


@pytest.mark.parametrize("snr_db", [-10, 30])
def test_speech_span_and_latency_are_those_of_clean_speech(snr_db):
    lines = [("0.5", load_user_audio("cori_00")), ("ai_end+0.5", load_user_audio("john_01"))]
    events = make_reply_events(6) + make_reply_events(12.5)
    noisy = simulate_case(lines, events, AudioCondition("pink", None, snr_db, 0, telephone=True))
    assert noisy.turns == Simulation(lines, events).turns
    assert all(noisy.get_metric("latency_ms"))
    assert noisy.channel.measure_levels().measured_snr_db == pytest.approx(snr_db, abs=0.2)


@pytest.mark.parametrize("reply_count", [0, 20])
def test_agent_that_noise_keeps_busy_or_silent_fails_soon(reply_count):
    events = [event for time in range(reply_count) for event in make_reply_events(2 + time, 0.2)]
    condition = AudioCondition("pink", None, 25, 0)
    run = simulate_case([("0", make_tone(440, 1))], events, condition).run
    assert "pink noise at 25 dB SNR" in run.error
    assert run.duration < 8


def test_measured_snr_shows_noise_that_was_weaker_during_line():
    samples = np.random.default_rng(0).normal(0, 0.01, 16000 * 100).astype("f4")
    samples[:1600] *= 100  # This burst has 10 times the energy of the rest.
    condition = AudioCondition("burst.wav", "0", 10, 0)
    simulation = simulate_case([("0", make_tone(440, 1))], [], condition, Audio(samples, 16000))
    assert simulation.channel.measure_levels().measured_snr_db > 17


def test_client_vad_hears_background_speech_before_first_line():
    lines, background = [("3", load_user_audio("cori_00"))], load_user_audio("john_01")
    start_times = [
        simulate_case(lines, [], condition, noise_audio, TurnDetector(500)).get_send_times(
            "SPEECH_START"
        )[0]
        for condition, noise_audio in (
            (AudioCondition("pink", None, 20, 0, telephone=True), None),
            (AudioCondition("talker.wav", "0", 5, 0), background),
        )
    ]
    assert 3.2 < start_times[0] < 3.6
    assert start_times[1] < 2
