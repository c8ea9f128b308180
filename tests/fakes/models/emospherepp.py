"""A fake EmoSphere++ checkout and weights."""

from tests.fakes.models import create_empty_files
from tests.fakes.models.emosphere_files import (
    PHONE_COUNT,
    create_linear_state_dict,
    install_shared_files,
)


def install_fake(directory):
    """Write the fake into `directory`, and return the system's settings."""
    import torch

    modules = ["models.tts.EmoSpherepp", "models.tts.EmoSpherepp.model"]
    modules += ["transformers", "funasr", "diffusers", "conformer"]
    config_path = "egs/egs_bases/tts/emospherepp.yaml"
    paths = install_shared_files(
        directory, modules, config_path, "encoder.emb.weight", PHONE_COUNT + 1
    )
    wavlm, emotion2vec = directory / "wavlm", directory / "emotion2vec"
    paths["speaker_encoder"] = create_empty_files(wavlm, "config.json", "preprocessor_config.json")
    torch.save(create_linear_state_dict(), wavlm / "pytorch_model.bin")
    paths["emotion_encoder"] = create_empty_files(emotion2vec, "config.yaml")
    (emotion2vec / "config.yaml").write_text("768")
    torch.save({"model": create_linear_state_dict("d2v_model.blocks.")}, emotion2vec / "model.pt")
    return {"engine": "emospherepp", **paths}
