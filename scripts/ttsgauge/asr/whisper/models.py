"""The Whisper model names that a config accepts, and the source of each one's weights."""

from pathlib import Path

from ttsgauge.cache.model_weights import WeightSource
from ttsgauge.core.errors import find_closest_match

LIBRARIES = ("openai-whisper", "torch", "onnxruntime")
CPU_SETTING = "gate.gpu: false"
DEFAULT_MODELS = {"en": "small", "zh": "large-v3-turbo"}
# The defaults of gate.batch_size. With fewer clips, a fast GPU waits for its kernel launches.
CPU_BATCH_SIZE, GPU_BATCH_SIZE = 16, 128
MODEL_NAMES = (
    *(size + suffix for size in ("tiny", "base", "small", "medium") for suffix in ("", ".en")),
    *("large-v2", "large-v3", "large-v3-turbo"),
)


def get_whisper_weight_source(model: str) -> WeightSource:
    """Resolve a model name, Hugging Face repository, directory or openai-whisper checkpoint.

    Raise ValueError if `model` is none of these.
    """
    files = {"config": ["config.json"], "model": ["model.safetensors"]}
    if model in MODEL_NAMES:
        return WeightSource(f"openai/whisper-{model}", False, files)
    path = Path(model).expanduser()
    if path.is_file():
        return WeightSource.from_name(str(path.parent), {"checkpoint": [path.name]})
    if "/" not in model and not path.exists():
        raise ValueError(
            f"there is no Whisper model or directory '{model}'. "
            f"Did you mean '{find_closest_match(model, MODEL_NAMES)}'?"
        )
    return WeightSource.from_name(model, files)
