"""Synthesize with a TTS class of the installed X-Talk."""

from __future__ import annotations

import io
import wave
from pathlib import Path
from typing import Any, Callable

_DEFAULT_SAMPLE_RATE = 48000


def load_handler(settings: dict[str, Any]) -> Callable[[dict[str, Any]], Any]:
    import soundfile
    from xtalk.api import Xtalk
    from xtalk.model_loader import init_registered_model

    # In later revisions the registry is private, and the argument is None.
    registry = getattr(Xtalk, "MODEL_REGISTRY", None)
    model = init_registered_model(slot="tts", model_config=settings["tts"], registry=registry)

    def synthesize_clip(request: dict[str, Any]) -> None:
        # Several classes resample to a rate in a private attribute.
        rate = getattr(model, "sample_rate", None) or getattr(model, "_sample_rate", None)
        audio = bytes(model.synthesize(request["text"]))
        try:
            soundfile.info(io.BytesIO(audio))
        except RuntimeError:
            with wave.open(request["output"], "wb") as file:
                file.setparams((1, 2, int(rate or _DEFAULT_SAMPLE_RATE), 0, "NONE", ""))
                file.writeframes(audio)
        else:
            Path(request["output"]).write_bytes(audio)

    return synthesize_clip
