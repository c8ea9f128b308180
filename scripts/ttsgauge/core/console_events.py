"""Events that jobs and the scheduler send to the progress display.

While the display runs, stderr is a pipe to it, which jobs inherit. An event is a line on that pipe
with EVENT_PREFIX and a JSON object. Any other line is text for the display to print.
"""

import json
import os
from contextlib import suppress

EVENT_PREFIX = b"\x1ettsgauge"
# Identifies the pipe. A job on a cluster inherits this variable, but has another stderr.
PIPE_VARIABLE = "TTSGAUGE_DISPLAY_PIPE"


def get_file_identity(descriptor: int) -> str:
    status = os.fstat(descriptor)
    return f"{status.st_dev}:{status.st_ino}"


def is_display_pipe(descriptor: int) -> bool:
    return os.environ.get(PIPE_VARIABLE) == get_file_identity(descriptor)


def send_event(descriptor: int, kind: str, **values: object) -> None:
    """Write one event in a single call, so that it is not interleaved with another process's."""
    with suppress(OSError):  # The display has stopped.
        os.write(descriptor, EVENT_PREFIX + json.dumps({"kind": kind, **values}).encode() + b"\n")
