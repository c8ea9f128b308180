"""Volcengine's bidirectional v3 protocol, with a frame codec independent of the engine's."""

import gzip
import json
import re
import socket
import struct
from contextlib import suppress

from websockets.exceptions import ConnectionClosed

from tests.fakes.servers import encode_text_as_pcm

PATH = "/api/v3/tts/bidirection"
APP_ID, TOKEN, API_KEY = "7301958264", "volc-token-3fa9c1", "volc-key-88d0e2"
LOG_ID = "20270102LOGID"
RATES = (8000, 16000, 22050, 24000, 32000, 44100, 48000)
EMOTIONS = ("happy", "sad", "angry", "surprised", "fear", "hate", "excited", "coldness")
AUDIO_KEYS = {"format", "sample_rate", "speech_rate", "loudness_rate", "emotion", "emotion_scale"}


def prefix_length(data):
    return struct.pack(">I", len(data)) + data


def encode_event(event_number, identifier, **body):
    header = b"\x11\x94\x10\x00" + struct.pack(">i", event_number)
    return header + prefix_length(identifier) + prefix_length(json.dumps(body).encode())


def encode_audio(session_id, pcm, header=b"\x11\xb4\x00\x00"):
    payload = gzip.compress(pcm) if header[2] & 1 else pcm
    return header + struct.pack(">i", 352) + prefix_length(session_id) + prefix_length(payload)


def encode_error(code, message):
    body = json.dumps({"error": message}).encode()
    return b"\x11\xf0\x10\x00" + struct.pack(">I", code) + prefix_length(body)


def abort_connection(connection):
    connection.socket.shutdown(socket.SHUT_RDWR)


def parse_frame(message):
    assert isinstance(message, bytes), f"expected a binary message, got {message!r}"
    assert message[:4] == b"\x11\x14\x10\x00", f"invalid request header {message[:4].hex()}"
    (event_number,), remainder, session_id = struct.unpack_from(">i", message, 4), message[8:], None
    if event_number not in (1, 2):
        (id_length,) = struct.unpack_from(">I", remainder)
        session_id, remainder = remainder[4 : 4 + id_length], remainder[4 + id_length :]
    assert remainder == prefix_length(remainder[4:]), (
        f"length prefix does not match the {len(remainder) - 4} payload bytes"
    )
    return event_number, session_id, json.loads(remainder[4:])


