"""The methods paragraph states what a run did, and nothing else."""

import math
import re
from dataclasses import replace

import pytest

from tests.support.paper import VERSIONS
from tests.support.reports import (
    CORPUS,
    build_clip_rows,
    build_neutral_rows,
    build_report_data,
    build_scale,
)
from ttsgauge.intensity.report.description import SystemDescription
from ttsgauge.intensity.report.methods import build_methods_document
from ttsgauge.intensity.report.paper.files import render_paper_files
from ttsgauge.judges.registry import JUDGES, get_judge_class
from ttsgauge.rendering.markdown import render_markdown

SEPARATE_SEEDS = SystemDescription(engine="piper", knob_name="alpha")
SHARED_SEEDS = SystemDescription(engine="piper", knob_name="alpha", share_seeds=True)


def render_methods(rows, scales, **overrides):
    report_data = build_report_data(rows, scales, **overrides)
    return render_markdown(build_methods_document(report_data, VERSIONS)).removesuffix("\n")


@pytest.mark.slow
def test_states_settings_and_counts():
    rows = build_clip_rows("a_*") + build_clip_rows("b")
    rows += build_clip_rows("b", emotions=["sad"], tier="")[:2]
    rows[0] |= {"status": "gated", "asr_pass": "full"}
    rows[1] |= {"status": "gated", "asr_pass": "full, shortened"}
    rows[2] |= {"status": "failed", "asr_pass": ""}
    scales = [build_scale("ra", level_match=True), build_scale("loudness")]
    text = render_methods(rows, scales, systems={"a_*": SEPARATE_SEEDS, "b": SHARED_SEEDS})
    for expected in (
        "Each system had 108 clips of 12 sentences in English, for angry, happy and sad.",
        r"from weak to strong: a\_\* and b (knob “alpha” at 0.25, 0.5, 1)",
        "the list that ships with ttsgauge",
        "its own seed, except in b (study seed 7)",
        "by Whisper tiny for English",
        "(213 of 216), with a character error rate of at most 0.2 by Whisper tiny (Radford",
        "decided 213 clips, and full decoding 2.",
        "In 1 clip, a hallucinated ending",
        "Of 216 clips, 213 counted, 2 did not pass this gate and 1 could not",
        "2 clips at other levels",
        "RA was fitted on Acted.",
        "RA and Loudness had anchors in held-out clips of Acted.",
        "our RA pools speakers, z-scores features, averages pair costs and level-matches the audio",
        "For RA, clips were trimmed and set to -26 dBFS",
        "passed validation on real graded speech for angry (accuracy 0.90 on Levels)",
        "failed validation for sad (accuracy 0.51 on Levels)",
        "had no validation for happy",
        "2,000 resamples, seed 7",
        "ttsgauge 9.9, Python 3.99 and opensmile 2.7.",
    ):
        assert expected in text


def test_omits_steps_that_did_not_run():
    rows = build_clip_rows("mine", emotions=["angry"], language="zh", knob=math.nan, sentence="")
    text = render_methods(rows[:3], [build_scale("ra", "zh", level_match=False)], recognizers={})
    for expected in ("had 3 clips in Chinese", "not transcribed", "not level-matched", "no usable"):
        assert expected in text
    assert "A system with pairs in under 10 sentences got no verdict." in text
    for unexpected in (
        "seed",
        "Whisper",
        "dBFS",
        "Span",
        "synthesised",
        "The tiers were",
        "had anchors",
        "level-matches",
        "MOS",
        "Kendall",
    ):
        assert unexpected not in text


@pytest.mark.slow
def test_describes_each_language_separately():
    rows = build_clip_rows("en") + build_clip_rows("zh", emotions=["angry", "fear"], language="zh")
    text = render_methods(
        rows,
        [build_scale("ra"), build_scale("ra", "zh")],
        systems={"en": SHARED_SEEDS, "zh": SHARED_SEEDS},
        corpus_title="ESD",
    )
    assert re.search(r"For English, RA had anchors", text)
    assert re.search(
        r"For Chinese, RA had rankers from Acted [^.]* no usable[^.]* fear had no score",
        text,
    )
    assert "RA could not score every emotion" in text
    assert "the test split of ESD" in text
    assert "the tiers of a sentence shared one seed" in text


