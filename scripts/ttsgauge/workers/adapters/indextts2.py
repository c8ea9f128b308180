"""Run IndexTTS2's inference class from local files."""

from __future__ import annotations

import hashlib
import os
import shutil
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Callable, Iterator
from unittest.mock import patch

import torch
from indextts.infer_v2 import IndexTTS2
from indextts.utils import front
from safetensors import safe_open

SAMPLE_RATE = 22050


def load_handler(settings: dict[str, Any]) -> Callable[[dict[str, Any]], Any]:
    weights_directory = Path(settings["weights"])
    model = _load_model(weights_directory, settings["fp16"])
    _check_files_are_tracked(model.cfg, weights_directory, settings["tracked_files"])
    _check_checkpoints(model, weights_directory)

    def synthesize_clip(request: dict[str, Any]) -> Iterator[tuple[torch.Tensor, int]]:
        # Encoding a reference draws random numbers, so with the model's cache a clip would
        # depend on the clip before it.
        model.cache_spk_cond = model.cache_emo_cond = None
        chunks = model.infer(
            spk_audio_prompt=request["voice"],
            text=request["text"],
            output_path=None,
            emo_audio_prompt=request["clip"],
            emo_alpha=request["clip_weight"],
            emo_vector=request["vector"],
            stream_return=True,
        )
        # Each segment is followed by a pause. Unstreamed output omits the last pause.
        pause = None
        for segment in chunks:
            if pause is not None:
                yield pause.to(torch.int16), SAMPLE_RATE
            yield segment.to(torch.int16), SAMPLE_RATE
            pause = next(chunks)

    return synthesize_clip


def _load_model(weights_directory: Path, use_fp16: bool) -> Any:
    auxiliary_directory = weights_directory / "hf_cache"
    with _cache_text_rules():
        return IndexTTS2(
            cfg_path=str(weights_directory / "config.yaml"),
            model_dir=str(weights_directory),
            use_fp16=use_fp16,
            device="cuda:0" if torch.cuda.is_available() else "cpu",
            use_cuda_kernel=False,  # The kernel would be compiled into the checkout.
            use_qwen_emo=False,
            aux_paths={  # Without these, upstream downloads the models.
                "w2v_bert": str(auxiliary_directory / "w2v-bert-2.0"),
                "semantic_codec": str(auxiliary_directory / "semantic_codec_model.safetensors"),
                "campplus": str(auxiliary_directory / "campplus_cn_common.bin"),
                "bigvgan": str(auxiliary_directory / "bigvgan"),
            },
        )


@contextmanager
def _cache_text_rules() -> Iterator[None]:
    """Keep the text normalizer's slowly compiled rules in the user's cache, not the checkout."""
    source_digest = hashlib.sha256(Path(front.__file__).read_bytes()).hexdigest()[:12]
    cache_root = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ttsgauge")
    cached_rules = cache_root / f"indextts2-{version('WeTextProcessing')}-{source_digest}"
    with TemporaryDirectory(prefix="ttsgauge-") as temp_directory:
        rules_directory = cached_rules if cached_rules.is_dir() else Path(temp_directory)
        with patch.object(front, "__file__", str(rules_directory / "front.py")):
            yield
        if rules_directory != cached_rules:
            with suppress(OSError):  # The cache is read-only, or another job has written it.
                cache_root.mkdir(parents=True, exist_ok=True)
                with TemporaryDirectory(dir=cache_root) as staging_directory:
                    staged_rules = Path(staging_directory, "rules")
                    shutil.copytree(temp_directory, staged_rules)
                    staged_rules.rename(cached_rules)


def _check_files_are_tracked(
    config: Any, weights_directory: Path, tracked_files: list[str]
) -> None:
    """Raise ValueError if `config` names a file that is not hashed into the clips' cache keys."""
    keys = ("gpt_checkpoint", "s2mel_checkpoint", "w2v_stat", "emo_matrix", "spk_matrix")
    for name in (*(config[key] for key in keys), config["dataset"]["bpe_model"]):
        if name not in tracked_files:
            raise ValueError(
                f"{weights_directory / 'config.yaml'} names {name}, which the cache key does not "
                "hash. Use its file name from IndexTeam/IndexTTS-2, in the config and on disk."
            )


def _check_checkpoints(model: Any, weights_directory: Path) -> None:
    """Check the three networks that upstream loads with strict=False against their checkpoints."""
    path = weights_directory / model.cfg["gpt_checkpoint"]
    checkpoint = torch.load(path, map_location="meta")
    shapes = {key: tensor.shape for key, tensor in checkpoint.get("model", checkpoint).items()}
    _check_shapes(model.gpt, shapes, path)

    path = weights_directory / model.cfg["s2mel_checkpoint"]
    checkpoint = torch.load(path, map_location="meta")["net"]
    for network_name, network in model.s2mel.models.items():
        shapes = {
            _remove_prefix("module.", key): tensor.shape
            for key, tensor in checkpoint.get(network_name, {}).items()
        }
        _check_shapes(network, shapes, path)

    path = weights_directory / "hf_cache" / "w2v-bert-2.0" / "model.safetensors"
    with safe_open(str(path), framework="pt") as reader:
        keys = reader.keys()
        shapes = {
            _remove_prefix("wav2vec2_bert.", key): reader.get_slice(key).get_shape() for key in keys
        }
    _check_shapes(model.semantic_model, shapes, path, allow_extra_keys=True)


def _check_shapes(
    network: Any, shapes: dict[str, Any], path: Path, allow_extra_keys: bool = False
) -> None:
    """Raise ValueError if `shapes`, those of the checkpoint at `path`, do not match `network`."""
    mismatched_keys = [
        name
        for name, parameter in network.named_parameters()
        if name not in shapes or tuple(shapes[name]) != tuple(parameter.shape)
    ]
    unexpected_keys = (
        [] if allow_extra_keys else sorted(set(shapes).difference(network.state_dict()))
    )
    for invalid_keys, problem in (
        (mismatched_keys, "missing or of another shape"),
        (unexpected_keys, "unexpected"),
    ):
        if invalid_keys:
            raise ValueError(
                f"{path} does not match the model: {len(invalid_keys)} tensors are {problem}, such "
                f"as {invalid_keys[0]}. Download it again, with the config of the same release."
            )


def _remove_prefix(prefix: str, name: str) -> str:
    return name[len(prefix) :] if name.startswith(prefix) else name
