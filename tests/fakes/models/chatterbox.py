"""A fake Chatterbox checkout and weights."""

from tests.fakes.models import create_empty_files, write_fake_package


def install_fake(directory):
    """Write the fake into `directory`, and return the system's settings."""
    checkout, weights_directory = directory / "chatterbox", directory / "weights"
    source_directory = checkout / "src"
    write_fake_package(source_directory, "chatterbox_upstream.py", ["chatterbox.tts"])
    # Upstream's __init__ reads its installed version, which fails in a plain checkout.
    (source_directory / "chatterbox/__init__.py").write_text("raise ImportError('not installed')\n")
    create_empty_files(source_directory, "chatterbox/models/t3/t3.py")
    # The preflight requires these modules, although the fake imports none of them.
    unused_modules = (
        "torchaudio",
        "diffusers",
        "librosa",
        "perth",
        "s3tokenizer",
        "conformer",
        "omegaconf",
    )
    create_empty_files(source_directory, *(f"{name}.py" for name in unused_modules))
    create_empty_files(weights_directory, "ve.safetensors", "t3_cfg.safetensors", "tokenizer.json")
    (weights_directory / "s3gen.safetensors").write_text("flow.weight flow.bias")
    return {"engine": "chatterbox", "checkout": str(checkout), "weights": str(weights_directory)}
