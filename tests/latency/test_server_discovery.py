"""What `ttsgauge run --url` learns from servers that accept different requests."""

import json
import os
import socket
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import pytest

from tests.fakes.servers import serve_http
from tests.fakes.servers.chunked import ChunkedHandler
from tests.fakes.servers.openai import PATH, build_error, build_wav_header
from ttsgauge.cli.main import main
from ttsgauge.cli.url_vendors import complete_url, get_key_placeholder

SECRET = "sk-planted/secret+0123456789"


class ListingHandler(ChunkedHandler):
    def do_GET(self):
        listing = self.server.protocol.listings.get(self.path)
        self.send_json(200 if listing else 404, listing or {"detail": "Not Found"})


@dataclass
class StrictServer:
    """It answers with two seconds of audio, at the rate of the requested format."""

    rates: dict = field(default_factory=lambda: {"pcm": 22050, "wav": 22050})
    accepted: dict = field(default_factory=dict)  # the values of each required field
    listings: dict = field(default_factory=dict)  # by path
    pcm_headers: dict = field(default_factory=dict)
    key: str | None = None
    is_english_only: bool = False
    rejection_status: int | None = 400  # With None, it closes the connection.
    durations: list = field(default_factory=list)  # of the first replies, in seconds
    is_mp3_only: bool = False
    url: str = ""
    authorizations: set = field(default_factory=set)
    connections: list = field(default_factory=list)
    violations: list = field(default_factory=list)

    def handle_request(self, handler, body):
        authorization = handler.headers["Authorization"]
        self.authorizations.add(authorization)
        accepted = self.accepted | {"response_format": self.rates}
        invalid_keys = [key for key, values in accepted.items() if body.get(key) not in values]
        if self.is_english_only and not body["input"].isascii():
            invalid_keys.append("input")
        if urlsplit(handler.path).path != PATH:
            handler.send_json(404, {"detail": "Not Found"})
        elif self.key and authorization != f"Bearer {self.key}":
            handler.send_json(401, build_error(f"Incorrect: {authorization}", "invalid_api_key"))
        elif invalid_keys and self.rejection_status is None:
            handler.close_connection = True
        elif invalid_keys:
            error = build_error(f"Invalid {invalid_keys[0]}", "invalid_value")
            handler.send_json(self.rejection_status, error)
        elif self.is_mp3_only:
            handler.send_chunked(200, "audio/mpeg", [b"ID3\4" + bytes(100)])
        else:
            rate = self.rates[body["response_format"]]
            seconds = self.durations.pop(0) if self.durations else 2
            pcm = b"\0\x10\0\xf0" * round(rate * seconds / 2)
            if body["response_format"] == "wav":
                handler.send_chunked(200, "audio/wav", [build_wav_header(rate), pcm])
            else:
                handler.send_chunked(200, "audio/pcm", [pcm], self.pcm_headers)


