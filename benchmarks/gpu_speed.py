"""Time the gate's transcription on a GPU against batched peers in float16.

    python benchmarks/speed.py --gpu --model small --manifest MANIFEST
    python benchmarks/speed.py --gpu --model large-v3 [--clips 512] [--tokens 8] [--seconds 2.3]

The first form has real weights and English clips, such as those of gate_clips.py, and compares
decisions with plain Whisper's. The second has random weights that force one transcript, so its
options state what real speech would determine. Their defaults were measured on a CPU, with Whisper
small and 100 clips of gate_clips.py.

A time includes the spectrogram. It excludes loading, reading files and the audio check. Each peer
has its fastest settings: no timestamps, one window, and spectrograms computed on the device.
"""

import argparse
import gc
import math
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import batched, cycle, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers
import whisper
from faster_whisper_weights import convert_weights
from random_whisper import END_TIMESTAMP, SHAPES, TOKENIZER, write_random_model

from ttsgauge.asr.cer import compute_cer
from ttsgauge.asr.whisper.models import GPU_BATCH_SIZE, get_whisper_weight_source
from ttsgauge.asr.whisper.recognizer import WhisperRecognizer
from ttsgauge.asr.whisper.weights import load_model
from ttsgauge.cache.model_weights import Weights, resolve_weights
from ttsgauge.core.audio import ANALYSIS_RATE, Samples, read_speech

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
DTYPE = torch.float16 if DEVICE == "cuda" else torch.float32
PEER_BATCH_SIZE, REPEAT_COUNT, MAX_CER = 64, 3, 0.15
# Returns a transcript for each clip of the workload.
type Transcribe = Callable[[], list[str]]


@dataclass(frozen=True)
class Workload:
    weights: Weights
    clips: list[Samples]
    texts: list[str]  # the expected ones, which are also the gate's drafts
    forced_text: str | None = None  # the output of random weights
    # The fractions of all clips that random weights also decode in these passes.
    full_fraction: float = 0.0
    float32_fraction: float = 0.0


def map_batches[T](function: Callable[..., list[T]], size: int, *columns: list[Any]) -> list[T]:
    batches = zip(*(batched(column, size, strict=False) for column in columns), strict=True)
    return [result for batch in batches for result in function(*map(list, batch))]


def compute_spectrograms(clips: list[Samples], mel_count: int) -> torch.Tensor:
    samples = torch.nn.utils.rnn.pad_sequence(list(map(torch.from_numpy, clips)), batch_first=True)
    return whisper.log_mel_spectrogram(whisper.pad_or_trim(samples.to(DEVICE)), mel_count).to(DTYPE)


def load_transformers(workload: Workload) -> Transcribe:
    model = transformers.WhisperForConditionalGeneration.from_pretrained(
        workload.weights.get_path("model").parent, dtype=DTYPE, attn_implementation="sdpa"
    ).to(DEVICE)
    tokenizer = whisper.tokenizer.get_tokenizer(
        True, num_languages=99 + (model.config.vocab_size > 51865), language="en"
    )
    prompt = tokenizer.sot_sequence_including_notimestamps

    def transcribe_batch(clips: list[Samples]) -> list[str]:
        # Whisper's own `generate` wraps this one, and adds the handling of long audio.
        tokens = transformers.GenerationMixin.generate(
            model,
            compute_spectrograms(clips, model.config.num_mel_bins),
            decoder_input_ids=torch.tensor([prompt] * len(clips), device=DEVICE),
            max_new_tokens=model.config.max_target_positions // 2,
            suppress_tokens=[*tokenizer.non_speech_tokens, END_TIMESTAMP],
        )
        rows = ([token for token in row if token < tokenizer.eot] for row in tokens.tolist())
        return [tokenizer.decode(row).strip() for row in rows]

    return partial(map_batches, transcribe_batch, PEER_BATCH_SIZE, workload.clips)


