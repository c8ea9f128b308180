"""Measure the default Chinese gate on real Mandarin clips, and compare its two passes.

Run: python benchmarks/gate_mandarin.py CV3_EVAL OUT [RANDOM_FULL_COUNT]

CV3_EVAL is a checkout of github.com/FunAudioLLM/CV3-Eval. The full pass runs on the clips that the
quick pass fails or finds borderline, and on RANDOM_FULL_COUNT of the others (by default, on all).
"""

import random
import sys
from dataclasses import replace
from pathlib import Path

from ttsgauge.asr.config import GateConfig
from ttsgauge.asr.hypothesis import QUICK_PASS
from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.asr.transcription import Transcriber, Utterance, build_transcript_table
from ttsgauge.cache.model_weights import resolve_weights

CLIP_COUNT, SEED = 100, 0
DATA_DIRECTORY = Path("data", "zero_shot", "zh")


def shuffle_utterances(checkout: Path) -> list[Utterance]:
    def read_mapping(name: str) -> dict[str, str]:
        lines = (checkout / DATA_DIRECTORY / name).read_text("utf-8").splitlines()
        return dict(line.split(maxsplit=1) for line in lines)

    texts, files = read_mapping("prompt_text"), read_mapping("prompt_wav.scp")
    clip_ids = list(texts)
    random.Random(SEED).shuffle(clip_ids)
    return [Utterance(str(checkout / files[clip_id]), texts[clip_id], "zh") for clip_id in clip_ids]


def main(checkout: Path, output_directory: Path, random_full_count: int) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    gate, utterances = GateConfig(), shuffle_utterances(checkout)[:CLIP_COUNT]
    spec, cache_path = RecognizerSpec.from_gate(gate, "zh"), output_directory / "transcripts.sqlite"
    weights = resolve_weights(spec.weights)
    transcriber = Transcriber(spec, weights, gate.batch_size)
    fast = build_transcript_table(utterances, [transcriber], cache_path=cache_path, label="fast")
    fast["passes"] = (fast["cer"] <= gate.max_cer) & (fast["audio_problem"] == "")
    fast["text"] = [utterance.text for utterance in utterances]
    is_quick = fast["asr_pass"] == QUICK_PASS
    print(f"fast: {fast['passes'].sum()} of {len(fast)} pass; {(~is_quick).sum()} are borderline")
    print(f"The audio check rejects {(fast['audio_problem'] != '').sum()}.")
    print(fast.loc[~fast["passes"], ["text", "transcript", "cer", "asr_pass"]].to_csv())

    # The clips are in random order, so the first ones are a random subset.
    is_accepted = is_quick & fast["passes"]
    is_compared = ~is_accepted | (is_accepted.cumsum() <= random_full_count)
    full = build_transcript_table(
        [u if compared else None for u, compared in zip(utterances, is_compared, strict=True)],
        [Transcriber(replace(spec, is_fast=False), weights, gate.batch_size)],
        cache_path=cache_path,
        label="full",
    )
    full["passes"] = (full["cer"] <= gate.max_cer) & (full["audio_problem"] == "")
    fast.join(full, rsuffix="_full").to_csv(output_directory / "clips.csv", index=False)
    fast, full = fast[is_quick & is_compared], full[is_quick & is_compared]
    print(
        f"Of {len(fast)} clips that the quick pass decided, the full pass has the same CER for "
        f"{(fast['cer'] == full['cer']).sum()}, and the same decision for "
        f"{(fast['passes'] == full['passes']).sum()}."
    )


if __name__ == "__main__":
    count = int(sys.argv[3]) if len(sys.argv) > 3 else CLIP_COUNT
    main(Path(sys.argv[1]), Path(sys.argv[2]), count)