@pytest.mark.slow
@pytest.mark.parametrize("primary_judge", JUDGES)
def test_any_judge_can_be_primary(primary_judge):
    rows = build_clip_rows("a", emotions=["angry"])
    text = render_methods(rows, list(map(build_scale, JUDGES)), primary_judge=primary_judge)
    title = get_judge_class(primary_judge).title
    assert title.lower() in re.search("The primary judge was ([^;]*);", text)[1].lower()
    assert f"{title} passed validation" in text
    assert all(get_judge_class(judge).summary in text for judge in JUDGES)


def test_states_vad_trimming_and_augmentation_only_for_scales_that_have_them():
    scales = [
        build_scale("graded", level_match=True, trimming="VAD"),
        build_scale("ra", level_match=True),
    ]
    text = render_methods(build_clip_rows("a", emotions=["angry"]), scales)
    assert "For Graded, trimming used Silero VAD" in text


@pytest.mark.slow
def test_summary_is_short_and_lists_each_work_that_it_cites():
    corpus = CORPUS | {"title": "CREMA-D"}
    scales = [replace(build_scale(judge), corpus=corpus) for judge in ("graded", "ra", "loudness")]
    text = render_methods(build_clip_rows("a", emotions=["angry"]), scales)
    summary, references = text.split("\n")[0], text.split("## References")[1]
    assert 130 <= len(summary.split()) <= 170
    cited_names = re.findall(r"(\w+)(?: et al\.| and Grauman),? \(?20\d\d\)", summary)
    assert cited_names == ["Li", "Radford", "Parikh", "Eyben", "Cao", "Zhou"]
    assert re.findall(r"(?m)^- (?:\w\. )+(\w+)", references) == cited_names


def test_ra_of_one_speaker_does_not_claim_pooling():
    scale = replace(build_scale("ra"), corpus=CORPUS | {"fitted_speakers": "0011"})
    assert "our RA z-scores" in render_methods(build_clip_rows("a", emotions=["angry"]), [scale])


@pytest.mark.slow
def test_states_further_levels_and_what_the_caveats_of_an_entry_share():
    rows = build_clip_rows("a (1)", emotions=["angry"]) + build_clip_rows(
        "a (2)", emotions=["angry"]
    )
    rows += [row | {"tier": "", "knob": 2.0, "ra": 3.0} for row in rows[::3]]
    systems = {
        f"a ({index})": SystemDescription(entry="a", caveat=f"It is slow. Its voice is {index}.")
        for index in (1, 2)
    }
    text = render_methods(rows, [build_scale("ra")], systems=systems)
    assert "a: It is slow. a (1): Its voice is 1. a (2): Its voice is 2." in text
    assert "Kendall's τ and adjacent accuracies" in text
    assert "The usable range, chosen post hoc" in text


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (build_neutral_rows("a"), "no clip had an emotion and a tier"),
        (build_clip_rows("a", emotions=["angry"], tier="single")[::3], "at one tier only"),
        (build_clip_rows("a", emotions=["angry"], status="failed", ra=math.nan), "(0 of 36)"),
    ],
)
def test_run_without_a_pair_gets_every_file(rows, expected):
    files = render_paper_files(build_report_data(rows, [build_scale("ra")]), VERSIONS)
    assert expected in files.methods_latex
    assert not re.search(r"nan|0\.00|textbf", files.latex)


@pytest.mark.slow
def test_states_the_range_of_a_tier_whose_knob_differs_between_emotions():
    rows = build_clip_rows("a", emotions=["angry"])[:3] + build_clip_rows("a", emotions=["sad"])[:3]
    rows[-1]["knob"] = 0.8
    assert "a (knob at 0.25, 0.5, 0.8 to 1)" in render_methods(rows, [build_scale("ra")])
