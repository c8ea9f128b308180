"""Extract a ZIP archive into a staging directory, without using its names as paths."""

import shutil
import stat
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from ttsgauge.core.errors import UserError
from ttsgauge.model_setup.listing import check_relative_path
from ttsgauge.model_setup.task import format_size

MAX_EXTRACTED_BYTES = 10**9


def extract_archive(archive_path: Path) -> dict[str, Path]:
    """Write each file beside `archive_path`, and return their paths by name in the archive.

    Raise UserError for a link, a name that leaves the archive's root, or an excessive size.
    """
    extracted_paths = {}
    try:
        with ZipFile(archive_path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            # zipfile reads no more of a member than the size that it declares.
            if sum(member.file_size for member in members) > MAX_EXTRACTED_BYTES:
                raise UserError(f"the archive expands to over {format_size(MAX_EXTRACTED_BYTES)}.")
            for index, member in enumerate(members):
                if stat.S_ISLNK(member.external_attr >> 16):
                    raise UserError(f"the archive has the symbolic link {member.filename!r}.")
                path = archive_path.with_suffix(f".{index}")
                extracted_paths[check_relative_path(member.filename)] = path
                path.unlink(missing_ok=True)  # An interrupted run may have linked it to a target.
                with archive.open(member) as reader, path.open("wb") as writer:
                    shutil.copyfileobj(reader, writer)
    except (BadZipFile, zlib.error) as error:
        raise UserError(f"the archive is corrupt ({error}).") from None
    return extracted_paths
