"""Run models inside another program, such as a training loop, without sharing PyTorch's state."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch


@contextmanager
def isolate_torch_state() -> Iterator[None]:
    """Use full float32 precision as a job does, and restore the caller's settings and CPU RNG."""
    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[]))
        stack.enter_context(_use_full_precision())
        for device_type in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device_type):
                stack.enter_context(torch.autocast(device_type, enabled=False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        yield


@contextmanager
def _use_full_precision() -> Iterator[None]:
    """Disable TF32 and bfloat16 kernels.

    PyTorch has global flags for this, and newer ones for each backend. Setting a global flag
    overwrites those, and reading it raises RuntimeError if the caller has set them separately.
    """
    backends: Any = torch.backends
    operators = [
        backends.cuda.matmul,
        backends.cudnn.conv,
        backends.cudnn.rnn,
        backends.mkldnn.matmul,
    ]
    operator_precisions = [operator.fp32_precision for operator in operators]
    matmul_precision, allows_tf32 = "highest", True
    with suppress(RuntimeError):
        matmul_precision = torch.get_float32_matmul_precision()
    with suppress(RuntimeError):
        allows_tf32 = backends.cudnn.allow_tf32
    torch.set_float32_matmul_precision("highest")
    backends.cudnn.allow_tf32 = False
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(matmul_precision)
        backends.cudnn.allow_tf32 = allows_tf32
        for operator, precision in zip(operators, operator_precisions, strict=True):
            operator.fp32_precision = precision
