import pytest

from ttsgauge.intensity.discovery.files import list_audio_files
from ttsgauge.intensity.discovery.manifest import build_directory_manifest


@pytest.fixture
def create_files(tmp_path):
    """A function that creates empty files, or those of a dict with their contents, in `clips`."""

    def create(paths):
        for path in paths:
            file = tmp_path / "clips" / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(paths[path] if isinstance(paths, dict) else "")
        return tmp_path / "clips"

    return create


@pytest.fixture
def build_manifest(create_files, tmp_path):
    """A function that creates `paths` and matches them. `texts` is the content of the list."""

    def build(paths, *patterns, texts=None):
        texts_path = tmp_path / "list.txt" if texts else None
        if texts_path:
            texts_path.write_text(texts)
        return build_directory_manifest(list_audio_files(create_files(paths)), patterns, texts_path)

    return build
