"""A fake VALL-E X checkout and weights."""

from tests.fakes.models import create_empty_files, write_fake_package
from ttsgauge.engines.models.vallex import VallexEngine


def install_fake(directory):
    """Write the fake into `directory`, and return the system's settings."""
    import torch

    checkout = directory / "VALL-E-X"
    modules = ["utils.generation", "utils.prompt_making", "vocos.pretrained"]
    write_fake_package(checkout, "vallex_upstream.py", modules)
    create_empty_files(
        checkout, "macros.py", "data/tokenizer.py", "models/vallex.py", "modules/embedding.py"
    )
    create_empty_files(checkout, "utils/g2p/cleaners.py", "utils/g2p/bpe_69.json")
    # The preflight requires these modules, although the fake imports none of them.
    unused_modules = set(VallexEngine.modules) - {"torch", "soundfile", "vocos"}
    create_empty_files(checkout, *(f"{name}.py" for name in unused_modules))
    for name in ("codec.th", "vocos/config.yaml", "vocos/pytorch_model.bin"):
        create_empty_files(directory, name)
        (directory / name).write_text(name)
    torch.save({"model": "model.pt", "exp_dir": directory}, directory / "model.pt")
    paths = {"checkout": "VALL-E-X", "weights": "model.pt", "codec": "codec.th", "vocoder": "vocos"}
    return {"engine": "vallex"} | {key: str(directory / name) for key, name in paths.items()}
