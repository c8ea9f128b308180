"""The files that listeners get: the sampled pairs, their loudness, and their blinding."""

from collections import Counter
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tests.support.listening import ListeningFixture, read_page_data
from ttsgauge.core.errors import UserError
from ttsgauge.core.labels import TIERS
from ttsgauge.intensity.listening import stimuli
from ttsgauge.intensity.listening.design import sample_stimulus_sets, split_into_parts
from ttsgauge.intensity.listening.key import ClipIdentity
from ttsgauge.workflow.study import Study

EMOTIONS = ("angry", "happy", "sad", "surprise")


def build_clip_table(systems, sentence_count):
    rows = product(systems, EMOTIONS, TIERS, ["en"], [""], map(str, range(sentence_count)), [""])
    return pd.DataFrame(rows, columns=list(ClipIdentity._fields)).assign(status="ok", file="")


def test_sentence_sample_is_independent_of_row_order_scores_and_other_systems():
    clips = build_clip_table("ab", 30)
    stimulus_sets = list(sample_stimulus_sets(clips, 5, seed=0))
    assert [len(stimulus_set.clips) for stimulus_set in stimulus_sets] == [3] * (2 * 4 * 5)

    def list_sentences(stimulus_sets, system):
        first_clips = (stimulus_set.clips[0] for stimulus_set in stimulus_sets)
        return {(clip.emotion, clip.sentence) for clip in first_clips if clip.system == system}

    shuffled_clips = (
        clips[clips["system"] == "b"].sample(frac=1, random_state=0).assign(ra=range(360))
    )
    assert (
        list_sentences(stimulus_sets, "a")
        == list_sentences(stimulus_sets, "b")
        == list_sentences(sample_stimulus_sets(shuffled_clips, 5, 0), "b")
    )
    assert list_sentences(stimulus_sets, "a") != list_sentences(
        sample_stimulus_sets(clips, 5, seed=1), "a"
    )


@pytest.mark.slow
def test_samples_only_passing_clips_and_prefers_complete_sentences(tmp_path, capsys):
    fixture = ListeningFixture(tmp_path, systems=("alpha", "all_gated"), sentence_count=3)
    fixture.update_rows({"status": "gated"}, sentence="line 0", tier="medium")
    fixture.update_rows({"status": "gated"}, sentence="line 1", tier="weak")
    fixture.update_rows({"status": "failed"}, sentence="line 1", tier="strong")
    fixture.update_rows({"status": "gated"}, system="all_gated")
    key = fixture.build_page()
    pair_counts = Counter(key.clips[lower_name].sentence for lower_name, _ in key.parts[0])
    assert pair_counts == {"line 0": 1, "line 2": 3}
    output = capsys.readouterr().err
    assert "all_gated is excluded" in output
    assert "2 for angry" in output
    assert {clip.sentence for clip in fixture.build_page(sentences=1).clips.values()} == {"line 2"}
    with pytest.raises(UserError, match="nothing for listeners to compare"):
        fixture.build_page(systems=["all_gated"])
    with pytest.raises(UserError, match=r"no clips of 'sad'\. Choose among angry"):
        fixture.build_page(emotions=["sad"])


@given(st.integers(1, 5), st.integers(1, 5), st.integers(5, 200))
def test_parts_contain_each_pair_once_and_are_balanced(system_count, sentence_count, max_pairs):
    clips, pairs = {}, []
    for system, emotion, sentence in product(range(system_count), EMOTIONS, range(sentence_count)):
        tier_clips = [
            ClipIdentity(str(system), emotion, tier, "en", "", str(sentence), "") for tier in TIERS
        ]
        clips |= {str(clip): clip for clip in tier_clips}
        pairs += combinations(map(str, tier_clips), 2)
    parts = split_into_parts(pairs, clips, max_pairs)
    assert sorted(pair for part in parts for pair in part) == sorted(pairs)
    assert max(map(len, parts)) <= max_pairs
    assert (len(parts) - 1) * max_pairs < len(pairs)
    for depth in (1, 3, 4):
        counts_by_part = [
            Counter(
                (
                    clips[lower_name].system,
                    clips[lower_name].tier,
                    clips[higher_name].tier,
                    clips[lower_name].emotion,
                )[:depth]
                for lower_name, higher_name in part
            )
            for part in parts
        ]
        for stratum in set().union(*counts_by_part):
            assert np.ptp([part_counts[stratum] for part_counts in counts_by_part]) <= 1


