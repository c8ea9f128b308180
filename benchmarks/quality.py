"""Check the quality measures on known answers, and time them.

Run: python benchmarks/quality.py CREMA_D
"""

import math
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from ttsgauge import bundled
from ttsgauge.core.audio import ANALYSIS_RATE, Audio, read_speech
from ttsgauge.core.labels import NEUTRAL, STRONG, WEAK
from ttsgauge.core.psola import ProsodyChange, modify_prosody
from ttsgauge.corpora.crema_d import CremaD
from ttsgauge.corpora.index import build_corpus_index
from ttsgauge.intensity.speaker_similarity import compute_similarities
from ttsgauge.quality.analyzer import analyze_clip
from ttsgauge.quality.mos import MosPredictor
from ttsgauge.quality.resemblyzer_encoder import ResemblyzerEncoder
from ttsgauge.stats.intervals import estimate_student_mean

SNRS_DB = (30, 20, 10)
PROSODY_CHANGE = ProsodyChange(semitones=3, range_factor=1.5, duration_factor=0.8)
NULL_STUDY_COUNT = 1000

predict_mos, embed_speech = MosPredictor("cpu").predict_mos, ResemblyzerEncoder("cpu").embed_speech


def analyze_without_mos(clip):
    return analyze_clip(clip, lambda _: math.nan, embed_speech)


def compute_equal_error_rate(target_scores, impostor_scores):
    thresholds = np.sort(target_scores)
    miss_rates = np.arange(len(thresholds)) / len(thresholds)
    false_alarm_rates = 1 - np.searchsorted(np.sort(impostor_scores), thresholds) / len(
        impostor_scores
    )
    return np.maximum(miss_rates, false_alarm_rates).min()


def format_mean(values):
    estimate = estimate_student_mean(np.asarray(values), np.arange(len(values)))
    return f"{estimate.value:.3f} [{estimate.low:.3f}, {estimate.high:.3f}] n={estimate.n}"


def check_synthetic_speech():
    paths = sorted((bundled.ROOT / "resources" / "probe_speech").glob("*.flac"))
    clips = list(map(read_speech, paths))
    analyze_clip(clips[0], predict_mos, embed_speech)
    start_time = time.process_time()
    originals = [analyze_clip(clip, predict_mos, embed_speech) for clip in clips]
    cpu_seconds = (time.process_time() - start_time) / len(clips)
    audio_seconds = np.mean(list(map(len, clips))) / ANALYSIS_RATE
    print(f"{len(clips)} Piper clips of {audio_seconds:.1f} s: {cpu_seconds:.2f} CPU seconds each")

    scores = np.array([analysis.mos for analysis in originals])
    print(f"MOS, clean: {format_mean(scores)}")
    generator = np.random.default_rng(0)
    for snr_db in SNRS_DB:
        noises = [
            generator.normal(0, clip.std() / 10 ** (snr_db / 20), len(clip)) for clip in clips
        ]
        noisy_scores = np.array(
            [
                predict_mos(np.float32(clip + noise))
                for clip, noise in zip(clips, noises, strict=True)
            ]
        )
        lower_count = (noisy_scores < scores).sum()
        print(f"MOS at {snr_db} dB SNR: {format_mean(noisy_scores)}, lower in {lower_count}")
        scores = noisy_scores
    print(
        f"MOS of the first second: {format_mean([predict_mos(c[:ANALYSIS_RATE]) for c in clips])}"
    )

    changes = []
    for clip, original in zip(clips, originals, strict=True):
        changed = analyze_without_mos(modify_prosody(Audio(clip, ANALYSIS_RATE), PROSODY_CHANGE, 0))
        changes.append(
            (
                12 * math.log2(changed.f0_level / original.f0_level),
                changed.f0_range / original.f0_range,
                changed.speech_seconds / original.speech_seconds,
            )
        )
    print(f"Measured percentiles of {PROSODY_CHANGE}:")
    print(pd.DataFrame(changes, columns=ProsodyChange._fields).quantile([0.05, 0.5, 0.95]).round(2))


