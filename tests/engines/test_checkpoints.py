"""Reading the training step from the names that training tools give their checkpoints."""

import random

import pytest

from ttsgauge.core.labels import get_natural_sort_key
from ttsgauge.engines.checkpoints import read_training_steps


@pytest.mark.parametrize(
    ("paths", "unit", "numbers"),
    [
        (["logs/v2/G_1000.pth", "logs/v2/G_20000.pth"], "step", [1000, 20000]),
        (
            ["epoch=3-step=900.ckpt", "epoch=4-step=1200.ckpt", "last.ckpt"],
            "step",
            [900, 1200, None],
        ),
        (["epoch_1_step_500.pt", "epoch_2_step_500.pt"], "epoch", [1, 2]),
        (["epoch03_loss0.45.pt", "epoch10_loss0.31.pt"], "epoch", [3, 10]),
        (["out/checkpoint-500/model.bin", "out/checkpoint-1500/model.bin"], "step", [500, 1500]),
        (["m_24k_50k.h5", "m_24k_1.5k.h5"], "step", [50_000, 1500]),
        (["10k_steps.pt", "1M_steps.pt"], "step", [10_000, 1_000_000]),
        (["exp3/g_00140000"], "step", [140_000]),
        (["a/0/clips.csv", "a/100/clips.csv"], "step", [0, 100]),
        (["run1/model.pt", "run2/model.pt"], "", [None, None]),
        (["a/step_5.pt", "b/step_5.pt"], "", [None, None]),
        (["org/tts-1B", "org/tts-3B"], "", [None, None]),
        (["org/tts-300M", "org/tts-600M"], "", [None, None]),
        (["refs/angry_1.wav", "refs/angry_2.wav"], "", [None, None]),
        (["deep_0.5.pt", "deep_0.7.pt"], "", [None, None]),
    ],
)
def test_reads_step_only_where_the_name_states_one(paths, unit, numbers):
    expected = [None if number is None else (unit, number) for number in numbers]
    assert read_training_steps(paths) == expected


def test_natural_order_is_numeric_order():
    numbers = random.Random(0).sample(range(100_000), 50)
    names = sorted((f"7/g_{number}.pt" for number in numbers), key=get_natural_sort_key)
    assert names == [f"7/g_{number}.pt" for number in sorted(numbers)]