def load_openai_whisper(workload: Workload) -> Transcribe:
    model = load_model(workload.weights).to(DEVICE)
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear | torch.nn.Conv1d | torch.nn.Embedding):
            layer.to(DTYPE)  # Otherwise it converts these weights at every call.

    def transcribe_batch(clips: list[Samples]) -> list[str]:
        results = model.decode(
            compute_spectrograms(clips, model.dims.n_mels),
            language="en",
            without_timestamps=True,
            suppress_tokens=f"-1,{END_TIMESTAMP}",
            fp16=DEVICE == "cuda",
        )
        return [result.text for result in results]

    return partial(map_batches, transcribe_batch, PEER_BATCH_SIZE, workload.clips)


def load_faster_whisper(workload: Workload) -> Transcribe:
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    precision = str(DTYPE).removeprefix("torch.")
    with tempfile.TemporaryDirectory() as directory:
        model_directory = convert_weights(workload.weights, Path(directory), precision)
        model = WhisperModel(str(model_directory), DEVICE, compute_type=precision)
    audio = np.concatenate(workload.clips)
    bounds = np.cumsum([0, *map(len, workload.clips)]) / ANALYSIS_RATE

    def transcribe_clips() -> list[str]:
        segments, _ = BatchedInferencePipeline(model).transcribe(
            audio,
            language="en",
            beam_size=1,
            temperature=0.0,
            clip_timestamps=[{"start": start, "end": end} for start, end in pairwise(bounds)],
            batch_size=PEER_BATCH_SIZE,
        )
        transcripts = [""] * len(workload.clips)
        for segment in segments:  # Its start is rounded to a millisecond.
            transcripts[bounds.searchsorted(segment.start + 0.001) - 1] += segment.text
        return transcripts

    return transcribe_clips


def load_gate(workload: Workload, has_drafts: bool = True, has_retries: bool = True) -> Transcribe:
    """Return the quick pass, followed by the full pass of borderline clips if `has_retries`."""
    recognizer, clips = WhisperRecognizer(workload.weights, "en"), workload.clips
    drafts = workload.texts if has_drafts else [""] * len(clips)

    def run_pass(function: Callable[..., list[Any]], indices: Any) -> list[Any]:
        columns = [clips[index] for index in indices], [drafts[index] for index in indices]
        return map_batches(function, GPU_BATCH_SIZE, *columns)

    @torch.inference_mode()
    def transcribe_clips() -> list[str]:
        hypotheses = run_pass(recognizer.transcribe_quick, range(len(clips)))
        transcripts = [hypothesis.text for hypothesis in hypotheses]
        if has_retries and workload.forced_text:
            full_count = math.ceil(workload.full_fraction * len(clips))
            run_pass(recognizer.transcribe_full, range(full_count))
            float32_count = math.ceil(workload.float32_fraction * len(clips))
            run_pass(recognizer._full_decoders[-1].decode_clips, range(float32_count))
        elif has_retries:
            texts = workload.texts
            indices = [i for i, text in enumerate(texts) if hypotheses[i].is_borderline(text, "en")]
            full_hypotheses = run_pass(recognizer.transcribe_full, indices)
            for index, hypothesis in zip(indices, full_hypotheses, strict=True):
                transcripts[index] = hypothesis.strip_hallucinated_completion(texts[index], "en")
        return transcripts

    return transcribe_clips


IMPLEMENTATIONS: dict[str, Callable[[Workload], Transcribe]] = {
    "transformers": load_transformers,
    "openai-whisper": load_openai_whisper,
    "faster-whisper": load_faster_whisper,
    "gate": load_gate,
    "gate, no drafts": partial(load_gate, has_drafts=False),
    "quick pass only": partial(load_gate, has_retries=False),
}


def create_random_workload(options: argparse.Namespace, directory: str) -> Workload:
    words = TOKENIZER.encode(
        " The train to our coast leaves at nine, but nobody has told him where it stops or why she"
        " would rather walk along that river in the cold rain"
    )
    tokens = list(islice(cycle(words), options.tokens))
    write_random_model(directory, options.model, tokens, DEVICE)
    generator = np.random.default_rng(options.seed)
    lengths = generator.uniform(0.7, 1.3, options.clips) * options.seconds * ANALYSIS_RATE
    is_wrong = generator.random((options.clips, len(tokens))) < options.draft_errors
    drafts = np.where(is_wrong, TOKENIZER.encode(" apple"), tokens)
    return Workload(
        resolve_weights(get_whisper_weight_source(directory)),
        [generator.normal(0, 0.1, int(length)).astype(np.float32) for length in lengths],
        [TOKENIZER.decode(draft).strip() for draft in drafts.tolist()],
        TOKENIZER.decode(tokens).strip(),
        options.full,
        options.float32,
    )


