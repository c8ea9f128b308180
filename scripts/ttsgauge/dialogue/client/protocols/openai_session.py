"""Read and update the session object of OpenAI's Realtime protocol, in its GA or beta layout."""

import json
from collections.abc import Sequence
from typing import Any

from ttsgauge.dialogue.client.events import CaseError
from ttsgauge.dialogue.client.protocols.audio_formats import ALAW, MULAW, AudioFormat
from ttsgauge.dialogue.client.protocols.base import JsonObject, SessionSettings
from ttsgauge.dialogue.client.protocols.fields import get_object
from ttsgauge.engines.services.base import format_excerpt

FUNCTION_OUTPUTS_KEY = "function_outputs"  # the only option that is not a session setting
_DEFAULT_RATE = 24_000
_G711_FORMATS = {"audio/pcmu": MULAW, "g711_ulaw": MULAW, "audio/pcma": ALAW, "g711_alaw": ALAW}
# Each setting's dotted path in the GA layout, and its key in the beta layout.
_SETTING_PATHS = {
    "turn_detection": ("audio.input.turn_detection", "turn_detection"),
    "transcription": ("audio.input.transcription", "input_audio_transcription"),
    "input_format": ("audio.input.format", "input_audio_format"),
    "output_format": ("audio.output.format", "output_audio_format"),
    "voice": ("audio.output.voice", "voice"),
}
_ABSENT = object()


def is_beta_session(session: JsonObject) -> bool:
    beta_keys = {"modalities", *(key for _, key in _SETTING_PATHS.values())}
    return not ("type" in session or "audio" in session or beta_keys.isdisjoint(session))


def get_function_outputs(options: JsonObject) -> dict[str, str]:
    """Return the fixed output of each function by its name, as text."""
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in get_object(_nest_options(options), FUNCTION_OUTPUTS_KEY).items()
    }


class SessionConfig:
    """The server's session settings, as it announced them and as the client has changed them."""

    def __init__(self, session: JsonObject) -> None:
        self._values, self._is_beta = session, is_beta_session(session)

    @property
    def transcription_path(self) -> str:
        return self._get_path("transcription")

    @property
    def has_transcription(self) -> bool:
        return bool(self._get_setting(self._values, "transcription"))

    @property
    def turn_detection(self) -> JsonObject:
        value = self._get_setting(self._values, "turn_detection")
        return value if isinstance(value, dict) else {}

    def apply_values(self, values: JsonObject) -> None:
        self._values = _merge_objects(self._values, values)

    def get_audio_format(self, direction: str) -> AudioFormat:
        """Return the "input" or "output" format. Raise CaseError if it is not supported."""
        value = self._get_setting(self._values, f"{direction}_format") or {}
        if isinstance(value, dict):
            name, rate = value.get("type") or "audio/pcm", value.get("rate")
        else:
            name, rate = value, self._values.get(f"{direction}_audio_sampling_rate")
        if g711_format := _G711_FORMATS.get(str(name)):
            return g711_format
        rate = rate or _DEFAULT_RATE
        if name in ("audio/pcm", "pcm16") and isinstance(rate, int) and 8000 <= rate <= 48_000:
            return AudioFormat("pcm", rate)
        raise CaseError(
            f"the session's {direction} format is {format_excerpt(str(value))}, not 16-bit PCM or "
            f"G.711. Set {self._get_path(f'{direction}_format')} with --option"
        )

    def build_update(self, settings: SessionSettings, request_transcription: bool) -> JsonObject:
        """Return the `session` of a session.update: the user's settings, and those a test needs."""
        address = settings.address
        update: JsonObject = {} if self._is_beta else {"type": "realtime"}
        named_values = {
            "instructions": address.instructions,
            self._get_path("voice"): address.voice,
        }
        user_values = {path: text for path, text in named_values.items() if text} | address.options
        update |= _nest_options(user_values)
        update.pop(FUNCTION_OUTPUTS_KEY, None)
        is_transcription_set = self._get_setting(update, "transcription", _ABSENT) is not _ABSENT
        if request_transcription and not (is_transcription_set or self.has_transcription):
            model = "whisper-1" if self._is_beta else "gpt-transcribe"
            update = self._set_setting(update, "transcription", {"model": model})
        turn_detection = self._choose_turn_detection(update, settings)
        current_value = self._get_setting(self._values, "turn_detection", {"type": "server_vad"})
        if turn_detection != current_value or self._get_setting(update, "turn_detection"):
            update = self._set_setting(update, "turn_detection", turn_detection)
        return update

    def _choose_turn_detection(
        self, update: JsonObject, settings: SessionSettings
    ) -> JsonObject | None:
        """Return the complete setting, because a server resets the keys that an update omits."""
        requested = self._get_setting(update, "turn_detection", {})
        path, options = self._get_path("turn_detection"), settings.options
        if options.with_vad:
            if requested:
                raise CaseError(
                    f"{path} is set, so each turn would be detected twice. Use --without-vad"
                )
            return None
        if not isinstance(requested, dict):
            raise CaseError(
                f"{path} is off, so nothing would detect the user's turns. Use --with-vad"
            )
        values = {"type": "server_vad"} | self.turn_detection
        if requested.get("type", values["type"]) != values["type"]:
            values = {"type": requested["type"]}
        # A semantic VAD has no fixed silence duration, and replacing it would test another agent.
        if options.vad_redemption_ms and values["type"] == "server_vad":
            values["silence_duration_ms"] = options.vad_redemption_ms
        return values | requested

    def _get_path(self, setting_name: str) -> str:
        ga_path, beta_path = _SETTING_PATHS[setting_name]
        return beta_path if self._is_beta else ga_path

    def _get_setting(self, session: JsonObject, setting_name: str, default: Any = None) -> Any:
        *parent_keys, key = self._get_path(setting_name).split(".")
        for parent_key in parent_keys:
            session = get_object(session, parent_key)
        return session.get(key, default)

    def _set_setting(self, session: JsonObject, setting_name: str, value: Any) -> JsonObject:
        return _merge_objects(session, _nest_value(self._get_path(setting_name).split("."), value))


def _nest_options(options: JsonObject) -> JsonObject:
    """Expand the dotted keys of `options`."""
    nested_options: JsonObject = {}
    for path, value in options.items():
        nested_options = _merge_objects(nested_options, _nest_value(path.split("."), value))
    return nested_options


def _nest_value(keys: Sequence[str], value: Any) -> JsonObject:
    return {keys[0]: _nest_value(keys[1:], value) if keys[1:] else value}


def _merge_objects(base: JsonObject, changes: JsonObject) -> JsonObject:
    """Return `base` with `changes` applied recursively. An object of another `type` is replaced."""
    merged = dict(base)
    for key, value in changes.items():
        old_value = base.get(key)
        if isinstance(old_value, dict) and isinstance(value, dict):
            has_same_type = (
                "type" not in old_value or "type" not in value or old_value["type"] == value["type"]
            )
            value = _merge_objects(old_value, value) if has_same_type else value
        merged[key] = value
    return merged
