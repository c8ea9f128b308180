"""A speaker encoder that transformers loads as an x-vector model, such as WavLM's."""

import math

import numpy as np
import torch
from transformers import AutoFeatureExtractor, AutoModelForAudioXVector
from transformers.utils.logging import set_tqdm_hook

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.audio import ANALYSIS_RATE, Samples
from ttsgauge.core.errors import UserError, format_error_line
from ttsgauge.workers.torch_device import prepare_for_inference

# The published TDNN layers and their standard deviation need 0.33 s. Shorter speech is repeated.
_MIN_SAMPLES = ANALYSIS_RATE // 2
# The memory of self-attention is quadratic in the duration, so longer speech is split.
_MAX_SAMPLES = 20 * ANALYSIS_RATE
_TRAINING_ONLY_KEYS = ("masked_spec_embed", "objective.", "classifier.")
_REMEDY = (
    "Set quality.speaker_model to an x-vector model of transformers for 16 kHz audio, "
    "such as microsoft/wavlm-base-plus-sv."
)


class XVectorEncoder:
    def __init__(self, weights: Weights, device: str) -> None:
        """Load `weights`. Raise UserError unless they are a complete x-vector model."""
        paths = {role: weights.get_path(role) for role in weights.paths}
        options = {"local_files_only": True, "trust_remote_code": False}
        # A progress bar would reach the job's log, and the stderr of the API's caller.
        previous_hook = set_tqdm_hook(
            lambda create_bar, args, kwargs: create_bar(*args, **kwargs | {"disable": True})
        )
        try:
            self._preprocessor = AutoFeatureExtractor.from_pretrained(
                paths["preprocessor"].parent, **options
            )
            self._model, loading_info = AutoModelForAudioXVector.from_pretrained(
                paths["model"].parent, dtype=torch.float32, output_loading_info=True, **options
            )
        except Exception as error:  # transformers has no common base class for its errors.
            raise UserError(
                f"Cannot load {weights.location} ({format_error_line(error)}). {_REMEDY}"
            ) from None
        finally:
            set_tqdm_hook(previous_hook)
        # transformers initializes missing weights randomly, as for a model without this head.
        missing_keys = [
            key
            for key in sorted(loading_info["missing_keys"])
            if not any(name in key for name in _TRAINING_ONLY_KEYS)
        ]
        if missing_keys:
            raise UserError(
                f"{weights.location} lacks the weights {', '.join(missing_keys[:3])}. {_REMEDY}"
            )
        if (rate := self._preprocessor.sampling_rate) != ANALYSIS_RATE:
            raise UserError(f"{weights.location} takes audio at {rate} Hz. {_REMEDY}")
        self._device = device
        prepare_for_inference(self._model, device)

    @torch.inference_mode()
    def embed_speech(self, speech: Samples) -> Samples:
        """Return the mean of the unit-length embeddings of equal segments of at most 20 s."""
        speech = np.resize(speech, max(len(speech), _MIN_SAMPLES))
        embeddings = []
        for segment in np.array_split(speech, math.ceil(len(speech) / _MAX_SAMPLES)):
            inputs = self._preprocessor(
                segment,
                sampling_rate=ANALYSIS_RATE,
                return_attention_mask=False,
                return_tensors="pt",
            )
            embeddings.append(self._model(**inputs.to(self._device)).embeddings)
        return torch.nn.functional.normalize(torch.cat(embeddings)).mean(dim=0).cpu().numpy()
