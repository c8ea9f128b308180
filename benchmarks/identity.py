"""Measure the identity test's error rates, and the score noise of Piper's seeds.

Run: python benchmarks/identity.py CREMA_D [SWEEPS]
CREMA_D needs 24 actors that the shipped scale was not fitted on.
SWEEPS is a CSV file of published demo clips, with `file, source, system, emotion, level, sentence`.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import ttsgauge
from ttsgauge import bundled
from ttsgauge.cache.model_weights import resolve_weights
from ttsgauge.core.audio import concatenate_chunks
from ttsgauge.corpora.crema_d import CremaD
from ttsgauge.engines.base import Request
from ttsgauge.engines.local.piper import PiperEngine, PiperSettings
from ttsgauge.engines.local.prosody import apply_prosody
from ttsgauge.intensity import identity
from ttsgauge.intensity.clips import get_logit_column, get_ranker_column
from ttsgauge.judges.scales.scale import Scale
from ttsgauge.stats.intervals import FloatArray

JUDGE, EMOTIONS = "graded", ("angry", "happy", "sad")
RESULTS = (identity.DISTINCT, identity.INCONCLUSIVE, identity.SAME, identity.SWAPPED)
DRAW_COUNT, PAIR_COUNTS = 100, (12, 24)
SCALE = Scale.read_file(bundled.SCALES / f"{JUDGE}_en.json")

# The name of a case, two emotions, and a row for each pair of clips: their difference in logits.
type Case = tuple[str, tuple[str, str], pd.DataFrame]


def score_table(clips: pd.DataFrame) -> pd.DataFrame:
    """Return `clips` with a column of logits named after each emotion, and the rankers' scores."""
    manifest = clips.filter(["file", "audio"]).assign(
        system="s", emotion=EMOTIONS[0], sentence=range(len(clips))
    )
    scores = ttsgauge.score_clips(manifest, judges=[JUDGE], asr=None).clips.filter(like=JUDGE)
    scores = scores.rename(columns={get_logit_column(JUDGE, name): name for name in EMOTIONS})
    return pd.concat([clips.reset_index(drop=True), scores], axis="columns")


def score_actors(corpus: Path) -> pd.DataFrame:
    """Score the strong clips and two other takes of each actor that the classifier did not see."""
    assert SCALE.corpus
    clips = pd.DataFrame(map(vars, CremaD(corpus).read_recordings()))
    is_held_out = ~clips["speaker"].isin(SCALE.corpus["fitted_speakers"].split())
    clips = clips[is_held_out & clips["emotion"].isin(EMOTIONS)]
    clips = clips.sample(frac=1, random_state=0)  # A take must not always be one sentence.
    clips = clips.assign(take=clips.groupby(["speaker", "emotion", "tier"]).cumcount())
    return score_table(clips.query("tier == 'strong' or (tier == '' and take < 2)"))


