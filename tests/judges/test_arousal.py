"""The arousal judge, on a tiny random model with the published architecture and key names."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from tests.fakes.toy_tts import generate_harmonic_tone
from tests.support.helpers import (
    StudyDirectory,
    create_toy_system,
    read_rows,
    write_clip,
    write_rows,
)
from ttsgauge import score_clips
from ttsgauge.cache.model_weights import resolve_weights
from ttsgauge.core.errors import UserError
from ttsgauge.judges.arousal import PUBLISHED_MODEL, ArousalJudge, ArousalSettings

pytestmark = pytest.mark.slow

ARCHITECTURE = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 64,
    "conv_dim": [16] * 7,
    "conv_bias": True,
    "feat_extract_norm": "layer",
    "do_stable_layer_norm": True,
    "initializer_range": 0.2,
}
CLIPS = [
    generate_harmonic_tone(100 + 50 * index, 0.3, index, seconds=seconds)
    for index, seconds in enumerate((0.3, 2.1, 0.75, 1.4))
]


class TinyModel(NamedTuple):
    directory: Path
    predict_reference: Callable  # the model card's inference for one clip, with the same weights

    def load_judge(self, model="", fine_tuned=False):
        source = ArousalJudge.get_weight_source(ArousalSettings(model=str(self.directory)))
        settings = ArousalSettings(model=model, fine_tuned=fine_tuned)
        return ArousalJudge(settings, resolve_weights(source))

    def predict_tone(self, pitch):
        return self.predict_reference(generate_harmonic_tone(pitch, 0.3, 0))


@pytest.fixture
def tiny_model(tmp_path):
    import torch
    from safetensors.torch import save_file
    from transformers import Wav2Vec2Config, Wav2Vec2FeatureExtractor, Wav2Vec2Model

    torch.manual_seed(2)  # With this seed, the output depends strongly on pitch.
    encoder = Wav2Vec2Model(Wav2Vec2Config(**ARCHITECTURE)).eval()
    dense, out_proj = torch.nn.Linear(32, 32), torch.nn.Linear(32, 3)
    modules = {"wav2vec2": encoder, "classifier.dense": dense, "classifier.out_proj": out_proj}
    tensors = {
        f"{prefix}.{key}".replace("parametrizations.weight.original0", "weight_g").replace(
            "parametrizations.weight.original1", "weight_v"
        ): tensor
        for prefix, module in modules.items()
        for key, tensor in module.state_dict().items()
    }
    assert "wav2vec2.encoder.pos_conv_embed.conv.weight_g" in tensors
    directory = tmp_path / "tiny-random"
    directory.mkdir()
    save_file(tensors, directory / "model.safetensors")
    config = ARCHITECTURE | {
        "architectures": ["Wav2Vec2ForSpeechClassification"],
        "model_type": "wav2vec2",
        "vocab_size": None,
        "problem_type": "regression",
        "torch_dtype": "float32",
        "gradient_checkpointing": False,
        "pooling_mode": "mean",
        "id2label": {"0": "arousal", "1": "dominance", "2": "valence"},
        "label2id": {"arousal": 0, "dominance": 1, "valence": 2},
    }
    (directory / "config.json").write_text(json.dumps(config))

    @torch.no_grad()
    def predict_reference(clip):
        inputs = Wav2Vec2FeatureExtractor()(clip, sampling_rate=16000, return_tensors="pt")
        return out_proj(dense(encoder(inputs.input_values)[0].mean(dim=1)).tanh())[0].numpy()

    return TinyModel(directory, predict_reference)


@pytest.mark.parametrize("is_pickled", [False, True])
def test_batched_outputs_match_single_clip_reference(tiny_model, is_pickled):
    import torch
    from safetensors.torch import load_file

    if is_pickled:
        path = tiny_model.directory / "model.safetensors"
        torch.save(load_file(path), path.with_name("pytorch_model.bin"))
        path.unlink()
    expected = np.array([tiny_model.predict_reference(clip) for clip in CLIPS])
    assert np.ptp(expected[:, 0]) > 0.01
    actual = np.array(tiny_model.load_judge().extract_features(CLIPS))
    assert actual == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "missing_key",
    [
        "classifier.out_proj.weight",
        "classifier.dense.bias",
        "wav2vec2.encoder.pos_conv_embed.conv.weight_g",
        "wav2vec2.encoder.layers.1.attention.k_proj.weight",
    ],
)
def test_rejects_checkpoint_with_missing_tensor(tiny_model, missing_key):
    from safetensors.torch import load_file, save_file

    path = tiny_model.directory / "model.safetensors"
    tensors = {key: tensor.clone() for key, tensor in load_file(path).items() if key != missing_key}
    save_file(tensors, path)
    with pytest.raises(UserError, match="lacks the weights"):
        tiny_model.load_judge()


def test_checks_silence_output_of_published_name_or_shape(tiny_model, monkeypatch):
    from ttsgauge.judges.features import dimensional_model

    with pytest.raises(UserError, match=r"for silence.*0\.5460754"):
        tiny_model.load_judge(model=PUBLISHED_MODEL)
    monkeypatch.setattr(dimensional_model, "PUBLISHED_WIDTH_AND_DEPTH", (32, 2))
    with pytest.raises(UserError, match="for silence"):
        tiny_model.load_judge()
    assert tiny_model.load_judge(fine_tuned=True).extract_features(CLIPS[:1])[0].shape == (3,)
    silence_output = tiny_model.predict_reference(np.zeros(16000, np.float32))
    monkeypatch.setattr(dimensional_model, "SILENCE_OUTPUT", silence_output)
    assert tiny_model.load_judge().extract_features(CLIPS[:1])[0].shape == (3,)


def score_tones(tiny_model):
    """Score a weak tone at 170 Hz and a strong one at 220 Hz, for anger and for sadness."""
    clips = pd.DataFrame(
        {"system": "s", "emotion": emotion, "tier": tier}
        | {"audio": (generate_harmonic_tone(pitch, 0.3, 0), 16000)}
        for emotion in ("angry", "sad")
        for tier, pitch in (("weak", 170), ("strong", 220))
    )
    return score_clips(clips, judges=["arousal"], asr=None, arousal_model=tiny_model.directory)


def test_uses_default_directions_without_corpus(tiny_model):
    weak_arousal, strong_arousal = (tiny_model.predict_tone(pitch)[0] for pitch in (170, 220))
    assert abs(strong_arousal - weak_arousal) > 0.05
    values = score_tones(tiny_model).summary.set_index(["emotion", "metric"])["value"]
    assert values["angry", "weak_lt_strong"] == (strong_arousal > weak_arousal)
    assert values["sad", "weak_lt_strong"] == (strong_arousal < weak_arousal)
    assert np.isnan(values["all", "span"])


def test_api_reloads_replaced_weights_and_preserves_torch_state(tiny_model):
    import torch
    from safetensors.torch import load_file, save_file

    def get_torch_state():
        rng_state = torch.get_rng_state().tolist()
        return rng_state, torch.get_num_threads(), torch.backends.cudnn.allow_tf32

    torch.backends.cudnn.allow_tf32 = True
    initial_state = get_torch_state()
    scores = score_tones(tiny_model).clips["arousal"]
    assert get_torch_state() == initial_state
    with torch.autocast("cpu"):
        assert score_tones(tiny_model).clips["arousal"].equals(scores)

    path = tiny_model.directory / "model.safetensors"
    tensors = {key: tensor.clone() for key, tensor in load_file(path).items()}
    tensors["classifier.out_proj.bias"] += 1
    save_file(tensors, path)
    assert list(score_tones(tiny_model).clips["arousal"]) == pytest.approx(scores + 1, abs=1e-5)


def test_study_takes_directions_and_anchors_from_corpus(tmp_path, tiny_model):
    rows = [
        {
            "file": write_clip(tmp_path / f"{emotion}{seed}.wav", pitch, seed=seed),
            "emotion": emotion,
        }
        for emotion, pitch in (("neutral", 170), ("sad", 220), ("angry", 220))
        for seed in range(16)
    ]
    study = StudyDirectory(
        tmp_path,
        emotions=["angry", "sad"],
        judges=["arousal"],
        arousal={"model": tiny_model.directory.name},
        systems={"toy": create_toy_system("toy")},
        corpus={"type": "table", "path": str(write_rows(tmp_path / "corpus.csv", rows))},
    )
    study.run_snakemake("results/eit_table.md")
    values = {
        (row["emotion"], row["metric"]): row["value"]
        for row in read_rows(study.results / "eit_summary.csv")
        if row["judge"] == "arousal"
    }
    assert values["angry", "weak_lt_strong"] == values["sad", "weak_lt_strong"] == "1.0"
    assert float(values["all", "span"]) == pytest.approx(1, abs=0.25)
    assert "| toy | all |" in study.read_table().partition("## Distance from neutral")[2]
    # The weak tier has the neutral clips' pitch.
    distances = {row["tier"]: float(row["vad_distance"]) for row in study.read_clips()}
    expected = np.linalg.norm(tiny_model.predict_tone(220) - tiny_model.predict_tone(170))
    assert distances["strong"] == pytest.approx(expected, rel=0.3)
    assert distances["weak"] < expected / 2
