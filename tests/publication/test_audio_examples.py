import math

import pytest

from tests.support.helpers import write_clip
from tests.support.reports import build_clip_rows, build_report_data, build_scale
from ttsgauge.publication.attachments import Attachments
from ttsgauge.publication.audio_examples import build_sample_players, summarize_rejected_clips
from ttsgauge.quality.measures import QUALITY_COLUMNS


@pytest.mark.slow
def test_counts_all_rejected_clips_and_limits_examples(tmp_path):
    file = str(write_clip(tmp_path / "a.wav"))
    rows = build_clip_rows("a", file=file, cer=0.0) + build_clip_rows("b", file=file, cer=0.0)
    for index, row in enumerate(rows[:40]):
        row.update(status="gated", reason=f"CER 0.{300 + index} is over 0.2", ra=math.nan)
    rows[50].update(status="failed", reason="refused api_key=hunter22", file="")
    report_data = build_report_data(rows, [build_scale("ra")])

    [rejected_clips] = summarize_rejected_clips(report_data, Attachments(tmp_path / "files"))

    assert (rejected_clips.system, rejected_clips.planned_count) == ("a", 108)
    assert (rejected_clips.gated_count, rejected_clips.failed_count) == (40, 1)
    assert rejected_clips.reason_counts[0] == (("gated", "CER is over 0.2"), 40)
    assert [bool(player.audio.url) for player in rejected_clips.examples] == [True] * 6 + [False]
    assert "hunter22" not in str(rejected_clips.reason_counts)
    assert "hunter22" not in rejected_clips.examples[-1].row["reason"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("other_knobs", "sign", "expected"),
    [
        ([], 1, [0.25, 0.5, 1]),
        ([1.5, 0, 0.75], 1, [0, 0.25, 0.5, 0.75, 1, 1.5]),
        ([1.5, 0.75], -1, [0.25, 0.5, 0.75, 1, 1.5]),
        (range(2, 11), 1, [0.25, 0.5, 1, 2, 4, 6, 8, 10]),
    ],
)
def test_sample_has_levels_from_weak_to_strong(tmp_path, other_knobs, sign, expected):
    quality = dict.fromkeys(QUALITY_COLUMNS, math.nan) | {"mos": 3.456}
    rows = build_clip_rows("a", emotions=["angry"], file="", cer=0.0, **quality)[:3]
    rows += [rows[0] | {"tier": "", "knob": knob} for knob in other_knobs]
    rows = [row | {"knob": sign * row["knob"]} for row in rows]
    report_data = build_report_data(rows, [build_scale("ra")])

    samples = build_sample_players(report_data, report_data.results.clips, Attachments(tmp_path))

    sentence = samples["a"]["angry"]
    assert [sign * player.row["knob"] for player in sentence.players] == expected
    assert sentence.level_count == len(rows)
    assert sentence.players[0].quality == {"Predicted MOS": "3.46"}
