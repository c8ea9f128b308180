"""Validation and scoring of answer files, and the confidence intervals."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm

from tests.support.listening import ListeningFixture, create_answer_file
from ttsgauge.intensity.clip_statistics import build_calibration_lookup
from ttsgauge.intensity.listening.answers import read_answer_files
from ttsgauge.intensity.listening.intervals import estimate_crossed_proportion
from ttsgauge.intensity.listening.key import ClipIdentity
from ttsgauge.intensity.listening.statistics import summarize_choices
from ttsgauge.intensity.listening.tally import AnswerTally


@pytest.mark.slow
def test_metrics_match_precomputed_values(tmp_path):
    fixture = ListeningFixture(tmp_path, systems=("alpha", "b|eta"), emotions=("angry", "sad"))
    key = fixture.build_page(systems=["alpha"])
    fixture.write_answer_file("1.json", create_answer_file(key, "1"))
    fixture.write_answer_file(
        "2.json",
        create_answer_file(key, "2", lambda lower_clip, higher_clip: higher_clip.tier == "strong"),
    )
    fixture.write_answer_file(
        "3.json",
        create_answer_file(key, "3", lambda lower_clip, higher_clip: lower_clip.emotion == "angry"),
    )
    # For sad, the judge has weak and medium tied, and strong below both.
    fixture.update_rows({"loudness": -30}, emotion="sad", tier="medium")
    fixture.update_rows({"loudness": -40}, emotion="sad", tier="strong")
    fixture.score_answers()
    assert fixture.get_metric("weak_lt_medium") == (0.5, 12)
    assert (
        fixture.get_metric("medium_lt_strong")
        == fixture.get_metric("weak_lt_strong")
        == (0.833333, 12)
    )
    assert fixture.get_metric("accuracy") == (round(26 / 36, 6), 36)
    assert fixture.get_metric("accuracy", emotion="sad") == (round(10 / 18, 6), 18)
    assert fixture.get_metric("agreement", emotion="angry", judge="loudness") == (
        round(16 / 18, 6),
        18,
    )
    assert fixture.get_metric("agreement", emotion="sad", judge="loudness") == (
        round(7 / 18, 6),
        18,
    )
    # Four pairs are unanimous. In the other eight, one of three pairs of listeners agrees.
    assert fixture.get_metric("agreement") == (round((4 + 8 / 3) / 12, 6), 36)
    assert fixture.get_metric("accuracy", system="b|eta") == (None, 0)
    assert "| alpha | 3† | 1.00 / 1.00 / 1.00 | 0.72 [" in fixture.table
    assert "| b\\|eta | 0† |" in fixture.table
    assert "fewer than 10 listeners: too few" in fixture.table

    for listener_number in range(4, 11):
        fixture.write_answer_file(
            f"{listener_number}.json", create_answer_file(key, str(listener_number))
        )
    fixture.score_answers()
    assert "| alpha | 10 |" in fixture.table
    assert "too few" not in fixture.table


@pytest.mark.slow
def test_reports_the_reason_for_each_rejected_file(tmp_path):
    fixture = ListeningFixture(tmp_path)
    key = fixture.build_page()
    valid_content, choose_lower_tier = (
        create_answer_file(key, "L07", failed_checks=1, session="a"),
        lambda *_: False,
    )
    edited_content = create_answer_file(key, "9", choose_lower_tier)
    rejected_files = {
        "answers (1).json": (valid_content, "a copy of answers.json"),
        "mail/renamed.json": (valid_content | {"listener": "8"}, "a copy of answers.json"),
        "a.json": (
            valid_content | {"answers": valid_content["answers"][:3]},
            "an earlier save of answers.json",
        ),
        "again.json": (
            create_answer_file(key, " l7", choose_lower_tier, session="b"),
            "' l7' had those pairs in answers.json, as 'L07'",
        ),
        "failed checks.json": (
            create_answer_file(key, "2", choose_lower_tier, failed_checks=2),
            "failed 2 of 8 attention",
        ),
        "unfinished.json": (
            create_answer_file(key, "3") | {"answers": valid_content["answers"][:13]},
            "13 of 14",
        ),
        "duplicated.json": (
            create_answer_file(key, "4") | {"answers": valid_content["answers"][:7] * 2},
            "answer 8",
        ),
        "other.json": (create_answer_file(key, "5") | {"test": "0" * 16}, "answers another test"),
        "path.json": (valid_content | {"test": "../record"}, "damaged at test"),
        "newer.json": (valid_content | {"version": 2}, "not of version 1"),
        "truncated.json": (json.dumps(valid_content).encode()[:200], "damaged"),
        "one.json": (edited_content, "other answers in two.json"),
        "two.json": (
            edited_content | {"answers": valid_content["answers"]},
            "other answers in one.json",
        ),
        "<b>notes.txt": (b"remind Li", "not an answer file"),
        "empty.json": (b"", "not an answer file"),
        "all.zip": (bytes(range(256)), "not an answer file"),
    }
    fixture.write_answer_file(
        "answers.json", json.dumps(valid_content, indent=1).replace("\n", "\r\n").encode("utf-16")
    )
    fixture.write_answer_file(".DS_Store", b"\0")
    for name, (content, _) in rejected_files.items():
        fixture.write_answer_file(name, content)
    fixture.score_answers()
    assert fixture.get_metric("accuracy") == (1, 6)
    assert fixture.files.pop("answers.json") == (6, "")
    assert fixture.files.keys() == rejected_files.keys()
    for name, (_, reason) in rejected_files.items():
        assert fixture.files[name][0] == 0
        assert reason in fixture.files[name][1]
        assert name.replace("<b>", "&lt;b&gt;") in fixture.table

    (fixture.key_directory / f"{key.test_id}.json").write_text(
        (fixture.key_directory / f"{key.test_id}.json").read_text().replace("weak", "strong")
    )
    fixture.score_answers()
    assert "its key" in fixture.files["answers.json"][1]
    assert "No answers could be counted" in fixture.table


@pytest.mark.slow
def test_answers_count_across_page_rebuilds_until_their_audio_changes(tmp_path):
    fixture = ListeningFixture(tmp_path)
    first_key = fixture.build_page()
    fixture.write_answer_file("1.json", create_answer_file(first_key, "1"))
    fixture.add_system("beta")
    second_key = fixture.build_page(max_pairs=6)
    assert second_key.test_id != first_key.test_id
    for part in (1, 2):
        fixture.write_answer_file(
            f"part {part}.json",
            create_answer_file(second_key, f"2{part}", lambda *_: False, part=part),
        )
    fixture.score_answers()
    assert (fixture.get_metric("accuracy"), fixture.get_metric("accuracy", "beta")) == (
        (0.5, 12),
        (0, 6),
    )
    assert fixture.get_metric("agreement", system="", judge="loudness") == (round(1 / 3, 6), 18)

    fixture.update_rows({"speaker": "named since"}, system="alpha")
    fixture.score_answers()
    assert fixture.get_metric("accuracy") == (0.5, 12)

    fixture.update_rows({"sha256": "new"}, system="alpha", tier="strong")
    fixture.update_rows({"status": "gated"}, system="alpha", tier="weak", sentence="line 0")
    fixture.rows = [row for row in fixture.rows if row["system"] != "beta"]
    fixture.score_answers()
    assert (fixture.get_metric("accuracy"), fixture.get_metric("weak_lt_strong")) == (
        (0.5, 2),
        (None, 0),
    )
    assert fixture.get_metric("pass_rate_weak", judge="") == (0.5, 2)
    accepted_count, remark = fixture.files["1.json"]
    assert accepted_count == 1
    assert "4 answers not counted: the clips of alpha have changed" in remark
    assert "1 answer not counted: a clip of alpha no longer passes" in remark
    assert "3 answers not counted: the study has no system beta" in fixture.files["part 1.json"][1]


@pytest.fixture(scope="module")
def fixture_and_key(tmp_path_factory):
    fixture = ListeningFixture(tmp_path_factory.mktemp("listening"), sentence_count=1)
    return fixture, fixture.build_page()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda children: st.lists(children, max_size=2) | st.dictionaries(st.just("chosen"), children),
    max_leaves=4,
)


@pytest.mark.slow
@given(st.sampled_from(["test", "part", "answers", "listener", "session", "started"]), JSON)
def test_corrupted_file_is_fully_counted_or_rejected(fixture_and_key, field, value):
    fixture, key = fixture_and_key
    fixture.write_answer_file("1.json", create_answer_file(key, "1") | {field: value})
    (file,) = read_answer_files(fixture.answer_directory, fixture.key_directory)
    assert [answer.chose_higher for answer in file.answers] == [True] * (0 if file.problem else 3)


def test_interval_width_is_bounded_by_the_factor_with_fewer_levels():
    forty_levels, eight_levels = np.indices((40, 8)).reshape(2, -1)
    for outcomes, success_count in ((eight_levels < 6, 6), (eight_levels < 8, 8)):
        expected = binomtest(success_count, 8).proportion_ci(method="wilson")
        for factors in ((forty_levels, eight_levels), (eight_levels, forty_levels)):
            estimate = estimate_crossed_proportion(1.0 * outcomes, *factors)
            assert (estimate.low, estimate.high) == pytest.approx(expected)


@pytest.mark.parametrize("effect_sds", [(0.7, 0.2), (0.2, 0.7), (0.7, 0.7)])
def test_interval_coverage_with_listener_and_sentence_effects(effect_sds):
    generator, true_proportion = np.random.default_rng(0), 0.7
    listener_ids, sentence_ids, _ = np.indices((10, 20, 3)).reshape(3, -1)
    mean = norm.ppf(true_proportion) * np.sqrt(1 + np.sum(np.square(effect_sds)))
    is_covered = []
    for _ in range(400):
        effects = (
            generator.normal(0, effect_sds[0], 10)[listener_ids]
            + generator.normal(0, effect_sds[1], 20)[sentence_ids]
        )
        estimate = estimate_crossed_proportion(
            (generator.normal(mean + effects) > 0).astype(float), listener_ids, sentence_ids
        )
        is_covered.append(estimate.low <= true_proportion <= estimate.high)
    assert 0.92 <= np.mean(is_covered) <= 0.985


def test_stored_sentence_matches_its_typographic_variant_among_identical_audio(tmp_path):
    fixture = ListeningFixture(tmp_path, sentence_count=1)
    clips = pd.DataFrame(fixture.rows).assign(sentence="It's late.")
    clips = pd.concat([clips, clips.assign(speaker="copy")], ignore_index=True)
    current_clip = ClipIdentity._make(clips.iloc[0][list(ClipIdentity._fields)])
    tally = AnswerTally(clips, [], build_calibration_lookup({}))
    assert tally.find_current_clip(current_clip._replace(sentence="It’s late.")) == current_clip


def test_stored_clip_follows_its_entry_into_two_languages(tmp_path):
    clips = pd.DataFrame(ListeningFixture(tmp_path, sentence_count=1).rows)
    clips = clips[clips["system"] == clips["system"].iloc[0]].assign(system="ours (en)")
    current_clip = ClipIdentity._make(clips.iloc[0][list(ClipIdentity._fields)])
    tally = AnswerTally(clips, [], build_calibration_lookup({}))
    assert tally.find_current_clip(current_clip._replace(system="ours")) == current_clip
    assert tally.find_current_clip(current_clip._replace(system="theirs")).system == "theirs"


def test_identical_audio_forms_one_cluster(tmp_path):
    clips = pd.DataFrame(ListeningFixture(tmp_path, sentence_count=3).rows)
    clips = pd.concat([clips, clips.assign(speaker="copy")], ignore_index=True)
    choices = clips[["system", "emotion", "language", "speaker", "sentence"]].drop_duplicates()
    choices = choices.assign(listener="1", pair="weak_lt_strong", chose_higher=1)
    summary = summarize_choices(choices, clips, [])
    assert len(choices) == 6
    assert set(summary.query("metric == 'accuracy'")["clusters"]) == {3}
