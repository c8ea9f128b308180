"""ElevenLabs' text-to-speech and text-to-dialogue WebSockets, with one context or several."""

import re
from urllib.parse import parse_qsl, urlsplit

from tests.fakes.servers import check_protocol, encode_text_as_pcm
from tests.fakes.servers.context_protocol import ContextServer, RequestRejectedError, Session

API_KEY = "sk_eleven_made_up_1234"
VOICES = ("hpp4J3VqNfWAUOO0d1Us", "21m00Tcm4TlvDq8ikWAM")
PATH = re.compile(r"/v1/text-to-(?:speech/(?P<voice>\w+)|dialogue)/(?P<multi>multi-)?stream-input")
SPEECH_MODELS = ("eleven_flash_v2_5", "eleven_flash_v2", "eleven_multilingual_v2")
DIALOGUE_MODELS = ("eleven_v3", "eleven_v3_conversational", "eleven_v4", "eleven_v4_turbo")
PARAMETERS = {"model_id", "output_format", "language_code", "seed", "enable_logging"}
SPEECH_PARAMETERS = PARAMETERS | {"inactivity_timeout", "auto_mode"}
FORMATS = [f"pcm_{rate}" for rate in (8000, 16000, 22050, 24000, 32000, 44100, 48000)]
DEFAULT_SCHEDULE = [120, 160, 250, 290]
MAX_CONTEXTS = 5


def parse_path(path):
    """Return the match of PATH, or None, and the query parameters."""
    url_parts = urlsplit(path)
    return PATH.fullmatch(url_parts.path), dict(parse_qsl(url_parts.query))


class ElevenLabsSession(Session):
    def __init__(self, server, connection):
        super().__init__(server, connection)
        match, self.query = parse_path(connection.request.path)
        self.voice, self.is_multi_context = match["voice"], bool(match["multi"])
        self.is_dialogue = self.voice is None

    def handle_message(self, message):
        # The service reports a wrong key only after the handshake.
        if self.connection.request.headers.get("xi-api-key") != API_KEY:
            raise RequestRejectedError("bad key")
        context_id = message.get("context_id")
        check_protocol(bool(context_id) == self.is_multi_context, f"context_id is {context_id}")
        context = self.open_contexts.get(context_id)
        fields = {"context_id", "flush", "close_context"} if context_id else {"flush"}
        if self.is_dialogue:
            fields |= {"inputs", "close_socket"} if context else {"voices", "voice_settings"}
        else:
            fields |= {"text", "try_trigger_generation"}
            fields |= set() if context else {"voice_settings", "generation_config"}
        check_protocol(set(message) <= fields, f"unexpected fields {set(message) - fields}")
        if not context:
            self._start_context(context_id, message)
        elif message.get("close_context"):
            # On the text-to-speech endpoint, only a flush keeps the buffered text.
            context.buffered_text *= self.is_dialogue
            self.finish_context(context)
        elif not context_id and (message.get("text") == "" or message.get("close_socket")):
            self.finish_context(context)
            self.connection.close()
        else:
            self._receive_text(context, message)

    def _start_context(self, context_id, message):
        check_protocol(len(self.open_contexts) < MAX_CONTEXTS, "too many open contexts")
        [voice] = message["voices"] if self.is_dialogue else [self.voice]
        check_protocol(self.is_dialogue or message["text"] == " ", "the first text must be a space")
        settings = {key: message.get(key) or {} for key in ("voice_settings", "generation_config")}
        schedule = settings["generation_config"].get("chunk_length_schedule", [])
        check_protocol(all(50 <= length <= 500 for length in schedule), f"schedule {schedule}")
        # The service would ignore the others silently.
        controls = {"stability"} if self.is_dialogue else {"stability", "similarity_boost", "speed"}
        if self.query["model_id"] == "eleven_multilingual_v2":
            controls.add("style")
        check_protocol(set(settings["voice_settings"]) <= controls, f"ignored key in {settings}")
        self.open_context(context_id, self.query | settings | {"voice": voice})
        if voice not in VOICES:
            raise RequestRejectedError("unknown voice")

    def _receive_text(self, context, message):
        if self.is_dialogue:
            for line in message.get("inputs", []):
                check_protocol(line["voice_id"] == context.request["voice"], "unregistered voice")
                self.append_text(context, line["text"])
            is_ready = len(context.buffered_text) >= 40 and len(context.buffered_text.split()) >= 8
        else:
            self.append_text(context, message["text"])
            config = context.request["generation_config"]
            schedule = config.get("chunk_length_schedule", DEFAULT_SCHEDULE)
            min_length = schedule[min(len(context.generations), len(schedule) - 1)]
            is_ready = "auto_mode" in self.query or len(context.buffered_text) >= min_length
        if is_ready or message.get("flush"):
            self.synthesize_buffer(context)
            if self.is_dialogue:
                self.send_message(self._add_id(context.id, {"is_final_audio_for_turn": True}))

    def _add_id(self, context_id, message):
        key = "context_id" if self.is_dialogue else "contextId"
        return message | {key: context_id} if context_id else message

    def build_audio(self, context_id, audio):
        return self._add_id(context_id, {"audio": audio})

    def build_final(self, context_id):
        return self._add_id(context_id, {"is_final" if self.is_dialogue else "isFinal": True})

    def build_error(self, context_id, name):
        code, error = self.server.errors[name]
        key = self.connection.request.headers.get("xi-api-key")
        return self._add_id(
            context_id, {"message": f"{name} for {key}", "error": error, "code": code}
        )

    def reject_request(self, context_id, name):
        self.send_message(self.build_error(None, name))
        self.connection.close(self.server.errors[name][0])


class ElevenLabsServer(ContextServer):
    session_class = ElevenLabsSession
    errors = {  # noqa: RUF012
        "bad key": (1008, "invalid_api_key"),
        "rate limit": (1008, "too_many_concurrent_requests"),
        "quota": (1008, "quota_exceeded"),
        "unknown voice": (1008, "voice_id_does_not_exist"),
        "bad parameter": (1008, "invalid_input_message"),
        "server error": (1011, "internal_error"),
    }

    def synthesize_text(self, text, request):
        """Return the audio of `text`. Only the dialogue models do not read audio tags aloud."""
        is_dialogue = request["model_id"] in DIALOGUE_MODELS
        return encode_text_as_pcm(re.sub(r"\[.*?\]", "", text) if is_dialogue else text)

    def process_handshake(self, connection, request):
        match, query = parse_path(request.path)
        if not match:
            return connection.respond(404, "Not Found")
        is_speech, model = bool(match["voice"]), query.get("model_id")
        validity_by_name = {
            "query": set(query) <= (SPEECH_PARAMETERS if is_speech else PARAMETERS),
            "model_id": model in (SPEECH_MODELS if is_speech else DIALOGUE_MODELS),
            "output_format": query.get("output_format") in FORMATS,
            "language_code": "language_code" not in query or not str(model).endswith("_v2"),
            "seed": 0 <= int(query.get("seed", 0)) < 2**32,
            "inactivity_timeout": int(query.get("inactivity_timeout", 20)) <= 180,
        }
        for name, is_valid in validity_by_name.items():
            if not is_valid:
                return connection.respond(400, f"invalid {name}")
        return None
