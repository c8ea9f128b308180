import copy
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import soundfile

import ttsgauge
from tests.fakes.toy_tts import generate_harmonic_tone
from tests.support.helpers import SENTENCES, run_ttsgauge, synthesize_audio, write_rows
from tests.support.legacy_results import extract_results
from tests.support.markdown import parse_table
from tests.support.paths import REPOSITORY_ROOT
from ttsgauge import UserError, compute_cer, load_results, score_clips
from ttsgauge.core.audio import convert_to_pcm16
from ttsgauge.engines.base import Request
from ttsgauge.judges.loudness import LoudnessJudge

TABLE_NAMES = ("clips", "summary", "verdicts", "comparisons", "verdicts_by_emotion")
GAINS = {"weak": 0.1, "medium": 0.2, "strong": 0.4}
RATE = 22_050
TONE = generate_harmonic_tone(150, 0.3, 0, RATE)


def build_clips(sentence_count=1, seconds=0.3):
    """Return clips in memory whose loudness rises with the tier."""
    return pd.DataFrame(
        {"system": "s", "emotion": "angry", "tier": tier, "sentence": index}
        | {"audio": (generate_harmonic_tone(150 + index, gain, index, RATE, seconds), RATE)}
        for index in range(sentence_count)
        for tier, gain in GAINS.items()
    )


def build_clips_from_audio(*cells):
    return pd.DataFrame(
        {"system": "s", "emotion": "angry", "sentence": index, "audio": cell}
        for index, cell in enumerate(cells)
    )


def score_loudness(clips, **options):
    return score_clips(clips, **{"judges": ["loudness"], "asr": None} | options)


def assert_same_tables(actual, expected, ignored_columns=()):
    for name in TABLE_NAMES:
        actual_table, expected_table = (
            getattr(results, name).drop(columns=list(ignored_columns), errors="ignore")
            for results in (actual, expected)
        )
        pd.testing.assert_frame_equal(actual_table, expected_table, check_exact=True, obj=name)


@pytest.fixture(scope="module")
def loudness_results():
    return score_loudness(build_clips(10))


@pytest.fixture(scope="module")
def speech_manifest(tmp_path_factory, piper):
    """Two systems of Piper speech, with a missing file, a silent clip and a wrong text."""
    directory, engine, rows = tmp_path_factory.mktemp("speech"), piper(), []
    for system, emotion, text in (("a", "angry", SENTENCES[0]), ("b", "surprise", SENTENCES[1])):
        for seed, tier in enumerate(GAINS):
            samples, rate = synthesize_audio(engine, Request(text, seed=seed))
            file = f"{system}_{tier}.wav"
            soundfile.write(directory / file, samples * GAINS[tier], rate)
            rows.append(
                {"file": file, "system": system, "emotion": emotion, "tier": tier, "text": text}
            )
    soundfile.write(directory / "silent.wav", np.zeros(8000), 16000)
    for file, tier in zip(("missing.wav", "silent.wav", "b_weak.wav"), GAINS, strict=True):
        rows.append(rows[0] | {"file": file, "tier": tier, "text": SENTENCES[2]})
    return write_rows(directory / "clips.csv", rows)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*clips failed")
