"""`ttsgauge compare` on intensity runs."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from tests.support.intensity import FALLING, RISING, build_clips, build_ra_scales
from ttsgauge.intensity.layout import ResultPaths, get_scale_path
from ttsgauge.intensity.results import compute_results


def create_clips(triples, system="s", text_numbers=None):
    """The sentence IDs count from 0, and `text_numbers` say which text each one has."""
    clips = build_clips(triples)
    numbers = list(text_numbers or range(len(triples)))
    texts = [f"Sentence {numbers[int(sentence)]}." for sentence in clips["sentence"]]
    return clips.assign(system=system, text=texts)


def write_intensity_run(directory, *tables, recipe=None):
    scale = replace(build_ra_scales()["ra", "en"], recipe=recipe or {})
    results = compute_results(tables, {("ra", "en"): scale}, ["ra"], "ra", seed=0)
    results.write_files(ResultPaths.from_directory(Path(directory)))
    scale.write_file(get_scale_path(Path(directory), "ra", "en"))
    return results


def test_sentences_pair_by_text_and_agree_with_own_tables(run_compare):
    triples = [RISING] * 15 + [FALLING] * 5
    results = write_intensity_run("a", create_clips(triples))
    write_intensity_run("b", create_clips(triples[::-1], "renamed", range(19, -1, -1)))
    rows = run_compare("a b").rows
    for metric in ("accuracy", "weak_lt_strong", "span"):
        expected = results.get_estimate("s", "all", "ra", metric).value
        assert rows[metric]["a"] == rows[metric]["b"] == pytest.approx(expected)
    # Every difference is 0, so the width is that of the pseudo-clusters: t(19) * sqrt(2) / 40.
    assert rows["accuracy"]["high"] == pytest.approx(3.015 * 2**0.5 / 40, abs=1e-3)


def test_lower_accuracy_exceeds_budget(run_compare):
    write_intensity_run("a", create_clips([RISING] * 20))
    write_intensity_run("b", create_clips([RISING] * 4 + [FALLING] * 16))
    outcome = run_compare("a b --budget accuracy=5%")
    row = outcome.rows["accuracy"]
    assert (row["difference"], row["outcome"], outcome.exit_code) == (-0.8, "worse", 1)
    assert outcome.rows["span"]["difference"] == pytest.approx(-0.8 * 4 / 2)
    assert run_compare("b a --budget accuracy=5%").exit_code == 0


def test_losing_hard_sentences_does_not_look_better(run_compare):
    write_intensity_run("a", create_clips([RISING] * 12 + [FALLING] * 8))
    write_intensity_run("b", create_clips([RISING] * 12 + [(None, None, None)] * 8))
    rows = run_compare("a b").rows
    assert (rows["accuracy"]["difference"], rows["accuracy"]["lost_b"]) == (0, 0.4)
    assert "A's own table has 0.600" in rows["accuracy"]["note"]
    assert (rows["pass_rate"]["difference"], rows["pass_rate"]["outcome"]) == (-0.4, "worse")


def test_run_without_any_passing_clip_exceeds_budget(run_compare):
    write_intensity_run("a", create_clips([RISING] * 3))
    write_intensity_run("b", create_clips([(None, None, None)] * 3))
    assert run_compare("a b --budget accuracy=0.5").exit_code == 1


def test_scores_of_different_scales_are_not_compared(run_compare):
    write_intensity_run("a", create_clips([RISING] * 10))
    write_intensity_run("b", create_clips([FALLING] * 10), recipe={"level_match": False})
    outcome = run_compare("a b")
    assert set(outcome.rows) == {"pass_rate", "success_rate"}
    assert "scales differ" in outcome.notes
    assert run_compare("a b --budget accuracy=0.1").exit_code == 2
    assert run_compare("a b --judge ra").exit_code == 2


def test_sentence_without_text_does_not_make_others_pair_by_id(run_compare):
    clips = create_clips([RISING] * 12)
    clips.loc[clips["sentence"] == "0", "text"] = ""
    write_intensity_run("a", clips)
    write_intensity_run("b", create_clips([RISING] * 12, text_numbers=range(8, 20)))
    assert run_compare("a b").rows["accuracy"]["clusters"] == 4


def test_systems_of_one_run_agree_with_its_comparison_table(run_compare):
    tables = [create_clips([RISING] * 12, "x"), create_clips([RISING, FALLING] * 6, "y")]
    write_intensity_run("a", *tables)
    [expected] = pd.read_csv("a/eit_comparisons.csv").to_dict("records")
    row = run_compare("a --pair y x --metrics accuracy").rows["accuracy"]
    assert [row[key] for key in ("difference", "low", "high")] == pytest.approx(
        [expected[key] for key in ("value", "low", "high")], abs=1e-6
    )
