"""Measure how often each judge orders the intensity sweeps on papers' demo pages as the authors do.

INDEX is a CSV file of clips, with the columns source, system, emotion, sentence, level and file.
The lowest, middle and highest level of each sweep are its tiers.

Run: python benchmarks/published_sweeps.py INDEX [SCALES]
"""

import sys

import pandas as pd

import ttsgauge
from ttsgauge.core.labels import TIERS

EMOTIONS = ["angry", "happy", "sad"]


def select_tiers(index: pd.DataFrame) -> pd.DataFrame:
    sweeps = index.sort_values("level").groupby(["source", "system", "emotion", "sentence"])
    return pd.concat(sweep.iloc[[0, len(sweep) // 2, -1]].assign(tier=TIERS) for _, sweep in sweeps)


def main(index_path: str, scales: str | None = None) -> None:
    index = pd.read_csv(index_path)
    clips = select_tiers(index[index["emotion"].isin(EMOTIONS)])
    clips = clips.assign(speaker=clips["system"], system=clips["source"])
    columns = ["file", "system", "speaker", "emotion", "sentence", "tier"]
    summary = ttsgauge.score_clips(
        clips[columns], judges=["graded", "ra"], asr=None, scales=scales
    ).summary
    accuracies = summary[(summary["metric"] == "accuracy") & summary["emotion"].isin(EMOTIONS)]
    table = accuracies.pivot(index="system", columns=["judge", "emotion"], values="value")
    print(table.round(2), "Mean by source:", table.mean().round(3), sep="\n")
    print(table.mean().groupby("judge").mean().round(3))


if __name__ == "__main__":
    main(*sys.argv[1:])
