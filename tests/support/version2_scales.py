"""The `ra` and `graded` scales that release 989e649 shipped. See resources/scales/README.md."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from tests.support.paths import DATA_DIRECTORY


@cache
def extract_version2_scales():
    directory = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, directory)
    shutil.unpack_archive(DATA_DIRECTORY / "scales_989e649.tar.xz", directory)
    return directory
