"""A worker's main program: load an adapter once, and call it for each request on standard input.

It runs in the model's own environment, on Python 3.8 or newer.
"""

from __future__ import annotations

import array
import base64
import importlib.util
import json
import os
import random
import re
import sys
import traceback
from pathlib import Path
from typing import Any, Callable, Iterator

MAX_SECONDS = 120  # as in ttsgauge.core.audio, which cannot be imported here
_INTEGER_FULL_SCALE = {"int16": 2**15, "int32": 2**31}
# After these errors, the process may hold memory that it cannot free, or a broken GPU context.
_FATAL_ERROR = re.compile(
    r"MemoryError|out of memory|allocate memory|CUDA error|CU(BLAS|DNN|FFT)_\w+", re.IGNORECASE
)


def load_adapter(load_message: dict[str, Any]) -> Callable[[dict[str, Any]], Any]:
    """Import the adapter in `load_message`, load its model, and return its request handler."""
    sys.path[0:1] = load_message["paths"]
    # Cached bytecode is validated by size and mtime in seconds, so it can miss a recent edit.
    sys.dont_write_bytecode = True
    # As a separate package, the adapters can import each other and shadow no module of the model.
    package_path = Path(__file__).with_name("adapters") / "__init__.py"
    spec = importlib.util.spec_from_file_location("ttsgauge_adapters", package_path)
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    adapter_name = load_message["adapter"]
    adapter = importlib.import_module(
        adapter_name if "." in adapter_name else f"{spec.name}.{adapter_name}"
    )
    handle_request: Callable[[dict[str, Any]], Any] = adapter.load_handler(load_message["settings"])
    return handle_request


def seed_libraries(seed: int) -> None:
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def build_audio_replies(result: Any, output_path: str) -> Iterator[dict[str, Any]]:
    """Yield the replies for `result`: a path, audio, or None if the audio is at `output_path`."""
    if result is None and not Path(output_path).exists():
        raise TypeError("the function returned nothing, and wrote nothing to output")
    if result is None or isinstance(result, (str, os.PathLike)):
        yield {"file": str(Path(result or output_path).absolute())}
    else:
        for chunk in result if isinstance(result, Iterator) else [result]:
            yield encode_chunk(chunk)


def encode_chunk(chunk: Any) -> dict[str, Any]:
    """Convert a (samples, sample_rate) pair to a message with base64 float32 samples."""
    if not isinstance(chunk, (tuple, list)) or len(chunk) != 2:
        raise TypeError("the function must return (samples, sample_rate), or a file's path")
    samples, rate = chunk
    if getattr(rate, "shape", ()) or isinstance(rate, (list, tuple)):
        samples, rate = rate, samples  # Gradio's order
    shape = list(getattr(samples, "shape", [len(samples)]))
    if max(shape, default=0) > MAX_SECONDS * int(rate):  # Checked before the slow conversion.
        raise ValueError(f"the clip is too long: the limit is {MAX_SECONDS} s")
    dtype = str(getattr(samples, "dtype", "float")).replace("torch.", "")
    values = samples.reshape(-1).tolist() if hasattr(samples, "reshape") else samples
    if dtype in _INTEGER_FULL_SCALE:
        values = [value / _INTEGER_FULL_SCALE[dtype] for value in values]
    elif "float" not in dtype:
        raise TypeError(f"the samples are {dtype}; return float, int16 or int32")
    encoded_samples = base64.b64encode(array.array("f", values).tobytes()).decode()
    return {"samples": encoded_samples, "shape": shape, "rate": int(rate)}


def main() -> None:
    # The model may print, or read standard input; neither may interfere with the protocol.
    request_stream, reply_stream = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def send_reply(reply: dict[str, Any]) -> None:
        print(json.dumps({"ttsgauge": reply}), file=reply_stream, flush=True)

    handle_request = None
    for message in map(json.loads, request_stream):
        error_message = ""
        try:
            if handle_request is None:
                handle_request = load_adapter(message)
            elif "output" in message:  # a synthesis request
                seed_libraries(message["seed"])
                for reply in build_audio_replies(handle_request(message), message["output"]):
                    send_reply(reply)
            else:
                send_reply({"result": handle_request(message)})
        except Exception as exception:
            traceback.print_exc()
            error_message = f"{type(exception).__name__}: {exception}"
        is_fatal = bool(_FATAL_ERROR.search(error_message))
        send_reply({"done": True, "error": error_message, "fatal": is_fatal})


if __name__ == "__main__":
    main()
