"""Build requests for suites that use a system at one fixed emotion and tier."""

from pathlib import Path

from ttsgauge.core.hashing import compute_digest
from ttsgauge.core.labels import NEUTRAL
from ttsgauge.engines.base import Request
from ttsgauge.engines.knobs import build_prompt, list_tier_knobs
from ttsgauge.engines.references import load_configured_references, store_reference
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.engines.settings import EngineSettings


class RequestBuilder:
    """Builds each request with the system's first emotion and its middle tier."""

    def __init__(self, settings: EngineSettings, seed: int, reference_directory: Path) -> None:
        """Store the configured references, if the engine needs any, in `reference_directory`."""
        self.settings = settings
        self._seed = seed
        requirements = get_engine_class(settings.engine).get_reference_requirements(settings)
        references = load_configured_references(settings, requirements) if requirements else {}
        self._references = {
            emotion: store_reference(clips, reference_directory)
            for emotion, clips in references.items()
        }

    def build_request(self, text: str, language: str) -> Request:
        """Return the request for `text`, whose seed is derived from `seed` and `text`."""
        settings = self.settings.replace_fields(language=language)
        emotion = settings.get_emotions()[0]
        tier_knobs = list_tier_knobs(settings)
        knob = tier_knobs[len(tier_knobs) // 2]
        return Request(
            text=text,
            emotion=emotion,
            knob=knob,
            prompt="" if emotion == NEUTRAL else build_prompt(settings, emotion, knob),
            seed=int(compute_digest(self._seed, text), 16) % 2**31,
            language=language,
            voice=self._references.get(NEUTRAL),
            emotion_clip=self._references.get(emotion),
        )