def test_matches_score_command(tmp_path, speech_manifest):
    run_ttsgauge("score", speech_manifest, "--asr", "tiny", "--out", "command", cwd=tmp_path)
    expected = load_results(tmp_path / "command")
    assert set(expected.clips["status"]) == {"ok", "gated", "failed"}

    results = score_clips(speech_manifest, asr="tiny")
    graded_columns = list(expected.clips.filter(like="graded"))
    assert_same_tables(results, expected, ignored_columns=[*graded_columns, "value", "low", "high"])
    # Float32 sums in the graded judge's encoder may depend on the thread count, which a job sets.
    for name in TABLE_NAMES:
        pd.testing.assert_frame_equal(getattr(results, name), getattr(expected, name), atol=1e-4)
    results.save_files(tmp_path / "api")
    for name in ("eit_table.md", "eit_verdicts.csv", "eit_verdicts_by_emotion.csv"):
        assert (tmp_path / "api" / name).read_text() == (tmp_path / "command" / name).read_text()
    assert results._repr_html_() == expected._repr_html_()

    clips = pd.read_csv(speech_manifest).query("file != 'missing.wav'")
    clips["audio"] = [soundfile.read(speech_manifest.parent / file) for file in clips["file"]]
    pd.testing.assert_frame_equal(
        score_clips(clips, asr="tiny").clips.drop(columns="file"),
        results.clips.query("status != 'failed'").drop(columns="file").reset_index(drop=True),
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*clips failed")
def test_runs_documentation_examples(speech_manifest, monkeypatch):
    page = (REPOSITORY_ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) >= 5
    monkeypatch.chdir(speech_manifest.parent)
    exec("\n".join(examples), {})


@pytest.mark.slow
def test_samples_match_files_with_same_samples(tmp_path, monkeypatch):
    stereo = np.stack([TONE, 0.5 * np.roll(TONE, 3)], axis=1)
    # The samples in memory, those of the file, and the file's sample format.
    cases = [
        (TONE.astype(np.float64), TONE, "FLOAT"),
        (convert_to_pcm16(TONE / 2), convert_to_pcm16(TONE / 2), "PCM_16"),
        (convert_to_pcm16(TONE / 2), convert_to_pcm16(TONE / 2), "PCM_16"),  # a duplicate
        (stereo, stereo, "FLOAT"),
        (convert_to_pcm16(stereo).T, convert_to_pcm16(stereo), "PCM_16"),
        (TONE[None, None] / 4, TONE / 4, "FLOAT"),
        *(
            (samples, samples, "FLOAT")
            for samples in (TONE[:99], TONE * 0, TONE * np.nan, TONE * 1e4)
        ),
    ]
    clips = build_clips_from_audio(*((samples, RATE) for samples, _, _ in cases))
    for index, (_, samples, subtype) in enumerate(cases):
        soundfile.write(tmp_path / f"{index}.wav", samples, RATE, subtype)
    monkeypatch.chdir(tmp_path)
    files = clips.drop(columns="audio").assign(file=[f"{index}.wav" for index in clips.index])
    with pytest.warns(UserWarning, match=r"4 of 10 clips failed.*6\.wav: the clip is too short"):
        expected = score_loudness(files)
    with pytest.warns(UserWarning, match=r"4 of 10 clips failed.*\(s, angry, .*6\): the clip is"):
        results = score_loudness(clips)
    assert_same_tables(results, expected, ignored_columns=["file", "sha256"])
    assert "identical audio" in results.verdicts["detail"][0]


@pytest.mark.slow
def test_accepts_torch_tensors():
    import torch

    tensor = torch.tensor(TONE, dtype=torch.bfloat16)
    tensors = [tensor, tensor.float().requires_grad_(), tensor.float()[None], tensor.double()]
    clips = build_clips_from_audio(*((samples, torch.tensor(RATE)) for samples in tensors))
    expected = score_loudness(build_clips_from_audio((tensor.float().numpy(), RATE)))
    assert set(score_loudness(clips).clips["loudness"]) == set(expected.clips["loudness"])


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (TONE, r"Give a tuple \(samples, sample_rate\)"),
        (None, r"Give a tuple \(samples, sample_rate\)"),
        ("a.wav", "Rename the column to 'file'"),
        ((RATE, TONE), "in that order"),
        ((TONE, 22.05), "whole number of Hz"),
        ((TONE, None), "whole number of Hz"),
        ((np.ones(RATE, np.int64), RATE), "dtype int64. Convert them"),
        ((np.ones((16, RATE)), RATE), r"shape \(16, 22050\). Give one clip"),
        ((np.ones((2, 1, RATE)), RATE), "Give one clip"),
        (([TONE, TONE[1:]], RATE), "not one array"),
    ],
)
def test_rejects_invalid_audio_cell_by_index_label(cell, expected):
    clips = build_clips_from_audio((TONE, RATE), cell).set_axis([4, 7])
    with pytest.raises(UserError, match=f"^clips, row 7: .*{expected}"):
        score_loudness(clips)


