"""Test knobs that change only the channel, each with its family left out of the judge's fit.

The changes are FFmpeg's, which shares no code with the families that the judges are fitted on.

Run: python benchmarks/channel.py CREMA_D OUT [JUDGE]
"""

import subprocess
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from ttsgauge import bundled
from ttsgauge.cache.model_weights import resolve_weights
from ttsgauge.core.audio import ANALYSIS_RATE, concatenate_chunks, read_speech, resample_audio
from ttsgauge.core.labels import NEUTRAL, TIERS
from ttsgauge.corpora.crema_d import CremaD
from ttsgauge.corpora.index import build_corpus_index
from ttsgauge.engines.base import Request
from ttsgauge.engines.local.piper import PiperEngine, PiperSettings
from ttsgauge.intensity.clips import OK
from ttsgauge.intensity.model_cache import ModelCache
from ttsgauge.intensity.results import compute_results
from ttsgauge.intensity.verdict import FINDINGS
from ttsgauge.judges.features.extraction import FeatureExtractor
from ttsgauge.judges.registry import get_judge_class
from ttsgauge.judges.scales import training
from ttsgauge.judges.scales.fitting import select_fitting_clips
from ttsgauge.judges.scales.scale import Scale
from ttsgauge.judges.scales.training import CorpusFeatures

EMOTIONS = ["angry", "happy", "sad"]
TAKE_COUNT, HELD_OUT_SPEAKER_COUNT = 30, 7
PEAK_AMPLITUDE = 0.25
NOISE = "anoisesrc=r=16000:c={}:a={}:seed=SEED[n];[0][n]amix=duration=first:normalize=0"
REVERB = (
    "anoisesrc=r=16000:d={0}:c=pink:seed=SEED,aeval='eq(n,0)+val(0)*0.2*pow(0.001,t/{0})'[r];"
    "[0]apad=pad_dur={0}[s];[s][r]afir"
)
# By family: the filter graphs of the medium and the strong tier. The weak tier is unchanged.
FILTERS = {
    "Treble boost": [f"aiir=z='1 -{factor}':p='1 0':f=tf:r=d:n=0" for factor in (0.3, 0.6)],
    "Bass boost": [f"bass=g={gain}:f=250" for gain in (5, 10)],
    "Midrange boost": [f"equalizer=f=2000:t=o:w=1.5:g={gain}" for gain in (4, 8)],
    "High-pass": [f"highpass=f={cutoff}" for cutoff in (150, 300)],
    "Low-pass": [f"lowpass=f={cutoff}" for cutoff in (5000, 3000)],
    "Resampling": [f"aresample={rate}" for rate in (11025, 8000)],
    "Lossy codec": ["libopus 16k", "libopus 8k"],
    "Quantization": [f"acrusher=bits={bits}:mix=1:aa=0" for bits in (10, 8)],
    "Clipping": [f"aeval='clip(val(0),-{limit},{limit})'" for limit in (0.125, 0.0625)],
    "Compression": [f"acompressor=threshold=0.02:ratio={ratio}" for ratio in (2, 6)],
    "Noise suppression": [f"afftdn=nr={reduction}:nf=-45" for reduction in (10, 25)],
    "Reverberation": [REVERB.format(seconds) for seconds in (0.3, 0.6)],
    "Echo": [f"aecho=1:1:80:{decay}" for decay in (0.2, 0.4)],
    "Hiss": [NOISE.format("white", amplitude) for amplitude in (0.002, 0.007)],
    "Room tone": [
        f"anoisesrc=r=16000:c=pink:a=0.008:seed=SEED:d={seconds},asplit[a][b];"
        "[a][0][b]concat=n=3:v=0:a=1"
        for seconds in (0.4, 0.8)
    ],
}


def load_training_set(extractor: FeatureExtractor, corpus: Path, cache: Path) -> CorpusFeatures:
    recordings = build_corpus_index(CremaD(corpus))
    _, clips = select_fitting_clips(recordings, "en", EMOTIONS)
    clips = clips[training.get_training_mask(extractor.judge, clips)]
    features = CorpusFeatures.from_clips(clips, extractor, cache_path=cache, label="corpus")
    return features.add_augmentation(extractor, cache)


def write_takes(real_files: list[str], directory: Path) -> dict[str, list[Path]]:
    """Write the real takes, and as many by a Piper voice that is not in the probe speech."""
    settings = PiperSettings(engine="piper", voice="en_US-ljspeech-medium")
    engine = PiperEngine(settings, resolve_weights(PiperEngine.get_weight_source(settings)))
    texts = (bundled.SENTENCES / "en.txt").read_text().splitlines()
    takes: dict[str, list[Path]] = {"real": [], "piper": []}
    for index, real_file in enumerate(real_files):
        request = Request(texts[index % len(texts)], seed=index)
        audio = concatenate_chunks(list(engine.stream_audio(request)))
        clips = read_speech(Path(real_file)), resample_audio(audio, ANALYSIS_RATE)
        for (voice, paths), clip in zip(takes.items(), clips, strict=True):
            paths.append(directory / f"{voice}_{index}.wav")
            soundfile.write(paths[-1], clip * PEAK_AMPLITUDE / np.abs(clip).max(), ANALYSIS_RATE)
    return takes


