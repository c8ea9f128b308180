import importlib
import sys
from pathlib import Path

import pytest


@pytest.fixture
def import_adapter(monkeypatch):
    """Return a function that imports an adapter in this process, which avoids a worker's startup.

    The fake modules in its `directory` argument shadow the installed ones until the test ends.
    """
    fake_packages, shadowed_modules = set(), {}

    def pop_modules():
        module_names = [name for name in sys.modules if name.partition(".")[0] in fake_packages]
        return {name: sys.modules.pop(name) for name in module_names}

    def import_adapter_with_fakes(name, directory):
        fake_packages.update(path.stem for path in Path(directory).iterdir())
        shadowed_modules.update(pop_modules())
        monkeypatch.syspath_prepend(directory)
        module_name = f"ttsgauge.workers.adapters.{name}"
        sys.modules.pop(module_name, None)  # It may be bound to the fakes of another test.
        return importlib.import_module(module_name)

    yield import_adapter_with_fakes
    pop_modules()
    sys.modules.update(shadowed_modules)