@pytest.mark.parametrize(
    ("modify", "expected"),
    [
        (lambda clips: clips[:0], "clips has no rows"),
        (lambda clips: clips.drop(columns="emotion"), "no column 'emotion'"),
        (lambda clips: clips.drop(columns="audio"), "no column 'file' and no column 'audio'"),
        (lambda clips: clips.assign(speker="a"), "Did you mean 'speaker'"),
        (lambda clips: clips.assign(system=["s", None, "s"]), "row 1: 'system' is empty"),
        (lambda clips: pd.concat([clips, clips]), "row at position 3: .* 0 has the same system"),
        (lambda clips: clips.assign(text=[["a"]] * 3), "row 0: 'text' holds a value of type list"),
        (lambda clips: clips.assign(Audio=clips["audio"]), "two columns are named 'audio'"),
        (lambda clips: clips.to_dict("records"), "clips is a list. Pass the path"),
        (lambda clips: "absent.csv", "absent.csv.*Check the path"),
    ],
)
def test_rejects_invalid_table(modify, expected):
    with pytest.raises(UserError, match=expected):
        score_loudness(modify(build_clips()))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"judges": ["loudnes"]}, "Did you mean 'loudness'"),
        ({"judges": []}, "judges: .* non-empty"),
        ({"asr": "base"}, "no column 'text'"),
        ({"max_cer": 15}, "max_cer: 15 is greater than the maximum"),
        ({"primary_judge": "ra"}, "not among the judges"),
        ({"scales": "absent"}, "scales: absent is not a"),
        ({"asr": False}, "asr is False.*None to turn the gate off"),
        ({"judge_settings": {"ra": None}}, "'ra' is None"),
        ({"raw": True, "judge_settings": {"ra": {"level_match": True}}}, "contradicts"),
        ({"judge_settings": {"gate": {}}}, "'gate' is no judge"),
        ({"judge_settings": {"ra": {"level": False}}}, "Did you mean 'level_match'"),
    ],
)
def test_rejects_invalid_option(options, expected):
    with pytest.raises(UserError, match=expected):
        score_loudness(build_clips(), **options)


@pytest.mark.slow
def test_reuses_model_but_not_scores_and_preserves_input(monkeypatch):
    load_calls = []
    monkeypatch.setattr(LoudnessJudge, "__init__", lambda *call: load_calls.append(call))
    ttsgauge.unload_models()
    clips = build_clips_from_audio((TONE.copy(), RATE))
    original_row = copy.deepcopy(clips.to_dict("records")[0])
    [first_score] = score_loudness(clips).clips["loudness"]
    np.testing.assert_equal(clips.to_dict("records")[0], original_row)

    samples, _ = clips["audio"][0]
    samples /= 10
    assert score_loudness(clips).clips["loudness"][0] == pytest.approx(first_score - 20, abs=1e-3)
    assert len(load_calls) == 1


@pytest.mark.slow
def test_raw_option_selects_other_features_and_scale():
    matched, raw = (
        score_loudness(build_clips(), judges=["ra"], raw=flag) for flag in (False, True)
    )
    assert np.ptp(raw.clips["ra"]) > 10 * np.ptp(matched.clips["ra"])


STATE_CHECK = """
import gc, logging, os, random, signal, sys
import ttsgauge
assert not {"numpy", "pandas", "pydantic"} & sys.modules.keys()
import numpy as np, pandas as pd

def get_state():
    root = logging.getLogger()
    return [
        dict(os.environ), os.getcwd(), os.listdir(), gc.get_threshold(), gc.get_freeze_count(),
        root.level, list(root.handlers), random.getstate(), np.random.get_state()[1].tolist(),
        np.random.get_state()[2], sys.excepthook, signal.getsignal(signal.SIGINT),
    ]

initial_state = get_state()
audio = 0.1 * np.sin(np.arange(8000) / 10), 16000
clips = pd.DataFrame([{"system": "s", "emotion": "sad", "audio": audio}])
ttsgauge.score_clips(clips, judges=["ra"], asr=None)
assert "torch" not in sys.modules
ttsgauge.score_clips(clips, asr=None).draw_figure()
assert get_state() == initial_state
assert "snakemake" not in sys.modules
"""


@pytest.mark.slow
def test_imports_lazily_and_preserves_process_state(tmp_path):
    command = [sys.executable, "-c", STATE_CHECK]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr
    assert "loading the model" not in process.stderr


