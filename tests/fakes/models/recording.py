"""Record the calls that a fake receives in a worker process, for `read_recorded_calls`.

The names of calls and arguments are part of the golden outputs in tests/data/engine_outputs.json.
"""

import json
from pathlib import Path


def record_call(name, /, **arguments):
    with Path(__file__).with_name("calls.log").open("a") as log_file:
        print(json.dumps([name, arguments], default=_convert_to_json_value), file=log_file)


def _convert_to_json_value(value):
    return value.tolist() if hasattr(value, "tolist") else str(value)
