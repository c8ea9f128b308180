"""A source digest changes with the code that a module or script imports, and with nothing else."""

import os
import shutil
import sys

import pytest

from ttsgauge.cache import source_hash

SOURCES = {
    "__init__.py": "EXPORTS = {'score': 'ttsgauge.judges.other:Other'}",
    "core/audio.py": "def read():\n    return 'a'",
    "core/progress.py": "import ttsgauge.core.credentials",
    "core/credentials.py": "",
    "judges/__init__.py": "",
    "judges/other.py": "",
    "judges/ra.py": (
        "from ttsgauge import __version__\n"
        "from ttsgauge.core.progress import track_progress\n"
        "def score():\n    from ttsgauge.core import audio"
    ),
    "judges/registry.py": "JUDGES = {'ra': 'ttsgauge.judges.ra:Ra'}",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A small package in place of ttsgauge, with a step script beside it."""
    directory = tmp_path / "ttsgauge"
    for name, source in SOURCES.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(source)
    (tmp_path / "step.py").write_text("from ttsgauge.judges.registry import JUDGES")
    monkeypatch.setattr(source_hash, "PACKAGE", directory)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(sys, "pycache_prefix", None)
    yield directory
    source_hash.clear_source_cache()


def hash_module(module="ttsgauge.judges.ra", **options):
    source_hash.clear_source_cache()
    return source_hash.compute_source_digest(module, **options)


def hash_script(script):
    source_hash.clear_source_cache()
    return source_hash.compute_script_digest(script)


def find_dependencies(package, compute_digest):
    """Edit each file of `package`, and return those whose edit changes `compute_digest()`."""
    dependencies = set()
    for name, source in SOURCES.items():
        previous_digest = compute_digest()
        (package / name).write_text(f"{source}\nEDITED = 1\n")
        if compute_digest() != previous_digest:
            dependencies.add(name)
    return dependencies


def test_module_digest_covers_only_transitive_imports(package):
    assert find_dependencies(package, hash_module) == {"judges/ra.py", "core/audio.py"}


def test_within_limits_digest_to_one_package(package):
    dependencies = find_dependencies(package, lambda: hash_module(within="ttsgauge.judges"))
    assert dependencies == {"judges/ra.py"}


def test_script_digest_follows_lazy_registry_strings(package):
    dependencies = find_dependencies(package, lambda: hash_script(package.parent / "step.py"))
    assert dependencies == {"judges/registry.py", "judges/ra.py", "core/audio.py"}


def test_script_digest_depends_on_content_and_not_on_location(package):
    script = package.parent / "step.py"
    script_copy = shutil.copyfile(script, package.parent / "z_copy.py")
    assert hash_script(script_copy) == hash_script(script)
    script_copy.write_text(f"{script.read_text()}\nEDITED = 1\n")
    assert hash_script(script_copy) != hash_script(script)


def test_digest_ignores_comments_docstrings_and_formatting(package):
    original_digest = hash_module()
    source = 'def read():\n    """A docstring."""\n\n    return ("a")  # A comment.\n'
    (package / "core/audio.py").write_text(source)
    assert hash_module() == original_digest


def test_cache_detects_edit_that_preserves_size_and_mtime(package):
    path, original_digest = package / "core/audio.py", hash_module()
    file_stat = path.stat()
    path.write_text(path.read_text().replace("'a'", "'b'"))
    os.utime(path, ns=(file_stat.st_atime_ns, file_stat.st_mtime_ns))
    assert hash_module() != original_digest


def test_cached_files_are_not_parsed_again(package, monkeypatch):
    original_digest = hash_module()
    monkeypatch.delattr(source_hash, "_summarize_source")
    assert hash_module() == original_digest


@pytest.mark.parametrize("content", [b"", b"\xff", b"{}", b'["other key", "digest", []]'])
def test_corrupt_cache_file_is_ignored(package, content):
    original_digest = hash_module()
    cache_paths = list(package.rglob("*.digest"))
    assert cache_paths
    for path in cache_paths:
        path.write_bytes(content)
    assert hash_module() == original_digest


def test_unwritable_cache_directory_is_ignored(package):
    original_digest = hash_module()
    shutil.rmtree(package / "judges/__pycache__")
    (package / "judges/__pycache__").touch()
    assert hash_module() == original_digest


@pytest.mark.slow
def test_judge_digest_covers_its_helpers_and_no_other_judge(tmp_path, monkeypatch):
    package = shutil.copytree(source_hash.PACKAGE, tmp_path / "ttsgauge")
    monkeypatch.setattr(source_hash, "PACKAGE", package)
    expected = {"judges/features/level.py": True, "core/audio.py": True, "judges/arousal.py": False}
    try:
        for name, is_dependency in expected.items():
            previous_digest = hash_module()
            (package / name).write_text(f"{(package / name).read_text()}\nEDITED = 1\n")
            assert (hash_module() != previous_digest) == is_dependency, name
    finally:
        source_hash.clear_source_cache()


def test_dont_write_bytecode_allows_digests_only_in_an_existing_pycache(package, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (package / "judges" / "__pycache__").mkdir()
    hash_module()
    assert list(package.rglob("__pycache__")) == [package / "judges" / "__pycache__"]
    assert list(package.glob("judges/__pycache__/ra.*.digest"))