def score_piper() -> pd.DataFrame:
    """Score two takes of 30 sentences, unmodified and with each emotion's full prosody effect."""
    settings = PiperSettings(engine="piper")
    engine = PiperEngine(settings, resolve_weights(PiperEngine.get_weight_source(settings)))
    config = yaml.safe_load(Path(__file__).with_name("null_systems.yaml").read_bytes())
    rows = []
    for seed, text in enumerate(config["sentences"][:30] * 2):
        audio = concatenate_chunks(list(engine.stream_audio(Request(text, seed=seed))))
        for emotion in ("neutral", *EMOTIONS):
            samples = (
                apply_prosody(audio, emotion, 1, seed) if emotion in EMOTIONS else audio.samples
            )
            labels = {"emotion": emotion, "sentence": text, "take": seed // 30}
            rows.append(labels | {"audio": (samples, audio.rate)})
    return score_table(pd.DataFrame(rows)).drop(columns="audio")


def score_sweeps(path: Path) -> pd.DataFrame:
    """Score the highest level of each sweep."""
    clips = pd.read_csv(path).query("emotion in @EMOTIONS").sort_values("level")
    return score_table(clips.groupby(["source", "system", "sentence", "emotion"]).tail(1))


def subtract_logits(clips: pd.DataFrame, keys: list[str], first: str, second: str) -> pd.DataFrame:
    """Subtract the clips that match the query `second` from those of `first`, joined on `keys`."""
    first_logits, second_logits = (
        clips.query(query).set_index(keys)[list(EMOTIONS)] for query in (first, second)
    )
    return (first_logits - second_logits).dropna()


def iter_cases(name: str, clips: pd.DataFrame, key: str, takes: list[str]) -> Iterator[Case]:
    """Yield the true, swapped and same cases. `takes` has two queries for each of two emotions."""
    for emotions in combinations(EMOTIONS, 2):
        first, second = (f"emotion == '{emotion}' and " for emotion in emotions)
        differences = subtract_logits(clips, [key], first + takes[0], second + takes[1])
        yield f"{name}, true", emotions, differences
        yield f"{name}, swapped", emotions, -differences
        copies = subtract_logits(clips, [key], second + takes[2], second + takes[3])
        yield f"{name}, two takes of the second", emotions, copies


def iter_sweep_cases(sweeps: pd.DataFrame, piper: pd.DataFrame) -> Iterator[Case]:
    """Add Piper's noise to each system's mean difference, as no demo page has ten sentences."""
    noise = subtract_logits(piper, ["emotion", "sentence"], "take == 0", "take == 1")
    for emotions in combinations(EMOTIONS, 2):
        queries = (f"emotion == '{emotion}'" for emotion in emotions)
        differences = subtract_logits(sweeps, ["source", "system", "sentence"], *queries)
        for _, system_differences in differences.groupby(["source", "system"]):
            yield "Published, true", emotions, noise + system_differences.mean()
            yield "Published, swapped", emotions, noise - system_differences.mean()


def draw_results(differences: FloatArray, pair_count: int, voice_count: int) -> Iterator[str]:
    generator = np.random.default_rng(0)
    for _ in range(DRAW_COUNT):
        sample = generator.choice(differences, pair_count, replace=False)
        yield identity.classify_logits(sample, np.arange(pair_count), voice_count, JUDGE)


def print_rates(actors: pd.DataFrame, piper: pd.DataFrame, sweeps: pd.DataFrame | None) -> None:
    other_takes = ["tier == '' and take == 0", "tier == '' and take == 1"]
    cases = [
        *iter_cases("Actors", actors, "speaker", ["tier == 'strong'"] * 2 + other_takes),
        *iter_cases("Piper", piper, "sentence", ["take == 0", "take == 1"] * 2),
        *(() if sweeps is None else iter_sweep_cases(sweeps, piper)),
    ]
    counts: dict[tuple[str, str, int], Counter[str]] = {}
    for name, emotions, differences in cases:
        logits = differences[list(dict.fromkeys((*emotions, *EMOTIONS)))].to_numpy()
        for pair_count in PAIR_COUNTS:
            key = name, " / ".join(emotions), pair_count
            voice_count = pair_count if name.startswith("Actors") else 1
            results = draw_results(logits, pair_count, voice_count)
            counts.setdefault(key, Counter()).update(results)
    table = pd.DataFrame.from_dict(counts, "index").reindex(columns=RESULTS).fillna(0)
    print(table.div(table.sum(axis="columns"), axis="index").sort_index().round(3).to_string())


def print_seed_noise(piper: pd.DataFrame) -> None:
    """Print PIPER_NOISE of verdicts.py, in steps."""
    takes = piper.query("emotion == 'neutral'").groupby("sentence")
    for emotion in EMOTIONS:
        calibration = SCALE.get_calibration(emotion)
        noise = np.sqrt(takes[get_ranker_column(JUDGE, emotion)].var().mean())
        print(f"{emotion}: noise {noise / calibration.step:.3f}")


def main(corpus: Path, sweeps_path: Path | None = None) -> None:
    piper = score_piper()
    print_seed_noise(piper)
    print_rates(score_actors(corpus), piper, score_sweeps(sweeps_path) if sweeps_path else None)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
