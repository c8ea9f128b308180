"""Interpreters with a fake torch, for the tests of the GPU check."""

import shlex
import sys

from tests.support.helpers import create_toy_system

FAKE_GPU = "Fake GPU 0 (sm_61, driver for CUDA 10.2)"
NO_KERNEL_ERROR = "CUDA error: no kernel image is available for execution on the device"
FAKE_TORCH = """
import os, time
from unittest.mock import MagicMock
__version__, version = "2.3.1", MagicMock(cuda={cuda!r}, hip=None)
cuda, nn, manual_seed = MagicMock(), MagicMock(), MagicMock()
def ones(*shape, device):
    {kernel}
    return MagicMock()
"""


def create_fake_interpreter(directory, kernel="pass", cuda="12.1"):
    """Create an interpreter that logs its arguments, and whose fake torch executes `kernel`."""
    directory.mkdir(exist_ok=True)
    (directory / "torch.py").write_text(FAKE_TORCH.format(kernel=kernel, cuda=cuda))
    python, quoted_directory = directory / "python", shlex.quote(str(directory))
    python.write_text(
        f'#!/bin/sh\necho "$@" >>{quoted_directory}/starts.log\n'
        f'PYTHONPATH={quoted_directory} exec {shlex.quote(sys.executable)} "$@"\n'
    )
    python.chmod(0o755)
    return python


def create_unsupported_interpreter(directory):
    return create_fake_interpreter(directory, f"raise RuntimeError({NO_KERNEL_ERROR!r})")


def count_probes(python):
    log_path = python.with_name("starts.log")
    return log_path.read_text().count("gpu_probe.py") if log_path.exists() else 0


def create_gpu_system(python):
    return create_toy_system("mine") | {"gpu": True, "python": str(python)}
