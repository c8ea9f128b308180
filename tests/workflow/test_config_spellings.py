"""Equivalent spellings of a study's config, and YAML that would be misread."""

import json
import re

import pytest

from ttsgauge.cli.latency import select_vendors
from ttsgauge.core.errors import UserError
from ttsgauge.dialogue.cases.criteria import read_criteria
from ttsgauge.io.config_file import ConfigFile
from ttsgauge.workflow.study_config import load_study_config

CANONICAL_CONFIG = """study: s
language: zh
seed: 7
share_seeds: true
sentences: 数据/my sentences.txt
judges: [ra]
systems:
  path:
    engine: python
    function: my/infer.py:say
    files: [my/weights]
    options: {pattern: 'a\\d', Rate: '2'}
    tiers: {weak: 0.5, strong: 1}
    timeout: 2.5
  b: {manifest: data/m.csv}
"""


def write_file(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def load_config(directory, text):
    file = ConfigFile(write_file(directory / "c.yaml", text))
    return load_study_config(file.values, file).to_dict()


@pytest.mark.parametrize(
    "replacements",
    [
        {"/": "\\"},
        {"systems": "Systems", "engine: python": "Engine: Python", "files": "FILES", "ra]": "RA]"},
        {"zh": "中文", "weak": "弱", "strong": "High"},
        {"seed: 7": "seed: 7.0", "2.5": "2,5", "true": "'True'"},
    ],
)
def test_equivalent_spellings_give_same_config(tmp_path, replacements):
    text = CANONICAL_CONFIG
    for old_text, new_text in replacements.items():
        text = text.replace(old_text, new_text)
    config = load_config(tmp_path, text)
    assert json.dumps(config) == json.dumps(load_config(tmp_path, CANONICAL_CONFIG))
    assert config["systems"]["path"]["options"] == {"pattern": "a\\d", "Rate": "2"}


@pytest.mark.parametrize(
    ("old_text", "new_text", "message"),
    [
        ("'2'", "0011", "line 12: 0011 would be read as another number"),
        ("0.5", "5e-1", "line 13: 5e-1 would be read as text"),
        ("{weak: 0.5, strong: 1}", "[有点，非常]", "line 13: '有点，非常' would be one item"),
        ("{weak: 0.5, strong: 1}", "[0, 1,5]", "line 13: a comma between digits"),
        *(
            ("{weak: 0.5, strong: 1}", f"[{items}]", f"line 13: '{items}' would be one item")
            for items in ("0.5 0.75 1.0", "0.5; 1", "0.5/1", "slightly very")
        ),
        ("{weak: 0.5, strong: 1}", "\n      - 0.5 1", "line 14: '0.5 1' would be one item"),
        ("{weak: 0.5, strong: 1}", "\n      - 0.5, 0.75, 1.0", "Write [0.5, 0.75, 1.0], or"),
        ("{weak: 0.5, strong: 1}", "[a little]", "one item. If it is one, put it in quotes."),
        ("{weak: 0.5, strong: 1}", "\n      weak: like #1", "line 14: '#1' would be dropped"),
        (
            "{pattern: 'a\\d', Rate: '2'}",
            "\n      voice: Anna #2",
            "line 13: '#2' would be dropped",
        ),
        ("seed: 7", "emotions:\n- angry, sad", "one item. Write [angry, sad], or"),
        ("seed: 7", "emotions: [angry excited]", "line 3: 'angry excited' would be one item"),
        ("seed: 7", "emotions: [angry sad]", "line 3: 'angry sad' would be one item"),
        *(
            (" 数据/my sentences.txt", f"\n  - {sentence}", "line 6: '#")
            for sentence in ("We are #1 in the league.", "Press the # key.", "Nice day. #blessed")
        ),
        ("data/m.csv}", "data/m.csv, group: Top, best}", "line 15: the comma after 'Top'"),
        ("my/infer.py:say", "take #2/infer.py:say", "line 10: '#2/infer.py:say' would be dropped"),
        ("数据/my sentences.txt", "[Well, no., Go on.]", "line 5: the comma after 'Well'"),
        (" 数据/my sentences.txt", "\n  - Note: go on.", "{'Note': 'go on.'}. Put it in quotes"),
        ("seed: ", "seed：", "line 3: this line has a full-width colon"),
        ("  b:", "\u3000b:", "line 15: this line has a full-width colon, or a full-width"),
        ("data/m.csv", '"data\\new.csv"', "line 15, systems.b.manifest: the path 'data\\new.csv'"),
        ("my/weights", "D:\\weights", "line 11, systems.path.files.0: D:\\weights is on a Windows"),
        ("timeout: 2.5", "Timeout: soon", "line 14, systems.path.timeout: this must be a number"),
        ("seed: 7", "seed: 7\nSeed: 8", "line 4, Seed: the key 'Seed' is unknown"),
        ("  b:", f"  {'b' * 201}:", "is over 200 characters"),
    ],
)
def test_reports_misread_yaml(tmp_path, old_text, new_text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load_config(tmp_path, CANONICAL_CONFIG.replace(old_text, new_text))


def test_vendors_file_accepts_comments_capitals_and_quoted_numbers(tmp_path):
    values = {"_comment": "ours", "Mock": {"note": "x", "Chunk_ms": "40"}}
    vendors, file = select_vendors(None, write_file(tmp_path / "v.json", json.dumps(values)))
    config = load_study_config({"study": "s", "latency": {"vendors": vendors}}, file)
    [(name, vendor)] = config.latency.vendors.items()
    assert (name, vendor.engine, vendor.chunk_ms) == ("Mock", "mock", 40)


def test_server_side_path_is_not_normalized():
    vendor = {
        "engine": "openai",
        "url": "http://127.0.0.1:1/v1",
        "model": "m",
        "voice": "D:\\a.wav",
    }
    config = load_study_config({"study": "s", "latency": {"vendors": {"mine": vendor}}})
    assert config.latency.vendors["mine"].voice == "D:\\a.wav"


def test_criteria_accept_capitals_and_decimal_comma(tmp_path):
    criteria = read_criteria(write_file(tmp_path / "c.yaml", "Max_CER: 0,2\nJudge_ASR: 1"), [])
    assert (criteria.max_cer, criteria.judge_asr) == (0.2, True)
