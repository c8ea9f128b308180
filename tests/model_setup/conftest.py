"""Every test runs in an empty directory, and can reach only loopback and local repositories."""

import os
import shutil
import socket

import pytest
from huggingface_hub import close_session, constants

from tests.fakes.servers.model_hosts import serve_model_hosts
from tests.support.model_setup import write_fake_conda
from ttsgauge import bundled
from ttsgauge.model_setup import checkouts, download


@pytest.fixture(autouse=True)
def isolate_machine(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in ("CONDA_EXE", "MAMBA_EXE", "HF_TOKEN"):
            monkeypatch.delenv(name)
    resolve_address = socket.getaddrinfo

    def resolve_loopback_address(host, *arguments, **options):
        if host != "127.0.0.1":
            pytest.fail(f"the test tried to contact {host}")
        return resolve_address(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_address)
    # git reaches a mirror of GitHub as a user's would, and is allowed no network protocol.
    (tmp_path / "gitconfig").write_text(
        f'[url "file://{tmp_path}/github/"]\ninsteadOf = https://github.com/\n'
        "[core]\nautocrlf = true\nsafecrlf = false\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    # No real installer is on PATH.
    (tmp_path / "bin").mkdir()
    for program in ("git", "basename", "cat", "chmod", "mkdir", "sed", "sleep", "uname"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(bundled, "ROOT", tmp_path)
    monkeypatch.setattr(download, "RETRY_DELAYS_SECONDS", (0, 0))
    monkeypatch.setattr(checkouts, "RETRY_DELAY_SECONDS", 0)
    (tmp_path / "study").mkdir()
    monkeypatch.chdir(tmp_path / "study")


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    with serve_model_hosts() as hosts:
        monkeypatch.setenv("MODELSCOPE_ENDPOINT", hosts.url)
        # The hub's client reads HF_ENDPOINT and its other variables on import.
        url_template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hosts.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url_template)
        monkeypatch.setattr(constants, "ENDPOINT", hosts.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "token"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        close_session()
        yield hosts
        close_session()


@pytest.fixture
def conda(tmp_path):
    return write_fake_conda(tmp_path / "bin" / "conda")
