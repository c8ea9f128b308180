import pytest

from tests.support.files import write_recorded_files, write_unrecorded_files


@pytest.fixture
def results(tmp_path):
    """A results directory with one file of each status."""
    write_recorded_files(tmp_path, {"d/recorded": "recorded", "d/modified": "recorded"})
    write_unrecorded_files(tmp_path, {"d/modified": "modified", "d/unrecorded": "unrecorded"})
    return tmp_path
