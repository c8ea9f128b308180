"""Measure how often the sample rate check marks a wrong rate, and a right one.

Run: python benchmarks/sample_rates.py CREMA_D

Only the held-out voices are used. The cells count the voices that were marked. The last column
counts those for which the true rate is among the likely ones.
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sample_rate_voices import Voice, iter_voices

from ttsgauge.latency.sample_rate import find_likely_rates

RATE_PAIRS = [  # the true rate, and the assumed one
    *((rate, rate) for rate in (16000, 24000, 48000)),
    *((22050, 24000), (22050, 16000), (16000, 22050), (24000, 16000), (16000, 24000)),
    *((32000, 24000), (44100, 24000), (24000, 44100), (48000, 24000), (24000, 48000)),
    *((48000, 16000), (16000, 48000)),
]


def print_table(voices: Sequence[Voice], clip_count: int) -> None:
    groups = defaultdict(list)
    for voice in voices:
        groups[voice.group].append(Voice(voice.group, voice.name, voice.clips[:clip_count]))
    titles = " | ".join(f"{name} ({len(group)})" for name, group in groups.items())
    print(f"\nUp to {clip_count} clips\n| True | Assumed | {titles} | All | True rate named |")
    for true_rate, assumed_rate in RATE_PAIRS:
        cells, all_results = [], []
        for group in groups.values():
            results = [
                find_likely_rates(voice.read_at_ratio(assumed_rate / true_rate), assumed_rate)
                for voice in group
            ]
            cells.append(sum(map(bool, results)))
            all_results += results
        named_count = sum(true_rate in rates for rates in all_results)
        row = [true_rate, assumed_rate, *cells, f"{sum(cells) / len(voices):.1%}", named_count]
        print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    held_out_voices = list(iter_voices(Path(sys.argv[1]), is_held_out=True))
    for max_clip_count in (5, 1):
        print_table(held_out_voices, max_clip_count)
