"""Select the device of a PyTorch model, and the precision of its linear layers."""

from collections.abc import Callable, Iterable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from ttsgauge.core.logging import get_logger
from ttsgauge.core.threads import map_concurrently
from ttsgauge.workers.gpu import CPU_BY_SETTING, UnusableGpuError
from ttsgauge.workers.gpu_probe import GpuError, check_torch_device

logger = get_logger(__name__)

Linear = Callable[[Tensor], Tensor]
# Creates a linear layer from a weight and a bias.
Precision = Callable[[Tensor, Tensor | None], Linear]

# With fewer input rows, reordering the weights for oneDNN costs more than it saves.
MIN_ONEDNN_ROWS = 256


def select_device(title: str, gpu: bool, cpu_setting: str) -> str:
    """Log and return the device for the model `title`, or raise UnusableGpuError."""
    try:
        description = check_torch_device(torch) if gpu else CPU_BY_SETTING
    except GpuError as error:
        raise UnusableGpuError(title, error, cpu_setting) from None
    logger.info("%s runs on %s", title, description)
    return "cuda" if gpu and torch.cuda.is_available() else "cpu"


def prepare_for_inference(model: torch.nn.Module, device: str) -> None:
    """Move `model` to `device`, at full precision."""
    # Reduced precision changes the results of borderline clips from one machine to the next.
    torch.backends.cudnn.allow_tf32 = False
    use_onednn(model.to(device).eval())


def map_in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Apply `function` in inference mode, with PyTorch's threads each taking whole `items`.

    That scales better than splitting every operation among them.
    """
    thread_count = torch.get_num_threads()
    try:
        return map_concurrently(
            torch.inference_mode()(function), items, thread_count, _use_one_thread
        )
    finally:
        torch.set_num_threads(thread_count)  # New threads inherit the last value that was set.


def map_on_device[T, R](function: Callable[[T], R], items: Iterable[T], device: str) -> list[R]:
    """Call `map_in_threads` for a CPU. For a GPU, process `items` in turn, to bound its memory."""
    if device == "cpu":
        return map_in_threads(function, items)
    return list(map(torch.inference_mode()(function), items))


def _use_one_thread() -> None:
    torch.get_num_threads()  # A thread's first call would overwrite the setting below.
    torch.set_num_threads(1)


def use_onednn(model: torch.nn.Module) -> None:
    """Replace the forward function of each linear layer by `create_float32_linear`'s."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.forward = create_float32_linear(layer.weight, layer.bias)  # type: ignore[assignment, method-assign]


def create_float32_linear(weight: Tensor, bias: Tensor | None) -> Linear:
    """Create a linear layer that runs on a CPU as the equivalent 1 x 1 convolution.

    PyTorch dispatches matrix products to MKL, which underuses some AMD CPUs. Its convolutions
    can use oneDNN, which does not.
    """
    apply_matmul = partial(functional.linear, weight=weight, bias=bias)
    output_size, input_size = weight.shape

    def apply_convolution(inputs: Tensor) -> Tensor:
        if inputs.numel() < MIN_ONEDNN_ROWS * input_size:
            return apply_matmul(inputs)
        # Channels-last needs no copy of the input or the output.
        image = inputs.reshape(1, -1, 1, input_size).permute(0, 3, 1, 2)
        # With one thread, conv2d would select MKL too.
        output = torch.mkldnn_convolution(
            image, weight[:, :, None, None], bias, (0, 0), (1, 1), (1, 1), groups=1
        )
        return output.permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], output_size)

    return (
        apply_convolution
        if weight.is_cpu and torch.backends.mkldnn.is_available()
        else apply_matmul
    )


def create_float16_linear(weight: Tensor, bias: Tensor | None) -> Linear:
    weight, bias = weight.half(), None if bias is None else bias.half()
    return lambda inputs: functional.linear(inputs.half(), weight, bias)
