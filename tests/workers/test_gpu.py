"""The GPU check, with a fake NVIDIA driver in place of a GPU."""

import pytest

from tests.fakes.models import build_system_settings
from tests.support.gpu import (
    FAKE_GPU,
    count_probes,
    create_fake_interpreter,
    create_unsupported_interpreter,
)
from ttsgauge.core.errors import UserError
from ttsgauge.engines.devices import create_device_request
from ttsgauge.workers import gpu, gpu_probe
from ttsgauge.workers.gpu import DeviceRequest


def check_device(python):
    return DeviceRequest("Model", True, python, "gpu: false").check_device()


@pytest.mark.parametrize("reason", ["no driver", "hidden"])
def test_starts_no_probe_without_a_gpu(tmp_path, monkeypatch, reason):
    monkeypatch.setattr(gpu, "_ROCM_DEVICE", tmp_path / "absent")
    monkeypatch.setattr(gpu_probe, "load_driver", object if reason == "hidden" else lambda: None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "" if reason == "hidden" else "0")
    python = create_unsupported_interpreter(tmp_path)
    assert check_device(python) == "the CPU (no GPU is visible)"
    assert not count_probes(python)


@pytest.mark.slow
@pytest.mark.usefixtures("fake_driver")
def test_selects_the_cpu_for_a_cpu_build_or_a_driver_without_devices(tmp_path, monkeypatch):
    expected = "the CPU (torch 2.3.1 is built without GPU support)"
    assert check_device(create_fake_interpreter(tmp_path / "cpu", cuda=None)) == expected
    monkeypatch.setenv("FAKE_CUINIT_RESULT", "100")
    python = create_unsupported_interpreter(tmp_path / "cuda")
    with python.with_name("torch.py").open("a") as source_file:
        source_file.write("cuda.is_available = lambda: False\n")
    assert check_device(python) == "the CPU (no GPU is visible)"


@pytest.mark.slow
@pytest.mark.usefixtures("fake_driver")
@pytest.mark.parametrize(
    ("kernel_source", "cuinit_result", "expected_message"),
    [
        ("raise RuntimeError('CUDA error: out of memory')", "0", "Wait until the GPU is free"),
        ("os._exit(7)", "0", "exited with status 7"),
        ("pass", "803", "driver fails with CUDA error 803"),
    ],
)
def test_probe_error_includes_its_remedy(
    tmp_path, monkeypatch, kernel_source, cuinit_result, expected_message
):
    monkeypatch.setenv("FAKE_CUINIT_RESULT", cuinit_result)
    with pytest.raises(UserError, match=f"{expected_message}.*set gpu: false"):
        check_device(create_fake_interpreter(tmp_path, kernel_source))


@pytest.mark.slow
@pytest.mark.usefixtures("fake_driver")
def test_probe_runs_with_the_models_environment_variables():
    settings = {"engine": "command", "command": "touch {output}"}
    request = create_device_request(
        "Model", build_system_settings(settings | {"env": {"CUDA_VISIBLE_DEVICES": 3}})
    )
    assert request.check_device().startswith("the GPU, Fake GPU 3")


@pytest.mark.slow
@pytest.mark.usefixtures("fake_driver")
def test_hanging_probe_times_out(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu, "PROBE_TIMEOUT_SECONDS", 0.3)
    with pytest.raises(UserError, match=r"timed out after 0\.3 s"):
        check_device(create_fake_interpreter(tmp_path, "time.sleep(60)"))


@pytest.mark.slow
@pytest.mark.usefixtures("fake_driver")
def test_checks_only_the_driver_without_torch(tmp_path):
    python = create_fake_interpreter(tmp_path)
    python.with_name("torch.py").write_text("raise ImportError")
    assert check_device(python) == f"the GPU, {FAKE_GPU}"
    command_settings = build_system_settings({"engine": "command", "command": "touch {output}"})
    assert create_device_request("touch", command_settings).python is None