def check_actors(corpus_directory):
    clips = build_corpus_index(CremaD(corpus_directory, "en"))
    clips = clips[(clips["note"] == "") & clips["emotion"].isin([NEUTRAL, "angry"])]
    clips = clips[(clips["emotion"] == NEUTRAL) | clips["tier"].isin([WEAK, STRONG])]
    clips = clips.assign(sha256=clips["file"], status="ok").reset_index(drop=True)
    analyses = [analyze_without_mos(read_speech(Path(file))) for file in clips["file"]]
    embeddings = np.array([analysis.embedding for analysis in analyses])

    is_neutral = (clips["emotion"] == NEUTRAL).to_numpy()
    cosines = pd.DataFrame(embeddings @ embeddings[is_neutral].T).mask(
        clips["sentence"].to_numpy()[:, None] == clips["sentence"].to_numpy()[is_neutral]
    )
    actor_scores = cosines.T.groupby(clips["speaker"].to_numpy()[is_neutral]).mean().T
    is_target = clips["speaker"].to_numpy()[:, None] == actor_scores.columns.to_numpy()
    print(f"{actor_scores.shape[1]} actors, against each one's neutral clips of other sentences:")
    for name, mask in (
        (NEUTRAL, is_neutral),
        ("weak angry", clips["tier"] == WEAK),
        ("strong angry", clips["tier"] == STRONG),
    ):
        scores = actor_scores.to_numpy()[mask]
        targets, impostors = scores[is_target[mask]], scores[~is_target[mask]]
        print(
            f"  {len(scores)} {name} clips: same actor {targets.mean():.3f}, another "
            f"{impostors.mean():.3f}, EER {compute_equal_error_rate(targets, impostors):.3f}"
        )

    clips["mos"] = [
        predict_mos(read_speech(Path(file))) if tier in (WEAK, STRONG) else math.nan
        for file, tier in zip(clips["file"], clips["tier"], strict=True)
    ]
    for name in ("f0_level", "f0_range", "loudness_level", "speech_seconds"):
        clips[name] = [getattr(analysis, name) for analysis in analyses]
    for name in ("mos", "f0_level", "f0_range", "loudness_level", "speech_seconds"):
        values = clips[~is_neutral].pivot(index="speaker", columns="tier", values=name).dropna()
        print(f"Angry, strong - weak {name}: {format_mean(values[STRONG] - values[WEAK])}")


def check_weak_reference(sentence_count=12):
    """Simulate a knob without effect, in a system that has no neutral clips."""
    generator = np.random.default_rng(0)
    clips = pd.DataFrame(
        {"emotion": "angry", "tier": tier, "sentence": str(index), "sha256": f"{index}{tier}"}
        | {"language": "en", "speaker": "", "status": "ok"}
        for index in range(sentence_count)
        for tier in (WEAK, STRONG)
    )
    estimates = []
    for _ in range(NULL_STUDY_COUNT):
        sentence_effects = generator.normal(0, 0.3, (sentence_count, 32)).repeat(2, axis=0)
        spreads = generator.uniform(0.2, 0.5, (len(clips), 1))
        embeddings = 1 + sentence_effects + spreads * generator.normal(size=sentence_effects.shape)
        embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
        values = np.array([value for value, _ in compute_similarities(clips, list(embeddings), {})])
        estimates.append(estimate_student_mean(np.diff(values)[::2], np.arange(sentence_count)))
    coverage = np.mean([estimate.low <= 0 <= estimate.high for estimate in estimates])
    bias = np.mean([estimate.value for estimate in estimates])
    print(f"Weak reference without drift: mean difference {bias:.4f}, coverage {coverage:.3f}")


if __name__ == "__main__":
    check_weak_reference()
    check_synthetic_speech()
    check_actors(Path(sys.argv[1]))
