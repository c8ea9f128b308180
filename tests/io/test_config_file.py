"""Reading YAML and JSON config files: valid edge cases, syntax errors and size limits."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ttsgauge.core.errors import UserError
from ttsgauge.io.config_file import ConfigFile


def write_file(path, text):
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("source", "expected"),
    [("|\n  A：你好\n  \u3000B\n", "A：你好\n\u3000B\n"), ("[0.2,0.6, 1.0]", [0.2, 0.6, 1.0])],
)
def test_accepts_block_scalar_and_unspaced_list(tmp_path, source, expected):
    (file := tmp_path / "config.yaml").write_text(f"key: {source}", encoding="utf-8")
    assert ConfigFile(file).values == {"key": expected}


@pytest.mark.parametrize(
    "document",
    [
        "sentences:\n  - Go on. # short\n  - Stop  # no full stop\n  - 'We are #1.' #quoted",
        "sentences: my list.txt # one a line",
        "sentences: lists/text # from Kaldi",
        "sentences: # none yet\nengine: piper #fast\nseed: 1 #2 before",
        "sentences: [Go on., Stop., 'Well, no', I like C#.]",
        "prompt: very {degree} sad # our wording\ntiers: [a little, very much] #two",
        "tiers: ['very much']\nemotions: [cold anger]\ncommand: [tts, --size, 1 2]",
        "vendors: {mock, piper}",
        "a: &levels [1, 2]\nb: {engine: mock, tiers: *levels}",
    ],
)
def test_accepts_real_comments_and_single_items(tmp_path, document):
    (file := tmp_path / "config.yaml").write_text(document, encoding="utf-8")
    assert ConfigFile(file).values == yaml.safe_load(document)


@pytest.mark.parametrize(
    ("key", "suffix", "expected"),
    [
        ("tiers", "prompts #wordings", "prompts"),
        ("command", "python tts.py {text} {output} #my model", "python tts.py {text} {output}"),
        ("workdir", "models #2nd try", "models"),
        ("options", "#none yet", None),
        ("engine", "espeak #1 baseline", "espeak"),
    ],
)
def test_accepts_comment_outside_free_text(tmp_path, key, suffix, expected):
    file = ConfigFile(
        write_file(tmp_path / "c.yaml", f"systems:\n  control:\n    {key}: {suffix}\n")
    )
    assert file.values["systems"]["control"] == {key: expected}


def build_nested_aliases(leaf, depth):
    rows = (
        f"a{level + 1}: &a{level + 1} [{', '.join([f'*a{level}'] * 9)}]\n" for level in range(depth)
    )
    return f"a0: &a0 {leaf}\n" + "".join(rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (build_nested_aliases("x", 12), "with its aliases expanded"),
        (build_nested_aliases("x" * 10_000, 4), "with its aliases expanded"),
        ("a: &a [*a]", "nested over 30 levels"),
        ("- " * 5000, "nested over 30 levels"),
        ("#" * 2**20 + "\n", "is over 1 MB"),
        ("\n" * 500_001, "has over 500,000 lines"),
    ],
    ids=["many aliases", "long aliases", "loop", "deep", "large", "long"],
)
def test_rejects_file_over_limits(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        ConfigFile(write_file(tmp_path / "c.yaml", text))


def test_reports_trailing_json_comma_with_line(tmp_path):
    with pytest.raises(UserError, match=r"v\.json, line 2: .*Remove the comma\.$"):
        ConfigFile(write_file(tmp_path / "v.json", '{\n"mock": {},\n\n}'))


@pytest.mark.parametrize(
    "value", ["!!int ", "!!int x", "!!float ''", "!!bool maybe", "!!timestamp x", "2027-13-01"]
)
def test_reports_value_of_invalid_type_with_line(tmp_path, value):
    with pytest.raises(UserError, match=r"c\.yaml, line 2: this value is not a valid"):
        ConfigFile(write_file(tmp_path / "c.yaml", f"a: 1\nb: {value}"))


YAML_TOKENS = st.sampled_from(
    [*"[]{},:-?|>'\"#\n\t ：", ": ", "a", "&a ", "*a", "<<", "!!int ", "2027-13-01"]
)


@given(st.lists(YAML_TOKENS, max_size=12), st.sampled_from(["c.yaml", "c.json"]))
def test_any_content_parses_or_reports_file(tmp_path_factory, tokens, name):
    path = write_file(tmp_path_factory.getbasetemp() / name, "a: " + "".join(tokens))
    try:
        is_handled = "a" in ConfigFile(path).values
    except UserError as error:
        is_handled = str(error).startswith(str(path))
    assert is_handled
