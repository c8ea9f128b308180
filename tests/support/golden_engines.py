"""Run each engine on fixed requests, against its fake checkout, program or loopback server."""

import json
import os
import re
import sys
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import numpy as np

from tests.fakes import models as fake_models
from tests.fakes.models import indextts2_http, timed, xtalk
from tests.fakes.servers import (
    aliyun,
    cartesia,
    dashscope,
    elevenlabs,
    minimax,
    openai,
    serve_websocket,
    volcengine,
)
from ttsgauge.engines.base import Reference, Request
from ttsgauge.engines.factory import open_engine
from ttsgauge.engines.knobs import build_prompt, list_knob_points
from ttsgauge.engines.registry import get_engine_class

TEXT = "Dr. Lee paid, and left. Why?"
API_KEY = "made-up-key-0123456789"
PUBLISHED_MODELS = (
    *("chatterbox", "cosyvoice3", "emoknob", "emospherepp"),
    *("emosphere_tts", "emotivoice", "indextts2", "vallex"),
)
_REQUIRED_SETTINGS = {
    "elevenlabs": {"model": "eleven_v3", "tiers": "prompts"},
    "cartesia": {"tiers": [1, 2, 3]},
    "openai": {"model": "kokoro", "voice": "af_heart", "sample_rate": 24000},
    "xtalk_indextts": {"version": "2", "voices": ["neutral.wav"]},
}
USER_MODEL = """
import json, random, sys
def speak(text, emotion, knob, prompt, seed, language, speaker):
    print(json.dumps(locals()), file=open("calls.log", "a"), flush=True)
    return [random.uniform(-knob, knob) for _ in range(4000)], 8000
if __name__ == "__main__":
    import shutil
    print(json.dumps([sys.stdin.read(), *sys.argv[2:]]), file=open("calls.log", "a"))
    shutil.copy("neutral.wav", sys.argv[1])
"""


@contextmanager
def set_up_engine(name, monkeypatch):
    """Yield the system's settings, and the list of requests that the model or service receives."""
    if name in PUBLISHED_MODELS:
        yield import_module(f"tests.fakes.models.{name}").install_fake(Path.cwd()), []
    elif name in _SERVICES:
        with _SERVICES[name](monkeypatch) as (settings, received_requests):
            yield {"engine": name} | settings, received_requests
    else:
        yield {"engine": name} | _set_up_local_engine(name, monkeypatch), []


def _set_up_local_engine(name, monkeypatch):
    Path("model.py").write_text(USER_MODEL)
    if name == "python":
        return {"function": "model.py:speak", "tiers": [0.25, 0.5]}
    if name == "command":
        placeholders = ["{output}", "{text}", "{emotion}", "{knob}", "{prompt}", "{seed}"]
        return {"command": [sys.executable, "model.py", *placeholders], "tiers": [0.25, 0.5]}
    if name == "xtalk":
        xtalk.install_fake(Path())
        params = {"api_key": "key-of-the-voice", "sample_rate": 24000}
        Path("voice.json").write_text(json.dumps({"type": "ToneTTS", "params": params}))
        return {"config": "voice.json"}
    if name.startswith("macos_say"):
        Path("say").write_text(
            f"#!{sys.executable} -S\n{(fake_models.FAKES_DIRECTORY / 'say.py').read_text()}"
        )
        Path("say").chmod(0o755)
        monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
    return {"knob": "prosody", "tiers": [0.5, 1.0]} if name.startswith("piper") else {}


@contextmanager
def _serve_openai(monkeypatch):
    with openai.serve_openai() as server:
        yield {"url": server.url} | _REQUIRED_SETTINGS["openai"], server.received


@contextmanager
def _serve_minimax(monkeypatch):
    monkeypatch.setenv("MINIMAX_API_KEY", API_KEY)
    with minimax.serve_minimax("plain", API_KEY) as server:
        yield {"url": server.url}, server.tasks


@contextmanager
def _serve_volcengine(monkeypatch):
    monkeypatch.setenv("VOLC_TTS_APPID", volcengine.APP_ID)
    monkeypatch.setenv("VOLC_TTS_TOKEN", volcengine.TOKEN)
    with serve_websocket(server := volcengine.VolcengineServer()) as address:
        yield {"url": address + volcengine.PATH}, server.sessions.values()


@contextmanager
def _serve_aliyun(monkeypatch):
    monkeypatch.setenv("ALIYUN_NLS_APPKEY", aliyun.APPKEY)
    monkeypatch.setenv("READY_TOKEN", aliyun.TOKEN)
    with serve_websocket(server := aliyun.AliyunServer()) as address:
        yield {"url": address + server.path, "token": "env:READY_TOKEN"}, server.starts


@contextmanager
def _serve_dashscope(monkeypatch):
    monkeypatch.setenv("DASHSCOPE_API_KEY", dashscope.API_KEY)
    with serve_websocket(server := dashscope.DashScopeServer()) as address:
        yield {"url": address + server.path}, server.starts


