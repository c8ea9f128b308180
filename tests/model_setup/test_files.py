"""An asset's files from the hub, ModelScope and archives, and weights in the hub's cache."""

import stat
from pathlib import Path
from zipfile import ZipInfo

import pytest

from tests.fakes.servers.model_hosts import TOKEN, compute_sha256
from tests.support.model_setup import create_zip, read_tree
from ttsgauge.cache.model_weights import WeightSource
from ttsgauge.core.errors import UserError
from ttsgauge.engines.models.assets import Asset
from ttsgauge.engines.models.sources import HubSource, ModelScopeSource, ZipSource
from ttsgauge.model_setup import archives
from ttsgauge.model_setup.files import FilesTask
from ttsgauge.model_setup.hub_cache import HubCacheTask
from ttsgauge.model_setup.task import ManualStepError

FILES = {"config.json": b"{}", "llm/a b.pt": b"a" * 1000, "llm/z.pt": b"z" * 500}
TARGET = Path("models/weights")


@pytest.fixture(autouse=True)
def publish_repository(hosts):
    hosts.hub["lab/tts"] = hosts.modelscope["lab/tts"] = FILES | {"training.pt": b"t" * 9000}


def prepare_task(source=None, patterns=("config.json", "llm")):
    sources = (source or HubSource("lab/tts"),)
    task = FilesTask(str(TARGET), sources, [Asset("the weights", sources, patterns)])
    task.prepare_installation()
    return task


def prepare_zip_task(hosts, members):
    content = members if isinstance(members, bytes) else create_zip(members)
    url = hosts.publish_file("model.zip", content)
    return prepare_task(ZipSource(url, len(content), compute_sha256(content), "root"))


def write_user_file(name, content):
    (TARGET / name).parent.mkdir(parents=True, exist_ok=True)
    (TARGET / name).write_bytes(content)


@pytest.mark.parametrize("source", [HubSource("lab/tts"), ModelScopeSource("lab/tts")])
def test_downloads_only_the_files_that_the_model_reads(hosts, source, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)  # The CDN and ModelScope must not receive it.
    task = prepare_task(source)
    assert (task.size, hosts.transfers, list(Path().iterdir())) == (1502, [], [])
    task.install_files()
    assert read_tree(TARGET) == FILES


def test_no_file_appears_before_all_are_verified(hosts):
    hosts.faults["z.pt"] += ["disconnect", 404]
    with pytest.raises(UserError, match=r"llm/z\.pt") as error:
        prepare_task().install_files()
    assert "signature" not in str(error.value)
    assert [path.name for path in TARGET.iterdir()] == [".ttsgauge-setup"]
    hosts.transfers.clear()
    task = prepare_task()
    task.install_files()
    assert (task.size, hosts.transfers) == (250, [("z.pt", "bytes=250-")])
    assert read_tree(TARGET) == FILES


def test_completes_a_directory_that_has_some_published_files():
    write_user_file("llm/a b.pt", FILES["llm/a b.pt"])
    write_user_file("notes.txt", b"mine")
    task = prepare_task()
    task.install_files()
    assert task.size == 502
    assert read_tree(TARGET) == FILES | {"notes.txt": b"mine"}


@pytest.mark.parametrize("content", [b"version https://git-lfs", b"f" * 500])
def test_other_file_is_neither_replaced_nor_mixed_with_published_ones(content):
    write_user_file("llm/z.pt", content)
    with pytest.raises(UserError, match=r"z\.pt differs from the published file"):
        prepare_task().install_files()
    assert read_tree(TARGET) == {"llm/z.pt": content}


def test_gated_repository_needs_the_users_token(hosts, monkeypatch):
    hosts.gated.add("lab/tts")
    with pytest.raises(ManualStepError, match=r"licence at https://huggingface\.co/lab/tts"):
        prepare_task()
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    prepare_task().install_files()
    assert read_tree(TARGET) == FILES


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (HubSource("lab/gone"), "cannot list lab/gone at 127.0.0.1 .*404.*HF_ENDPOINT"),
        (ModelScopeSource("lab/gone"), "cannot list lab/gone on ModelScope .*404"),
        (HubSource("lab/renamed"), "no longer has llm"),
        (HubSource("lab/unsafe"), "unsafe path 'llm/../../x'"),
    ],
)
def test_unusable_source_fails_before_any_download(hosts, source, message):
    hosts.hub["lab/renamed"] = {"config.json": b"{}"}
    hosts.hub["lab/unsafe"] = FILES | {"llm/../../x": b"x"}
    with pytest.raises(UserError, match=message):
        prepare_task(source)


def test_extracts_one_directory_of_an_archive(hosts):
    members = {f"root/{name}": content for name, content in FILES.items()}
    prepare_zip_task(hosts, members | {"root/": b"", "other/x": b"x"}).install_files()
    assert read_tree(TARGET) == FILES


def test_archive_does_not_replace_a_file(hosts):
    write_user_file("config.json", b"[]")
    task = prepare_zip_task(hosts, {"root/llm/a": b"a", "root/config.json": b"{}"})
    with pytest.raises(UserError, match=r"config\.json differs"):
        task.install_files()
    assert (TARGET / "config.json").read_bytes() == b"[]"
    assert not (TARGET / "llm").exists()


def create_link_member():
    member = ZipInfo("root/llm")
    member.external_attr = stat.S_IFLNK << 16
    return member


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"root/../../x": b"x"}, "unsafe path"),
        ({create_link_member(): b".."}, "symbolic link 'root/llm'"),
        ({"root/llm/a": bytes(1001)}, r"expands to over 1\.0 kB"),
        (b"<html>", "is corrupt"),
    ],
)
def test_refuses_an_invalid_archive(hosts, members, message, monkeypatch):
    monkeypatch.setattr(archives, "MAX_EXTRACTED_BYTES", 1000)
    with pytest.raises(UserError, match=message):
        prepare_zip_task(hosts, members).install_files()
    assert {Path(name).parent for name in read_tree(Path())} == {TARGET / ".ttsgauge-setup"}


def test_hub_cache_download_resumes_and_is_found_offline(hosts):
    roles = {"config": ["config.json"], "model": ["absent.pt", "llm/z.pt", "training.pt"]}
    weights = WeightSource.from_name("lab/tts", roles)

    def install_weights():
        task = HubCacheTask(weights)
        task.prepare_installation()
        task.install_files()
        return task.size

    hosts.faults["z.pt"] += ["disconnect", 403]
    with pytest.raises(UserError, match="403"):
        install_weights()
    hosts.transfers.clear()
    assert (install_weights(), hosts.transfers) == (250, [("z.pt", "bytes=250-")])
    assert weights.find_file("model").read_bytes() == FILES["llm/z.pt"]

    weights.find_file("config").resolve().unlink()
    assert install_weights() == 2
    assert weights.is_available_offline()