def write_changed_copy(source: Path, change: str, name: str, seed: int) -> Path:
    if change.startswith("libopus"):
        suffix, options = "opus", ["-c:a", "libopus", "-b:a", change.split()[1]]
    else:
        suffix, options = (
            "wav",
            ["-filter_complex", change.replace("SEED", str(seed)), "-c:a", "pcm_f32le"],
        )
    path = source.with_name(f"{source.stem}_{name}.{suffix}")
    if not path.exists():
        subprocess.run(["ffmpeg", "-v", "error", "-i", source, *options, path], check=True)
    return path


def leave_out_family(scale: Scale, training_set: CorpusFeatures, family: str) -> Scale:
    """Refit the rankers without `family`, and remove it from the minimum effect too."""
    shifts = training_set.channel_shifts
    assert shifts
    shifts = shifts.select_rows(shifts.labels["change"] != family)
    training_set = replace(training_set, channel_shifts=shifts)
    emotions = {
        name: replace(scale.emotions[name], ranker=training.fit_emotion_ranker(training_set, name))
        for name in EMOTIONS
    }
    responses = {
        emotion: {name: response for name, response in by_family.items() if name != family}
        for emotion, by_family in scale.channel_responses.items()
    }
    return replace(scale, emotions=emotions, channel_responses=responses)


def measure_knob(clips: pd.DataFrame, scale: Scale, emotion: str) -> tuple[float, str]:
    """Return the mean weak-to-strong effect in steps, and the verdict with `emotion` alone."""
    scores = pd.Series([scale.score_features(emotion, row) for row in clips["features"]])
    table = clips.drop(columns="features").assign(
        system="knob", emotion=emotion, language="en", speaker="", status=OK, reason="", sha256=""
    )
    table[scale.judge] = scores
    results = compute_results([table], {(scale.judge, "en"): scale}, [scale.judge], scale.judge, 0)
    tier_means = scores.groupby(clips["tier"]).mean()
    effect = (tier_means[TIERS[-1]] - tier_means[TIERS[0]]) / scale.get_calibration(emotion).step
    return effect, results.get_verdict("knob").verdict


def main(corpus: str, output_directory: str, judge: str = "graded") -> None:
    directory = Path(output_directory)
    directory.mkdir(parents=True, exist_ok=True)
    cache = directory / f"{judge}.sqlite"
    extractor = ModelCache().get_extractor(judge, get_judge_class(judge).settings_model())
    shipped_scale = Scale.read_file(bundled.SCALES / f"{judge}_en.json")
    training_set = load_training_set(extractor, Path(corpus), cache)
    neutral_clips = training_set.clips[training_set.clips["emotion"] == NEUTRAL]
    speakers = sorted(set(neutral_clips["speaker"]))[:HELD_OUT_SPEAKER_COUNT]
    real_files = neutral_clips["file"][neutral_clips["speaker"].isin(speakers)][:TAKE_COUNT]
    takes = write_takes(list(real_files), directory)
    training_set = training_set.exclude_speakers(speakers)

    rows = []
    for family, changes in FILTERS.items():
        scale = leave_out_family(shipped_scale, training_set, family)
        for voice, sources in takes.items():
            records = [
                (str(index), tier, str(write_changed_copy(source, change, family + tier, index)))
                for (index, source), (tier, change) in product(
                    enumerate(sources), zip(TIERS[1:], changes, strict=True)
                )
            ]
            records += [(str(index), TIERS[0], str(source)) for index, source in enumerate(sources)]
            clips = pd.DataFrame(records, columns=["sentence", "tier", "file"])
            features = extractor.extract_features(clips["file"], cache_path=cache, label=family)
            clips["features"] = [features[file] for file in clips["file"]]
            rows += [(family, voice, name, *measure_knob(clips, scale, name)) for name in EMOTIONS]
    table = pd.DataFrame(rows, columns=["family", "voice", "emotion", "effect", "verdict"])
    effects = table.pivot(index="family", columns=["voice", "emotion"], values="effect")
    print(effects.round(2), "Worst:", effects.abs().max().round(2), sep="\n")
    findings = table[table["verdict"].isin(FINDINGS)]
    print(f"{len(findings)} findings in {len(table)} tests", findings.to_string(), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
