"""Resumption, retries and verification of one file."""

import base64
import random
from dataclasses import replace
from pathlib import Path

import pytest

from tests.fakes.servers.model_hosts import compute_sha256
from ttsgauge.core import progress
from ttsgauge.core.errors import UserError
from ttsgauge.model_setup import http
from ttsgauge.model_setup.download import RemoteFile, download_file

CONTENT = random.Random(0).randbytes(4096)
STAGING = Path("staging")


@pytest.fixture
def remote_file(hosts):
    return RemoteFile("a.pt", hosts.publish_file("a.pt", CONTENT), 4096, compute_sha256(CONTENT))


def list_offsets(hosts):
    return [int(header[6:-1]) if header else 0 for _, header in hosts.transfers]


@pytest.mark.parametrize(
    ("faults", "offsets"),
    [
        ([], [0]),
        # There are two retries, and one that extends the file does not count.
        (["disconnect"] * 4, [0, 2048, 3072, 3584, 3840]),
        (["too short"], [0, 2048]),
        (["disconnect", "ignore range"], [0, 2048]),
        (["disconnect", "wrong range"], [0, 2048, 0]),
        (["disconnect", 416], [0, 2048, 0]),
        ([503, 429], [0, 0, 0]),
        (["redirect"], [0, 0]),
    ],
)
def test_recovers_from_a_faulty_transfer(hosts, remote_file, faults, offsets):
    hosts.faults["a.pt"] += faults
    assert download_file(remote_file, STAGING).read_bytes() == CONTENT
    assert list_offsets(hosts) == offsets


def test_stalled_transfer_times_out_and_resumes(hosts, remote_file, monkeypatch, capsys):
    monkeypatch.setattr(http, "TIMEOUT_SECONDS", 0.2)
    hosts.faults["a.pt"] += ["stall"]
    assert download_file(remote_file, STAGING).read_bytes() == CONTENT
    assert "127.0.0.1 sent no data for 0.2 s" in capsys.readouterr().err


def test_later_call_resumes_and_reports_progress(hosts, remote_file, monkeypatch, capsys):
    hosts.faults["a.pt"] += ["disconnect", 503, 503]
    with pytest.raises(UserError, match=r"cannot download a\.pt: 127\.0\.0\.1 .* status 503"):
        download_file(remote_file, STAGING)
    assert remote_file.count_remaining_bytes(STAGING) == 2048
    monkeypatch.setattr(progress, "PROGRESS_INTERVAL_SECONDS", 0)
    for _ in range(2):
        assert download_file(remote_file, STAGING).read_bytes() == CONTENT
    assert list_offsets(hosts) == [0, 2048, 2048, 2048]
    assert "a.pt: 4.1 kB of 4.1 kB, 0:00:00 left" in capsys.readouterr().err


def test_corrupt_partial_file_is_downloaded_again(hosts, remote_file):
    STAGING.mkdir()
    remote_file.get_staging_path(STAGING).write_bytes(bytes(100))
    assert download_file(remote_file, STAGING).read_bytes() == CONTENT
    assert list_offsets(hosts) == [100, 0]


def test_partial_file_of_another_version_is_not_continued(hosts, remote_file):
    STAGING.mkdir()
    replace(remote_file, sha256="0" * 64).get_staging_path(STAGING).write_bytes(bytes(100))
    download_file(remote_file, STAGING)
    assert list_offsets(hosts) == [0]


@pytest.mark.parametrize("fault", ["corrupt", "too long"])
def test_altered_file_is_discarded(hosts, remote_file, fault):
    hosts.faults["a.pt"] += [fault]
    with pytest.raises(UserError, match="differs from its published size or checksum"):
        download_file(remote_file, STAGING)
    assert not list(STAGING.iterdir())


@pytest.mark.parametrize("status", [403, 404])
def test_client_error_is_not_retried(hosts, remote_file, status):
    hosts.faults["a.pt"] += [status]
    with pytest.raises(UserError, match=f"status {status}"):
        download_file(remote_file, STAGING)
    assert len(hosts.transfers) == 1


def test_redirect_loop_ends(hosts, remote_file):
    hosts.faults["a.pt"] += ["redirect"] * 20
    with pytest.raises(UserError, match="redirected over 10 times"):
        download_file(remote_file, STAGING)


@pytest.mark.parametrize(
    "digests",
    [
        {"sha256": "5891b5b5"},  # from sha256sum
        {"git_blob_id": "ce013625030ba8dba906f756967f9e9ca394464a"},  # from git hash-object
    ],
)
def test_verifies_a_digest_prefix_and_a_git_blob(digests):
    path, remote_file = Path("file"), RemoteFile("file", "", **digests)
    path.write_text("hello\n")
    assert remote_file.has_same_content(path)
    path.write_text("jello\n")
    assert not remote_file.has_same_content(path)


def test_uses_the_proxy_unless_the_host_is_exempt(hosts, remote_file, monkeypatch):
    monkeypatch.setenv("http_proxy", hosts.url.replace("//", "//me:p%40ss@"))
    download_file(remote_file, STAGING).unlink()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    download_file(remote_file, STAGING)
    credentials = base64.b64encode(b"me:p@ss").decode()
    assert hosts.proxy_requests == [(remote_file.url, f"Basic {credentials}")]
