"""Time the intensity test's features at a usual size, and at ten times that size.

The clips are short sawtooths and the gate is off, so the time is the feature's and not a model's.
A ratio above 10 is worse than linear. Run, on an idle machine:

    python benchmarks/features.py [WORD]

It takes a few minutes. With WORD, it runs only the rows whose title has it.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count, product
from pathlib import Path

import fake_tts
import numpy as np
import pandas as pd
import soundfile
from checkouts import Checkout

import ttsgauge
from ttsgauge import bundled
from ttsgauge.core.filesystem import write_json
from ttsgauge.intensity.discovery.files import list_audio_files
from ttsgauge.intensity.discovery.manifest import build_directory_manifest
from ttsgauge.intensity.discovery.suggestion import suggest_patterns
from ttsgauge.intensity.report.description import SoftwareVersions
from ttsgauge.intensity.report.paper.files import render_paper_files
from ttsgauge.intensity.report.table import build_table_document
from ttsgauge.intensity.results import compute_results
from ttsgauge.intensity.stored_results import read_report_data
from ttsgauge.quality.measures import MEASURES

type Work = Callable[[], object]

EMOTIONS, KNOBS = ("angry", "sad"), (0.2, 0.6, 1.0)
PATTERN = "{system}/{emotion}/{sentence}_{knob}.wav"
CLIPS_PER_SENTENCE = len(EMOTIONS) * len(KNOBS)
SENTENCE_COUNT = 10  # of the rows that vary something else
_seeds = count()  # No two clips or texts are equal, so no cache serves a later row.


def build_clips(sentence_count: int, system_count: int = 1, level_count: int = 3) -> pd.DataFrame:
    knobs = np.linspace(KNOBS[0], KNOBS[-1], level_count).round(3)
    return pd.DataFrame(
        {"system": f"system{system}", "emotion": emotion, "sentence": f"s{sentence}", "knob": knob}
        | {"audio": fake_tts.synthesize_sawtooth("", knob, next(_seeds))}
        for system, emotion, sentence, knob in product(
            range(system_count), EMOTIONS, range(sentence_count), knobs
        )
    )


def write_clip_directory(directory: Path, clip_count: int) -> tuple[Path, Path]:
    """Write clips that PATTERN matches. Return their directory, and the list of their texts."""
    sentence_count = clip_count // CLIPS_PER_SENTENCE
    for clip in build_clips(sentence_count).to_dict("records"):
        path = directory / "clips" / PATTERN.format_map(clip)
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, *clip["audio"])
    texts_path = directory / "texts.txt"
    texts_path.write_text("".join(f"s{i}|This is line {i}.\n" for i in range(sentence_count)))
    return directory / "clips", texts_path


def prepare_score(directory: Path, clip_count: int) -> Work:
    clips, texts = write_clip_directory(directory, clip_count)
    arguments = ["score", clips, "--pattern", PATTERN, "--texts", texts, "--out", "out"]
    options = ["--judges", "ra", "--no-gate", "--json", "--listening-test"]
    return partial(Checkout(bundled.ROOT).time_command, directory, "ttsgauge", *arguments, *options)


def prepare_study(directory: Path, **settings: object) -> Work:
    system = {"engine": "python", "function": f"{fake_tts.__file__}:synthesize_sawtooth"}
    config = {
        "study": "features",
        "sentences": [f"This is line {index}." for index in range(SENTENCE_COUNT)],
        "emotions": EMOTIONS,
        "gate": {"enabled": False},
        "judges": ["loudness"],
        "systems": {"ours": system | {"gpu": False, "tiers": KNOBS} | settings},
    }
    write_json(directory / "config" / "config.yaml", config)
    return partial(Checkout(bundled.ROOT).time_command, directory, "snakemake")


def prepare_levels(directory: Path, level_count: int) -> Work:
    return prepare_study(directory, tiers=np.linspace(0.1, 1, level_count).round(3).tolist())


def prepare_sweep(directory: Path, point_count: int) -> Work:
    sweep = {"setting": "options.step", "values": list(range(point_count))}
    return prepare_study(directory, sweep=sweep)


def prepare_pattern(directory: Path, clip_count: int) -> Work:
    clips, texts = write_clip_directory(directory, clip_count)
    return lambda: build_directory_manifest(list_audio_files(clips), [PATTERN], texts)


def prepare_suggestion(directory: Path, clip_count: int) -> Work:
    clips, texts = write_clip_directory(directory, clip_count)
    return lambda: suggest_patterns(list_audio_files(clips), texts)


def prepare_score_clips(_directory: Path, clip_count: int) -> Work:
    clips = build_clips(clip_count // CLIPS_PER_SENTENCE)
    return partial(ttsgauge.score_clips, clips, judges=["ra"], asr=None)


def save_results(directory: Path, system_count: int = 1, level_count: int = 3) -> None:
    clips = build_clips(SENTENCE_COUNT, system_count, level_count)
    ttsgauge.score_clips(clips, judges=["loudness"], asr=None).save_files(directory)


def prepare_load_results(directory: Path, system_count: int) -> Work:
    save_results(directory, system_count)
    return lambda: repr(ttsgauge.load_results(directory))


def prepare_figure(directory: Path, system_count: int) -> Work:
    save_results(directory, system_count)
    results = ttsgauge.load_results(directory)
    return lambda: results.draw_figure().savefig(directory / "figure.pdf")


def prepare_tables(directory: Path, system_count: int = 1, level_count: int = 3) -> Work:
    """Prepare the statistics with random quality measures, the table and the paper's files."""
    save_results(directory, system_count, level_count)
    data, generator = read_report_data(directory), np.random.default_rng(0)
    measures = {name: generator.uniform(0.9, 1, len(data.results.clips)) for name in MEASURES}
    clips = data.results.clips.assign(speaker_reference="neutral", **measures)

    def build_tables() -> None:
        results = compute_results([clips], data.scales, data.judges, data.primary_judge, seed=0)
        new_data = replace(data, results=results)
        build_table_document(new_data)
        render_paper_files(new_data, SoftwareVersions("", "", "", "", {}))

    return build_tables


