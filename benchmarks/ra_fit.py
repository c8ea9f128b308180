"""Time fitting RA on as many clips as ESD has for one language.

Run, on an idle machine: python benchmarks/ra_fit.py CREMA_D
"""

import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from ttsgauge.core.errors import ClipError
from ttsgauge.judges.scales.preconditioner import Regularizer
from ttsgauge.judges.scales.ranker import fit_ranker

CLIPS_PER_CLASS = 3000


def extract_corpus_features(corpus: Path, emotion: str) -> np.ndarray:
    """Extract features at several speeds of each clip, since CREMA-D has too few clips."""
    import soxr

    from ttsgauge.core.audio import ANALYSIS_RATE, read_speech
    from ttsgauge.corpora.crema_d import CremaD
    from ttsgauge.judges.ra import RelativeAttributesJudge, RelativeAttributesSettings

    judge = RelativeAttributesJudge(RelativeAttributesSettings(), None)
    generator = np.random.default_rng(0)
    clips, feature_rows = [], []
    for recording in CremaD(corpus).read_recordings():
        with suppress(ClipError):  # One of its clips is silent.
            if recording.emotion == emotion:
                clips.append(read_speech(Path(recording.file)))
    for index, speed in enumerate(generator.uniform(0.85, 1.15, CLIPS_PER_CLASS)):
        clip = soxr.resample(clips[index % len(clips)], ANALYSIS_RATE * speed, ANALYSIS_RATE)
        feature_rows += judge.extract_features([clip])
    return np.array(feature_rows)


def time_fit(features_path: str) -> None:
    emotional_features, neutral_features = np.load(features_path)
    start_time = time.perf_counter()
    fit_ranker(emotional_features, neutral_features, Regularizer())
    seconds = time.perf_counter() - start_time
    peak_megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    shapes = f"{emotional_features.shape} + {neutral_features.shape}"
    print(f"{shapes}: {seconds:.2f} s, {peak_megabytes:.0f} MB in all")


def main(corpus: str) -> None:
    neutral_features = extract_corpus_features(Path(corpus), "neutral")
    for emotion in ("angry", "sad"):
        with tempfile.NamedTemporaryFile(suffix=".npy") as file:
            np.save(file.name, [extract_corpus_features(Path(corpus), emotion), neutral_features])
            print(f"RA fit, {emotion}, ", end="", flush=True)
            subprocess.run([sys.executable, __file__, "--fit", file.name], check=True)


if __name__ == "__main__":
    if sys.argv[1] == "--fit":
        time_fit(sys.argv[2])
    else:
        main(sys.argv[1])
