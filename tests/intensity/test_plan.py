"""The seeds, knobs and prompts of planned clips."""

import pytest

from ttsgauge.core.errors import UserError
from ttsgauge.intensity.plan import plan_clips
from ttsgauge.intensity.sentences import read_sentences
from ttsgauge.workflow.study_config import load_study_config


def plan_requests(texts=("One.", "Two."), seed=0, **settings):
    system = {"engine": "piper", "knob": "none", "emotions": ["surprise"]} | settings
    system = load_study_config({"study": "s", "systems": {"s": system}}).systems["s"]
    clips = plan_clips("s", system, read_sentences(list(texts), "en"), seed)
    return {(clip.text, clip.tier): request for clip, request in clips}


def test_seeds_depend_on_identity_not_position():
    plan = plan_requests(tiers=[1, 2, 3])
    assert len({request.seed for request in plan.values()}) == 6
    assert plan.items() <= plan_requests(["New.", "Two.", "One."], tiers=[1, 2, 3]).items()
    assert plan["One.", "weak"].seed != plan_requests(seed=1, tiers=[1, 2, 3])["One.", "weak"].seed
    assert (
        len({request.seed for request in plan_requests(tiers=[1, 2, 3], share_seeds=True).values()})
        == 2
    )


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, {"single": (None, "surprised")}),
        ({"tiers": [0, 1]}, {"weak": (0, "surprised"), "strong": (1, "surprised")}),
        (
            {"tiers": "prompts"},
            {
                "weak": ("slightly", "slightly surprised"),
                "medium": ("moderately", "moderately surprised"),
                "strong": ("very", "very surprised"),
            },
        ),
        (
            {"tiers": {"medium": "rather"}, "prompt": "Sound {degree} {emotion}."},
            {"medium": ("rather", "Sound rather surprised.")},
        ),
    ],
)
def test_tiers_give_knobs_and_prompts(settings, expected):
    plan = plan_requests(["One."], **settings)
    assert {tier: (request.knob, request.prompt) for (_, tier), request in plan.items()} == expected


def plan_levels(**settings):
    system = {"engine": "piper", "knob": "none", "emotions": ["sad"]} | settings
    system = load_study_config({"study": "s", "systems": {"s": system}}).systems["s"]
    return [clip for clip, _ in plan_clips("s", system, read_sentences(["One."], "en"), 0)]


@pytest.mark.parametrize(
    ("settings", "expected_tiers"),
    [
        ({"tiers": [0.25, 0.5, 0.75, 1.0, 1.5]}, ["weak", "", "medium", "", "strong"]),
        ({"tiers": [4, 3, 2, 1]}, ["weak", "", "medium", "strong"]),
        (
            {"tiers": [0.25, 0.5, 0.75, 1.0, 1.5], "protocol_tiers": [0.5, 0.75, 1]},
            ["", "weak", "medium", "strong", ""],
        ),
        (
            {"tiers": [1, 2], "extra_knobs": [3], "protocol_tiers": [2, 3]},
            ["", "weak", "strong"],
        ),
        ({"tiers": [2, 1], "extra_knobs": [3], "protocol_tiers": [3, 1]}, ["", "strong", "weak"]),
    ],
)
def test_chooses_protocol_tiers_among_levels(settings, expected_tiers):
    assert [clip.tier for clip in plan_levels(**settings)] == expected_tiers


def test_numbers_over_three_wordings_by_position():
    wordings = ["barely", "slightly", "very", "extremely"]
    clips = plan_levels(tiers=wordings)
    assert [(clip.knob, clip.wording) for clip in clips] == list(enumerate(wordings, 1))
    assert len({clip.seed for clip in clips}) == 4
    assert [clip.knob for clip in plan_levels(tiers=wordings[:3])] == [None] * 3


def test_seeds_survive_a_new_level_and_other_protocol_tiers():
    def get_seeds(**settings):
        return {clip.knob: clip.seed for clip in plan_levels(**settings)}

    seeds = get_seeds(tiers=[1, 2, 3, 4])
    assert seeds.items() < get_seeds(tiers=[0, 1, 2, 3, 4, 5]).items()
    assert seeds == get_seeds(tiers=[1, 2, 3, 4], protocol_tiers=[2, 3])
    three_seeds = get_seeds(tiers=[1, 2, 3])
    extended_seeds = get_seeds(tiers=[1, 2, 3], extra_knobs=[4], protocol_tiers=[1, 3, 4])
    assert three_seeds.items() < extended_seeds.items()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tiers": [1, 3, 2, 4]}, "neither rise nor fall"),
        ({"tiers": [1, 2, 3, 4], "protocol_tiers": [1, 2, 5]}, "protocol tier 5 is not a level"),
        ({"tiers": [1, 2, 3, 4], "protocol_tiers": [1, 3, 2]}, "not between weak and strong"),
        ({"tiers": [1, 2, 3, 4], "protocol_tiers": [1, 2, 3, 4]}, "two or three distinct"),
        ({"tiers": ["a", "b", "c", "d"], "protocol_tiers": ["c", "a"]}, "in the order of tiers"),
        ({"tiers": [4, 3, 2, 1], "protocol_tiers": [1, 2, 3]}, "in the order of tiers"),
        ({"tiers": [1, 2], "extra_knobs": [0], "protocol_tiers": [2, 0]}, "in the order of tiers"),
        ({"tiers": list(range(201))}, "200"),
    ],
)
def test_rejects_inconsistent_levels(settings, message):
    with pytest.raises(UserError, match=message):
        plan_levels(**settings)
