"""Find or download a model's files, and identify them by revision and checksum."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ttsgauge.cache import change_detection
from ttsgauge.core.errors import UserError, format_error_line
from ttsgauge.core.filesystem import read_json, sanitize_file_name, write_json
from ttsgauge.core.hashing import compute_digest, compute_file_digest, compute_stat_digest
from ttsgauge.core.logging import get_logger

HUB_TIMEOUT_SECONDS = 30
MAX_ETAG_TIMEOUT_SECONDS = 3600

logger = get_logger(__name__)


@dataclass(frozen=True)
class WeightSource:
    """Files in a Hugging Face repository or a local directory. The field names are a file format.

    `files` maps each role, such as "model", to its alternative file names in order of preference.
    """

    location: str
    local: bool
    files: dict[str, list[str]]

    @classmethod
    def from_name(cls, name: str, files: dict[str, list[str]]) -> WeightSource:
        """Interpret `name` as a directory if one exists, and otherwise as a repository.

        Raise ValueError if the directory lacks a file, or if `name` is an invalid repository name.
        """
        directory = Path(name).expanduser()
        if directory.is_dir():
            missing_files = [
                " or ".join(file_names)
                for file_names in files.values()
                if not any((directory / file_name).is_file() for file_name in file_names)
            ]
            if missing_files:
                raise ValueError(
                    f"the directory {name} has no {', '.join(missing_files)}. "
                    "Add the missing files."
                )
            return cls(str(directory.absolute()), local=True, files=files)
        if not re.fullmatch(r"\w[\w.-]*/\w([\w.-]*\w)?", name, re.ASCII):
            raise ValueError(
                f"'{name}' is neither a directory nor a Hugging Face name (owner/model). "
                "Check the spelling."
            )
        return cls(name, local=False, files=files)

    @property
    def slug(self) -> str:
        """A unique name that is valid as a file name and as a wildcard value."""
        suffix = compute_digest(self.location, self.files)[:8]
        return f"{sanitize_file_name(Path(self.location).name)}-{suffix}"

    def is_available_offline(self) -> bool:
        return all(self.find_file(role) for role in self.files)

    def find_file(self, role: str, revision: str | None = None) -> Path | None:
        """Return the file for `role` in the directory or the download cache, without a request."""
        directory = (
            Path(self.location) if self.local else _get_snapshot_directory(self.location, revision)
        )
        return next(filter(Path.is_file, (directory / name for name in self.files[role])), None)

    def find_download_problems(self) -> Iterator[str]:
        """Yield a message if the hub cannot serve the first uncached file. Download nothing."""
        if self.local:
            return
        uncached_roles = [role for role in self.files if not self.find_file(role)]
        if not uncached_roles:
            return
        from huggingface_hub import get_hf_file_metadata, hf_hub_url

        file_names, error_messages = self.files[uncached_roles[0]], []
        for file_name in file_names:
            try:
                url = hf_hub_url(self.location, file_name)
                get_hf_file_metadata(url, timeout=HUB_TIMEOUT_SECONDS)
            except Exception as error:  # The hub's client has no common base class for its errors.
                error_messages.append(format_error_line(error))
        if len(error_messages) == len(file_names):
            yield _format_download_error(self.location, file_names, error_messages[-1])

    def compute_stat_digest(self) -> str:
        """Return a digest that changes when local files do. It is constant for a repository."""
        if not self.local:
            return compute_stat_digest([])
        return compute_stat_digest(
            Path(self.location, file_name)
            for file_names in self.files.values()
            for file_name in file_names
        )


@dataclass(frozen=True)
class Weights:
    """The files that a WeightSource resolved to, by role. The field names are a file format."""

    source: WeightSource
    revision: str | None
    paths: dict[str, str]
    sha256: dict[str, str]
    states: dict[str, str] = field(default_factory=dict)  # stat digests, taken before `sha256`

    @classmethod
    def from_record(cls, record_path: Path) -> Weights:
        """Read a JSON file that `write_record` wrote."""
        record = read_json(record_path)
        return cls(**record | {"source": WeightSource(**record["source"])})

    def write_record(self, record_path: Path) -> None:
        write_json(record_path, asdict(self))

    @property
    def location(self) -> str:
        """The repository name or the directory."""
        return self.source.location

    @property
    def digest(self) -> str:
        return compute_digest(self.sha256)

    @property
    def is_modified(self) -> bool:
        """Whether a file's stat digest has changed. A deleted file invalidates no result."""
        return any(
            Path(self.paths[role]).is_file() and compute_stat_digest([self.paths[role]]) != digest
            for role, digest in self.states.items()
        )

    def get_path(self, role: str) -> Path:
        """Return the file for `role`, downloaded again if it is missing, and watch its checksum."""
        path = Path(self.paths[role])
        if not path.is_file():
            # The download cache was cleared, or the results moved to another machine.
            path = _find_or_download_file(self.source, role, self.revision)
        change_detection.watch_file(path, self.sha256[role], self.states.get(role, ""))
        return path


def resolve_weights(source: WeightSource) -> Weights:
    """Find or download the files of `source`, and hash them. Cached files need no network.

    Raise UserError if a file is missing and cannot be downloaded.
    """
    revision, paths = None, {}
    for role in source.files:
        paths[role] = _find_or_download_file(source, role, revision)
        if not source.local:
            # Cached files are under snapshots/<commit>. The other roles must use the same commit.
            reversed_parts = paths[role].parts[::-1]
            revision = reversed_parts[reversed_parts.index("snapshots") - 1]
    stat_digests = {role: compute_stat_digest([path]) for role, path in paths.items()}
    return Weights(
        source=source,
        revision=revision,
        paths={role: str(path) for role, path in paths.items()},
        sha256={role: compute_file_digest(path) for role, path in paths.items()},
        states=stat_digests,
    )


def _get_snapshot_directory(repository: str, revision: str | None) -> Path:
    """Return the directory of `revision` of `repository` in the hub cache's documented layout.

    It may not exist. The hub's `try_to_load_from_cache` would import its HTTP client, which adds
    0.1 s to every start. A contract test compares the two.
    """
    from huggingface_hub import constants

    directory = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    revision = revision or "main"
    reference_path = directory / "refs" / revision
    commit = reference_path.read_text() if reference_path.is_file() else revision
    return directory / "snapshots" / commit


def _find_or_download_file(source: WeightSource, role: str, revision: str | None) -> Path:
    file_names = source.files[role]
    if path := source.find_file(role, revision):
        return path
    if source.local:
        raise UserError(f"{source.location} has no {' or '.join(file_names)}. Restore it.")

    from huggingface_hub import constants, hf_hub_download

    # This overrides the `etag_timeout` argument, and over 24 days overflows the connect timeout.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_ETAG_TIMEOUT_SECONDS)
    error_message = ""
    for file_name in file_names:
        logger.info(f"Downloading {file_name} of {source.location}")
        try:
            return Path(hf_hub_download(source.location, file_name, revision=revision))
        except Exception as error:  # The hub's client has no common base class for its errors.
            error_message = format_error_line(error)
    raise UserError(_format_download_error(source.location, file_names, error_message))


def _format_download_error(repository: str, file_names: list[str], reason: str) -> str:
    return (
        f"Cannot download {' or '.join(file_names)} of {repository} from Hugging Face ({reason}). "
        "Check the name and the network, or name a local copy in the config."
    )
