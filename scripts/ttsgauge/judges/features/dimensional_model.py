"""The arousal judge's network: wav2vec 2.0, mean pooling over time, and a regression head.

No class in transformers has this head, and `from_pretrained` would leave a stock head randomly
initialized, so the network is assembled here and loaded strictly.
"""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from transformers import Wav2Vec2Config, Wav2Vec2Model

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.audio import ANALYSIS_RATE, Samples
from ttsgauge.core.errors import UserError, format_error_line
from ttsgauge.core.filesystem import read_json
from ttsgauge.judges.base import Features
from ttsgauge.judges.features.batching import group_by_length
from ttsgauge.workers.torch_device import prepare_for_inference, select_device

DIMENSIONS = ("arousal", "dominance", "valence")
# From the model card: the published weights' output for one second of zeros.
SILENCE_OUTPUT = (0.5460754, 0.6062266, 0.40431657)
PUBLISHED_WIDTH_AND_DEPTH = (1024, 12)
MAX_PADDED_SECONDS = 60
_TRAINING_ONLY_KEY = "wav2vec2.masked_spec_embed"


class DimensionalModel:
    def __init__(self, weights: Weights, gpu: bool) -> None:
        self._device = select_device("The arousal model", gpu, "arousal.gpu: false")
        self._name = weights.location
        config_values = read_json(weights.get_path("config"))
        labels = [label for _, label in sorted(config_values.get("id2label", {}).items())]
        if labels != list(DIMENSIONS):
            raise UserError(
                f"{self._name} predicts {labels}, not {list(DIMENSIONS)}. "
                "Set arousal.model to audEERING's dimensional model."
            )
        # The published config has `vocab_size: null`, which transformers rejects.
        config = Wav2Vec2Config(
            **{key: value for key, value in config_values.items() if value is not None}
        )
        width = config.hidden_size
        self.has_published_shape = (width, config.num_hidden_layers) == PUBLISHED_WIDTH_AND_DEPTH
        # Group norm includes the padding in its statistics, so it needs a batch size of 1.
        self._can_pad = config.feat_extract_norm == "layer"
        self._encoder = Wav2Vec2Model(config)
        self._dense = torch.nn.Linear(width, width)
        self._output = torch.nn.Linear(width, len(DIMENSIONS))
        head = torch.nn.ModuleDict({"dense": self._dense, "out_proj": self._output})
        network = torch.nn.ModuleDict({"wav2vec2": self._encoder, "classifier": head})
        _load_checkpoint(network, weights.get_path("model"))
        prepare_for_inference(network, self._device)

    def check_silence_output(self) -> None:
        """Raise UserError unless one second of zeros gives the published model's output."""
        [output] = self.predict_dimensions([np.zeros(ANALYSIS_RATE, dtype=np.float32)])
        if not np.allclose(output, SILENCE_OUTPUT, rtol=0, atol=1e-3):
            raise UserError(
                f"{self._name} outputs {output.round(4).tolist()} for silence, but the published "
                f"model outputs {list(SILENCE_OUTPUT)}. Download it again or, if these are your "
                "own weights, set arousal.fine_tuned to true."
            )

    def predict_dimensions(self, clips: list[Samples]) -> list[Features]:
        """Return each clip's arousal, dominance and valence, independently of its batch."""
        outputs: dict[int, Features] = {}
        max_padded_length = MAX_PADDED_SECONDS * ANALYSIS_RATE if self._can_pad else 0
        for indices in group_by_length(list(map(len, clips)), max_padded_length):
            batch_outputs = self._predict_batch([clips[index] for index in indices])
            outputs.update(zip(indices, batch_outputs, strict=True))
        return [outputs[index] for index in range(len(clips))]

    @torch.inference_mode()
    def _predict_batch(self, clips: list[Samples]) -> Features:
        standardized_clips = [
            torch.from_numpy((clip - clip.mean()) / np.sqrt(clip.var() + 1e-7)) for clip in clips
        ]
        padded_batch = torch.nn.utils.rnn.pad_sequence(standardized_clips, batch_first=True).to(
            self._device
        )
        lengths = torch.tensor([len(clip) for clip in clips], device=self._device)
        mask = torch.arange(padded_batch.shape[1], device=self._device) < lengths[:, None]
        states = self._encoder(padded_batch.float(), attention_mask=mask.long()).last_hidden_state
        frame_counts = self._encoder._get_feat_extract_output_lengths(lengths).tolist()
        pooled_states = torch.stack(
            [
                clip_states[:frame_count].mean(dim=0)
                for clip_states, frame_count in zip(states, frame_counts, strict=True)
            ]
        )
        outputs: Features = self._output(self._dense(pooled_states).tanh()).double().cpu().numpy()
        return outputs


def _load_checkpoint(network: torch.nn.Module, file: Path) -> None:
    """Load `file` into `network`. Raise UserError for a tensor name or shape mismatch."""
    if file.suffix == ".safetensors":
        tensors = load_file(file)
    else:
        tensors = torch.load(file, map_location="cpu", weights_only=True)
    try:
        mismatch = network.load_state_dict(tensors, strict=False)
    except RuntimeError as error:
        raise UserError(
            f"{file} does not match its config.json: {format_error_line(error)}"
        ) from None
    for verb, keys in (("lacks", mismatch.missing_keys), ("has", mismatch.unexpected_keys)):
        if inference_keys := [key for key in keys if key != _TRAINING_ONLY_KEY]:
            raise UserError(
                f"{file} {verb} the weights {', '.join(inference_keys[:5])}, so it is not a "
                "complete model of this architecture. Download it again."
            )