def prepare_cer(_directory: Path, pair_count: int = 10, clause_count: int = 1) -> Work:
    def build_text(template: str) -> str:
        return " ".join(template.format(next(_seeds)) for _ in range(clause_count))

    pairs = [
        (build_text("The train leaves at gate {}."), build_text("The train leads at gate {}."))
        for _ in range(pair_count)
    ]
    return lambda: [ttsgauge.compute_cer(*pair, "en") for pair in pairs]


# The title, which ends with the unit of the size; the usual size; and the function of a directory
# and a size that prepares the work. The first three are whole runs from an empty directory.
FEATURES: list[tuple[str, int, Callable[[Path, int], Work]]] = [
    ("Command: `score DIR` with `--texts --json --listening-test`, clips", 60, prepare_score),
    ("Snakemake: a knob, levels", 5, prepare_levels),
    ("Snakemake: a sweep, points", 3, prepare_sweep),
    ("Python: a pattern with a text list, files", 600, prepare_pattern),
    ("Python: suggested patterns, files", 600, prepare_suggestion),
    ("Python: `score_clips`, clips", 30, prepare_score_clips),
    ("Python: `load_results` and its table, systems", 4, prepare_load_results),
    ("Python: `draw_figure` as PDF, systems", 4, prepare_figure),
    ("Python: statistics with quality, and all tables, systems", 4, prepare_tables),
    (
        "Python: statistics with quality, and all tables, levels",
        10,
        lambda directory, size: prepare_tables(directory, level_count=size),
    ),
    ("Python: `compute_cer`, pairs", 100, prepare_cer),
    (
        "Python: `compute_cer` of ten pairs, clauses",
        4,
        lambda directory, size: prepare_cer(directory, clause_count=size),
    ),
]


def time_feature(prepare_work: Callable[[Path, int], Work], size: int) -> float:
    with tempfile.TemporaryDirectory() as temp_directory:
        run_work = prepare_work(Path(temp_directory), size)
        start_time = time.perf_counter()
        run_work()
        return time.perf_counter() - start_time


def main(title_part: str = "") -> None:
    print("| Feature | Sizes | Seconds | Ratio |\n|---|---|---|---|")
    for title, size, prepare_work in FEATURES:
        if title_part not in title:
            continue
        if title.startswith("Python"):
            time_feature(prepare_work, size)  # A first call also imports libraries.
        seconds, large_seconds = (time_feature(prepare_work, size * factor) for factor in (1, 10))
        print(
            f"| {title} | {size} / {size * 10} | {seconds:.2f} / {large_seconds:.2f} "
            f"| {large_seconds / seconds:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
