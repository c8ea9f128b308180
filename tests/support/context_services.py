"""Connect the elevenlabs and cartesia engines, and their vendors' SDKs, to the loopback servers."""

import socket
from contextlib import ExitStack, contextmanager

from pydantic import ValidationError

from tests.fakes import models as fake_models
from tests.fakes.models import timed
from tests.fakes.servers import cartesia, elevenlabs, join_chunks_as_pcm, serve_websocket

TEXT = "Dr. Lee paid $1,200.50, and left. 你好，订单已发出。Why?"
_SERVICES = {
    "elevenlabs": (elevenlabs.ElevenLabsServer, elevenlabs.API_KEY),
    "cartesia": (cartesia.CartesiaServer, cartesia.API_KEY),
}


@contextmanager
def serve_engine(name, monkeypatch, tls_context=None, path="", **settings):
    """Yield the server, which gains `address`, `open_vendor` and `open_system`.

    Those two open an engine, with overrides of `settings`. Only 127.0.0.1 can be resolved
    meanwhile, so that neither an engine nor an SDK reaches its default host.
    """
    server_class, key = _SERVICES[name]
    monkeypatch.setenv(f"{name.upper()}_API_KEY", key)
    monkeypatch.setenv("no_proxy", "*")
    resolve_host = socket.getaddrinfo

    def resolve_loopback_host(host, *arguments, **options):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return resolve_host(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_host)
    server = server_class()
    with serve_websocket(server, tls_context) as server.address, ExitStack() as exit_stack:
        settings = {"engine": name, "url": server.address + path, "timeout": 10} | settings
        server.open_vendor = lambda **overrides: exit_stack.enter_context(
            timed.open_vendor_engine(settings | overrides)
        )
        server.open_system = lambda **overrides: exit_stack.enter_context(
            fake_models.open_system_engine(settings | overrides)
        )
        yield server


def synthesize_pcm(engine, request, text_chunks=None):
    """Return the PCM of `request`. With `text_chunks`, its text is sent incrementally."""
    if text_chunks is None:
        return join_chunks_as_pcm(engine.stream_audio(request))
    return join_chunks_as_pcm(engine.stream_audio_incrementally(request, iter(text_chunks)))


def validate_sdk_message(message, sdk_types):
    """Fail unless `message` is strictly one of the pydantic `sdk_types`, with no unknown field."""
    errors = []
    for sdk_type in sdk_types:
        try:
            return sdk_type.model_validate(message, strict=True, extra="forbid")
        except ValidationError as error:
            errors.append(error)
    raise AssertionError(f"{message} has none of the SDK's types: {errors}")
