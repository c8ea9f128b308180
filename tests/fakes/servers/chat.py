"""A fake chat completions endpoint with scripted responses."""

import json
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

from tests.fakes.servers import serve_http


def make_completion(content):
    message = {"role": "assistant", "content": content}
    return json.dumps({"choices": [{"message": message}]}).encode()


class ChatHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        state = self.server.protocol
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions" or request["temperature"] != 0:
            state.violations.append((self.path, request))
        state.requests.append(request | {"key": self.headers["Authorization"]})
        response = state.responses.pop(0) if len(state.responses) > 1 else state.responses[0]
        if response is None:
            time.sleep(1)
            return
        if isinstance(response, int):
            status, body = response, f"no service for {self.headers['Authorization']}".encode()
        else:
            status, body = 200, make_completion(response)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serve_chat(*responses):
    """Serve `responses` in order, repeating the last one, and yield the server's state.

    Each response is a message text, an HTTP error status, or None to send nothing for 1 s.
    """
    state = SimpleNamespace(responses=list(responses), requests=[], violations=[])
    with serve_http(ChatHandler, state) as state.url:
        yield state
