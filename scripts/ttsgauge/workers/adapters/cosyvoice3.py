"""Synthesize with CosyVoice3's `inference_instruct2`."""

from __future__ import annotations

import importlib
import logging
import re
import sys
import threading
from contextlib import contextmanager
from typing import Any, Callable, Iterator

import soundfile

MIN_REFERENCE_RATE = 16000


def load_handler(settings: dict[str, Any]) -> Callable[[dict[str, Any]], Iterator[tuple[Any, int]]]:
    logging.basicConfig(level=logging.WARNING)  # Otherwise upstream sets DEBUG for all loggers.
    cosyvoice = load_model(settings["weights"], settings.get("wetext"))
    token_thread = TokenThread(cosyvoice.model)
    initial_hop_length = cosyvoice.model.token_hop_len

    def synthesize_clip(request: dict[str, Any]) -> Iterator[tuple[Any, int]]:
        # wetext changes only text that has digits, so other text is unaffected by its absence.
        if "wetext" not in settings and re.search(r"\d", request["text"]):
            raise ValueError("the text has digits. Write them as words, or set wetext.")
        voice_path = request["voice"]["file"]
        if (rate := soundfile.info(voice_path).samplerate) < MIN_REFERENCE_RATE:
            raise ValueError(f"{voice_path} is at {rate} Hz. Use a reference of 16 kHz or more.")
        instruction = f"You are a helpful assistant. {request['prompt']}".strip()
        # Streaming increases token_hop_len, and upstream does not reset it for the next clip.
        cosyvoice.model.token_hop_len = initial_hop_length
        with token_thread.propagate_errors():
            for chunk in cosyvoice.inference_instruct2(
                request["text"],
                f"{instruction}<|endofprompt|>",
                voice_path,
                stream=settings["stream"],
            ):
                token_thread.raise_if_failed()
                yield chunk["tts_speech"], cosyvoice.sample_rate

    return synthesize_clip


def load_model(weights_directory: str, wetext_directory: str | None) -> Any:
    """Load the model with the rules in `wetext_directory`, or with no text normalizer if None.

    Upstream uses the first normalizer that imports, or silently none, so the others are blocked.
    """
    blocked_modules: dict[str, Any] = dict.fromkeys(
        ["ttsfrd"] if wetext_directory else ["ttsfrd", "wetext"]
    )
    sys.modules.update(blocked_modules)
    if wetext_directory:
        wetext_module: Any = importlib.import_module("wetext.wetext")
        wetext_module.snapshot_download = lambda name: wetext_directory

    from cosyvoice.cli.cosyvoice import CosyVoice3

    cosyvoice = CosyVoice3(weights_directory)
    if wetext_directory and cosyvoice.frontend.text_frontend != "wetext":
        raise ValueError(
            f"wetext could not read its rules in {wetext_directory}. Download them again."
        )
    return cosyvoice


class TokenThread:
    """Propagates errors from the thread in which upstream generates speech tokens.

    Otherwise upstream synthesizes the tokens from before the error as if they were the whole
    sentence or, when streaming, hangs.
    """

    def __init__(self, model: Any) -> None:
        self._model, self._llm_job = model, model.llm_job
        self._job_lock = threading.Lock()
        self._error: Exception | None = None
        model.llm_job = self._run_llm_job

    def _run_llm_job(
        self, text: Any, prompt: Any, speech_tokens: Any, embedding: Any, uuid: str
    ) -> None:
        with self._job_lock:
            try:
                self._llm_job(text, prompt, speech_tokens, embedding, uuid)
            except Exception as error:
                self._error = error
                self._model.llm_end_dict[uuid] = True

    def raise_if_failed(self) -> None:
        if self._error:
            raise self._error

    @contextmanager
    def propagate_errors(self) -> Iterator[None]:
        """Wait for the thread when the context exits, and raise any error that it stored."""
        self._error = None
        try:
            yield
        finally:
            # A thread that outlived its clip would draw the next clip's random numbers.
            with self._job_lock:
                self._model.hift_cache_dict.clear()  # A failed clip leaves its tensors here.
            self.raise_if_failed()
