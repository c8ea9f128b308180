"""Helpers with which the adapters load a model's files completely, and without the network."""

from __future__ import annotations

import os
from contextlib import contextmanager
from typing import Any, Callable, Iterable, Iterator
from unittest.mock import patch

import torch

from .cuda_errors import is_cuda_error


@contextmanager
def annotate_load_errors(*sources: object, remedy: str = "") -> Iterator[None]:
    """Re-raise an error as a ValueError that names `sources`, unless it is an import or CUDA error.

    `remedy` is appended to the message.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, ImportError) or is_cuda_error(error):
            raise
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
        raise ValueError(
            f"cannot load {' or '.join(map(str, sources))} ({cause}). If a file is damaged or of "
            f"another model, download it again. {remedy}".strip()
        ) from error


def allow_pickled_objects() -> None:
    """Restore, in this worker, the default that `torch.load` had before torch 2.6.

    Training checkpoints hold objects besides tensors, and upstream loads them with that default.
    An explicit `weights_only=True`, or the user's TORCH_FORCE_WEIGHTS_ONLY_LOAD, still applies.
    """
    if "TORCH_FORCE_WEIGHTS_ONLY_LOAD" not in os.environ:
        os.environ.setdefault("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")


def reject_missing_keys(missing_keys: Iterable[str], unused_prefixes: tuple[str, ...] = ()) -> None:
    """Raise ValueError for `missing_keys`, whose tensors would keep their random initialization.

    Keys that start with one of `unused_prefixes` do not affect inference, and are allowed.
    """
    if required_keys := [key for key in missing_keys if not key.startswith(unused_prefixes)]:
        raise ValueError(
            f"no weights for {', '.join(required_keys[:3])} ({len(required_keys)} in total)"
        )


@contextmanager
def require_complete_state_dicts(
    module_class: Any = torch.nn.Module,
    get_unused_prefixes: Callable[[Any], Iterable[str]] = lambda module: (),
) -> Iterator[None]:
    """Make `module_class.load_state_dict` reject missing keys, even with strict=False.

    `get_unused_prefixes` returns, for a module, the prefixes of the keys that may be missing.
    """
    load_state_dict = module_class.load_state_dict

    def load_complete_state_dict(module: Any, *args: Any, **kwargs: Any) -> Any:
        result = load_state_dict(module, *args, **kwargs)
        reject_missing_keys(result.missing_keys, tuple(get_unused_prefixes(module)))
        return result

    with patch.object(module_class, "load_state_dict", load_complete_state_dict):
        yield


def use_nltk_data(directory: str) -> None:
    """Make NLTK read only `directory`, and disable its downloads."""
    import nltk

    nltk.data.path[:] = [directory]
    # On import, g2p_en downloads any data that it does not find zipped, with no timeout.
    nltk.download = lambda *names, **kwargs: False
