"""The keys of openai clips, whose version 1 sent env:NAME in `extra_body` unresolved.

Each case has the key that release 989e649 computed, and its key under output version 1.
"""

import pytest

from tests.support.helpers import write_clip
from ttsgauge.engines.base import Request
from ttsgauge.engines.cache_key import SynthesisCacheKey
from ttsgauge.engines.key_migration import migrate_keys
from ttsgauge.engines.registry import parse_engine_settings

REQUEST = Request("您好, hello.")


@pytest.fixture
def list_keys(tmp_path, monkeypatch):
    """A function that lists the keys of REQUEST, after migrating a clip with `released_key`."""
    monkeypatch.setenv("STYLE", "Speak slowly.")
    monkeypatch.setenv("ACME_API_KEY", "made-up-key-0123456789")

    def list_migrated_keys(extra_body, released_key):
        settings = {"engine": "openai", "url": "http://127.0.0.1:1/s", "extra_body": extra_body}
        settings["api_key"] = "env:ACME_API_KEY"
        cache_key = SynthesisCacheKey(parse_engine_settings(settings), None)
        clip_files = {released_key: write_clip(tmp_path / "clip.wav")}
        migrate_keys(cache_key, [REQUEST], clip_files, tmp_path)
        return cache_key.list_clip_keys(REQUEST)

    return list_migrated_keys


@pytest.mark.parametrize(
    ("extra_body", "old_keys"),
    [
        ({"style": "env:STYLE"}, ["5c029efe3c4d95483db3", "8a21c0a2d5ea2258c3b1"]),
        ({"user": "env:ACME_API_KEY"}, ["9868b9a145c9270166a6", "2273229d7898d633b790"]),
        (
            {"a": [{"b": "Bearer env:ACME_API_KEY"}]},
            ["8f47482cf10496a9757e", "2fb2d02f8ceef2397a42"],
        ),
    ],
)
def test_clip_requested_with_unresolved_placeholder_is_not_reused(list_keys, extra_body, old_keys):
    [key] = list_keys(extra_body, old_keys[0])
    assert key not in old_keys


@pytest.mark.parametrize(
    ("extra_body", "old_keys"),
    [
        ({"speed": 1.5}, ["93b4be0c6c12cdea91da", "cfa1eabad8e7c57ce5e8"]),
        ({"style": "dev.env:STYLE"}, ["c9eb315f3361bf41be2f", "e05b91219267c2e8622b"]),
    ],
)
def test_keys_without_placeholder_are_unchanged(list_keys, extra_body, old_keys):
    assert list_keys(extra_body, old_keys[0]) == old_keys


def test_clip_is_reused_after_literal_credential_moves_to_placeholder(list_keys):
    literal_credential_key = "cf213723b7c4d905e1ab"
    assert literal_credential_key in list_keys({"user": "env:ACME_API_KEY"}, literal_credential_key)
