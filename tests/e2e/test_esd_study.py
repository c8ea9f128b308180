"""config/esd.yaml from config to table, on ESD-shaped fixtures and fake checkouts."""

import json
import re
from collections import Counter
from importlib import import_module

import pytest
import yaml

from tests.fakes.models import paraformer
from tests.support.esd import EMOTION_DIRECTORIES, write_esd_speaker
from tests.support.helpers import StudyDirectory, create_toy_system, read_rows, write_clip
from tests.support.markdown import parse_table
from ttsgauge import bundled
from ttsgauge.core.filesystem import sanitize_file_name
from ttsgauge.engines.registry import get_engine_class

pytestmark = pytest.mark.slow

DESIGN = [
    *("ours", "EmoKnob", "EmoSphere++", "EmoSphere-TTS", "CosyVoice3", "EmotiVoice", "VALL-E X"),
    *("IndexTTS2", "Chatterbox", "MsEmoTTS", "RA-TTS (Zhu 2019)", "Mixed-Emotion", "EmoDiff"),
    *("Emovox", "EMORL-TTS", "InstructTTS", "PromptTTS", "PromptTTS 2"),
]
BILINGUAL_ENTRIES = ("ours", "CosyVoice3", "EmotiVoice", "VALL-E X")
MEASURED_SYSTEMS = [
    system
    for entry in DESIGN[:7]
    for system in ([f"{entry} (en)", f"{entry} (zh)"] if entry in BILINGUAL_ENTRIES else [entry])
]
TEXTS = {
    "0001": ["请把门关上。", "今天没有下雨。"],
    "0011": ["The lazy dog jumps.", "A quick fox."],
}


def write_esd_corpus(root, split_layout):
    """Write two test sentences, and ten training sentences of three seconds."""
    for speaker, texts in TEXTS.items():
        test_texts = dict(enumerate(texts, start=21))
        rows = {
            f"{speaker}_{emotion_index * 350 + sentence:06}": f"\t{test_texts[sentence]}"
            if sentence in test_texts
            else None
            for emotion_index in range(len(EMOTION_DIRECTORIES))
            for sentence in range(21, 51)
        }
        encoding = {"0001": "gb2312", "0011": "utf-16"}[speaker] if split_layout else "utf-8"
        audio_numbers = (1, 2, 21, 22, *range(51, 61))
        write_esd_speaker(root, speaker, split_layout, encoding, audio_numbers, rows, seconds=3)


def create_esd_study(directory, split_layout=False):
    study = StudyDirectory(directory)
    study.config = yaml.safe_load((bundled.CONFIGS / "esd.yaml").read_bytes())
    write_esd_corpus(directory / "data" / "ESD", split_layout)
    return study


def install_systems(study, *names):
    """Point the systems in `names` to fake checkouts, and disable the others."""
    for name, system in study.config["systems"].items():
        if name not in names:
            system["enabled"] = False
        elif name == "ours":
            del system["python"], system["files"], system["knob"]
            system |= create_toy_system(name)
        else:
            fake_model = import_module(f"tests.fakes.models.{system['engine']}")
            system |= fake_model.install_fake(study.path / "models" / system["engine"]) | {
                "enabled": True
            }


