"""Distinguish failures of the GPU from failures of a model's files."""

import re

_CUDA_ERROR = re.compile(
    r"CUDA (error|out of memory|driver)|cuDNN error|CU(BLAS|DNN|FFT)_[A-Z]|NVIDIA driver"
)


def is_cuda_error(error: Exception) -> bool:
    return bool(_CUDA_ERROR.search(str(error)))
