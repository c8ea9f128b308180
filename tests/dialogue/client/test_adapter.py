"""Test the user's own adapter: the manual's example, its events, and its faults."""

import asyncio
import re
import socketserver
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from tests.fakes.servers.agent import make_tone_pcm
from tests.fakes.servers.turns import LevelVad
from tests.support.dialogue import make_case_files, write_files
from tests.support.sessions import play_session
from ttsgauge.dialogue.adapter_source import AdapterSource
from ttsgauge.dialogue.cases.options import RunOptions
from ttsgauge.dialogue.client import state_machine
from ttsgauge.dialogue.client.protocols.base import AgentAddress

pytestmark = pytest.mark.slow

MANUAL = Path(__file__).parents[3] / "docs" / "dialogue" / "agents.md"
# It blocks in threads, and answers the first silent frame after speech.
THREADED_ADAPTER = """\
import queue, time

class Adapter:
    input_rate = output_rate = 16000
    reports_replies = True

    def __init__(self, closed_path, stall=0):
        self.items, self.speech, self.stall = queue.Queue(), b"", stall
        self.closed_path = closed_path

    def send_audio(self, pcm):
        print("This must not reach the client.")
        if any(pcm):
            self.speech += pcm
        elif self.speech:
            time.sleep(self.stall)
            self.items.put({"type": "transcript", "text": "Hello there."})
            self.items.put({"type": "reply_start"})
            self.items.put({"type": "reply_text", "text": "An echo."})
            self.items.put(self.speech)
            self.items.put({"type": "reply_end"})
            self.speech = b""

    def receive(self):
        yield from iter(self.items.get, None)

    def close(self):
        open(self.closed_path, "w").close()
"""
MINIMAL_ADAPTER = """\
import asyncio, json, os, time
class Adapter:
    input_rate = output_rate = 16000
    async def send_audio(self, pcm): pass
    async def receive(self): yield await asyncio.sleep(60)
"""
# A line that is appended to MINIMAL_ADAPTER, and the error that it causes.
FAULTS = {
    "def broken(:": r"\.py, line 6: SyntaxError",
    "    def connect(self): json.loads('?')": r"\.py, line 6: JSONDecodeError",
    "    async def send_audio(self, pcm): 1 / 0": r"\.py, line 6: ZeroDivisionError",
    "    output_rate = 24": "output_rate must be a sample rate",
    "    async def receive(self): yield [0.5]": "must yield 16-bit PCM as bytes",
    "    async def receive(self): yield {'type': 'reply_start'}": "Set reports_replies = True",
    "    async def connect(self): os._exit(3)": "process exited with status 3",
    "    async def connect(self): time.sleep(60)": "after 2 s, waiting for the adapter's connect",
    "    async def send_audio(self, pcm): time.sleep(60)": "waiting for the adapter's send_audio",
}


class PcmAgentHandler(socketserver.StreamRequestHandler):
    def handle(self):
        vad = LevelVad(16000, silence_seconds=0.2)
        while frame := self.rfile.read(1024):
            if vad.process_frame(np.frombuffer(frame, "<i2")) and not vad.is_speaking:
                # 0.5 s at 24 kHz. At the pitch of the user's tone, it would count as an echo.
                self.wfile.write(make_tone_pcm(0.75, 16000))


@contextmanager
def serve_pcm_agent():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), PcmAgentHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"tcp://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def make_scenario(path, source_text, url="", **options):
    path.write_text(source_text)
    adapter = AdapterSource.from_reference(str(path), None)
    address = AgentAddress(
        url, protocol="adapter", options=options, adapter=adapter, load_timeout=30
    )
    return address, RunOptions(reply_gap_ms=500)


async def play_scenarios(directory, scenarios):
    sessions = (play_session(directory, *scenario, timeout=2) for scenario in scenarios)
    return [session.run for session in await asyncio.gather(*sessions)]


def test_plays_case_through_adapter_or_reports_its_fault(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(state_machine, "END_IDLE_SECONDS", 0.1)
    case_directory = write_files(tmp_path / "set", make_case_files("c", "0"))
    [example] = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    closed_path = tmp_path / "closed"
    with serve_pcm_agent() as url:
        scenarios = [
            make_scenario(tmp_path / "example.py", example, url),
            make_scenario(
                tmp_path / "threaded.py", THREADED_ADAPTER, closed_path=str(closed_path), stall=0.4
            ),
            make_scenario(tmp_path / "arguments.py", example),
        ]
        scenarios += [
            make_scenario(tmp_path / f"fault_{index}.py", MINIMAL_ADAPTER + line)
            for index, line in enumerate(FAULTS)
        ]
        example_run, threaded_run, argument_run, *fault_runs = asyncio.run(
            play_scenarios(case_directory, scenarios)
        )

    assert (example_run.error, example_run.protocol, example_run.audio_only) == (
        "",
        "adapter",
        True,
    )
    [reply] = example_run.get_replies_to(0)
    assert sum(end - start for start, end in reply.played_spans) == pytest.approx(0.5, abs=0.02)

    assert (threaded_run.error, threaded_run.audio_only) == ("", False)
    assert [reply.text for reply in threaded_run.get_replies_to(0)] == ["An echo."]
    assert [transcript.text for transcript in threaded_run.transcripts] == ["Hello there."]
    assert max(end - start for start, end in threaded_run.late_frames) >= 0.4
    assert "the adapter delayed the user's audio" in caplog.text
    assert closed_path.exists()

    assert "missing a required argument: 'url'" in argument_run.error
    for run, expected_error in zip(fault_runs, FAULTS.values(), strict=True):
        assert re.search(expected_error, run.error), run.error