def test_table_has_a_row_for_every_system_of_the_design(tmp_path):
    study = create_esd_study(tmp_path)
    install_systems(study, *DESIGN[:7])
    study.config |= {"gate": {"enabled": False}, "judges": ["ra"], "quality": False}
    study.run_snakemake("--resources", "gpu0=2")

    table = study.read_table()
    rows = {row["System"]: row for row in parse_table(table)}
    assert sorted(rows) == sorted(MEASURED_SYSTEMS + DESIGN[7:])
    descriptions = {
        row.pop("System"): list(row.values()) for row in parse_table(table.split("## Systems")[1])
    }
    assert {name: descriptions[name] for name in MEASURED_SYSTEMS} == {
        "ours (en)": ["A", "knob 0.5 / 0.75 / 1", "English"],
        "ours (zh)": ["A", "knob 0.5 / 0.75 / 1", "Chinese"],
        "EmoKnob": ["A", "strength 0.167 / 0.333 / 0.5", "English"],
        "EmoSphere++": ["A", "radius 0.1 / 0.5 / 0.9", "English"],
        "EmoSphere-TTS": ["A", "radius 0.1 / 0.5 / 0.9", "English"],
        "CosyVoice3 (en)": ["B", "prompt: slightly / moderately / very", "English"],
        "CosyVoice3 (zh)": ["B", "prompt: 有点 / 比较 / 非常", "Chinese"],
        "EmotiVoice (en)": ["B", "prompt: slightly / moderately / very", "English"],
        "EmotiVoice (zh)": ["B", "prompt: 有点 / 比较 / 非常", "Chinese"],
        "VALL-E X (en)": ["B", "none", "English"],
        "VALL-E X (zh)": ["B", "none", "Chinese"],
    }
    comparisons = read_rows(study.results / "eit_comparisons.csv")
    assert {row["other"] for row in comparisons if row["system"] == "ours (zh)"} == {
        "CosyVoice3 (zh)",
        "EmotiVoice (zh)",
    }
    emotion_verdicts = read_rows(study.results / "eit_verdicts_by_emotion.csv")
    assert Counter((row["judge"], row["verdict"]) for row in emotion_verdicts) == {
        ("ra", "insufficient data"): 9 * 4,
        ("ra", "no knob"): 2 * 4,
    }
    assert rows["VALL-E X (en)"]["Verdict"] == "**no knob**"
    assert rows["Chatterbox"]["Verdict"] == "*not run* (switched off)"
    assert descriptions["Chatterbox"][0] == "A"
    assert "‡" in rows["ours (en)"]["RA mean"]
    assert "‡ Includes angry, happy, sad, surprise, for which RA has no validation" in table
    assert all(rows[name]["Verdict"].startswith("*cannot be run* (") for name in DESIGN[9:])

    clips = study.read_clips()
    assert {clip["status"] for clip in clips} == {"ok"}
    expected_counts = {
        name: 2 * 4 * {"ours": 5, "VALL-E X": 1}.get(name.partition(" (")[0], 3)
        for name in MEASURED_SYSTEMS
    }
    neutral_counts = Counter(clip["system"] for clip in clips if clip["emotion"] == "neutral")
    assert neutral_counts == dict.fromkeys(MEASURED_SYSTEMS[2:], 2)
    assert Counter(clip["system"] for clip in clips) - neutral_counts == expected_counts
    assert {(clip["speaker"], clip["text"]) for clip in clips} == {
        (speaker, text) for speaker, texts in TEXTS.items() for text in texts
    }
    records = json.loads((study.results / "provenance.json").read_text())["systems"]
    english_key, chinese_key = map(sanitize_file_name, ["CosyVoice3 (en)", "CosyVoice3 (zh)"])
    assert records[english_key]["references"] == {"neutral": ["0011_000051.wav"]}
    assert records[chinese_key]["references"] == {"neutral": ["0001_000051.wav"]}
    assert records["EmoSphere++"]["references"]["sad"] == ["0011_001101.wav"]
    [prompt_file] = set(records[chinese_key]["voice_prompts"].values())
    assert (study.results / "systems" / chinese_key / prompt_file).is_file()
    assert "sad" in records["EmoSphere++"]["voice_prompts"]
    assert records["EmoKnob"]["environment"]["packages"]["torch"]
    assert "EmoSphere-TTS**: SpeechBrain's LibriTTS HiFi-GAN replaces" in study.read_table()


def test_split_layout_uses_the_recognizer_of_each_language(tmp_path):
    study = create_esd_study(tmp_path, split_layout=True)
    install_systems(study, "ours", "CosyVoice3")
    study.config["systems"]["ours"] |= {"extra_knobs": [], "language": "en"}
    study.config["systems"]["CosyVoice3"]["language"] = "zh"
    gate = {"model": {"en": "tiny", "zh": "paraformer-zh"}}
    gate["paraformer"] = paraformer.install_fake(tmp_path / "paraformer")
    paraformer.set_transcripts(tmp_path / "paraformer", "请把门关上")
    study.config |= {"gate": gate, "judges": ["ra"], "emotions": ["sad"]}
    study.run_snakemake("results/eit_table.md")

    assert Counter(
        (clip["system"], clip["sentence"], clip["status"]) for clip in study.read_clips()
    ) == {
        ("CosyVoice3", "21", "ok"): 4,  # One is neutral.
        ("CosyVoice3", "22", "gated"): 4,
        ("ours", "21", "gated"): 3,  # It outputs only a tone.
        ("ours", "22", "gated"): 3,
    }
    clips = study.read_clips()
    assert all(1 <= float(clip["mos"]) <= 5 for clip in clips)
    assert ("CosyVoice3", "neutral") in {(row["system"], row["speaker_reference"]) for row in clips}
    assert "that Distill-MOS predicts" in study.read_table()
    assert re.search(
        r"by Whisper tiny for English and Paraformer \(.*\) for Chinese", study.read_table()
    )
    assert len(read_rows(study.results / "eit_verdicts.csv")) == len(DESIGN)

    target = "results/systems/CosyVoice3/audio.csv"
    audio_files = [row["file"] for row in read_rows(tmp_path / target)]
    (tmp_path / "models").rename(tmp_path / "moved")
    for key in ("checkout", "weights"):
        system = study.config["systems"]["CosyVoice3"]
        system[key] = system[key].replace("/models/", "/moved/")
    assert "loading the model" not in study.run_snakemake(target)
    write_clip(tmp_path / "data/ESD/0001/Neutral/train/0001_000051.wav", pitch=250, seconds=3)
    study.run_snakemake(target)
    assert not {row["file"] for row in read_rows(tmp_path / target)}.intersection(audio_files)


