"""A SQLite key-value file for results that can be recomputed, so a corrupt file is replaced."""

import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from ttsgauge.core.errors import UserError
from ttsgauge.core.file_record import MUTABLE
from ttsgauge.core.filesystem import claim_file, find_unused_path
from ttsgauge.core.logging import get_logger

FORMAT_VERSION = 1
_CHECKSUM_BYTES = 4
_SELECT_VALUE = "SELECT CAST(value AS BLOB) FROM results WHERE key = ?"
# SQLITE_ERROR covers a missing table or column, and an unknown schema format in the header.
_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_DISK_CODES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)

logger = get_logger(__name__)


class ResultDatabase:
    """Each value is stored with a checksum prefix, since SQLite does not detect a corrupt value."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get_value(self, key: str) -> bytes | None:
        """Return the value of `key`, or None if it is absent or corrupt."""
        row = self._connection.execute(_SELECT_VALUE, [key]).fetchone()
        stored_bytes: bytes = row[0] if row and row[0] else b""
        checksum, value = stored_bytes[:_CHECKSUM_BYTES], stored_bytes[_CHECKSUM_BYTES:]
        return value if checksum == _compute_checksum(key, value) else None

    def put_values(self, values: Mapping[str, bytes]) -> None:
        rows = [(key, _compute_checksum(key, value) + value) for key, value in values.items()]
        with self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO results VALUES (?, ?)", rows)


@contextmanager
def open_database(path: Path) -> Iterator[ResultDatabase]:
    """Open or create the database at `path`. A corrupt file is renamed and replaced."""
    claim_file(path, MUTABLE)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        if not _verify_database(path):
            renamed_path = path.replace(find_unused_path(path.with_name(f"{path.name}.damaged")))
            logger.warning(
                f"{path} is corrupt, so its results are recomputed. "
                f"It was renamed to {renamed_path.name}, which you can delete."
            )
        with closing(_open_connection(path)) as connection:
            yield ResultDatabase(connection)
    except sqlite3.Error as error:
        if _get_primary_code(error) in _DISK_CODES:
            raise  # The job's handler reports whether the disk is full.
        raise UserError(
            f"Cannot use {path}: {error}. Check its permissions, or remove it to compute its "
            "results again."
        ) from None


def _open_connection(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=60)
    try:
        [version] = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise UserError(
                f"{path} was written by a newer ttsgauge. Upgrade, or remove that file."
            )
        if not version:
            connection.execute(
                "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value BLOB)"
            )
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    except BaseException:
        connection.close()
        raise
    return connection


def _verify_database(path: Path) -> bool:
    """Check the schema and every page of `path`. Errors other than corruption propagate."""
    try:
        with closing(_open_connection(path)) as connection:
            connection.execute(_SELECT_VALUE, [""])
            return bool(connection.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",))
    except UnicodeDecodeError:  # SQLite's message quotes the corrupt schema.
        return False
    except sqlite3.DatabaseError as error:
        if _get_primary_code(error) not in _CORRUPTION_CODES:
            raise
        return False


def _get_primary_code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)) & 0xFF


def _compute_checksum(key: str, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(key.encode())).to_bytes(_CHECKSUM_BYTES)