@contextmanager
def _serve_elevenlabs(monkeypatch):
    monkeypatch.setenv("ELEVENLABS_API_KEY", elevenlabs.API_KEY)
    with serve_websocket(server := elevenlabs.ElevenLabsServer()) as address:
        yield {"url": address} | _REQUIRED_SETTINGS["elevenlabs"], server.requests


@contextmanager
def _serve_cartesia(monkeypatch):
    monkeypatch.setenv("CARTESIA_API_KEY", cartesia.API_KEY)
    with serve_websocket(server := cartesia.CartesiaServer()) as address:
        yield {"url": address} | _REQUIRED_SETTINGS["cartesia"], server.requests


@contextmanager
def _serve_indextts(monkeypatch):
    with indextts2_http.serve_indextts() as server:
        yield {"url": server.url}, server.received


@contextmanager
def _serve_xtalk_indextts(monkeypatch):
    with _serve_indextts(monkeypatch) as (settings, received_requests):
        yield (
            settings | {"version": "2", "voices": [str(Path("neutral.wav").absolute())]},
            received_requests,
        )


_SERVICES = {
    "openai": _serve_openai,
    "minimax": _serve_minimax,
    "volcengine": _serve_volcengine,
    "aliyun": _serve_aliyun,
    "dashscope": _serve_dashscope,
    "elevenlabs": _serve_elevenlabs,
    "cartesia": _serve_cartesia,
    "indextts2_http": _serve_indextts,
    "xtalk_indextts": _serve_xtalk_indextts,
}


def _build_settings(settings):
    if settings["engine"] == "aliyun":  # It has no emotions, and is only a latency vendor.
        return timed.build_vendor_settings(settings).replace_fields(language="en")
    return fake_models.build_system_settings(settings | {"emotions": ["angry"]})


def _summarize_arrays(value):
    if isinstance(value, dict):
        return {key: _summarize_arrays(item) for key, item in value.items()}
    if isinstance(value, list) and len(value) > 50:
        return {"shape": np.shape(value), "mean": np.mean(value), "sd": np.std(value)}
    return list(map(_summarize_arrays, value)) if isinstance(value, list) else value


def build_key_inputs(name, monkeypatch):
    """Return the settings and a request that are the same on every machine."""
    engine_class = get_engine_class(name)
    versions = dict.fromkeys(engine_class.libraries, "1.0")
    monkeypatch.setattr(engine_class, "get_versions", classmethod(lambda cls, settings: versions))
    settings = {"engine": name} | _set_up_local_engine(name, monkeypatch)
    if name == "command":
        settings["command"][0] = "python3"
    if name in ("openai", "indextts2_http", "xtalk_indextts"):
        settings["url"] = "http://127.0.0.1:1/tts_url"
    settings |= _REQUIRED_SETTINGS.get(name, {})
    reference = Reference("/a/voice.wav", "Hello.", ("/a/part.wav",))
    return _build_settings(settings), Request(TEXT, "angry", 0.5, "angry", 7, voice=reference)


def record_output(name, monkeypatch, fetch):
    """Return summary statistics of the engine's audio, and the requests that it sent."""
    voice = fake_models.write_reference(Path.cwd(), "neutral", clips=2)
    emotion_clip = fake_models.write_reference(Path.cwd(), "angry", pitch=210, clips=2)
    if name == "indextts2":
        monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    with set_up_engine(name, monkeypatch) as (settings, received_requests):
        system = _build_settings(settings)
        knob = list_knob_points(system)[-1][1]
        [emotion] = system.emotions
        prompt = build_prompt(system, "angry", knob)
        request = Request(TEXT, emotion, knob, prompt, 7, "en", "", voice, emotion_clip)
        source = get_engine_class(name).get_weight_source(system)
        engine = open_engine(system, fetch(source) if source else None)
        try:
            chunks = list(engine.stream_audio(request))
        finally:
            engine.close()
    samples = np.concatenate([chunk.samples for chunk in chunks]).astype(float)
    log_paths = sorted(Path().rglob("calls.log"))
    requests = [
        *received_requests,
        *(json.loads(line) for log_path in log_paths for line in log_path.read_text().splitlines()),
    ]
    if name == "indextts2":  # It compiles only while its cache is empty.
        requests = [call for call in requests if call[0] != "compile"]
    text = json.dumps(_summarize_arrays(requests), sort_keys=True, ensure_ascii=False).replace(
        str(Path.cwd()), "."
    )
    return {
        "rate": chunks[0].rate,
        "frames": len(samples),
        "levels": [round(float(segment.std()), 5) for segment in np.array_split(samples, 4)],
        "sent": json.loads(re.sub(r'[^"]*/ttsgauge-[^"]*', "TEMPORARY", text)),
    }
