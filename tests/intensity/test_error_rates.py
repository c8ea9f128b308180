"""The verdicts' error rates, from a short run of benchmarks/verdicts.py."""

import numpy as np
import pytest

from benchmarks import verdicts as simulation
from tests.support.intensity import build_calibrated_scale, build_clips, compute_system_results
from ttsgauge.judges.scales.scale import ScoreCalibration

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("sentence_count", "emotion_count"), [(12, 2), (30, 3)])
def test_system_with_no_knob_rarely_gets_any_finding(sentence_count, emotion_count):
    rate = simulation.simulate_false_finding_rate(
        sentence_count, emotion_count, is_exempt=True, study_count=600
    )
    assert 0 < rate <= 0.05


def test_finds_knob_of_quarter_step_overall_and_in_each_emotion():
    rates = simulation.simulate_power(list(simulation.PIPER_NOISE), study_count=200)
    assert min(rates.values()) >= 0.8


def test_simulation_gives_verdicts_of_result_tables():
    responses = simulation.CHANNEL_RESPONSES
    scale = build_calibrated_scale(
        **{
            emotion: ScoreCalibration(1, simulation.TIE_MARGIN, channel_response=response)
            for emotion, response in responses.items()
        }
    )
    generator, distinct_verdicts = np.random.default_rng(0), set()
    for effect in np.linspace(-0.3, 0.3, 8):
        scores = generator.normal(np.linspace(0, effect, 3), 0.12, (14, len(responses), 3))
        tables = [build_clips(scores[:, index], name) for index, name in enumerate(responses)]
        results = compute_system_results(*tables, scales=[scale])
        expected = [*results.verdicts["verdict"], *results.verdicts_by_emotion["verdict"]]
        assert simulation.decide_verdicts(scores, np.array(list(responses.values()))) == expected
        distinct_verdicts.update(expected)
    assert len(distinct_verdicts) == 3