@pytest.mark.slow
def test_distributed_files_do_not_reveal_systems_or_tiers(tmp_path):
    fixture = ListeningFixture(tmp_path, sentence_count=5)
    fixture.add_system("</script>beta", emotions=["</script><b>$x"], rate=44100)
    key = fixture.build_page()
    page_html, page_data = fixture.page.read_text(encoding="utf-8"), read_page_data(fixture.page)
    assert page_html.count("</script>") == 1
    secrets = ["alpha", "beta", "weak", "medium", *(row["sha256"][:8] for row in fixture.rows)]
    assert not [secret for secret in secrets if secret in page_html]
    assert set(page_data) == {"id", "language", "minutes", "parts", "checks"}
    for questions in (*page_data["parts"], page_data["checks"]):
        pairs = [question["clips"] for question in questions]
        assert pairs == sorted(map(sorted, pairs))
    assert (
        0
        < sum(lower_name < higher_name for lower_name, higher_name in key.parts[0])
        < len(key.parts[0])
    )

    files = {file.stem: file.read_bytes() for file in fixture.page.parent.rglob("*.wav")}
    assert set(files) == {*key.clips, *(name for check in key.checks for name in check)}
    assert len(list(fixture.page.parent.rglob("*"))) == len(files) + 2
    # All files share one fmt chunk, which the data chunk follows, so they have no metadata.
    assert {content[8:40] for content in files.values()} == {files[min(files)][8:36] + b"data"}
    for name_without_beep, name_with_beep in key.checks:
        assert len(files[name_without_beep]) == len(files[name_with_beep])
        assert files[name_without_beep] not in [files[name] for name in key.clips]

        def measure_beep_amplitude(name):
            samples, rate = soundfile.read(fixture.page.parent / "audio" / f"{name}.wav")
            return abs(samples @ np.exp(2j * np.pi * 1000 * np.arange(len(samples)) / rate))

        assert measure_beep_amplitude(name_with_beep) > 3 * measure_beep_amplitude(
            name_without_beep
        )


def write_sine(path, frequency, gain, sample_rate, padding_seconds=0.0):
    """Write a 12 s sine, so that its onset and offset have a negligible effect on loudness."""
    wave = gain * np.sin(2 * np.pi * frequency * np.arange(12 * sample_rate) / sample_rate)
    soundfile.write(
        path, np.pad(wave, round(padding_seconds * sample_rate)), sample_rate, subtype="FLOAT"
    )
    return str(path)


@pytest.mark.slow
def test_loudness_normalization_reaches_the_target_without_adding_noise(tmp_path):
    quiet_clip, loud_clip, high_frequency_clip = stimuli.read_loudness_matched(
        [
            write_sine(tmp_path / "quiet.wav", 997, 0.0002, 16000, padding_seconds=2),
            write_sine(tmp_path / "loud.wav", 997, 1.5, 48000),
            write_sine(tmp_path / "bright.wav", 6000, 0.1, 22050),
        ]
    )
    assert len(quiet_clip) == pytest.approx(len(loud_clip), abs=stimuli.SAMPLE_RATE / 20)
    segments = [
        clip[stimuli.SAMPLE_RATE : 2 * stimuli.SAMPLE_RATE]
        for clip in (quiet_clip, loud_clip, high_frequency_clip)
    ]
    # By BS.1770 a 997 Hz sine measures its RMS level, and a 6 kHz sine 3.3 dB more.
    levels = [10 * np.log10(np.mean(segment**2)) for segment in segments]
    assert levels == pytest.approx([-26, -26, -29.3], abs=0.15)
    power = np.abs(np.fft.rfft(segments[0])) ** 2
    assert power[997] / power.sum() > 1 - 1e-6


def test_peak_attenuates_the_whole_stimulus_set(tmp_path):
    sine_path = write_sine(tmp_path / "plain.wav", 997, 0.05, stimuli.SAMPLE_RATE)
    samples, rate = soundfile.read(sine_path)
    samples[rate // 2] = 1
    soundfile.write(tmp_path / "impulse.wav", samples, rate, subtype="FLOAT")
    sine_clip, impulse_clip = stimuli.read_loudness_matched(
        [sine_path, str(tmp_path / "impulse.wav")]
    )
    assert np.abs(impulse_clip).max() == pytest.approx(10 ** (-1 / 20))
    assert sine_clip[rate : 2 * rate].std() == pytest.approx(
        impulse_clip[rate : 2 * rate].std(), rel=0.04
    )


@pytest.mark.slow
def test_rebuild_removes_only_generated_audio(tmp_path, capsys):
    fixture = ListeningFixture(tmp_path)
    first_key = fixture.build_page()
    key_mtime = (fixture.key_directory / f"{first_key.test_id}.json").stat().st_mtime_ns
    assert fixture.build_page() == first_key
    assert (fixture.key_directory / f"{first_key.test_id}.json").stat().st_mtime_ns == key_mtime
    (foreign_file := fixture.page.with_name("answers_1.json")).write_text("{}")
    second_key = fixture.build_page(sentences=1)
    assert len(list(fixture.page.parent.glob("audio/*"))) == 3 + 2 * len(second_key.checks)
    assert len(list(fixture.key_directory.iterdir())) == 2
    assert foreign_file.exists()
    assert "answers_1.json is not part of the test" in capsys.readouterr().err


@pytest.mark.parametrize(
    "settings", [{"keys": "results/listening/keys"}, {"answers": "results"}, {"answers": "."}]
)
def test_rejects_key_or_answer_directory_that_overlaps_the_page(settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="distributed to listeners"):
        Study({"study": "s", "systems": {"a": {"manifest": "m.csv"}}, "listening": settings})
