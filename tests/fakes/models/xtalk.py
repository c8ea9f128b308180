"""An `xtalk` package with X-Talk's entry points, and the scripted agent behind them."""

from pathlib import Path

API = """
import os
import sys
from pathlib import Path

sys.path.append({tests!r})
from fastapi import FastAPI
from tests.fakes.servers.agent import Agent


class Xtalk:
    MODEL_REGISTRY = {{"tts": []}}

    @classmethod
    def from_config(cls, config):
        print("loading with", config)
        with Path("starts.log").open("a") as log:
            print(os.getpid(), os.environ.get("CUDA_VISIBLE_DEVICES"), file=log)
        params = config["llm_agent"]["params"]
        if "refuses" in params:
            raise ValueError(params["refuses"])
        start_count = len(Path("starts.log").read_text().splitlines())
        service = config["service_config"]
        agent = Agent(
            params["protocol"],
            has_vad="vad" in config,
            redemption=service.get("vad_redemption_ms", 200) / 1000,
            api_key="".join(service.get("realtime_api", {{}}).get("api_keys", [])),
            faults=params.get("faults", [])[start_count - 1 : start_count],
        )
        xtalk = cls()
        if agent.protocol == "C":
            xtalk.create_asgi_app = lambda: agent.mount_routes(FastAPI())
        else:
            xtalk.mount_routes = agent.mount_routes
        return xtalk
"""
LOADER = """
from tests.fakes.servers.agent import make_tone_pcm


class ToneTTS:
    def __init__(self, api_key, sample_rate):
        self._sample_rate = sample_rate

    def synthesize(self, text):
        return make_tone_pcm(len(text) / 10, self._sample_rate)


def init_registered_model(*, slot, model_config, registry=None):
    assert slot == "tts" and registry
    return globals()[model_config["type"]](**model_config["params"])
"""


def install_fake(directory):
    """Write the package to `directory`, which must be the worker's working directory."""
    package = directory / "xtalk"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "api.py").write_text(API.format(tests=str(Path(__file__).parents[3])))
    (package / "model_loader.py").write_text(LOADER)