def read_workload(options: argparse.Namespace) -> Workload:
    manifest = pd.read_csv(options.manifest).head(options.clips)
    clips = [read_speech(options.manifest.parent / file) for file in manifest["file"]]
    weights = resolve_weights(get_whisper_weight_source(options.model))
    return Workload(weights, clips, list(manifest["text"]))


def transcribe_plainly(workload: Workload) -> list[str]:
    """Return the transcripts of openai-whisper's `transcribe` in float32."""
    if workload.forced_text:
        return [workload.forced_text] * len(workload.clips)
    model = load_model(workload.weights).to(DEVICE)
    return [
        model.transcribe(clip, language="en", temperature=0.0, fp16=False)["text"]
        for clip in workload.clips
    ]


def count_equal_decisions(workload: Workload, actual: list[str], expected: list[str]) -> int:
    if workload.forced_text and actual != expected:
        raise RuntimeError(f"Expected '{workload.forced_text}', but got {set(actual)}.")
    return sum(
        len({(compute_cer(text, transcript, "en") or 0) <= MAX_CER for transcript in pair}) == 1
        for text, *pair in zip(workload.texts, actual, expected, strict=True)
    )


def compare_implementations(workload: Workload, names: list[str]) -> None:
    expected = transcribe_plainly(workload)
    print("implementation    clips/s  seconds: warm-up, repetitions  peak GiB  same decision")
    for name in names:
        release_gpu_memory()
        transcribe_clips, durations = IMPLEMENTATIONS[name](workload), []
        for _ in range(1 + REPEAT_COUNT):
            start_time = time.perf_counter()
            transcripts = transcribe_clips()
            durations.append(time.perf_counter() - start_time)
        del transcribe_clips
        equal_count = count_equal_decisions(workload, transcripts, expected)
        print(
            f"{name:16}{len(expected) / statistics.median(durations[1:]):9.1f}  "
            f"{' '.join(f'{seconds:6.2f}' for seconds in durations):29}"
            f"{release_gpu_memory() / 2**30:10.1f}"
            + ("" if workload.forced_text else f"{equal_count:8} of {len(expected)}"),
            flush=True,
        )


def release_gpu_memory() -> int:
    """Free unreferenced tensors, and return the peak of allocated bytes since the last call."""
    if DEVICE != "cuda":
        return 0
    peak_bytes = torch.cuda.max_memory_allocated()
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return peak_bytes


def parse_options(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="speed.py --gpu")
    parser.add_argument("--model", default="large-v3", help=f"if random: {', '.join(SHAPES)}")
    parser.add_argument("--manifest", type=Path, help="a CSV file with the columns file and text")
    parser.add_argument("--clips", type=int, default=512)
    parser.add_argument(
        "--rows",
        nargs="+",
        choices=IMPLEMENTATIONS,
        default=[name for name in IMPLEMENTATIONS if name != "faster-whisper"],
        help="default: all but faster-whisper, which needs --manifest and CUDA 12's libraries",
    )
    group = parser.add_argument_group("random weights")
    group.add_argument("--seed", type=int, default=0)
    group.add_argument("--tokens", type=int, default=8, help="the length of each transcript")
    group.add_argument("--seconds", type=float, default=2.3, help="the mean duration of a clip")
    group.add_argument("--draft-errors", type=float, default=0.11, help="per token of a draft")
    group.add_argument("--full", type=float, default=0.07, help="the borderline clips' fraction")
    group.add_argument("--float32", type=float, default=0.02, help="the near ties' fraction")
    return parser.parse_args(arguments)


def main(arguments: list[str]) -> None:
    options = parse_options(arguments)
    print(options, torch.cuda.get_device_name() if DEVICE == "cuda" else "on the CPU")
    with tempfile.TemporaryDirectory() as directory:
        if options.manifest:
            compare_implementations(read_workload(options), options.rows)
        else:
            compare_implementations(create_random_workload(options, directory), options.rows)