def test_preflight_lists_every_missing_requirement_and_starts_no_job(tmp_path):
    study = create_esd_study(tmp_path)
    study.config["corpus"]["speakers"]["zh"] = "0002"
    study.config["systems"]["mine"] = {"manifest": "clips.csv"}
    study.config["systems"]["theirs"] = {"engine": "command", "command": "no-such-tts {output}"}
    (tmp_path / "models/metavoice").mkdir(parents=True)
    (tmp_path / "models/metavoice/first_stage.pt").touch()
    (tmp_path / "models/encodec.th").write_text("version https://git-lfs.github.com/spec/v1\n")
    offline_environment = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    output = study.run_snakemake(succeeds=False, environment=offline_environment)

    for name, system in study.config["systems"].items():
        is_listed = re.search(rf"config.yaml, line \d+, systems\.{re.escape(name)}[:.]", output)
        assert bool(is_listed) == system.get("enabled", True), name
        engine_class = get_engine_class(system["engine"]) if "engine" in system else None
        for key in getattr(engine_class, "assets", ()):
            if key in system and is_listed:
                assert re.search(rf"- {key}: .*{re.escape(system[key])}", output)
    for expected in (
        "models/metavoice lacks second_stage.pt, speaker_encoder.pt",
        "encodec.th is a Git LFS pointer",
        "It is a manual download: open https://works.do/xO6ZtDB",
        "there is no my_model/infer.py",
        "'no-such-tts' is missing or not executable",
        "no 'zh' test sentences by the speaker 0002",
        "`ttsgauge setup` gets it from https://github.com/Plachtaa/VALL-E-X at 3faaf8ccadb1",
        "Run `ttsgauge setup`. It shows the size first",
        "gate.paraformer:\n  - python is not set, and ttsgauge's own lacks funasr",
        "of openai/whisper-large-v3 from Hugging Face",
        "of audeering/",
    ):
        assert expected in output
    assert output.count("there is no my_model/infer.py") == 1  # for both languages
    assert 'File "' not in output
    assert not study.results.exists()


def test_preflight_checks_only_pending_jobs_and_a_dry_run_only_warns(tmp_path):
    systems = {
        "here": create_toy_system("here"),
        "absent": {"engine": "emotivoice", "language": "en"},
    }
    study = StudyDirectory(tmp_path, systems=systems)
    dry_run_output = study.run_snakemake("preflight", "--dry-run", "--sdm", "conda")
    assert "systems.absent:\n  - checkout is not set" in dry_run_output
    assert "run the study with --sdm conda" not in dry_run_output
    assert "run the study with --sdm conda" in study.run_snakemake("preflight", succeeds=False)
    study.run_snakemake("results/systems/here/audio.csv")
    assert len(study.read_calls()) == 9


@pytest.mark.parametrize(
    ("corpus", "problem"),
    [
        ({"type": "esd", "path": "config"}, "holds no clip named like"),
        (
            {"type": "esd", "path": "ESD"},
            "fewer than 2 neutral English clips in its training split",
        ),
        ({"type": "table", "path": "bad.csv"}, "emotion"),
    ],
)
def test_unusable_corpus_stops_the_run_before_synthesis(tmp_path, corpus, problem):
    write_esd_speaker(tmp_path / "ESD", "0011")
    (tmp_path / "bad.csv").write_text("file,speaker\na.wav,1\n")
    study = StudyDirectory(
        tmp_path, corpus=corpus, judges=["ra"], systems={"a": create_toy_system("a")}
    )
    output = study.run_snakemake(succeeds=False)
    assert problem in output.partition("The study cannot run yet")[2]
    assert not study.results.exists()
