from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


def test_cuda_and_import_errors_are_not_attributed_to_a_file():
    import torch

    from ttsgauge.workers.adapters.loading import annotate_load_errors

    errors = [
        RuntimeError("CUDA error: no kernel image is available for execution on the device"),
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."),
        RuntimeError("cuDNN error: CUDNN_STATUS_NOT_INITIALIZED"),
        ModuleNotFoundError("No module named 'inflect'"),
    ]
    for error in errors:
        with pytest.raises(type(error)) as exc_info, annotate_load_errors(Path("model.pt")):
            raise error
        assert exc_info.value is error
