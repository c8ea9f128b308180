"""Resolve the environment variables of an engine that runs its model in a child process."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ttsgauge.core import credentials
from ttsgauge.core.errors import ClipError
from ttsgauge.engines.settings import ProcessSettings
from ttsgauge.workers.gpu import get_gpu_variables

# Directories that other programs share and write to. Watching one would invalidate clips at random.
_SHARED_DIRECTORY_NAME = re.compile(
    r"PATH|(?:DY)?LD_LIBRARY_PATH|CUDA_PATH|TMPDIR|TE?MP|XDG_\w+|\w*CACHE\w*"
    r"|(?:HF_|TORCH_|CUDA_|JAVA_)?HOME"
)
_KEY_FILE_NAME = re.compile(r"(?i)(?:key|token|secret|password|credentials?)_?(?:file|path)?$")


def get_process_variables(settings: ProcessSettings) -> dict[str, str]:
    """Return the variables under `env`, resolved. Raise ValueError if an env:NAME is unset."""
    unresolved_variables = credentials.format_environment_variables(settings.env or {})
    resolved_variables = credentials.resolve_placeholders(unresolved_variables)
    variables = {name: expand_home(value) for name, value in resolved_variables.items()}
    # A latency job may hold the GPU for another vendor, so hide it if `gpu` is False.
    return variables if settings.gpu else variables | get_gpu_variables(False)


def get_variable_paths(settings: ProcessSettings) -> list[str]:
    """Return the values from `env` and from placeholders that may be paths of input files."""
    return [
        path
        for name, value in credentials.get_non_secret_environment(settings.to_dict()).items()
        if not (_SHARED_DIRECTORY_NAME.fullmatch(name) or _KEY_FILE_NAME.search(name))
        for path in dict.fromkeys([value, *value.split(os.pathsep)])
        if path and (name, path) != ("PYTHONPATH", ".")  # Imports from workdir are followed.
    ]


def get_import_paths(settings: ProcessSettings, working_directory: Path) -> tuple[str, ...]:
    """Return the entries of PYTHONPATH under `env`, which the preflight's probe must search too."""
    python_path = credentials.get_non_secret_environment(settings.to_dict()).get("PYTHONPATH", "")
    entries = filter(None, python_path.split(os.pathsep))
    return tuple(str(working_directory / expand_home(entry)) for entry in entries)


def expand_home(value: str) -> str:
    return str(Path(value).expanduser()) if value.startswith("~/") else value


@contextmanager
def mask_echoed_settings(settings: ProcessSettings) -> Iterator[None]:
    """Mask the model's arguments in a ClipError, whose message is published as a reason."""
    try:
        yield
    except ClipError as error:
        raise type(error)(
            credentials.mask_free_form_values(str(error), settings.to_dict())
        ) from None