@pytest.mark.slow
def test_saves_and_loads_same_tables(tmp_path, loudness_results):
    loudness_results.save_files(tmp_path)
    assert_same_tables(load_results(tmp_path), loudness_results)
    assert list(pd.read_csv(tmp_path / "eit_clips.csv")) == list(loudness_results.clips)
    with pytest.raises(UserError, match=r"eit_clips\.csv exists.*overwrite=True"):
        loudness_results.save_files(tmp_path)
    loudness_results.save_files(tmp_path, overwrite=True)


def test_refuses_to_save_into_a_workflow_run(tmp_path, loudness_results):
    (tmp_path / "study.txt").write_text("score")
    with pytest.raises(UserError, match="holds a run of the workflow"):
        loudness_results.save_files(tmp_path, overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["study.txt"]


def test_accepts_header_case_bytes_and_one_element_arrays():
    clips = build_clips().rename(columns={"audio": "Audio"})
    knobs = [np.array([value]) for value in (0.1, 0.5, 0.9)]
    clips = clips.assign(File="label.wav", text="Déjà vu.".encode(), knob=knobs)
    rows = score_loudness(clips).clips
    assert rows[["status", "text", "file"]].drop_duplicates().to_numpy().tolist() == [
        ["ok", "Déjà vu.", "label.wav"]
    ]
    assert rows["knob"].tolist() == [0.1, 0.5, 0.9]


def test_display_warns_that_the_gate_was_off(loudness_results):
    assert "<strong>The gate was off.</strong>" in loudness_results._repr_html_()
    assert "**The gate was off.**" in repr(loudness_results)


@pytest.mark.slow
def test_display_warns_of_raw_levels_and_unscored_emotions():
    results = score_loudness(build_clips().assign(emotion="surprise"), judges=["ra"], raw=True)
    assert "a volume knob passes for control" in repr(results)
    assert "**Not scored: surprise**" in repr(results)


def test_displays_grid_and_main_table(loudness_results):
    assert "<strong>controls intensity</strong>" in loudness_results._repr_html_()
    headers = [block.partition(" |")[0] for block in repr(loudness_results).split("\n\n")]
    assert headers[0] == "| TTS system"
    assert [header for header in headers if header.startswith("|")][1:] == ["| System"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["score", "study"])
def test_loads_results_of_989e649(tmp_path, name):
    extract_results(tmp_path)
    directory = tmp_path / "results" / name
    results = load_results(directory)
    assert results.verdicts_by_emotion.shape == (0, 5)
    for table_name in TABLE_NAMES[:-1]:
        table = getattr(results, table_name)
        text = table.to_csv(index=False).replace(f"{directory}/", "")
        assert text == (directory / f"eit_{table_name}.csv").read_text(encoding="utf-8-sig")
    [stored_row] = parse_table((directory / "eit_table.md").read_text(encoding="utf-8"))
    [row] = parse_table(repr(results))
    verdict = results.verdicts["verdict"][0]
    assert parse_table(repr(results), "TTS system")[0]["Overall"].startswith(verdict)
    # The neutral end now starts with its count, and a mark may follow a value.
    neutral_end = row.pop("Loudness neutral end")
    assert (neutral_end == "–") == (stored_row["Loudness neutral end"] == "–")
    assert ("from the corpus's neutral" in neutral_end) == (neutral_end != "–")
    assert {title: re.sub("[†‡]", "", cell) for title, cell in row.items()} == {
        title: stored_row[title] for title in row
    }
    assert results.draw_figure(highlight=["a"]).axes
    with pytest.raises(UserError, match=r"no system 'b'\. Use one of: a"):
        results.draw_figure(highlight=["b"])
    with pytest.raises(UserError, match="no quality measures"):
        results.draw_quality_figure()


def test_rejects_directory_without_results(tmp_path):
    with pytest.raises(UserError, match=r"has no eit_clips\.csv. Name the results directory"):
        load_results(tmp_path)


def test_computes_cer_after_normalization():
    assert compute_cer("The cat, sat!", "the bat sat", "en") == 1 / 9
    assert compute_cer("今天天气很好", "今天天氣真好") == 1 / 6


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("a", "a", "fr"), "Use en or zh"),
        (("...", "a", "en"), "has no words"),
        (("a", None, "en"), "transcript is None"),
    ],
)
def test_compute_cer_rejects_invalid_arguments(arguments, expected):
    with pytest.raises(UserError, match=expected):
        compute_cer(*arguments)
