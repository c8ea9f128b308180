import pytest
import yaml

from tests.fakes.models import build_system_settings, read_recorded_calls, write_reference
from tests.fakes.models.checkpoints import write_checkpoint
from tests.fakes.models.indextts2 import CONFIG, SHAPES, install_fake
from ttsgauge.engines.models.indextts2 import IndexTts2Engine

pytestmark = pytest.mark.slow


@pytest.fixture
def load_adapter(import_adapter, tmp_path, monkeypatch):
    """Return a function that loads the adapter with the weights in tmp_path / "IndexTTS-2"."""
    settings = build_system_settings(install_fake(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    adapter = import_adapter("indextts2", settings.checkout)
    return lambda: adapter.load_handler(IndexTts2Engine.build_adapter_settings(settings))


@pytest.mark.parametrize(("is_cache_writable", "compile_count"), [(True, 1), (False, 2)])
def test_caches_text_rules_outside_the_checkout(
    load_adapter, tmp_path, is_cache_writable, compile_count
):
    if not is_cache_writable:
        (tmp_path / "cache").touch()
    load_adapter()
    load_adapter()
    assert len(read_recorded_calls(tmp_path / "index-tts", "compile")) == compile_count
    assert not list((tmp_path / "index-tts").rglob("tagger_cache"))


def test_clip_does_not_depend_on_the_previous_clip(load_adapter, tmp_path):
    import torch

    handle_request = load_adapter()
    voice_path = write_reference(tmp_path, "voice").file
    request = {"text": "Hello.", "voice": voice_path, "clip": None, "vector": None}

    def synthesize_seeded_clip(seed):
        torch.manual_seed(seed)
        return next(handle_request(request | {"clip_weight": 1.0}))[0]

    first_samples, other_seed_samples, repeated_samples = (
        synthesize_seeded_clip(seed) for seed in (1, 2, 1)
    )
    assert torch.equal(first_samples, repeated_samples)
    assert not torch.equal(first_samples, other_seed_samples)


@pytest.mark.parametrize(
    ("file_name", "shapes", "message"),
    [
        ("gpt.pth", {"model": {"weight": SHAPES["weight"]}}, "missing.*bias"),
        ("gpt.pth", SHAPES | {"layer.24": (1,)}, "unexpected.*layer.24"),
        ("s2mel.pth", {"net": {"cfm": SHAPES}}, "2 tensors are missing"),
        (
            "s2mel.pth",
            {"net": {"cfm": SHAPES, "gpt_layer": SHAPES | {"bias": (4,)}}},
            "another shape.*bias",
        ),
        ("hf_cache/w2v-bert-2.0/model.safetensors", {"bias": SHAPES["bias"]}, "missing.*weight"),
    ],
)
def test_rejects_mismatched_checkpoints(load_adapter, tmp_path, file_name, shapes, message):
    write_checkpoint(tmp_path / "IndexTTS-2" / file_name, shapes)
    with pytest.raises(ValueError, match=f"{file_name} does not match.*{message}"):
        load_adapter()


def test_rejects_a_checkpoint_that_the_cache_key_does_not_hash(load_adapter, tmp_path):
    weights_directory = tmp_path / "IndexTTS-2"
    write_checkpoint(weights_directory / "tuned.pth", SHAPES)
    (weights_directory / "config.yaml").write_text(
        yaml.safe_dump(CONFIG | {"gpt_checkpoint": "tuned.pth"})
    )
    with pytest.raises(ValueError, match=r"names tuned\.pth"):
        load_adapter()
