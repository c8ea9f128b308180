import json
from types import SimpleNamespace

import pytest

from ttsgauge.asr import recognizers
from ttsgauge.asr.config import GateConfig
from ttsgauge.asr.recognizers import RecognizerSpec
from ttsgauge.core import hashing
from ttsgauge.workers.gpu import DeviceRequest
from ttsgauge.workers.gpu_probe import NO_GPU


def create_spec(language, **gate_values):
    return RecognizerSpec.from_gate(GateConfig.from_dict(gate_values), language)


@pytest.mark.parametrize(
    ("gate_values", "expected"),
    [
        ({}, True),
        ({"gpu": False}, False),
        ({"paraformer": {"gpu": False}}, False),
        ({"gpu": False, "paraformer": {"gpu": True}}, True),
    ],
)
def test_paraformer_gpu_defaults_to_gate_gpu(gate_values, expected):
    spec = create_spec("zh", model="paraformer-zh", **gate_values)
    assert spec.uses_gpu is spec.create_device_request().gpu is expected


@pytest.mark.parametrize("model", ["tiny", "paraformer-zh"])
def test_spec_round_trips_through_json(model):
    spec = create_spec("zh", model=model, decoding="full", paraformer={"timeout": 5})
    restored_spec = RecognizerSpec.from_dict(json.loads(json.dumps(spec.to_dict())))
    assert restored_spec == spec
    assert hash(restored_spec) == hash(spec)


def test_replace_python_affects_only_paraformer():
    whisper_spec, paraformer_spec = (
        create_spec(language, model="paraformer-zh") for language in ("en", "zh")
    )
    assert whisper_spec.replace_python("env/bin/python") == whisper_spec
    assert paraformer_spec.replace_python(None) == paraformer_spec
    assert paraformer_spec.replace_python("env/bin/python").environment.python == "env/bin/python"


def test_rejects_paraformer_for_english():
    with pytest.raises(ValueError, match="paraformer-zh is for Chinese"):
        create_spec("en", model={"en": "paraformer-zh"})


def test_cache_key_changes_with_the_precision_of_the_hardware(monkeypatch):
    def compute_key(device=None, gpu=True):
        monkeypatch.setattr(recognizers, "may_have_gpu", lambda: bool(device))
        monkeypatch.setattr(DeviceRequest, "check_device", lambda _: device)
        return create_spec("en", gpu=gpu).compute_cache_key(SimpleNamespace(digest="weights"))

    int8_key, float16_key = compute_key(), compute_key("the GPU, A")
    assert float16_key not in (int8_key, compute_key(NO_GPU))
    assert compute_key("the GPU, A", gpu=False) == int8_key
    assert compute_key("the GPU, B") == float16_key


def test_cache_key_changes_with_the_library_of_the_int8_kernels(monkeypatch):
    def compute_key(version):
        monkeypatch.setattr(hashing, "_get_package_version", {"onnxruntime": version}.get)
        return create_spec("en", gpu=False).compute_cache_key(SimpleNamespace(digest="weights"))

    assert compute_key("1") != compute_key("2")


def test_only_whisper_on_a_gpu_defaults_to_large_batches(monkeypatch):
    monkeypatch.setattr(recognizers, "may_have_gpu", lambda: True)
    assert create_spec("zh").select_batch_size() == 128
    assert create_spec("zh", gpu=False).select_batch_size() == 16
    assert create_spec("zh", model="paraformer-zh").select_batch_size() == 16
    monkeypatch.setattr(recognizers, "may_have_gpu", lambda: False)
    assert create_spec("zh").select_batch_size() == 16
