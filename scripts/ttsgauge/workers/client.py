"""Keep a model loaded in a worker process, and exchange JSON lines with it."""

import base64
import json
import os
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from ttsgauge.cache.source_hash import find_imported_sources
from ttsgauge.core.audio import Audio, read_audio
from ttsgauge.core.errors import ClipError, EngineUnavailableError
from ttsgauge.workers.environment import Environment
from ttsgauge.workers.processes import ManagedProcess

Message = dict[str, Any]  # a JSON object, whose keys depend on the adapter

SERVE_SCRIPT = Path(__file__).with_name("serve.py")


def list_adapter_files(adapter: str) -> list[Path]:
    """Return the source files that a worker runs for `adapter`. ttsgauge never imports them."""
    adapter_path = SERVE_SCRIPT.with_name("adapters") / f"{adapter}.py"
    return [*find_imported_sources(adapter_path, []), SERVE_SCRIPT]


class Worker:
    """A process that has loaded a model. After a crash or timeout, the next request restarts it."""

    def __init__(
        self,
        adapter: str,
        settings: Message,
        environment: Environment,
        working_directory: Path,
        load_timeout: float,
        variables: dict[str, str] | None = None,
    ) -> None:
        """Start the process, and call `load_handler(settings)` of the module `adapter` in it.

        `adapter` is a module's name in `adapters`, or the dotted name of one that `environment` can
        import. `variables` are added to the process's environment. Raise EngineUnavailableError if
        loading fails, or takes over `load_timeout` seconds.
        """
        self._variables = variables or {}
        self._load_message = {"adapter": adapter, "settings": settings, "paths": environment.paths}
        self._python = environment.find_interpreter()
        self._working_directory = working_directory
        self._load_timeout = load_timeout
        self._start_process()

    def stream_audio(self, request: Message, timeout: float) -> Iterator[Audio]:
        """Yield the audio chunks for `request`, all within `timeout` seconds.

        The adapter also gets `output`, a path in a temporary directory that it may write to. Raise
        ClipError if this request fails, or EngineUnavailableError if the worker does.
        """
        decode_error = None
        with tempfile.TemporaryDirectory(prefix="ttsgauge-") as temp_directory:
            request = request | {"output": str(Path(temp_directory, "clip.wav"))}
            with closing(self._send_request(request, timeout)) as replies:
                for reply in replies:
                    try:
                        yield _decode_audio(reply)
                    except ClipError as error:
                        decode_error = error  # Draining the replies avoids a restart.
        if decode_error:
            raise decode_error

    def call_adapter(self, request: Message, timeout: float) -> Any:
        """Return the adapter's JSON result for `request`. It raises as `stream_audio` does."""
        [reply] = self._send_request(request, timeout)
        return reply["result"]

    def describe_exit(self, timeout: float = 0) -> str:
        """Describe how the process exited, or return "" if it still runs after `timeout` s."""
        try:
            self._child.process.wait(timeout)
        except subprocess.TimeoutExpired:
            return ""
        return self._child.describe_exit()

    def close(self) -> None:
        self._child.kill_process_tree()
        assert self._child.process.stdin
        with suppress(BrokenPipeError):
            self._child.process.stdin.close()

    def _start_process(self) -> None:
        # PATH is set as in an activated environment, because models run ffmpeg, ninja and others.
        search_path = os.pathsep.join(
            [str(self._python.parent), *os.get_exec_path(os.environ | self._variables)]
        )
        self._child = ManagedProcess(
            [str(self._python), str(SERVE_SCRIPT)],
            self._working_directory,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            variables=self._variables | {"PATH": search_path},
        )
        self._stdout_lines: queue.Queue[bytes] = queue.Queue(maxsize=8)
        reader_arguments = self._child.process.stdout, self._stdout_lines
        threading.Thread(target=_enqueue_lines, args=reader_arguments, daemon=True).start()
        try:
            list(self._exchange_messages(self._load_message, self._load_timeout))
        except ClipError as error:
            self.close()
            raise EngineUnavailableError(f"the model did not load: {error}") from None

    def _send_request(self, request: Message, timeout: float) -> Generator[Message]:
        """Restart the process if it has exited, and yield the replies to `request`."""
        if self._child.process.poll() is not None:
            self.close()
            self._start_process()
        yield from self._exchange_messages(request, timeout)

    def _exchange_messages(self, request: Message, timeout: float) -> Iterator[Message]:
        stdin = self._child.process.stdin
        assert stdin
        deadline = time.monotonic() + timeout
        with suppress(BrokenPipeError):  # _read_reply reports the exit status instead.
            stdin.write(json.dumps(request).encode() + b"\n")
            stdin.flush()
        is_reusable = False
        try:
            while "done" not in (reply := self._read_reply(deadline, timeout)):
                yield reply
            is_reusable = not reply["fatal"]
        finally:
            # Unread replies to this request must never be read as replies to the next one.
            if not is_reusable:
                self.close()
        if reply["error"]:
            error_type = ClipError if is_reusable else EngineUnavailableError
            raise error_type(reply["error"])

    def _read_reply(self, deadline: float, timeout: float) -> Message:
        while time.monotonic() < deadline:
            try:
                line = self._stdout_lines.get(timeout=0.1)
            except queue.Empty:
                # A crashed worker's children can hold its pipe open, so EOF may never arrive.
                if self._child.process.poll() is not None:
                    description = self._child.describe_exit()
                    raise EngineUnavailableError(f"the model's process {description}") from None
                continue
            if line.startswith(b'{"ttsgauge"') and line.endswith(b"\n"):
                reply: Message = json.loads(line)["ttsgauge"]
                return reply
        raise EngineUnavailableError(f"the model timed out after {timeout:g} s")


def _enqueue_lines(stream: IO[bytes], lines: queue.Queue[bytes]) -> None:
    with stream:
        for line in stream:
            lines.put(line)


def _decode_audio(reply: Message) -> Audio:
    if "file" in reply:
        return read_audio(Path(reply["file"]))
    samples = np.frombuffer(base64.b64decode(reply["samples"]), dtype=np.float32)
    samples = samples.reshape([size for size in reply["shape"] if size != 1] or [1])
    if samples.ndim > 2:
        raise ClipError(f"the model returned an array of shape {reply['shape']}, not one clip")
    is_channels_first = samples.ndim == 2 and len(samples) < samples.shape[-1]
    return Audio(samples.T if is_channels_first else samples, reply["rate"])
