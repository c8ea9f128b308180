"""Convert the gate's Whisper weights for faster-whisper, so that both have the same."""

from pathlib import Path

from ttsgauge.cache.model_weights import Weights


def convert_weights(weights: Weights, directory: Path, quantization: str) -> Path:
    """Return the model's subdirectory of `directory`, and write it unless it is complete."""
    from ctranslate2.converters import TransformersConverter

    model_directory = directory.absolute() / f"{Path(weights.location).name}-{quantization}"
    extra_files = ["preprocessor_config.json", "tokenizer.json"]  # They are written last.
    if not all((model_directory / name).exists() for name in extra_files):
        converter = TransformersConverter(weights.location, copy_files=extra_files)
        converter.convert(str(model_directory), quantization=quantization)
    return model_directory
