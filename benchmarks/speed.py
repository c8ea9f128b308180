"""Time the gate on a CPU against peers that are called once a clip, and compare their decisions.

Each implementation runs in its own process, timed end to end, with the same weights and cores.
It needs the `benchmarks` extra. Run, on an idle machine:

    python benchmarks/speed.py CREMA_D [--model small] [--clips 300] [--seed 2] [--peers NAME ...]
    python benchmarks/speed.py CV3_EVAL --language zh --clips 40

With `--gpu` as its first argument, it runs the comparison of gpu_speed.py instead.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import soundfile
from faster_whisper_weights import convert_weights
from processes import measure_command

from ttsgauge.asr.cer import compute_cer
from ttsgauge.asr.whisper.models import DEFAULT_MODELS, get_whisper_weight_source
from ttsgauge.cache.model_weights import Weights, resolve_weights
from ttsgauge.core.audio import ANALYSIS_RATE, Samples, read_speech

MAX_CER = 0.15


@dataclass(frozen=True)
class Workload:
    """The inputs that `prepare_inputs` wrote to `directory`."""

    directory: Path
    language: str
    model: str

    def read_clips(self) -> pd.DataFrame:
        clips = pd.read_csv(self.directory / "manifest.csv", keep_default_na=False)
        return clips.assign(file=[str(self.directory / file) for file in clips["file"]])

    def read_weights(self) -> Weights:
        return Weights.from_record(self.directory / "whisper.json")

    def transcribe_clips(self, transcribe: Callable[[Samples], str]) -> pd.DataFrame:
        rows = []
        for clip in self.read_clips().itertuples():
            transcript = transcribe(soundfile.read(clip.file, dtype="float32")[0])
            rows.append((transcript, compute_cer(clip.text, transcript, self.language)))
        return pd.DataFrame(rows, columns=["transcript", "cer"])


def run_gate(workload: Workload) -> pd.DataFrame:
    """Call what the workflow calls, with the default settings."""
    from ttsgauge.asr.config import GateConfig
    from ttsgauge.asr.recognizers import RecognizerSpec
    from ttsgauge.asr.transcription import Transcriber, Utterance, build_transcript_table

    gate = GateConfig.from_dict({"model": workload.model, "gpu": False})
    spec = RecognizerSpec.from_gate(gate, workload.language)
    transcriber = Transcriber(spec, workload.read_weights(), gate.batch_size)
    utterances = [
        Utterance(clip.file, clip.text, spec.language)
        for clip in workload.read_clips().itertuples()
    ]
    cache_path = workload.directory / "cache.sqlite"
    return build_transcript_table(utterances, [transcriber], cache_path=cache_path, label="")


def run_openai_whisper(workload: Workload) -> pd.DataFrame:
    from ttsgauge.asr.whisper.weights import load_model

    model = load_model(workload.read_weights())
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()  # in memory, as after whisper.load_model
    options = {"language": workload.language, "temperature": 0.0, "fp16": False}
    return workload.transcribe_clips(lambda samples: model.transcribe(samples, **options)["text"])


def run_faster_whisper(workload: Workload) -> pd.DataFrame:
    from faster_whisper import WhisperModel

    core_count = len(os.sched_getaffinity(0))
    model = WhisperModel(
        str(workload.directory / "int8"), "cpu", compute_type="int8", cpu_threads=core_count
    )

    def transcribe_samples(samples: Samples) -> str:
        segments, _ = model.transcribe(
            samples, language=workload.language, temperature=0.0, beam_size=1, best_of=1
        )
        return "".join(segment.text for segment in segments)

    return workload.transcribe_clips(transcribe_samples)


PEERS = {"faster_whisper": run_faster_whisper, "openai_whisper": run_openai_whisper}
IMPLEMENTATIONS = {"gate": run_gate} | PEERS


def write_mandarin_clips(checkout: Path, directory: Path, clip_count: int, seed: int) -> None:
    """Draw among the clips that gate_mandarin.py leaves out, which no threshold was set on."""
    from gate_mandarin import CLIP_COUNT, shuffle_utterances

    clips = pd.DataFrame(shuffle_utterances(checkout)[CLIP_COUNT:])
    clips = clips.sample(clip_count, random_state=seed).assign(damage="")
    clips["file"] = [f"{index}.wav" for index in range(clip_count)]
    for source, file in zip(clips["source"], clips["file"], strict=True):
        soundfile.write(directory / file, read_speech(Path(source)).clip(-1, 1), ANALYSIS_RATE)
    clips.to_csv(directory / "manifest.csv", index=False)


def prepare_inputs(workload: Workload, options: argparse.Namespace) -> None:
    from gate_clips import write_clips

    write_inputs = write_mandarin_clips if workload.language == "zh" else write_clips
    write_inputs(options.corpus, workload.directory, options.clips, options.seed)
    weights = resolve_weights(get_whisper_weight_source(workload.model))
    weights.write_record(workload.directory / "whisper.json")
    if "faster_whisper" in options.peers:
        int8_directory = convert_weights(weights, options.converted or workload.directory, "int8")
        (workload.directory / "int8").symlink_to(int8_directory)


def compare_implementations(workload: Workload, peers: list[str]) -> None:
    from gate_clips import FATAL_DAMAGE

    durations, outputs, clips = {}, {}, workload.read_clips()
    for name in ("gate", *peers):
        command = [sys.executable, __file__, "--as", name, *vars(workload).values()]
        durations[name] = measure_command(command).seconds
        outputs[name] = pd.read_csv(workload.directory / f"{name}.csv")
        print(f"{name}: {durations[name]:.1f} s", flush=True)
    decisions = pd.DataFrame({name: table["cer"] <= MAX_CER for name, table in outputs.items()})
    is_fatal, gate = clips["damage"].isin(FATAL_DAMAGE), outputs["gate"]
    print(f"\nWhisper {workload.model}, {len(clips)} clips, {is_fatal.sum()} must not pass")
    print("by CER           time / gate  same decision as gate  passed  of those that must not")
    for name, is_passed in decisions.items():
        print(
            f"{name:16}{durations[str(name)] / durations['gate']:12.2f}"
            f"{(is_passed == decisions['gate']).sum():23}{is_passed.sum():8}"
            f"{(is_passed & is_fatal).sum():24}"
        )
    is_rejected = decisions["gate"] & gate["audio_problem"].notna()
    print("The gate's passes:", gate["asr_pass"].value_counts().to_dict())
    print("Its audio check also rejects:", clips["damage"][is_rejected].tolist())
    is_discrepancy = decisions.any(axis=1) & (is_fatal | ~decisions.all(axis=1))
    transcripts = pd.DataFrame({name: table["transcript"] for name, table in outputs.items()})
    columns = [
        clips[["text", "damage"]],
        gate["asr_pass"],
        transcripts,
        decisions.add_suffix("_passes"),
    ]
    print(pd.concat(columns, axis=1)[is_discrepancy].to_csv())


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("corpus", type=Path, help="CREMA-D, or for zh a checkout of CV3-Eval")
    parser.add_argument("--language", choices=DEFAULT_MODELS, default="en")
    parser.add_argument("--model", help="default: the gate's default for the language")
    parser.add_argument("--clips", type=int, default=300)
    parser.add_argument("--seed", type=int, default=2, help="it selects the clips")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--converted", type=Path, help="a directory that keeps the int8 models")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temp_directory:
        model = options.model or DEFAULT_MODELS[options.language]
        workload = Workload(Path(temp_directory), options.language, model)
        prepare_inputs(workload, options)
        compare_implementations(workload, options.peers)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--as", implementation, input_directory, language, model_name]:
            result = IMPLEMENTATIONS[implementation](
                Workload(Path(input_directory), language, model_name)
            )
            result.to_csv(Path(input_directory, f"{implementation}.csv"))
        case ["--gpu", *gpu_arguments]:
            import gpu_speed

            gpu_speed.main(gpu_arguments)
        case _:
            main()
