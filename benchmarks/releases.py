"""Time `ttsgauge score` and the demo in this checkout and in a baseline, in alternation.

Every run starts with no results. The models must be downloaded already. Run, on an idle machine:

    python benchmarks/releases.py CREMA_D --baseline CHECKOUT [--seed 0] [--rows NAME ...]
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from itertools import batched, chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import soundfile
from checkouts import Checkout, add_baseline_option, list_checkouts
from gate_clips import EMOTIONS, Clip, iter_synthesized_clips

from ttsgauge.core.audio import ANALYSIS_RATE, read_speech
from ttsgauge.core.labels import TIERS
from ttsgauge.corpora.crema_d import CremaD


class ScoreRow(NamedTuple):
    clip_count: int
    system_count: int
    arguments: list[str]
    repeat_count: int


SCORE_ROWS = {
    "no-gate": ScoreRow(30, 1, ["--judges", "ra", "--no-gate"], 5),
    "one-system": ScoreRow(60, 1, ["--asr", "base"], 3),
    "five-systems": ScoreRow(60, 5, ["--asr", "base"], 3),
}
ROW_NAMES = [*SCORE_ROWS, "demo"]


def iter_acted_sweeps(corpus: Path, generator: np.random.Generator) -> Iterator[list[Clip]]:
    """Yield the clips of one actor and emotion at every tier, in random order."""
    recordings = pd.DataFrame(map(vars, CremaD(corpus).read_recordings()))
    recordings = recordings[recordings["tier"].isin(TIERS) & recordings["emotion"].isin(EMOTIONS)]
    sweeps = [sweep for _, sweep in recordings.groupby(["speaker", "emotion"])]
    for index in generator.permutation(len(sweeps)):
        rows = sweeps[index][["speaker", "emotion", "tier", "text"]].to_dict("records")
        yield list(zip(rows, (read_speech(Path(f)) for f in sweeps[index]["file"]), strict=True))


def write_sweeps(corpus: Path, directory: Path, clip_count: int, seed: int) -> pd.DataFrame:
    """Write sweeps by CREMA-D's actors and by Piper in alternation, and return their manifest."""
    generator = np.random.default_rng(seed)
    synthesized_sweeps = batched(iter_synthesized_clips(generator), len(TIERS), strict=True)
    sweep_pairs = zip(iter_acted_sweeps(corpus, generator), synthesized_sweeps, strict=False)
    clips = chain.from_iterable(chain.from_iterable(sweep_pairs))
    rows = []
    for index, (labels, samples) in enumerate(islice(clips, clip_count)):
        file = directory / f"{index}.wav"
        soundfile.write(file, samples.clip(-1, 1), ANALYSIS_RATE)
        rows.append(labels | {"file": str(file)})
    return pd.DataFrame(rows)


def time_score(checkout: Checkout, row: ScoreRow, clips: pd.DataFrame) -> float:
    clips = clips.head(row.clip_count)
    systems = [f"system{index // len(TIERS) % row.system_count}" for index in clips.index]
    with tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        clips.assign(system=systems).to_csv(directory / "manifest.csv", index=False)
        arguments = ["score", "manifest.csv", *row.arguments, "--out", "out"]
        seconds = checkout.time_command(directory, "ttsgauge", *arguments)
        scores = pd.read_csv(directory / "out" / "eit_clips.csv")
    if len(scores) < len(clips):
        raise RuntimeError(f"{checkout.root} scored {len(scores)} of {len(clips)} clips.")
    return seconds


def time_demo(checkout: Checkout) -> float:
    with tempfile.TemporaryDirectory() as temp_directory:
        checkout.time_command(Path(temp_directory), "ttsgauge", "init", "demo")
        return checkout.time_command(Path(temp_directory, "demo"), "ttsgauge", "study")


def print_medians(name: str, repetitions: list[list[float]]) -> list[float]:
    """Print and return each checkout's median. A repetition has a time for each checkout."""
    medians = []
    for label, times in zip(("ours", "baseline"), zip(*repetitions, strict=True), strict=False):
        medians.append(statistics.median(times))
        print(f"{name}, {label}: {medians[-1]:.2f} s, of", *(f"{time:.2f}" for time in times))
    if len(medians) == 2:
        print(f"{name}: {medians[1] / medians[0]:.2f} times as fast", flush=True)
    return medians


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("corpus", type=Path)
    add_baseline_option(parser)
    parser.add_argument("--seed", type=int, default=0, help="it selects the clips")
    parser.add_argument("--rows", nargs="+", choices=ROW_NAMES, default=ROW_NAMES)
    parser.add_argument("--repeats", type=int, help="default: 5 without the gate, and 3 with it")
    parser.add_argument("--clips", type=int, help="replaces the clip count of each row")
    options = parser.parse_args()
    checkouts, medians = list_checkouts(options.baseline), {}
    rows = {
        name: row._replace(clip_count=options.clips or row.clip_count)
        for name, row in SCORE_ROWS.items()
        if name in options.rows
    }
    with tempfile.TemporaryDirectory() as clip_directory:
        clip_count = max((row.clip_count for row in rows.values()), default=0)
        clips = write_sweeps(options.corpus, Path(clip_directory), clip_count, options.seed)
        for name, row in rows.items():
            repetitions = [
                [time_score(checkout, row, clips) for checkout in checkouts]
                for _ in range(options.repeats or row.repeat_count)
            ]
            medians[name] = print_medians(name, repetitions)
    if {"one-system", "five-systems"} <= medians.keys():
        ratios = np.divide(medians["five-systems"], medians["one-system"])
        print("five systems / one system, ours and the baseline's:", ratios.round(2))
    if "demo" in options.rows:
        print_medians("demo", [[time_demo(checkout) for checkout in checkouts]])


if __name__ == "__main__":
    main()
