import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import yaml

from tests.fakes.models import read_recorded_calls
from tests.fakes.models.paraformer import create_state_dict, install_fake
from ttsgauge.asr.paraformer import FILES

pytestmark = pytest.mark.slow


@pytest.fixture
def model_directory(tmp_path):
    return Path(install_fake(tmp_path)["model"])


@pytest.fixture
def load_adapter(import_adapter, model_directory, tmp_path, monkeypatch):
    import torch

    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    adapter = import_adapter("paraformer", tmp_path / "site")
    paths = {role: str(model_directory / name) for role, [name] in FILES.items()}
    return lambda: adapter.load_handler(paths | {"gpu": True})


def update_config(model_directory, **entries):
    path = model_directory / "config.yaml"
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | entries))


def test_passes_only_the_architecture_and_disables_dither(model_directory, load_adapter, tmp_path):
    import torch

    extra_entries = {
        "trust_remote_code": True,
        "vad_model": "fsmn-vad",
        "hotword": "你好",
        "fp16": True,
    }
    update_config(model_directory, **extra_entries, frontend_conf={"lfr_m": 7, "dither": 1.0})
    load_adapter()
    [arguments] = read_recorded_calls(tmp_path / "site", "AutoModel")
    assert not extra_entries.keys() & arguments.keys()
    cmvn_path = str(model_directory / "am.mvn")
    assert arguments["frontend_conf"] == {"lfr_m": 7, "dither": 0, "cmvn_file": cmvn_path}
    assert not torch.backends.cudnn.allow_tf32


def test_loads_a_training_checkpoint(model_directory, load_adapter, tmp_path):
    import torch

    state_dict = {f"module.{key}": tensor + 5 for key, tensor in create_state_dict().items()}
    torch.save({"epoch": 3, "state_dict": state_dict}, model_directory / "model.pt")
    np.save(tmp_path / "clip.npy", np.full(4000, 0.1, dtype=np.float32))
    load_adapter()({"samples": str(tmp_path / "clip.npy")})
    assert read_recorded_calls(tmp_path / "site", "generate")[0]["weights"] == [5, 6, 7]


@pytest.mark.parametrize(
    ("key", "size", "message"),
    [
        ("predictor.bias", None, "1 missing, such as predictor.bias"),
        ("encoder.second.weight", 2, "1 unexpected, such as encoder.second.weight"),
        ("encoder.bias", 5, "1 of another shape, such as encoder.bias"),
    ],
)
def test_rejects_mismatched_tensors(model_directory, load_adapter, key, size, message):
    import torch

    state_dict = create_state_dict()
    if size is None:
        del state_dict[key]
    else:
        state_dict[key] = torch.ones(size)
    torch.save(state_dict, model_directory / "model.pt")
    with pytest.raises(ValueError, match=message):
        load_adapter()


def test_rejects_pickled_objects(model_directory, load_adapter):
    import torch

    torch.save(create_state_dict() | {"note": Fraction(1, 2)}, model_directory / "model.pt")
    with pytest.raises(ValueError, match="non-tensor objects"):
        load_adapter()


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        ("model.pt", "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (
            "tokens.json",
            json.dumps(["<blank>", "<unk>"]),
            "2 of another shape, such as decoder.bias",
        ),
        (
            "config.yaml",
            "model: ParaformerStreaming\n",
            "model to ParaformerStreaming, not Paraformer",
        ),
        ("config.yaml", "", "model to None, not Paraformer"),
    ],
)
def test_rejects_invalid_model_files(model_directory, load_adapter, file_name, content, message):
    (model_directory / file_name).write_text(content)
    with pytest.raises(ValueError, match=message):
        load_adapter()
