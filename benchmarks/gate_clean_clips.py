"""Count the clean clips that the gate's audio check rejects, although their CER passes.

Run: python benchmarks/gate_clean_clips.py CLIPS OUT MODEL

CLIPS is CREMA-D's directory, or a CSV file with the columns file, text and language. Only the clips
that the audio profile flags are transcribed, since the check cannot reject the others.
"""

import sys
from pathlib import Path

import pandas as pd

from ttsgauge.asr.audio_check import CoverageCheck
from ttsgauge.asr.audio_profile import AudioProfile, profile_clips
from ttsgauge.asr.config import GateConfig
from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.asr.transcription import Transcriber, Utterance, build_transcript_table
from ttsgauge.cache.model_weights import resolve_weights
from ttsgauge.corpora.crema_d import CremaD


def read_utterances(path: Path) -> list[Utterance]:
    if path.is_dir():
        return [Utterance(row.file, row.text, "en") for row in CremaD(path).read_recordings()]
    rows = pd.read_csv(path)[["file", "text", "language"]].dropna().to_numpy()
    return [Utterance(str(path.parent / file), text, language) for file, text, language in rows]


def is_flagged(utterance: Utterance, profile: object) -> bool:
    if not isinstance(profile, AudioProfile):
        return False
    check = CoverageCheck(profile, utterance.text, utterance.text, utterance.language)
    return bool(check.find_noise() or check.list_parts())


def main(clips_path: Path, output_directory: Path, model: str) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    cache_path, utterances = output_directory / "transcripts.sqlite", read_utterances(clips_path)
    profiles = profile_clips([utterance.source for utterance in utterances], cache_path, "profile")
    flagged = [u for u in utterances if is_flagged(u, profiles[u.source])]
    gate = GateConfig.from_dict({"model": model})
    specs = [RecognizerSpec.from_gate(gate, language) for language in ("en", "zh")]
    transcribers = [
        Transcriber(spec, resolve_weights(spec.weights), gate.batch_size) for spec in specs
    ]
    table = build_transcript_table(flagged, transcribers, cache_path=cache_path, label="flagged")
    table.insert(0, "file", [utterance.source for utterance in flagged])
    table.to_csv(output_directory / "flagged.csv", index=False)
    passed = table[table["cer"] <= gate.max_cer]
    rejected = passed[passed["audio_problem"] != ""]
    print(f"{len(utterances)} clips, {len(flagged)} flagged, of which {len(passed)} pass by CER")
    print(f"The audio check rejects {len(rejected)}:")
    print(rejected[["file", "audio_problem"]].to_csv(index=False))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
