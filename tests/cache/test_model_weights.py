"""Resolve local and cached weights in process, and store and reload their record."""

import hashlib
import json
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest

from tests.support.files import write_unrecorded_files
from tests.support.helpers import ENVIRONMENT
from ttsgauge.cache.model_weights import Weights, WeightSource, resolve_weights

FILES = {"model": ["model.safetensors", "model.bin"]}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "model.bin").write_bytes(b"weights")
    return WeightSource.from_name(str(tmp_path), FILES)


def test_resolves_alternative_name_without_writing_file(tmp_path, source):
    weights = resolve_weights(source)
    assert weights.sha256 == {"model": hashlib.sha256(b"weights").hexdigest()}
    assert list(tmp_path.iterdir()) == [weights.get_path("model")]


def test_record_round_trips_with_stable_keys(tmp_path, source):
    weights, record_path = resolve_weights(source), tmp_path / "record.json"
    weights.write_record(record_path)
    assert Weights.from_record(record_path) == weights
    record = json.loads(record_path.read_text())
    assert list(record) == ["source", "revision", "paths", "sha256", "states"]
    assert record["source"] == {"location": str(tmp_path), "local": True, "files": FILES}


def test_rejects_directory_without_weights(tmp_path):
    with pytest.raises(ValueError, match=r"has no model\.safetensors or model\.bin"):
        WeightSource.from_name(str(tmp_path), FILES)


@pytest.mark.parametrize(
    ("revision", "expected_commit"),
    [(None, "c1"), ("main", "c1"), ("c2", "c2"), ("c3", None), ("absent", None)],
)
def test_cache_lookup_matches_hub_client(tmp_path, monkeypatch, revision, expected_commit):
    from huggingface_hub import constants, try_to_load_from_cache

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    directory = tmp_path / "models--owner--model"
    snapshot_files = ("snapshots/c1/model.bin", "snapshots/c2/model.bin", "snapshots/c3/other.bin")
    write_unrecorded_files(directory, {"refs/main": "c1"} | dict.fromkeys(snapshot_files, ""))
    path = WeightSource.from_name("owner/model", FILES).find_file("model", revision)
    hub_path = try_to_load_from_cache("owner/model", "model.bin", revision=revision)
    if expected_commit:
        assert path == Path(hub_path) == directory / "snapshots" / expected_commit / "model.bin"
    else:
        assert path is hub_path is None


@pytest.mark.slow
def test_connects_despite_a_huge_etag_timeout(tmp_path):
    requested_paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requested_paths.append(self.path)
            self.send_error(404)

    source = (
        "from ttsgauge.cache.model_weights import WeightSource, resolve_weights\n"
        "resolve_weights(WeightSource('owner/model', False, {'config': ['config.json']}))"
    )
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        environment = ENVIRONMENT | {
            "HF_ENDPOINT": f"http://localhost:{server.server_port}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_ETAG_TIMEOUT": "1500000000",
            "HF_HUB_OFFLINE": "0",
        }
        process = subprocess.run(
            [sys.executable, "-c", source], env=environment, capture_output=True, timeout=60
        )
        server.shutdown()
    assert b"Cannot download config.json" in process.stderr
    assert requested_paths[:1] == ["/owner/model/resolve/main/config.json"]
