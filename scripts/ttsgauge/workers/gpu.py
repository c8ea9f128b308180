"""Select a job's GPU, check a model's environment against it, and report the model's device."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ttsgauge.core.credentials import redact_secrets
from ttsgauge.core.errors import UserError
from ttsgauge.core.logging import get_logger
from ttsgauge.workers import gpu_probe

logger = get_logger(__name__)

PROBE_TIMEOUT_SECONDS = 300
CPU_BY_SETTING = "the CPU (gpu: false)"
_ROCM_DEVICE = Path("/dev/kfd")
_UNSUPPORTED_GPU_ERROR = re.compile(
    "no kernel image is available|NVIDIA driver on your system is too old"
    "|CUDA driver version is insufficient|PTX was compiled with an unsupported toolchain"
)


class UnusableGpuError(UserError):
    """Ends the job, so that the model neither falls back to the CPU nor has its clips fail."""

    def __init__(self, title: str, problem: object, cpu_setting: str | None) -> None:
        setting_hint = f"set {cpu_setting}, or " if cpu_setting else ""
        super().__init__(
            f"{title}: {problem} To use the CPU instead, {setting_hint}run with "
            "CUDA_VISIBLE_DEVICES empty, which applies to every model."
        )


@dataclass(frozen=True)
class DeviceRequest:
    """A model that a job is going to load."""

    title: str
    gpu: bool
    # The interpreter whose torch it may use. With None, only the driver is checked.
    python: Path | None
    cpu_setting: str | None  # how the config selects the CPU, such as "gate.gpu: false"
    # User code selects its own device, so only the device that is available to it is known.
    is_user_code: bool = False
    variables: dict[str, str] = field(default_factory=dict)  # added to its process's environment

    def check_device(self) -> str:
        """Describe the model's device, or raise UnusableGpuError."""
        if not self.gpu:
            return CPU_BY_SETTING
        if not may_have_gpu():
            return gpu_probe.NO_GPU
        variables = get_gpu_variables(True) | self.variables
        reply = _run_probe(self.python, tuple(variables.items()))
        if "error" in reply:
            location = f"in {self.python}, " if self.python else ""
            raise UnusableGpuError(self.title, location + reply["error"], self.cpu_setting)
        return reply["device"]

    def log_device(self) -> None:
        """Log the result of `check_device`, or raise UnusableGpuError."""
        verb_phrase = "is given" if self.is_user_code else "runs on"
        logger.info("%s %s %s", self.title, verb_phrase, self.check_device())


def get_gpu_variables(uses_gpu: bool) -> dict[str, str]:
    """Return the environment variables that expose only the first visible GPU, or none."""
    visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible_devices is not None:
        return {"CUDA_VISIBLE_DEVICES": visible_devices.split(",")[0] if uses_gpu else ""}
    device_order = os.environ.get("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # as nvidia-smi numbers them
    return {"CUDA_VISIBLE_DEVICES": "0" if uses_gpu else "", "CUDA_DEVICE_ORDER": device_order}


def may_have_gpu() -> bool:
    """Return False if no GPU can be visible. It neither imports torch nor initializes CUDA."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return False
    return bool(gpu_probe.load_driver()) or _ROCM_DEVICE.exists()


def raise_if_gpu_unsupported(message: str) -> None:
    """Raise for a model's error that the probe cannot detect, such as a compiled extension's."""
    if _UNSUPPORTED_GPU_ERROR.search(message):
        problem = f"{message.rstrip('.')}. Install builds that support this GPU and driver."
        raise UnusableGpuError("The model cannot use the GPU", problem, "gpu: false")


@cache
def _run_probe(python: Path | None, variables: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """Return the `device` or the `error`, which is cached too, so that a timeout occurs once.

    The probe is a child process, which holds no GPU memory afterwards and can be timed out.
    """
    try:
        process = subprocess.Popen(
            [python or sys.executable, gpu_probe.__file__, json.dumps(bool(python))],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | dict(variables),
            errors="replace",
        )
    except OSError as error:
        return {"error": f"the GPU check did not start ({error.strerror}). Check the interpreter."}
    try:
        lines = process.communicate(timeout=PROBE_TIMEOUT_SECONDS)[0].strip().splitlines()
    except subprocess.TimeoutExpired:
        return {
            "error": f"the GPU check timed out after {PROBE_TIMEOUT_SECONDS} s. Check that "
            "nvidia-smi responds, and run again."
        }
    finally:
        process.kill()
        # A process that is blocked inside the driver cannot be killed.
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
    for line in lines:
        if line.startswith('{"ttsgauge"'):
            reply: dict[str, str] = json.loads(line)["ttsgauge"]
            return reply
    return {
        "error": f"the GPU check exited with status {process.returncode} "
        f"({redact_secrets(''.join(lines[-1:]))}). Check nvidia-smi and the environment's torch."
    }
