"""Paraformer-zh, run by funasr in a worker process. Decoding is greedy, with no text prompt."""

import tempfile
from pathlib import Path

import numpy as np

from ttsgauge.asr.config import ParaformerConfig
from ttsgauge.cache.model_weights import Weights, WeightSource
from ttsgauge.core.audio import ANALYSIS_RATE, Samples
from ttsgauge.core.errors import ClipError, EngineUnavailableError, UserError, format_error_line
from ttsgauge.core.logging import get_logger
from ttsgauge.workers.adapters.cuda_errors import is_cuda_error
from ttsgauge.workers.client import Worker
from ttsgauge.workers.environment import Environment
from ttsgauge.workers.gpu import DeviceRequest, UnusableGpuError

logger = get_logger(__name__)

ADAPTER = "paraformer"
LIBRARIES = ("funasr", "torch", "torchaudio")  # in the worker's environment
SEACO_MODEL = "iic/speech_seaco_paraformer_large_asr_nat-zh-cn-16k-common-vocab8404-pytorch"
FILES = {
    "config": ["config.yaml"],
    "tokens": ["tokens.json"],
    "cmvn": ["am.mvn"],
    "model": ["model.pt"],
}
CPU_SETTING = "gate.paraformer.gpu: false"
MAX_RESTARTS = 2


def get_weight_source(model: str) -> WeightSource:
    """Resolve a Hugging Face name or a directory. Raise ValueError for any other `model`."""
    if not Path(model).expanduser().is_dir():
        if model in ("paraformer", "paraformer-zh"):
            raise ValueError(
                f"'{model}' is funasr's alias for one model on Hugging Face and another on "
                f"ModelScope. Specify {ParaformerConfig().model}, or a directory that contains "
                f"ModelScope's {SEACO_MODEL}."
            )
        if model.startswith(("iic/", "damo/")):
            raise ValueError(
                f"'{model}' is a ModelScope name. Download it with `modelscope download "
                f"{model} --local-dir DIR`, and set gate.paraformer.model to DIR."
            )
    return WeightSource.from_name(model, FILES)


def get_environment(config: ParaformerConfig) -> Environment:
    return Environment(config.python, ADAPTER, LIBRARIES)


def create_device_request(config: ParaformerConfig, gpu: bool) -> DeviceRequest:
    python = get_environment(config).find_interpreter()
    return DeviceRequest("Paraformer", gpu, python, CPU_SETTING)


class ParaformerRecognizer:
    """A Paraformer model in a worker process, which transcribes mono 16 kHz clips."""

    def __init__(self, weights: Weights, config: ParaformerConfig, gpu: bool = True) -> None:
        """Start the worker and load the model, or raise UserError."""
        paths = {role: str(weights.get_path(role).absolute()) for role in FILES}
        self._location, self._timeout = weights.location, config.timeout
        self._restart_count = 0
        try:
            create_device_request(config, gpu).log_device()
            self._worker = Worker(
                ADAPTER,
                paths | {"gpu": gpu},
                get_environment(config),
                Path.cwd(),
                config.load_timeout,
            )
        except (EngineUnavailableError, OSError, ValueError) as error:
            _raise_if_cuda_error(error)
            raise UserError(
                f"Paraformer cannot start with {self._location} ({format_error_line(error)}). "
                "Check those files, and model, python and load_timeout under gate.paraformer."
            ) from None

    def transcribe_clips(self, clips: list[Samples]) -> list[str]:
        """Return each clip's transcript. Raise UserError if the model fails on any clip."""
        with tempfile.TemporaryDirectory(prefix="ttsgauge-") as temp_directory:
            samples_path = Path(temp_directory, "clip.npy")
            return [self._transcribe_clip(clip, samples_path) for clip in clips]

    def close(self) -> None:
        self._worker.close()

    def _transcribe_clip(self, clip: Samples, samples_path: Path) -> str:
        np.save(samples_path, clip)
        try:
            return self._request_transcript(samples_path)
        except ClipError as error:
            # An empty transcript would count the recognizer's failure against the TTS system.
            self.close()
            _raise_if_cuda_error(error)
            raise UserError(
                f"Paraformer ({self._location}) failed on a clip of "
                f"{len(clip) / ANALYSIS_RATE:.1f} s ({format_error_line(error)}). Check the "
                "model's files, the free memory and gate.paraformer.timeout, then run again."
            ) from None

    def _request_transcript(self, samples_path: Path) -> str:
        """Call the worker, which is restarted at most MAX_RESTARTS times over all clips."""
        while True:
            try:
                reply = self._worker.call_adapter({"samples": str(samples_path)}, self._timeout)
            except EngineUnavailableError as error:
                if self._restart_count == MAX_RESTARTS:
                    raise
                self._restart_count += 1
                logger.warning("Restarting Paraformer: %s", format_error_line(error))
            else:
                return str(reply["text"])


def _raise_if_cuda_error(error: Exception) -> None:
    if is_cuda_error(error):
        problem = f"{format_error_line(error).rstrip('.')}. Check nvidia-smi for free GPU memory."
        raise UnusableGpuError("Paraformer", problem, CPU_SETTING) from None
