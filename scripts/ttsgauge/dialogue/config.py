"""Models of the `dialogue` config section, of test_config.json and of criteria.yaml."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from ttsgauge.asr.whisper.models import get_whisper_weight_source
from ttsgauge.bundled import DIALOGUE_TEMPLATES
from ttsgauge.core.credentials import reject_literal_credentials
from ttsgauge.dialogue.adapter_source import AdapterSource
from ttsgauge.dialogue.agent_url import check_agent_url
from ttsgauge.dialogue.client.protocols.registry import list_protocol_names
from ttsgauge.dialogue.condition import NO_NOISE, NOISE_KEYWORDS
from ttsgauge.engines.services.base import check_url
from ttsgauge.io.config_model import ConfigModel, normalize_choice
from ttsgauge.io.config_types import Choices, Name, Number, PathName, PathText, Timeout

DEFAULT_REPLY_GAP_MS = 2500

TurnNumber = Annotated[int, Field(ge=1)]
_OPENAI_KEYS = ("model", "voice", "instructions")
_KEYS_BY_PROTOCOL = {
    "auto": _OPENAI_KEYS,
    "xtalk": (),
    "openai": (*_OPENAI_KEYS, "options"),
    "twilio": ("options",),
}


class LlmJudgeConfig(ConfigModel):
    """An OpenAI-compatible endpoint. Its keys may come partly from flags, so each is optional."""

    model: str | None = None
    base_url: str | None = None
    api_key: str | None = None


class ConditionConfig(ConfigModel):
    """The keys of an audio condition, in criteria.yaml, in test_config.json and in a study."""

    noise: PathName | None = None  # one of NOISE_KEYWORDS, or an audio file
    snr_db: Number | None = Field(default=None, ge=-20, le=60)
    noise_seed: int | None = Field(default=None, ge=0)
    telephone: bool | None = None

    @field_validator("noise", mode="before")
    @classmethod
    def _normalize_noise(cls, value: Any) -> Any:
        if value is False:  # YAML reads "off" and "no" as this.
            return NO_NOISE
        if isinstance(value, dict | int | float):
            raise ValueError(
                "it must be white, pink, none or an audio file. Set the level beside it, as snr_db."
            )
        return normalize_choice(value, NOISE_KEYWORDS)

    @model_validator(mode="after")
    def _check_noise_level(self) -> Self:
        if self.noise == NO_NOISE and self.snr_db is not None:
            raise ValueError("snr_db is set, but noise is none. Remove one of them.")
        return self


class RunOptionsConfig(ConditionConfig):
    """The keys of test_config.json. In `DialogueConfig`, those that are set override that file."""

    concurrency: int | None = Field(default=None, ge=1, le=256)
    with_vad: bool | None = None
    vad_redemption_ms: int | None = Field(default=None, ge=1, le=10_000)
    audio_only: bool | None = None
    reply_gap_ms: int | None = Field(default=None, ge=300, le=60_000)
    judge_llm: LlmJudgeConfig | None = None


class ReferenceAgentConfig(ConfigModel):
    asr: PathText = "base"


class DialogueConfig(RunOptionsConfig):
    """The `dialogue` section. It tests the reference agent unless it names another."""

    templates: PathName | None = None
    test_set: PathName | None = None
    play: bool = True
    server: PathName | None = None
    url: Name | None = None
    protocol: Annotated[str, Choices(list_protocol_names)] = "auto"
    adapter: PathName | None = None  # file.py:Class
    api_key: Any = None
    model: Name | None = None
    voice: Name | None = None
    instructions: Name | None = None
    # OpenAI's session settings, Twilio's custom parameters, or the adapter's keyword arguments.
    options: dict[str, Any] | None = None
    python: PathName | None = None
    asr: PathText | None = None  # the Whisper model that transcribes replies without a text
    reference: ReferenceAgentConfig = Field(default_factory=ReferenceAgentConfig)
    cases: list[Name] = Field(default=[])
    repeats: int = Field(default=1, ge=1, le=1000)
    resume: bool = False
    timeout: Number = Field(default=20, gt=0, le=3600)
    load_timeout: Timeout = 600
    folder: Literal["dialogue", "."] = "dialogue"

    @property
    def is_external(self) -> bool:
        """Whether the agent is already running, so that ttsgauge does not start it."""
        return bool(self.url or self.adapter)

    @property
    def adapter_source(self) -> AdapterSource | None:
        return AdapterSource.from_reference(self.adapter, self.python) if self.adapter else None

    @property
    def connection_settings(self) -> dict[str, Any]:
        """The keys that say how to talk to an external agent, without those that are unset."""
        keys = ("adapter", "model", "voice", "instructions", "options")
        settings = {key: value for key in keys if (value := getattr(self, key))}
        return settings if self.protocol == "auto" else {"protocol": self.protocol} | settings

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        """Reject conflicting keys, and use the bundled templates if no cases are specified."""
        if self.server and self.url:
            raise ValueError("server and url are mutually exclusive. Remove one of them.")
        if self.test_set and not (self.play or self.templates):
            raise ValueError(
                "play: false requires templates. Set templates, or remove play: false."
            )
        self._check_connection_settings()
        if self.judge_llm and self.judge_llm.base_url is not None:
            check_url(self.judge_llm.base_url, ("https", "http"), "base_url")
        if self.templates or self.test_set:
            return self
        return self.replace_fields(templates=str(DIALOGUE_TEMPLATES))

    def _check_connection_settings(self) -> None:
        if self.adapter_source:
            if self.server or self.protocol not in ("auto", "adapter"):
                key = "server" if self.server else "protocol"
                raise ValueError(f"adapter and {key} are mutually exclusive. Remove one of them.")
            if self.url:  # An adapter may use any transport.
                check_agent_url(
                    self.url,
                    (self.url.partition("://")[0].lower() if "://" in self.url else "wss",),
                )
            return
        if self.protocol == "adapter":
            raise ValueError("the protocol adapter needs your class. Set adapter to file.py:Class.")
        if self.url:
            check_agent_url(self.url, ("http", "https", "ws", "wss"))
        for key, value in self.connection_settings.items():
            if not (self.url or (key, value) == ("protocol", "xtalk")):
                raise ValueError(f"{key} is for an agent that is already running. Set its url.")
            if key != "protocol" and key not in _KEYS_BY_PROTOCOL[self.protocol]:
                protocols = "openai or twilio" if key == "options" else "openai"
                raise ValueError(
                    f"{key} needs the protocol {protocols}. Set protocol, or remove {key}."
                )


class Criteria(ConditionConfig):
    """A case's criteria.yaml: its audio condition, and its requirements besides completing."""

    judge_asr: bool = False
    max_cer: Number | None = Field(default=None, ge=0, le=1)
    max_cer_if_transcribed: Number | None = Field(default=None, ge=0, le=1)
    max_latency_ms: Number | None = Field(default=None, ge=0)
    max_stop_ms: Number | None = Field(default=None, ge=0)
    reply_to_every_turn: bool = False
    no_interruptions: bool = False
    no_reply_to: list[TurnNumber] = Field(default=[])
    no_stop_on: list[TurnNumber] = Field(default=[])
    # The keys are turn numbers.
    reply_contains: dict[str, Name | Annotated[list[Name], Field(min_length=1)]] = Field(default={})


def check_dialogue_config(config: DialogueConfig) -> None:
    """Raise ValueError if an `asr` key is not a Whisper model, or an API key is a literal."""
    for model in filter(None, (config.reference.asr, config.asr)):
        get_whisper_weight_source(model)
    if "api_key" in config.model_fields_set:
        reject_literal_credentials({"api_key": config.api_key})
    if config.options:
        reject_literal_credentials({"options": config.options})
    if config.judge_llm:
        reject_literal_credentials(config.judge_llm.to_dict())
