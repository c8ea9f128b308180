"""Play the bundled cases against a real Pipecat agent on loopback. This test is opt-in."""

import json
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import soundfile

from tests.support.helpers import run_ttsgauge, synthesize_audio
from tests.support.processes import wait_until
from ttsgauge.bundled import DIALOGUE_TEMPLATES
from ttsgauge.core.audio import Audio, resample_audio
from ttsgauge.engines.base import Request

PIPECAT_PYTHON = os.environ.get("TTSGAUGE_PIPECAT_PYTHON")
AGENT_SCRIPT = Path(__file__).parents[1] / "fakes" / "pipecat_agent.py"
REPLY_TEXT = "The next train leaves from platform four in about twenty minutes."

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not PIPECAT_PYTHON,
        reason="set TTSGAUGE_PIPECAT_PYTHON to a Python with pipecat-ai[silero,websocket], uvicorn",
    ),
]


@contextmanager
def serve_pipecat(reply_path, log_path):
    """Yield the URL of the agent's WebSocket."""
    with socket.create_server(("127.0.0.1", 0)) as listener, log_path.open("w") as log:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        command = [PIPECAT_PYTHON, "-I", AGENT_SCRIPT, str(listener.fileno()), reply_path]
        with subprocess.Popen(command, pass_fds=[listener.fileno()], stderr=log) as agent:
            try:
                wait_until(
                    lambda: agent.poll() is not None or "startup complete" in log_path.read_text()
                )
                assert agent.poll() is None, log_path.read_text()
                yield f"ws://127.0.0.1:{listener.getsockname()[1]}/ws"
            finally:
                agent.kill()


def test_bundled_cases_pass_against_pipecat(tmp_path, piper):
    reply = Audio(*synthesize_audio(piper(), Request(REPLY_TEXT)))
    soundfile.write(reply_path := tmp_path / "reply.wav", resample_audio(reply, 8000), 8000)
    run_ttsgauge("dialogue", "--create", DIALOGUE_TEMPLATES, "--out", "set", cwd=tmp_path)
    with serve_pipecat(reply_path, tmp_path / "pipecat.log") as url:
        flags = ["--input", "set", "--out", "out", "--url", url, "--protocol", "twilio"]
        run_ttsgauge("dialogue", *flags, cwd=tmp_path)
    evaluation = json.loads((tmp_path / "out" / "eval.json").read_text())
    assert {case["status"] for case in evaluation["cases"].values()} == {"passed"}
    _, barge_in = evaluation["cases"]["barge_in"]["takes"][0]["turns"]
    assert barge_in["stopped"]
    # Pipecat waits 0.2 s for its VAD, and then 0.6 s for further speech.
    assert barge_in["latency_ms"] > 700
