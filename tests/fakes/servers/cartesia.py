"""Cartesia's TTS WebSocket. Its buffer has no timer: text waits for a flush or the last input."""

import json
import re
from urllib.parse import urlsplit

from tests.fakes.servers import check_protocol
from tests.fakes.servers.context_protocol import ContextServer, RequestRejectedError, Session

API_KEY = "sk_car_made_up_1234"
VOICES = ("6ccbfb76-1fc6-48f7-b71d-91ac6298247b", "f786b574-daa5-4673-aa0c-cbe3e8534c02")
REQUEST_ID = "request-7"
REQUIRED_FIELDS = {"context_id", "model_id", "transcript", "voice", "output_format"}
OPTIONAL_FIELDS = {"continue", "flush", "language", "generation_config", "max_buffer_delay_ms"}
INPUT_FIELDS = ("context_id", "transcript", "continue", "flush")  # The others must not change.
RATES = (8000, 16000, 22050, 24000, 44100, 48000)


class CartesiaSession(Session):
    def handle_message(self, message):
        check_protocol(
            REQUIRED_FIELDS <= set(message) <= REQUIRED_FIELDS | OPTIONAL_FIELDS,
            f"invalid fields {list(message)}",
        )
        context_id = message["context_id"]
        settings = {key: value for key, value in message.items() if key not in INPUT_FIELDS}
        if not (context := self.open_contexts.get(context_id)):
            check_protocol(
                re.fullmatch(r"[\w-]+", context_id)
                and context_id not in [context.id for context in self.server.contexts],
                f"the context ID {context_id} is invalid or has expired",
            )
            context = self.open_context(context_id, settings)
            self._check_settings(settings)
        check_protocol(
            settings | {"text": context.request["text"]} == context.request,
            f"the settings changed within a context, to {settings}",
        )
        self.append_text(context, message["transcript"])
        if not message.get("continue"):
            self.finish_context(context)
        elif message.get("flush") or settings.get("max_buffer_delay_ms") == 0:
            flush_id = len(context.generations)
            self.synthesize_buffer(context)
            fields = {"flush_done": True, "flush_id": flush_id}
            self.send_message(self._build_message("flush_done", context_id, **fields))

    def _check_settings(self, settings):
        output_format, controls = settings["output_format"], settings.get("generation_config", {})
        check_protocol(
            (output_format["container"], output_format["encoding"]) == ("raw", "pcm_s16le")
            and output_format["sample_rate"] in RATES,
            f"unsupported output_format {output_format}",
        )
        check_protocol(
            0 <= settings.get("max_buffer_delay_ms", 0) <= 5000
            and 0.6 <= controls.get("speed", 1) <= 1.5
            and 0.5 <= controls.get("volume", 1) <= 2,
            f"a value is out of range in {settings}",
        )
        # The service would ignore these silently.
        check_protocol(
            not controls or settings["model_id"].startswith(("sonic-3", "sonic-latest")),
            f"{settings['model_id']} has no generation_config",
        )
        check_protocol(
            "emotion" not in controls or settings.get("language", "en") == "en",
            "an emotion needs English",
        )
        check_protocol(settings["voice"]["mode"] == "id", "the voice's mode must be id")
        if settings["voice"]["id"] not in VOICES:
            raise RequestRejectedError("unknown voice")

    def _build_message(self, message_type, context_id, **fields):
        defaults = {"type": message_type, "done": False, "status_code": 206}
        return defaults | {"context_id": context_id} | fields

    def build_audio(self, context_id, audio):
        return self._build_message("chunk", context_id, data=audio, step_time=1.5)

    def build_final(self, context_id):
        return self._build_message("done", context_id, done=True, status_code=200)

    def build_error(self, context_id, name):
        status, code = self.server.errors[name]
        fields = {"error_code": code, "title": "Rejected", "message": name}
        return self._build_message(
            "error", context_id, done=True, status_code=status, request_id=REQUEST_ID, **fields
        )

    def reject_request(self, context_id, name):
        self.send_message(self.build_error(context_id, name))
        for _ in self.connection:  # The connection stays open.
            pass


class CartesiaServer(ContextServer):
    session_class = CartesiaSession
    errors = {  # noqa: RUF012
        "rate limit": (429, "concurrency_limited"),
        "quota": (402, "quota_exceeded"),
        "unknown voice": (404, "voice_not_found"),
        "bad parameter": (400, None),
        "server error": (500, None),
    }

    def process_handshake(self, connection, request):
        if urlsplit(request.path).path != "/tts/websocket":
            return connection.respond(404, "Not Found")
        if not re.fullmatch(r"\d{4}-\d\d-\d\d", request.headers.get("Cartesia-Version", "")):
            return connection.respond(400, "Cartesia-Version is required")
        if (authorization := request.headers.get("Authorization")) != f"Bearer {API_KEY}":
            body = {"title": "Unauthorized", "message": f"Invalid API key: {authorization}"}
            return connection.respond(401, json.dumps(body))
        return None
