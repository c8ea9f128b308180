"""VALL-E X: synthesize with the emotional clip and its transcript as the acoustic prompt."""

from __future__ import annotations

import importlib
import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Callable, Iterator
from unittest.mock import patch

import soundfile
import torch

from .loading import allow_pickled_objects, annotate_load_errors

SAMPLE_RATE = 24000
ENCODEC_FILE = "encodec_24khz-d7cc33bc.th"


def load_handler(settings: dict[str, Any]) -> Callable[[dict[str, Any]], Any]:
    allow_pickled_objects()
    # Upstream would select Apple's GPU, which `gpu: false` does not hide and the job never reports.
    with patch.object(torch.backends.mps, "is_available", return_value=False):
        prompt_making, generation = _load_upstream(settings)
    prompt_making.torchaudio.load = _read_wav

    def synthesize_clip(request: dict[str, Any]) -> tuple[Any, int]:
        reference, language = request["emotion_clip"], request["language"]
        # Without a transcript, upstream would download Whisper and sample one at random.
        if not (reference and reference["text"].strip()):
            raise ValueError(
                "VALL-E X needs a reference clip and its transcript. Use a corpus with transcripts."
            )
        temp_directory = Path(request["output"]).parent
        prompt_path = temp_directory / "customs" / "reference.npz"
        prompt_path.parent.mkdir()
        # Upstream detects the transcript's language, and classifies some Chinese as Japanese.
        language_patch = patch.object(
            prompt_making.langid, "classify", return_value=(language, 1.0)
        )
        with _change_directory(temp_directory), language_patch:
            prompt_making.make_prompt(
                prompt_path.stem, reference["file"], _collapse_whitespace(reference["text"])
            )
        text = _collapse_whitespace(request["text"])
        return generation.generate_audio(
            text, prompt=str(prompt_path), language=language
        ), SAMPLE_RATE

    return synthesize_clip


def _load_upstream(settings: dict[str, Any]) -> tuple[Any, Any]:
    """Return upstream's prompt_making and generation modules, with their models loaded.

    Upstream reads and writes in the working directory, and would download both of its codecs.
    """

    def get_vocoder_path(repo_id: str, filename: str, **_: Any) -> str:
        return str(Path(settings["vocoder"], filename))

    with TemporaryDirectory(prefix="ttsgauge-") as directory, _change_directory(Path(directory)):
        Path("utils").symlink_to(Path(settings["checkout"], "utils"))
        Path("checkpoints").mkdir()
        Path("checkpoints", "vallex-checkpoint.pt").symlink_to(settings["weights"])
        Path("checkpoints", ENCODEC_FILE).symlink_to(settings["codec"])
        torch.hub.set_dir(directory)  # EnCodec checks the hub's checkpoints/ before downloading.
        with annotate_load_errors(settings["codec"]):
            prompt_making = importlib.import_module("utils.prompt_making")
        generation = importlib.import_module("utils.generation")
        download_patch = patch("vocos.pretrained.hf_hub_download", get_vocoder_path)
        with annotate_load_errors(settings["weights"], settings["vocoder"]), download_patch:
            generation.preload_models()  # Every load in it is strict.
    return prompt_making, generation


def _read_wav(path: str) -> tuple[torch.Tensor, int]:
    """Replace `torchaudio.load`, which needs TorchCodec and FFmpeg from torchaudio 2.9 on."""
    samples, sample_rate = soundfile.read(path, dtype="float32", always_2d=True)
    return torch.from_numpy(samples).T, sample_rate


def _collapse_whitespace(text: str) -> str:
    """Remove line breaks, at which upstream joins two words or finds no transcript."""
    return " ".join(text.split())


@contextmanager
def _change_directory(directory: Path) -> Iterator[None]:
    previous_directory = Path.cwd()
    os.chdir(directory)
    try:
        yield
    finally:
        os.chdir(previous_directory)
