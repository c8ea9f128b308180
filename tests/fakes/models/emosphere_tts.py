"""A fake EmoSphere-TTS checkout and weights."""

from tests.fakes.models.emosphere_files import PHONE_COUNT, install_shared_files


def install_fake(directory):
    """Write the fake into `directory`, and return the system's settings."""
    modules = ["modules.tts.EmoSphere", "modules.commons.layers", "pycwt"]
    config_path = "egs/datasets/audio/esd/fs_orig.yaml"
    paths = install_shared_files(
        directory, modules, config_path, "encoder.embed_tokens.weight", PHONE_COUNT
    )
    return {"engine": "emosphere_tts", **paths}
