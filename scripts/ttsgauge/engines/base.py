"""The interface of every engine: a request in, a stream of audio chunks out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from ttsgauge.cache.model_weights import Weights, WeightSource
from ttsgauge.core.audio import Audio
from ttsgauge.core.hashing import get_package_versions
from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.engines.settings import EngineSettings, WorkerSettings
from ttsgauge.workers.environment import Environment

Knob = float | str | None


@dataclass(frozen=True)
class Reference:
    """Recorded speech for a model to clone. Each file is a mono WAV, named by its content hash."""

    file: str  # the concatenation of `clips`
    text: str
    clips: tuple[str, ...]  # in the same sentence order for every emotion


@dataclass(frozen=True)
class ReferenceRequirements:
    """The references that an engine needs in each Request, and their duration limits."""

    voice: bool = False
    emotion_clip: bool = False
    text: bool = False  # whether each reference needs a transcript
    min_seconds: float = 3  # Corpus clips are concatenated until they reach this duration.
    max_seconds: float = 120
    min_voice_seconds: float = 0  # for a voice from the config, which is never extended


@dataclass(frozen=True)
class Request:
    """The input for one clip. Its field names and values are hashed into the clip's key."""

    text: str
    emotion: str = "neutral"
    knob: Knob = None  # a number, a wording such as "slightly", or None if there is one tier
    prompt: str = ""  # the emotion as text, such as "slightly angry"
    seed: int = 0
    language: str = "en"
    speaker: str = ""
    voice: Reference | None = None  # neutral speech
    emotion_clip: Reference | None = None  # the same speaker, in the requested emotion


