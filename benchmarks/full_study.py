"""Time the workflow itself, on a study of full size and on one ten times as large.

The corpus has ESD's 35,000 files. The models are fakes with a negligible cost, so the time is the
workflow's. Run, on an idle machine: python benchmarks/full_study.py [--baseline CHECKOUT]
"""

import argparse
import tempfile
from pathlib import Path

import fake_tts
import soundfile
import torch
import whisper
from checkouts import Checkout, add_baseline_option, list_checkouts, print_times
from processes import measure_command

from ttsgauge.core.filesystem import write_json
from ttsgauge.corpora.esd import EMOTIONS, SENTENCES_PER_EMOTION

SPEAKER_COUNT, CLIPS_PER_EMOTION, SYSTEM_COUNT, CLIPS_PER_SENTENCE = 20, 40, 10, 12
JUDGES = ["ra", "loudness"]


def write_corpus(root: Path) -> None:
    """Write ESD's names and sizes. The files are hard links to a few clips of each emotion."""
    source_directory = root.with_name("sources")
    source_directory.mkdir()
    for number in range(len(EMOTIONS) * CLIPS_PER_EMOTION):
        samples, sample_rate = fake_tts.synthesize_sawtooth(
            "", number // CLIPS_PER_EMOTION / len(EMOTIONS), number
        )
        soundfile.write(source_directory / f"{number}.wav", samples, sample_rate)
    for speaker in (f"{number:04}" for number in range(1, SPEAKER_COUNT + 1)):
        rows = []
        for index in range(len(EMOTIONS) * SENTENCES_PER_EMOTION):
            name, emotion_index = f"{speaker}_{index + 1:06}", index // SENTENCES_PER_EMOTION
            directory = root / speaker / EMOTIONS[emotion_index].title()
            directory.mkdir(parents=True, exist_ok=True)
            (directory / f"{name}.wav").hardlink_to(
                source_directory
                / f"{emotion_index * CLIPS_PER_EMOTION + index % CLIPS_PER_EMOTION}.wav"
            )
            rows.append(f"{name}\tLine {index}.\t{EMOTIONS[emotion_index].title()}\n")
        (root / speaker / f"{speaker}.txt").write_text("".join(rows))


def write_fake_recognizer(checkpoint: Path) -> None:
    """Write a Whisper checkpoint with no encoder blocks, whose first token is end-of-text."""
    dimensions = whisper.ModelDimensions(80, 1500, 8, 1, 0, 51865, 448, 8, 1, 1)
    state_dict = {
        name: tensor.zero_() for name, tensor in whisper.Whisper(dimensions).state_dict().items()
    }
    state_dict["decoder.ln.bias"][0] = 1
    state_dict["decoder.token_embedding.weight"][whisper.tokenizer.get_tokenizer(True).eot, 0] = 30
    torch.save({"dims": vars(dimensions), "model_state_dict": state_dict}, checkpoint)


def write_study(directory: Path, data_directory: Path, sentence_count: int) -> None:
    system = {
        "engine": "python",
        "function": f"{fake_tts.__file__}:synthesize_sawtooth",
        "gpu": False,
    }
    config = {
        "study": "fakes",
        "corpus": {"type": "esd", "path": str(data_directory / "ESD")},
        "sentences": [f"This is sentence number {number}." for number in range(sentence_count)],
        "gate": {"model": str(data_directory / "recognizer.pt"), "max_cer": 1},
        "judges": JUDGES,
        "systems": {
            f"system {index}": system | {"tiers": [0.2, 0.6, 1]} for index in range(SYSTEM_COUNT)
        },
    }
    write_json(directory / "config" / "config.yaml", config)


def time_study(data_directory: Path, sentence_count: int, checkouts: list[Checkout]) -> None:
    """Time a study whose scales are already fitted, and then a no-op rerun."""
    directories = {
        checkout: data_directory / f"{sentence_count}-{index}"
        for index, checkout in enumerate(checkouts)
    }
    measurements = []
    for checkout, directory in directories.items():
        write_study(directory, data_directory, sentence_count)
        scales = [f"results/scales/{judge}_en.json" for judge in JUDGES]
        checkout.time_command(directory, "ttsgauge", "study", *scales)
        command = checkout.build_command("ttsgauge", "study")
        measurements.append(measure_command(command, directory, checkout.environment))
    label = f"{SYSTEM_COUNT * sentence_count * CLIPS_PER_SENTENCE} clips"
    print_times(label, [measurement.seconds for measurement in measurements])
    print(
        "  peak memory in MB:", *(round(measurement.peak_megabytes) for measurement in measurements)
    )
    for command in (["ttsgauge", "study"], ["snakemake"]):
        seconds = [
            checkout.measure_median_time(path, *command) for checkout, path in directories.items()
        ]
        print_times(f"  nothing to do, {command[0]}", seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--sentences", type=int, nargs="+", default=[30, 300])
    add_baseline_option(parser)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temp_directory:
        write_corpus(Path(temp_directory, "ESD"))
        write_fake_recognizer(Path(temp_directory, "recognizer.pt"))
        for sentence_count in options.sentences:
            time_study(Path(temp_directory), sentence_count, list_checkouts(options.baseline))
