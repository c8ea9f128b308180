import pytest

from tests.support.helpers import write_rows
from ttsgauge.core.errors import UserError
from ttsgauge.intensity.manifest import read_manifest
from ttsgauge.intensity.manifest_tiers import apply_protocol_tiers

FIVE_LEVELS = [0.25, 0.5, 0.75, 1.0, 1.5]
DEFAULT_TIERS = {"weak": 0.25, "medium": 0.75, "strong": 1.5}


def build_rows(sweeps, column="knob", system="s", emotion="sad"):
    return [
        {"file": "a.wav", "system": system, "emotion": emotion, "sentence": index, column: level}
        for index, levels in enumerate(sweeps)
        for level in levels
    ]


@pytest.fixture
def read_rows(tmp_path):
    return lambda rows: read_manifest(write_rows(tmp_path / "clips.csv", rows), "en", False)


def list_tiers(clips):
    """Return the knob of each tier, for each sentence and emotion."""
    sweeps = {}
    for clip in clips:
        tiers = sweeps.setdefault((clip.emotion, clip.sentence), {})
        if clip.tier:
            tiers[clip.tier] = clip.knob
    return list(sweeps.values())


@pytest.mark.parametrize("column", ["knob", "tier"])
@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([1.5, 0.25, 1.0, 0.5, 0.75], DEFAULT_TIERS),
        ([10, 2, 1, -1], {"weak": -1, "medium": 2, "strong": 10}),
        ([0, 1], {"weak": 0, "strong": 1}),
        ([0.5], {"single": 0.5}),
    ],
)
def test_lowest_middle_and_highest_level_are_the_tiers(read_rows, column, levels, expected):
    assert list_tiers(read_rows(build_rows([levels], column))["s"]) == [expected]


def test_missing_or_stray_level_shifts_no_tier(read_rows):
    sweeps = [FIVE_LEVELS, FIVE_LEVELS[:-1], [0, *FIVE_LEVELS, 3], [0.5], FIVE_LEVELS]
    expected = [DEFAULT_TIERS, {"weak": 0.25, "medium": 0.75}, DEFAULT_TIERS, {}, DEFAULT_TIERS]
    assert list_tiers(read_rows(build_rows(sweeps))["s"]) == expected


def test_sentence_with_many_further_levels_has_the_common_tiers(read_rows):
    sweeps = [[0, 0.5, 1], [0, 0.5, 1], [0, 0.25, 0.5, 0.75, 1, 2]]
    expected = {"weak": 0, "medium": 0.5, "strong": 1}
    assert list_tiers(read_rows(build_rows(sweeps))["s"]) == [expected] * 3


def test_sentences_and_emotions_with_their_own_levels_get_their_own_tiers(read_rows):
    rows = build_rows([[1, 2], [1, 2], [3, 4]]) + build_rows([[5, 6], [6, 8]], emotion="angry")
    expected = [(1, 2), (1, 2), (3, 4), (5, 6), (6, 8)]
    assert list_tiers(read_rows(rows)["s"]) == [{"weak": a, "strong": b} for a, b in expected]


def test_named_tiers_and_neutral_rows_are_kept(read_rows):
    rows = build_rows([[1, 2, 3]]) + build_rows([[0]], emotion="neutral")
    rows = [
        row | {"tier": tier} for row, tier in zip(rows, ["strong", "weak", "", ""], strict=True)
    ]
    assert list_tiers(read_rows(rows)["s"]) == [{"strong": 1, "weak": 2}, {}]


def test_protocol_tiers_apply_to_the_systems_that_they_fit(read_rows):
    manifest = read_rows(build_rows([FIVE_LEVELS]) + build_rows([[1, 2]], system="baseline"))
    manifest = apply_protocol_tiers(manifest, [1, 0.75, 0.5])
    assert list_tiers(manifest["s"]) == [{"weak": 1, "medium": 0.75, "strong": 0.5}]
    assert list_tiers(manifest["baseline"]) == [{"weak": 1, "strong": 2}]


@pytest.mark.parametrize(
    ("levels", "message"),
    [(FIVE_LEVELS, "no sad clip at the protocol tier 2. .* 0.25, 0.5,"), ([1, 3], "No system has")],
)
def test_rejects_protocol_tiers_that_are_not_levels(read_rows, levels, message):
    with pytest.raises(UserError, match=message):
        apply_protocol_tiers(read_rows(build_rows([levels])), [1, 2])


def test_rejects_conflicting_numbers_and_too_many_levels(read_rows):
    with pytest.raises(
        UserError, match=r"line 2: the tier '1' and the knob '0.5' are both numbers"
    ):
        read_rows([build_rows([[0.5]])[0] | {"tier": 1}])
    with pytest.raises(UserError, match="over 200 levels of one sentence"):
        read_rows(build_rows([range(201)]))
