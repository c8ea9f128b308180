"""Test whether a text-to-speech model really controls emotion intensity.

docs/python.md describes the Python API. Its names are imported on first use, so that importing
this package loads neither pandas nor a model.
"""

import os

# Unless this is set before its import, ONNX Runtime starts a thread that sends events to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__version__ = "0.1.0"
# __init__.pyi declares these for type checkers and editors.
__all__ = [
    "Comparison",
    "Results",
    "UserError",
    "compare_runs",
    "compute_cer",
    "find_clips",
    "load_results",
    "score_clips",
    "unload_models",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("ttsgauge.api"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
