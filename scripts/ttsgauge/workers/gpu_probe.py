"""Find the device that an environment's torch uses, and verify that it can compute there.

It runs in the model's own environment, on Python 3.8 or newer, or is imported in ttsgauge's.
"""

from __future__ import annotations

import ctypes
import importlib
import json
import sys
from typing import Any

DRIVER_LIBRARY = "libcuda.so.1"
NO_GPU = "the CPU (no GPU is visible)"
# CUDA_ERROR_STUB_LIBRARY and CUDA_ERROR_NO_DEVICE, as on a login node that has the libraries only.
_NO_DEVICE_RESULTS = (34, 100)


class GpuError(Exception):
    """A GPU is visible, but the environment cannot use it."""


def load_driver() -> ctypes.CDLL | None:
    """Return NVIDIA's driver library, uninitialized, or None if it is not installed."""
    try:
        return ctypes.CDLL(DRIVER_LIBRARY)
    except OSError:
        return None


def find_gpu() -> str | None:
    """Describe the first visible NVIDIA GPU, as its driver reports it.

    torch cannot report this: `is_available` is False both without a GPU and with too old a driver.
    """
    driver = load_driver()
    if not driver:
        return None
    result = driver.cuInit(0)
    if result in _NO_DEVICE_RESULTS:
        return None
    device, major, minor, version = (ctypes.c_int() for _ in range(4))
    name = ctypes.create_string_buffer(256)
    result = (
        result
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetName(name, len(name), device)
        # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR
        or driver.cuDeviceGetAttribute(ctypes.byref(major), 75, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), 76, device)
        or driver.cuDriverGetVersion(ctypes.byref(version))
    )
    if result:
        raise GpuError(
            f"the NVIDIA driver fails with CUDA error {result}. Check nvidia-smi; a driver that "
            "was upgraded needs a reboot."
        )
    cuda_version = f"{version.value // 1000}.{version.value % 1000 // 10}"
    return f"{name.value.decode()} (sm_{major.value}{minor.value}, driver for CUDA {cuda_version})"


def check_torch_device(torch: Any) -> str:
    """Describe the device that `torch` selects. Raise GpuError if it cannot use a visible GPU."""
    if not (torch.version.cuda or torch.version.hip):
        return f"the CPU (torch {torch.__version__} is built without GPU support)"
    gpu_description = None if torch.version.hip else find_gpu()
    if not gpu_description and not torch.cuda.is_available():
        return NO_GPU
    try:
        # The list of architectures is not decisive, since kernels can also be compiled from PTX.
        # These run a kernel each of torch, cuBLAS and cuDNN, and draw no random numbers.
        probe_tensor = torch.ones(1, 8, 8, device="cuda")
        torch.nn.functional.conv1d(probe_tensor @ probe_tensor, probe_tensor).sum().item()
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].partition(" Please ")[0].rstrip(".")
        build_target = (
            f"CUDA {torch.version.cuda}" if torch.version.cuda else f"HIP {torch.version.hip}"
        )
        raise GpuError(
            f"torch {torch.__version__}, built for {build_target}, cannot use "
            f"{gpu_description or 'the GPU'}: {cause}. {_suggest_remedy(cause)}"
        ) from error
    return f"the GPU, {gpu_description or torch.cuda.get_device_name(0)}"


def _suggest_remedy(cause: str) -> str:
    if "out of memory" in cause or "busy" in cause or "ALLOC_FAILED" in cause:
        return "Wait until the GPU is free, or select another with CUDA_VISIBLE_DEVICES."
    action = "Update the driver, or install" if "driver" in cause else "Install"
    return (
        f"{action} a build of torch that supports this GPU and driver, from "
        "https://pytorch.org/get-started/locally/."
    )


def check_device(uses_torch: bool) -> str:
    """Describe the device that a model in this environment gets, or raise GpuError."""
    try:
        torch = importlib.import_module("torch") if uses_torch else None
    except ImportError:
        torch = None  # A model that needs torch reports that when it loads.
    if torch:
        return check_torch_device(torch)
    gpu_description = find_gpu()
    return f"the GPU, {gpu_description}" if gpu_description else NO_GPU


def main() -> None:
    del sys.path[0]  # This directory's modules must not shadow the environment's.
    try:
        reply = {"device": check_device(json.loads(sys.argv[1]))}
    except GpuError as error:
        reply = {"error": str(error)}
    print("\n" + json.dumps({"ttsgauge": reply}), flush=True)


if __name__ == "__main__":
    main()
