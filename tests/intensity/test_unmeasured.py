"""Rows without clips: disabled systems, and published ones that cannot be run."""

import re

import pytest

from tests.support.helpers import (
    StudyDirectory,
    create_toy_system,
    read_rows,
    write_clip,
    write_rows,
)
from tests.support.markdown import parse_table
from ttsgauge.core.errors import UserError
from ttsgauge.intensity.config import load_intensity_config
from ttsgauge.intensity.references import load_references
from ttsgauge.intensity.unmeasured import find_published_name, load_published_systems


@pytest.mark.slow
def test_measured_system_replaces_published_row_and_others_have_no_metrics(tmp_path):
    rows = [
        {"file": write_clip(tmp_path / f"{tier}.wav", gain=gain).name, "system": "theirs"}
        | {"emotion": "angry", "tier": tier, "text": "Hello."}
        for tier, gain in (("weak", 0.1), ("strong", 0.4))
    ]
    write_rows(tmp_path / "clips.csv", rows)
    disabled_settings = {"enabled": False, "function": "not/there.py:f", "group": "A"}
    systems = {
        "emo-diff": {"manifest": "clips.csv"},
        "later": create_toy_system("later") | disabled_settings,
    }
    systems["Emovox"] = {"manifest": "not there.csv", "enabled": False}
    study = StudyDirectory(tmp_path, systems=systems, cannot_run=["EmoDiff", "Emovox", "PromptTTS"])
    assert "later: not run" in study.run_snakemake("results/eit_table.md")

    assert [
        (row["system"], row["verdict"]) for row in read_rows(study.results / "eit_verdicts.csv")
    ] == [
        ("emo-diff", "insufficient data"),
        ("later", "not run"),
        ("Emovox", "cannot be run"),
        ("PromptTTS", "cannot be run"),
    ]
    main_section, reported_section, system_section = study.read_table().split("\n## ")[:3]
    _, *unmeasured_rows = (list(row.values()) for row in parse_table(main_section))
    assert [row["Group"] for row in parse_table(system_section)[:2]] == ["A", "A"]
    assert unmeasured_rows[0][:2] == ["later", "*not run* (switched off)"]
    assert {cell for row in unmeasured_rows for cell in row[2:]} == {""}
    assert reported_section.startswith("Reported by their authors, not measured here")
    assert "91.78%" in reported_section
    assert "arXiv:2201.03967" in reported_section
    assert "EmoDiff" not in study.read_table()
    assert {row["system"] for row in read_rows(study.results / "eit_summary.csv")} == {"emo-diff"}


@pytest.mark.parametrize(
    ("name", "listed_as", "expected"),
    [
        ("promptTTS2", None, "PromptTTS 2"),
        ("PromptTTS", None, "PromptTTS"),
        ("baseline", "RA-TTS", "RA-TTS (Zhu 2019)"),
        ("EmoDiff++", None, None),
    ],
)
def test_finds_published_name_by_alias(name, listed_as, expected):
    assert find_published_name(name, listed_as, list(load_published_systems())) == expected


def test_published_rows_have_citations_and_numbers_only_from_full_text():
    for system in load_published_systems().values():
        citation = load_references()[system["reference"]].format_entry()
        assert re.search(r"20\d\d.*(doi|arXiv):", citation)
        numbers = re.findall(r"\d[\d.]*\d", system["summary"])
        assert all(number in system["reports"] for number in numbers)
        assert system["reason"]
        assert system["read"] == "full text" or not re.search(r"\d", system["reports"])


def test_rejects_study_with_all_systems_disabled():
    with pytest.raises(UserError, match="every system is disabled"):
        load_intensity_config(
            {"study": "s", "systems": {"a": {"engine": "piper", "enabled": False}}}
        )
