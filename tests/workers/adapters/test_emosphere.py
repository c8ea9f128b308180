import sys
from types import ModuleType

import pytest

from tests.fakes.models import build_system_settings, emospherepp
from tests.fakes.models.checkpoints import write_checkpoint
from ttsgauge.engines.models.emosphere import EmoSpherePPEngine

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:Environment variable TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"),
]

CHECKPOINT = "weights/model_ckpt_steps_100.ckpt"


@pytest.fixture
def load_adapter(import_adapter, tmp_path, monkeypatch):
    settings = build_system_settings(emospherepp.install_fake(tmp_path))
    adapter = import_adapter("emosphere", settings.checkout)
    monkeypatch.chdir(settings.checkout)
    # The adapter sets these too. Setting them here makes monkeypatch restore them after the test.
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    for name in adapter.TRAINING_MODULES:
        monkeypatch.setitem(sys.modules, name, ModuleType(name))
    return lambda: adapter.load_handler(EmoSpherePPEngine.build_adapter_settings(settings))


@pytest.mark.parametrize(
    ("file_name", "shapes", "message"),
    [
        (
            CHECKPOINT,
            {"state_dict": {"model": {"encoder.emb.weight": (33, 1)}}},
            "33 phone .*esd_text_emo.* need 31",
        ),
        (
            CHECKPOINT,
            {"state_dict": {"model": {"encoder.emb.weight": (31, 1)}}},
            "100.ckpt .*emo_VAD_inten_proj",
        ),
        ("vocoder/generator.ckpt", {"weight": (1, 1)}, "vocoder .*bias"),
        ("wavlm/pytorch_model.bin", {"weight": (1, 1)}, "wavlm .*no weights for bias"),
        (
            "emotion2vec/model.pt",
            {"model": {"proj.weight": (1, 1), "proj.bias": (1,)}},
            "no weights for blocks.weight",
        ),
    ],
)
def test_rejects_mismatched_checkpoints(load_adapter, tmp_path, file_name, shapes, message):
    write_checkpoint(tmp_path / file_name, shapes)
    with pytest.raises(ValueError, match=message):
        load_adapter()


@pytest.mark.parametrize(
    ("file_name", "content", "message"),
    [
        (CHECKPOINT, "<html>", "100.ckpt .*is damaged"),
        ("weights/phone_set.json", "[", "phone_set.json .*is damaged"),
        ("emotion2vec/config.yaml", "1024", "Use emotion2vec_plus_base"),
    ],
)
def test_rejects_invalid_model_files(load_adapter, tmp_path, file_name, content, message):
    (tmp_path / file_name).write_text(content)
    with pytest.raises(ValueError, match=message):
        load_adapter()
