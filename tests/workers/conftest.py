import shutil
import subprocess
import sys

import pytest

from tests.fakes.models import FAKES_DIRECTORY
from ttsgauge.workers import gpu_probe


@pytest.fixture(scope="module")
def driver_directory(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")
    directory = tmp_path_factory.mktemp("driver")
    library = directory / gpu_probe.DRIVER_LIBRARY
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", library, FAKES_DIRECTORY / "cuda_driver.c"], check=True
    )
    return directory


@pytest.fixture
def fake_driver(driver_directory, monkeypatch):
    """Expose the fake driver to child processes. It is never loaded into this one."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(driver_directory))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(gpu_probe, "load_driver", object)
    return {"LD_LIBRARY_PATH": str(driver_directory), "CUDA_VISIBLE_DEVICES": "0"}