@contextmanager
def serve_speech(**options):
    server = StrictServer(**options)
    with serve_http(ListingHandler, server) as address:
        server.url = address + PATH
        yield server


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    """Return a function that gives the vendors that a command would time, and its messages."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ | {"OPENAI_API_KEY": SECRET})
    studies = []
    monkeypatch.setattr(
        "ttsgauge.workflow.launch.run_snakemake", lambda study, _: studies.append(study)
    )

    def run_with_arguments(*arguments):
        exit_code = main(["run", "--no-gate", *arguments])
        vendors = None if exit_code else studies[-1].config.to_dict()["latency"]["vendors"]
        return vendors, capsys.readouterr().err

    return run_with_arguments


@pytest.mark.parametrize(
    ("server_options", "expected"),
    [
        ({}, {"response_format": "pcm", "sample_rate": 22050}),
        ({"rates": {"pcm": 24000, "wav": 22050}}, {"response_format": "pcm", "sample_rate": 24000}),
        ({"rates": {"pcm": 40000, "wav": 22050}}, {"response_format": "wav"}),
        ({"rates": {"wav": 44100}}, {"response_format": "wav"}),
        ({"pcm_headers": {"X-Sample-Rate": "22050"}}, {"response_format": "pcm"}),
        (
            {"rates": {"pcm": 16000}},
            {"response_format": "pcm", "sample_rate": 24000, "sample_rate_assumed": True},
        ),
        (
            {"rates": {"pcm": 24000}, "rejection_status": None},
            {"response_format": "pcm", "sample_rate": 24000, "sample_rate_assumed": True},
        ),
        ({"durations": [2.18]}, {"response_format": "pcm", "sample_rate": 22050}),
    ],
    ids=[
        *("from a WAV", "resampled PCM", "unusual PCM", "only WAV", "from a header", "unknown"),
        *("crashes on WAV", "random durations"),
    ],
)
def test_finds_the_format_and_the_rate(run_command, server_options, expected):
    with serve_speech(**server_options) as server:
        vendors, messages = run_command("--url", server.url)
    keys = ("response_format", "sample_rate", "sample_rate_assumed", "model", "voice", "language")
    assert {key: value for key, value in vendors["server"].items() if key in keys} == expected
    assert ("assumed" in messages) == ("sample_rate_assumed" in expected)
    assert server.authorizations == {None}


LISTINGS = {
    "/v1/models": {
        "data": [
            "chat",
            "speech/whisper",
            {"id": "speech/asr"},
            {"id": "acme-tts", "voices": ["bo"]},
        ]
    },
    "/v1/audio/voices": {"voices": ["ada", {"id": "bo"}]},
}


@pytest.mark.parametrize(
    ("listings", "arguments", "model", "voice"),
    [
        ({}, [], "tts-1", "alloy"),
        (LISTINGS, [], "acme-tts", "bo"),
        (LISTINGS, [], None, "ada"),
        ({"/v1/models": ["gpt-4", "llama", "amy.onnx"]}, [], "amy.onnx", "alloy"),
        (LISTINGS, ["--voice", "unlisted"], "acme-tts", "unlisted"),
    ],
)
def test_finds_a_required_model_and_voice(run_command, listings, arguments, model, voice):
    with serve_speech(accepted={"model": [model], "voice": [voice]}, listings=listings) as server:
        vendors, messages = run_command("--url", server.url, *arguments)
    assert (vendors["server"].get("model"), vendors["server"]["voice"]) == (model, voice)
    assert (f"using the voice '{voice}'" in messages) == (not arguments)


def test_completes_a_request_on_which_the_server_crashes(run_command):
    accepted = {"model": ["tts-1"], "voice": ["alloy"]}
    with serve_speech(accepted=accepted, rejection_status=None) as server:
        vendors, _ = run_command("--url", server.url)
    assert (vendors["server"]["model"], vendors["server"]["voice"]) == ("tts-1", "alloy")


@pytest.mark.parametrize(
    ("server_options", "remedy"),
    [
        ({"is_mp3_only": True}, "must send mono 16-bit PCM"),
        ({"is_english_only": True, "rejection_status": 429}, "Try again later"),
    ],
    ids=["only MP3", "rate limit in the second language"],
)
def test_stops_with_the_remedy_of_the_failure(run_command, server_options, remedy):
    with serve_speech(**server_options) as server:
        vendors, messages = run_command("--url", server.url)
    assert vendors is None
    assert remedy in messages


def test_never_replaces_a_given_voice(run_command):
    with serve_speech(accepted={"model": ["tts-1"], "voice": ["alloy"]}) as server:
        vendors, messages = run_command("--url", server.url, "--voice", "typo")
    assert vendors is None
    assert "Invalid voice" in messages


def test_times_only_english_if_chinese_is_refused(run_command):
    with serve_speech(is_english_only=True) as server:
        vendors, messages = run_command("--url", server.url)
    assert vendors["server"]["language"] == "en"
    assert "timing only English" in messages


def test_sends_each_key_to_its_own_server_and_stores_none(run_command):
    with serve_speech(key=SECRET) as keyed_server, serve_speech() as open_server:
        vendors, messages = run_command("--url", keyed_server.url)
        assert (vendors, "--api-key env:NAME" in messages) == (None, True)
        vendors, messages = run_command(
            *("--url", keyed_server.url, "--api-key", SECRET),
            *("--url", open_server.url, "--api-key", "", "--vendors", "mock"),
        )
    assert list(vendors) == ["mock", "server", "server2"]
    assert "planted" not in json.dumps(vendors) + messages
    assert open_server.authorizations == {None}


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://api.openai.com/v1/audio/speech", "env:OPENAI_API_KEY"),
        ("http://api.openai.com/v1/audio/speech", None),
        ("https://api.openai.com.example/v1/audio/speech", None),
    ],
)
def test_ambient_key_is_only_for_its_own_host(monkeypatch, url, expected):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    assert get_key_placeholder(None, url, 0) == expected


@pytest.mark.parametrize(
    ("suffix", "expected_suffix"),
    [
        ("", PATH),
        ("/proxy/v1/?api-version=2", f"/proxy{PATH}?api-version=2"),
        (f"{PATH}/", PATH),
        ("/speak/", "/speak/"),
    ],
)
def test_completes_a_base_url(suffix, expected_suffix):
    assert complete_url(f"http://127.0.0.1:1{suffix}") == f"http://127.0.0.1:1{expected_suffix}"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--url http://{address}", "Check that the server is running"),
        ("--url {address}", "--url must be a full endpoint"),
        ("--url http://user:planted@{address}", "Pass a key with --api-key"),
        ("--url http://{address}?key=planted", "Pass a key with --api-key"),
        ("--url http://{address} --api-key env:NO_SUCH_KEY", "NO_SUCH_KEY is not set"),
        ("--url http://{address} --sample-rate 24", "--sample-rate must be from"),
        ("--url http://{address} --voice a --voice b", "--voice is given 2 times"),
        ("--url http://{address} --vendors mock --name mock", "Two vendors are named 'mock'"),
        ("--url http://{address} --url http://localhost:{port} --api-key k", "several hosts"),
        ("--vendors mock --model a", "--model applies only to --url"),
    ],
)
def test_invalid_options_stop_the_command(run_command, tmp_path, arguments, message):
    with socket.socket() as closed_socket:  # It is bound but not listening, so it refuses.
        closed_socket.bind(("127.0.0.1", 0))
        port = closed_socket.getsockname()[1]
        arguments = arguments.format(address=f"127.0.0.1:{port}", port=port)
        vendors, messages = run_command(*arguments.split())
    assert (vendors, list(tmp_path.iterdir())) == (None, [])
    assert message in messages
    assert "planted" not in messages