class Engine[SettingsT: EngineSettings = Any](ABC):
    """A speech synthesizer. The constructor loads the model; the class methods load nothing."""

    settings_model: type[SettingsT]
    summary: ClassVar[str]  # one line, for `ttsgauge list`
    # Part of each clip's key. Increment it when the same request starts to give different audio.
    output_version: ClassVar[int]
    adapter: ClassVar[str] = ""  # the module in workers/adapters, if the model runs in a worker
    libraries: ClassVar[tuple[str, ...]] = ()  # distributions whose versions affect the audio
    languages: ClassVar[tuple[str, ...]] = tuple(LANGUAGE_NAMES)
    knob_name: ClassVar[str] = "knob"
    # By language, these two override the standard prompt template and emotion words.
    prompt_templates: ClassVar[dict[str, str]] = {}
    emotion_words: ClassVar[dict[str, dict[str, str]]] = {}
    uses_network: ClassVar[bool] = False
    timing_note: ClassVar[str] = ""  # a caveat for the latency report
    supports_concurrency: ClassVar[bool] = True  # whether several instances may be open at once
    produces_speech: ClassVar[bool] = True  # False for a test signal, which the gate skips
    # Whether it is known to give neutral speech for the request of `adapt_neutral_request`.
    speaks_neutrally: ClassVar[bool] = False
    # Fields of `settings_model` that do not affect the audio, and are omitted from clip keys.
    runtime_settings: ClassVar[tuple[str, ...]] = ("timeout", "load_timeout", "gpu")

    @abstractmethod
    def __init__(self, settings: SettingsT, weights: Weights | None) -> None:
        """Load the model. `weights` has the files of `get_weight_source`, if that returns any."""

    @abstractmethod
    def stream_audio(self, request: Request) -> Iterator[Audio]:
        """Yield the audio chunks of one clip as they become available.

        Raise ClipError if this clip fails, or EngineUnavailableError if the model hung or crashed.
        """

    def stream_audio_incrementally(
        self, request: Request, text_chunks: Iterable[str]
    ) -> Iterator[Audio]:
        """Synthesize `request.text`, received as `text_chunks`. By default, consume them first."""
        for _ in text_chunks:
            pass
        yield from self.stream_audio(request)

    def enable_caching(self) -> None:  # noqa: B027 (most engines have nothing to reuse)
        """Allow requests with the same text and seed to share work. A timed run never calls it."""

    def prepare_connection(self, request: Request) -> None:  # noqa: B027 (most serve any request)
        """Make the next `ensure_connection` serve `request`. An unsuitable connection is closed."""

    def ensure_connection(self) -> bool:
        """Open a connection unless one is open. Return True if a new one was opened."""
        return False

    def close_connection(self) -> None:  # noqa: B027 (most engines have no connection)
        """Close the connection, so that the next request opens a new one."""

    def close(self) -> None:  # noqa: B027 (most engines hold nothing to release)
        """Release processes and connections."""

    @classmethod
    @abstractmethod
    def check_settings(
        cls, settings: SettingsT, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        """Raise ValueError, with a remedy, if `settings` cannot serve `knobs` and `emotions`."""

    @classmethod
    def adapt_neutral_request(cls, settings: SettingsT, request: Request) -> Request:
        """Return the request for a neutral clip. `request` is "neutral", with no knob or prompt."""
        return request

    @classmethod
    def find_missing_requirements(cls, settings: SettingsT) -> Iterator[str]:
        """Yield a message, with a remedy, for each missing file, program or variable."""
        return iter(())

    @classmethod
    def find_connection_problems(cls, settings: SettingsT) -> Iterator[str]:
        """Yield a message for each failed network check. It runs only if clips are pending."""
        return iter(())

    @classmethod
    def get_supported_languages(cls, settings: SettingsT) -> tuple[str, ...]:
        """Return those of `languages` that `settings`, such as the chosen voice, support."""
        return cls.languages

    @classmethod
    def get_caveat(cls, settings: SettingsT) -> str:
        """Return the note that the results table prints on the model's configuration."""
        return ""

    @classmethod
    def get_rate_remedy(cls) -> str:
        """Return how to correct a wrong sample rate to {rate}, or "" if it cannot be wrong."""
        if "sample_rate" in cls.settings_model.model_fields:
            return "The service may have ignored sample_rate. Set sample_rate to {rate}."
        return ""

    @classmethod
    def get_reference_requirements(cls, settings: SettingsT) -> ReferenceRequirements | None:
        """Return None if the engine needs no reference recordings."""
        return None

    @classmethod
    def get_weight_source(cls, settings: SettingsT) -> WeightSource | None:
        """Return the weights that the workflow must fetch and pass to the constructor."""
        return None

    @classmethod
    def get_environment(cls, settings: SettingsT) -> Environment | None:
        """Return the model's pinned Python environment, if it has one."""
        return None

    @classmethod
    def find_python(cls, settings: SettingsT) -> Path | None:
        """Return the interpreter that runs the model in a separate process, if it is known."""
        if isinstance(settings, WorkerSettings):
            return Environment(settings.python).find_interpreter()
        return None

    @classmethod
    def list_input_files(cls, settings: SettingsT) -> list[Path]:
        """Return the user's files whose content determines the audio."""
        return []

    @classmethod
    def get_named_paths(cls, settings: SettingsT) -> list[str]:
        """Return the strings in `settings` that may be paths of further input files."""
        return []

    @classmethod
    def get_versions(cls, settings: SettingsT) -> dict[str, str | None]:
        """Return the installed version of each of `libraries`, or None for a missing one."""
        environment = cls.get_environment(settings)
        if environment:
            return environment.get_versions(cls.libraries)
        return get_package_versions(cls.libraries)

    @classmethod
    def get_output_version(cls, settings: SettingsT) -> int:
        """Return the version in a clip's key. Override it if only some `settings` changed audio."""
        return cls.output_version


def check_knobs_are_text(knobs: Sequence[Knob]) -> None:
    """Raise ValueError if any of `knobs` is a number."""
    if any(isinstance(knob, int | float) for knob in knobs):
        raise ValueError(
            f"the engine has no numeric knob, but the tiers are {list(knobs)}. "
            "Set tiers to prompts, or to custom wordings."
        )


def check_prompt(settings: EngineSettings, emotions: Sequence[str]) -> None:
    """Raise ValueError if `settings.prompt` would be the same for all of `emotions`."""
    if len(emotions) > 1 and settings.prompt is not None and "{emotion}" not in settings.prompt:
        raise ValueError(
            f"every emotion would get the same prompt, {settings.prompt!r}. Add {{emotion}} to it."
        )


def check_no_knob(knobs: Sequence[Knob]) -> None:
    """Raise ValueError if any of `knobs` is set."""
    if any(knob is not None for knob in knobs):
        raise ValueError(
            f"the engine has no knob, so the tiers {list(knobs)} have no effect. Remove them."
        )


def check_knobs(knobs: Sequence[Knob], knob_name: str, minimum: float, maximum: float) -> None:
    """Raise ValueError unless all `knobs` are numbers from `minimum` to `maximum`."""
    if not all(isinstance(knob, int | float) and minimum <= knob <= maximum for knob in knobs):
        raise ValueError(
            f"the {knob_name} knob needs tiers that are numbers from {minimum:g} to {maximum:g}, "
            f"not {list(knobs)}."
        )


def check_emotions(
    emotions: Sequence[str], supported_emotions: Sequence[str], subject: str
) -> None:
    """Raise ValueError, prefixed by `subject`, unless all `emotions` are supported."""
    if unsupported_emotions := [
        emotion for emotion in emotions if emotion not in supported_emotions
    ]:
        raise ValueError(
            f"{subject} has no '{unsupported_emotions[0]}'. "
            f"Choose among {', '.join(supported_emotions)}."
        )