class VolcengineServer:
    """`overrides[step]` replaces that step once, and is called with the connection and current ID.

    The steps are connect, start, synthesize (one sentence), finish and disconnect. Unless the
    override returns True, the server sends nothing more on that connection.
    """

    def __init__(self):
        self.violations, self.overrides = [], {}
        self.connections, self.headers, self.sessions, self.texts = [], [], {}, []
        self.shutdown_count = 0
        self.handshake_error = None  # an HTTP status and a body, for the next handshake
        self.encode_audio_frames = lambda session_id, pcm: [encode_audio(session_id, pcm)]

    def process_handshake(self, connection, request):
        headers = request.headers
        connection_ids = [
            previous_headers.get("X-Api-Connect-Id") for previous_headers in self.headers
        ]
        if request.path != PATH or headers.get("X-Api-Connect-Id") in connection_ids:
            self.violations.append(f"invalid path {request.path} or duplicate X-Api-Connect-Id")
        self.headers.append(headers)
        credentials = [headers.get(f"X-Api-{name}Key") for name in ("App-", "Access-", "")]
        handshake_error, self.handshake_error = self.handshake_error, None
        if credentials not in ([APP_ID, TOKEN, None], [None, None, API_KEY]):
            handshake_error = 401, json.dumps({"error": f"no grant for {credentials}"})
        elif "X-Api-Resource-Id" not in headers:
            handshake_error = 400, "no resource ID"
        if handshake_error:
            response = connection.respond(*handshake_error)
            response.headers["X-Tt-Logid"] = LOG_ID
            return response
        accept = connection.protocol.accept

        def accept_with_log_id(request):
            response = accept(request)
            response.headers["X-Tt-Logid"] = LOG_ID
            return response

        connection.protocol.accept = accept_with_log_id
        return None

    def handle_connection(self, connection):
        self.connections.append(connection)
        with suppress(ConnectionClosed):
            try:
                self._run_connection(connection)
            except (AssertionError, LookupError, TypeError, ValueError, struct.error) as violation:
                self.violations.append(repr(violation))

    def _run_step(self, step_name, connection, identifier, frames):
        if not (override := self.overrides.pop(step_name, None)):
            for frame in frames:
                connection.send(frame)
        elif override(connection, identifier) is not True:
            while True:
                connection.recv()

    def _run_connection(self, connection):
        assert parse_frame(connection.recv()) == (1, None, {}), "expected a StartConnection frame"
        self._run_step("connect", connection, b"c1", [encode_event(50, b"c1")])
        while (request := parse_frame(connection.recv())) != (2, None, {}):
            self._run_session(connection, *request)
        self.shutdown_count += 1
        self._run_step("disconnect", connection, b"c1", [encode_event(52, b"c1")])

    def _run_session(self, connection, event_number, session_id, body):
        assert event_number == body["event"] == 100, (
            f"expected StartSession, got event {event_number}"
        )
        assert session_id, "session_id is empty"
        assert session_id not in self.sessions, f"duplicate session_id {session_id}"
        assert body["namespace"] == "BidirectionalTTS"
        parameters = self.sessions[session_id] = body["req_params"]
        self._check_parameters(parameters)
        is_version_2 = connection.request.headers["X-Api-Resource-Id"] == "seed-tts-2.0"
        if is_version_2 != parameters["speaker"].endswith("_uranus_bigtts"):
            connection.send(
                encode_error(55000000, "resource ID is mismatched with speaker related resource")
            )
            return
        self._run_step("start", connection, session_id, [encode_event(150, session_id)])
        buffered_text = ""
        while (request := parse_frame(connection.recv())) != (102, session_id, {}):
            event_number, frame_session_id, body = request
            assert (event_number, body["event"], frame_session_id) == (200, 200, session_id), (
                f"expected TaskRequest for {session_id}, got {event_number} for {frame_session_id}"
            )
            text = body["req_params"].pop("text")
            assert text, "req_params.text is empty"
            assert body["req_params"] == parameters, (
                f"req_params changed within session {session_id}"
            )
            self.texts.append(text)
            *sentences, buffered_text = re.split("(?<=[。！？.!?])", buffered_text + text)
            for sentence in sentences:
                self._synthesize_sentence(connection, session_id, sentence)
        if buffered_text.strip():
            self._synthesize_sentence(connection, session_id, buffered_text)
        finished_frame = encode_event(152, session_id, status_code=20000000, message="ok")
        self._run_step("finish", connection, session_id, [finished_frame])

    def _synthesize_sentence(self, connection, session_id, text):
        frames = self.encode_audio_frames(session_id, encode_text_as_pcm(text))
        sentence_frames = [
            encode_event(350, session_id, text=text),
            *frames,
            encode_event(351, session_id, text=text),
        ]
        self._run_step("synthesize", connection, session_id, sentence_frames)

    def _check_parameters(self, parameters):
        assert set(parameters) <= {"speaker", "audio_params", "additions", "model"}
        audio_parameters = parameters["audio_params"]
        assert set(audio_parameters) <= AUDIO_KEYS
        assert audio_parameters["format"] == "pcm"
        assert audio_parameters["sample_rate"] in RATES
        if "emotion" in audio_parameters or "emotion_scale" in audio_parameters:
            assert audio_parameters["emotion"] in EMOTIONS
            assert 1 <= audio_parameters.get("emotion_scale", 4) <= 5
        assert isinstance(json.loads(parameters.get("additions", "{}")), dict)
