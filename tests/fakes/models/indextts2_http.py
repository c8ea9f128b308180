"""A fake index-tts-vllm service on loopback. It rejects requests that violate the protocol."""

import io
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import soundfile

from tests.fakes.toy_tts import generate_harmonic_tone

RATE = 22050
FIELD_TYPES = {
    "text": str,
    "spk_audio_path": str,
    "emo_control_method": int,
    "emo_ref_path": str,
    "emo_weight": float,
    "emo_vec": list,
    "emo_text": type(None),
}


def build_wav(strength=0):
    buffer = io.BytesIO()
    soundfile.write(
        buffer, generate_harmonic_tone(120 + 100 * strength, 0.3, 0, RATE), RATE, format="WAV"
    )
    return buffer.getvalue()


def build_error_body(cause):
    traceback = f'Traceback (most recent call last):\n  File "server.py", line 1\n{cause}\n'
    return json.dumps({"status": "error", "error": traceback}).encode()


def compute_strength(body):
    """Validate `body`, and return the emotion strength that the real service would apply."""
    assert body["text"]
    assert body["spk_audio_path"]
    assert all(type(value) is FIELD_TYPES[key] for key, value in body.items())
    method = body["emo_control_method"]
    assert method in (0, 1, 2)
    for key in ("spk_audio_path", "emo_ref_path") if method == 1 else ("spk_audio_path",):
        assert Path(body[key]).is_absolute()
        Path(body[key]).read_bytes()
    if method == 2:
        assert len(body["emo_vec"]) == 8
        assert sum(body["emo_vec"]) <= 1.5
        return sum(body["emo_vec"])  # It discards emo_weight.
    return body["emo_weight"] if method == 1 else 0


class IndexTtsHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.dispatch_request(lambda: self.send_reply(405, b'{"detail":"Method Not Allowed"}'))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.received.append(body)
        self.dispatch_request(lambda: self.send_audio(body))

    def dispatch_request(self, send_default_reply):
        with suppress(ConnectionError):
            if self.server.fault:
                self.server.fault(self)
            elif self.path != "/tts_url":
                self.send_reply(404, b'{"detail":"Not Found"}')
            else:
                send_default_reply()

    def send_audio(self, body):
        try:
            assert self.headers["Content-Type"] == "application/json"
            reply = 200, build_wav(compute_strength(body))
        except (AssertionError, KeyError, OSError) as error:
            reply = 500, build_error_body(f"{type(error).__name__}: {error}")
        self.send_reply(*reply)

    def send_reply(self, status, body, length=None, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": length or len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serve_indextts():
    """Yield a server with `url`, the `received` bodies, and an optional `fault(handler)`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), IndexTtsHandler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/tts_url"
        server.received, server.fault, server.shutdown_event = [], None, threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown_event.set()
            server.shutdown()
