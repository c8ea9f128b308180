"""The engines by name. A new engine is one module and one line in ENGINE_CLASS_PATHS."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any

from ttsgauge.engines.base import Engine
from ttsgauge.engines.settings import EngineSettings

# Each is a whole "module:Class" literal, which cache/source_hash.py follows like an import.
ENGINE_CLASS_PATHS = {
    "piper": "ttsgauge.engines.local.piper:PiperEngine",
    "piper_stream": "ttsgauge.engines.local.piper:PiperStreamEngine",
    "espeak": "ttsgauge.engines.local.espeak:EspeakEngine",
    "espeak_stream": "ttsgauge.engines.local.espeak:EspeakStreamEngine",
    "macos_say": "ttsgauge.engines.local.macos_say:MacosSayEngine",
    "macos_say_stream": "ttsgauge.engines.local.macos_say:MacosSayStreamEngine",
    "mock": "ttsgauge.engines.local.mock:MockEngine",
    "command": "ttsgauge.engines.external.command:CommandEngine",
    "python": "ttsgauge.engines.external.python:PythonEngine",
    "emoknob": "ttsgauge.engines.models.emoknob:EmoKnobEngine",
    "emospherepp": "ttsgauge.engines.models.emosphere:EmoSpherePPEngine",
    "emosphere_tts": "ttsgauge.engines.models.emosphere:EmoSphereTTSEngine",
    "indextts2": "ttsgauge.engines.models.indextts2:IndexTts2Engine",
    "indextts2_http": "ttsgauge.engines.services.indextts2_http:IndexTts2HttpEngine",
    "chatterbox": "ttsgauge.engines.models.chatterbox:ChatterboxEngine",
    "cosyvoice3": "ttsgauge.engines.models.cosyvoice3:CosyVoice3Engine",
    "emotivoice": "ttsgauge.engines.models.emotivoice:EmotiVoiceEngine",
    "vallex": "ttsgauge.engines.models.vallex:VallexEngine",
    "openai": "ttsgauge.engines.services.openai:OpenAiEngine",
    "minimax": "ttsgauge.engines.services.minimax:MiniMaxEngine",
    "volcengine": "ttsgauge.engines.services.volcengine:VolcengineEngine",
    "aliyun": "ttsgauge.engines.services.aliyun:AliyunEngine",
    "dashscope": "ttsgauge.engines.services.dashscope:DashScopeEngine",
    "elevenlabs": "ttsgauge.engines.services.elevenlabs:ElevenLabsEngine",
    "cartesia": "ttsgauge.engines.services.cartesia:CartesiaEngine",
    "xtalk": "ttsgauge.engines.external.xtalk:XtalkEngine",
    "xtalk_indextts": "ttsgauge.engines.services.xtalk_indextts:XtalkIndexTtsEngine",
}


def list_engine_names() -> list[str]:
    return list(ENGINE_CLASS_PATHS)


def get_engine_class(name: str) -> type[Engine]:
    """Import and return the engine registered as `name`. Raise KeyError if there is none."""
    engine_class: type[Engine] = resolve_name(ENGINE_CLASS_PATHS[name])
    return engine_class


def parse_engine_settings(values: Mapping[str, Any]) -> EngineSettings:
    """Return `values` as the settings model of the engine that `values["engine"]` names.

    Defaults of the model are filled in; those inherited from a study are not. Raise UserError if
    a key or value is invalid.
    """
    settings_model: type[EngineSettings] = get_engine_class(values["engine"]).settings_model
    return settings_model.from_dict(values)
