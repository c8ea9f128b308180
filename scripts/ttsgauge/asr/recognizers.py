"""Select the recognizer that the gate's config specifies for a language, and load it."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ttsgauge.asr import paraformer
from ttsgauge.asr.config import PARAFORMER, GateConfig, ParaformerConfig
from ttsgauge.asr.hypothesis import FULL_PASS, QUICK_PASS, Hypothesis
from ttsgauge.asr.whisper import models as whisper
from ttsgauge.cache.model_weights import Weights, WeightSource
from ttsgauge.cache.source_hash import compute_code_digest, compute_source_digest
from ttsgauge.core.audio import Samples
from ttsgauge.core.hashing import compute_digest, get_package_versions
from ttsgauge.workers.client import list_adapter_files
from ttsgauge.workers.environment import Environment
from ttsgauge.workers.gpu import DeviceRequest, may_have_gpu
from ttsgauge.workers.gpu_probe import NO_GPU

# Transcribes a batch of mono 16 kHz clips. Their expected texts may only make that faster.
type DecodingPass = Callable[[list[Samples], list[str]], list[Hypothesis]]


@dataclass(frozen=True)
class RecognizerSpec:
    """A hashable description of one language's recognizer, which holds no loaded model."""

    language: str
    model: str
    paraformer: ParaformerConfig | None = None  # None for Whisper
    is_fast: bool = False  # whether a quick pass precedes the full pass
    uses_gpu: bool = True

    @classmethod
    def from_gate(cls, gate: GateConfig, language: str) -> RecognizerSpec:
        """Select the recognizer for `language`. Raise ValueError if its model lacks `language`."""
        model = gate.get_model(language)
        if model.lower() != PARAFORMER:
            return cls(language, model, is_fast=gate.decoding == "fast", uses_gpu=gate.gpu)
        if language != "zh":
            raise ValueError(
                f"{PARAFORMER} is for Chinese. Set gate.model.{language} to a Whisper model."
            )
        uses_gpu = gate.gpu if gate.paraformer.gpu is None else gate.paraformer.gpu
        return cls(language, PARAFORMER, gate.paraformer, uses_gpu=uses_gpu)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> RecognizerSpec:
        config = ParaformerConfig.from_dict(values["paraformer"]) if values["paraformer"] else None
        return cls(**{**values, "paraformer": config})

    def to_dict(self) -> dict[str, Any]:
        """Return a JSON-serializable dict, which a rule can pass to its job."""
        return vars(self) | {"paraformer": self.paraformer.to_dict() if self.paraformer else None}

    def replace_python(self, python: str | None) -> RecognizerSpec:
        """Return a copy whose worker runs under `python`. Whisper has no worker, and ignores it."""
        if not (self.paraformer and python):
            return self
        return replace(self, paraformer=self.paraformer.replace_fields(python=python))

    @property
    def title(self) -> str:
        if self.paraformer:
            return f"Paraformer ({self.paraformer.model})"
        return f"Whisper {self.model}"

    @property
    def config_keys(self) -> list[str]:
        """The key path of this recognizer's settings in the config."""
        return ["gate", "paraformer" if self.paraformer else "model"]

    @property
    def weights(self) -> WeightSource:
        if self.paraformer:
            return paraformer.get_weight_source(self.paraformer.model)
        return whisper.get_whisper_weight_source(self.model)

    @property
    def environment(self) -> Environment | None:
        """The worker's environment, or None if the model runs in this process."""
        return paraformer.get_environment(self.paraformer) if self.paraformer else None

    def create_device_request(self) -> DeviceRequest:
        if self.paraformer:
            return paraformer.create_device_request(self.paraformer, self.uses_gpu)
        return DeviceRequest("Whisper", self.uses_gpu, Path(sys.executable), whisper.CPU_SETTING)

    def select_batch_size(self) -> int:
        """Return the default of gate.batch_size."""
        is_whisper_on_gpu = not self.paraformer and self.uses_gpu and may_have_gpu()
        return whisper.GPU_BATCH_SIZE if is_whisper_on_gpu else whisper.CPU_BATCH_SIZE

    def compute_fingerprint(self) -> str:
        """Hash the worker's environment and code, which a step's source digest does not cover."""
        if not (environment := self.environment):
            return compute_digest(None)
        return compute_digest([environment.compute_fingerprint(), *_hash_worker_code()])

    def compute_cache_key(self, weights: Weights) -> str:
        """Hash the weights, code, package versions and hardware that determine the output."""
        if environment := self.environment:
            client_digest = compute_source_digest(paraformer.__name__, within="ttsgauge.asr")
            versions = environment.get_versions(paraformer.LIBRARIES)
            return compute_digest(weights.digest, [client_digest, *_hash_worker_code()], versions)
        code_digests = [compute_source_digest("ttsgauge.asr.whisper.recognizer")]
        versions = get_package_versions(whisper.LIBRARIES)
        hardware = self._detect_hardware()
        return compute_digest(self.language, weights.digest, code_digests, versions, hardware)

    def _detect_hardware(self) -> str:
        """Name what selects Whisper's precision. A cached run must not pay for importing torch."""
        if not (self.uses_gpu and may_have_gpu()):
            return "CPU"
        if replace(self.create_device_request(), python=None).check_device() != NO_GPU:
            return "NVIDIA GPU"
        return "GPU driver"  # of ROCm, or of NVIDIA without a card

    @contextmanager
    def load_passes(self, weights: Weights) -> Iterator[dict[str, DecodingPass]]:
        """Load the model, and yield its passes by name. Paraformer has only FULL_PASS.

        The model stays loaded until the context exits. Raise UserError if it cannot be loaded.
        """
        if self.paraformer:
            recognizer = paraformer.ParaformerRecognizer(weights, self.paraformer, self.uses_gpu)

            def transcribe_full(clips: list[Samples], _texts: list[str]) -> list[Hypothesis]:
                return [Hypothesis(text) for text in recognizer.transcribe_clips(clips)]

            with closing(recognizer):
                yield {FULL_PASS: transcribe_full}
        else:
            from ttsgauge.asr.whisper.recognizer import WhisperRecognizer

            model = WhisperRecognizer(weights, self.language, self.uses_gpu)
            yield {QUICK_PASS: model.transcribe_quick, FULL_PASS: model.transcribe_full}


def _hash_worker_code() -> list[str]:
    return [compute_code_digest(path) for path in list_adapter_files(paraformer.ADAPTER)]
