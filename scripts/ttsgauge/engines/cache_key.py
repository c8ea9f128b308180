"""Compute each clip's cache key, and the provenance, from all that determines a system's audio."""

import os
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import NotRequired, TypedDict

from ttsgauge.cache import change_detection
from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.credentials import get_non_secret_environment
from ttsgauge.core.filesystem import read_json, write_json
from ttsgauge.core.hashing import compute_digest, compute_file_digest
from ttsgauge.core.logging import get_logger
from ttsgauge.engines import text_segmentation
from ttsgauge.engines.base import Reference, Request
from ttsgauge.engines.model_outputs import ModelOutputs
from ttsgauge.engines.output_monitor import OutputMonitor
from ttsgauge.engines.references import ReferenceClips
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.engines.watched_files import UNWATCHED_REMEDY, WatchScope, find_watched_files

KEY_LENGTH = 20
# The file contents and values that these select are hashed in place of the settings themselves.
_UNHASHED_SETTINGS = ("files", "unwatched", "env")

logger = get_logger(__name__)


class EngineProvenance(TypedDict):
    """The content of a system's engine.json."""

    recipe_sha256: str  # SynthesisCacheKey.digest
    commit: str | None  # of the model's checkout
    code_sha256: str
    files_sha256: dict[str, str]
    environment: dict[str, str | dict[str, str]]  # the versions of Python and of the packages
    references: dict[str, list[str]]  # file names, by emotion
    # By emotion: the recording whose voice it clones, relative to the system's directory.
    voice_prompts: NotRequired[dict[str, str]]


class SynthesisCacheKey:
    """The digest of a system's settings, input files, weights and library versions.

    A clip's key combines `digest` with its request. The digest can change although the audio does
    not: when an input file proves to be the model's output, and when keys are migrated. The
    previous digest then becomes an alias, recorded in `alias_directory`, so that clips keep the
    file names to which users' tables may refer.
    """

    def __init__(
        self, settings: EngineSettings, weights: Weights | None, alias_directory: Path | None = None
    ) -> None:
        self.settings = settings
        self.weights = weights
        self.engine_class = get_engine_class(settings.engine)
        self._alias_directory = alias_directory
        self._monitor = OutputMonitor(WatchScope.from_settings(settings))
        declared_inputs = set(self.engine_class.list_input_files(settings))
        writable_files = self._monitor.writable_files - declared_inputs
        self.file_digests = {
            file: compute_file_digest(file)
            if file in writable_files
            else change_detection.hash_and_watch_file(file)
            for file in find_watched_files(self.engine_class, settings)
        }
        self._writable_files = writable_files & self.file_digests.keys()
        self.versions = self.engine_class.get_versions(settings)
        self.variables = get_non_secret_environment(settings.to_dict())
        self.digest = self._compute_digest()
        self._aliases = self._read_aliases()

    def compute_clip_key(self, request: Request) -> str:
        """Return the key under which a new clip for `request` is stored."""
        return compute_clip_key(self.digest, request)

    def list_clip_keys(self, request: Request) -> list[str]:
        """Return each key under which the clip may be stored, the oldest first."""
        return [compute_clip_key(alias, request) for alias in (*self._aliases, self.digest)]

    def add_alias(self, alias: str) -> None:
        """Record that the clips stored under the digest `alias` are valid for `digest` too."""
        if self._alias_directory:
            # Each alias has its own file, because a system's shards run in parallel.
            write_json(self._alias_directory / f"{self.digest[:32]}-{alias[:32]}", alias)
        self._aliases = list(dict.fromkeys([*self._aliases, alias]))

    def has_alias_conflict(self, alias: str) -> bool:
        """Return whether `alias` is recorded only for digests of other file contents."""
        directory = self._alias_directory
        alias_files = list(directory.glob(f"*-{alias[:32]}")) if directory else []
        self.exclude_model_outputs()  # Another shard may have migrated since this one started.
        return bool(alias_files) and not any(
            file.name.startswith(self.digest[:32]) for file in alias_files
        )

    def check_files(self, probes: Iterable[Callable[[], object]]) -> None:
        """Raise InputModifiedError for a modified input that `probes` show is not an output."""
        change_detection.check_watched_files()
        self._monitor.check_inputs(self.file_digests, probes)
        self.exclude_model_outputs()

    def close(self, is_reproducible: Callable[[], bool]) -> None:
        """Record the files that the model created.

        New weights or code count as the model's output only if `is_reproducible` returns True,
        meaning that the model reproduces its audio with those files present.
        """
        self._monitor.close()
        new_weights = self._monitor.find_new_weights()
        if not new_weights:
            return
        if is_reproducible():
            self._monitor.close(new_weights)
        else:
            logger.warning(
                "%s appeared during the run, so the next run synthesizes these clips again. %s",
                min(new_weights),
                UNWATCHED_REMEDY,
            )

    def exclude_model_outputs(self) -> None:
        """Recompute `digest` without the files that ModelOutputs now lists."""
        outputs = ModelOutputs.read_record() if self._writable_files else ModelOutputs()
        output_files = {file for file in self._writable_files if file in outputs}
        if not output_files:
            return
        self._writable_files -= output_files
        for file in output_files:
            del self.file_digests[file]
        previous_digests = [*self._aliases, self.digest]
        self.digest = self._compute_digest()
        self._aliases = self._read_aliases()
        for previous_digest in previous_digests:
            self.add_alias(previous_digest)

    def build_provenance(self, references: ReferenceClips) -> EngineProvenance:
        """Describe the model's code, files and environment, and the `references` it was given."""
        environment = self.engine_class.get_environment(self.settings)
        environment_versions: dict[str, str | dict[str, str]] = {}
        if environment:
            environment_contents = environment.probe_contents()
            environment_versions = {
                "python": environment_contents.python_version,
                "packages": environment_contents.packages,
            }
        checkout = self.settings.to_dict().get("checkout")  # Only published models have this key.
        code_digests = [
            digest for file, digest in self.file_digests.items() if file.suffix == ".py"
        ]
        return EngineProvenance(
            recipe_sha256=self.digest,
            commit=None if checkout is None else _read_git_commit(checkout),
            code_sha256=compute_digest(code_digests),
            files_sha256={
                os.path.relpath(file): digest
                for file, digest in self.file_digests.items()
                if file.suffix != ".py"
            },
            environment=environment_versions,
            references={
                emotion: [Path(clip.file).name for clip in clips]
                for emotion, clips in references.items()
            },
        )

    def _compute_digest(self) -> str:
        """Hash the inputs. Any change to these values or their order invalidates users' clips."""
        hashed_keys = set(self.settings.list_engine_keys())
        hashed_keys -= {*self.engine_class.runtime_settings, *_UNHASHED_SETTINGS}
        return compute_digest(
            [self.settings.engine, self.engine_class.get_output_version(self.settings)],
            text_segmentation.OUTPUT_VERSION if self.settings.split_sentences else False,
            {key: value for key, value in self.settings.to_dict().items() if key in hashed_keys},
            self.variables,
            [(file.name, digest) for file, digest in self.file_digests.items()],
            self.weights.digest if self.weights else None,
            self.versions,
        )

    def _read_aliases(self) -> list[str]:
        directory = self._alias_directory
        alias_files = directory.glob(f"{self.digest[:32]}-*") if directory else ()
        return [read_json(file) for file in sorted(alias_files, key=os.path.getmtime)]


def compute_clip_key(system_digest: str, request: Request) -> str:
    """Hash `request` with `system_digest`, which is a SynthesisCacheKey's digest or an alias."""
    portable_request = replace(
        request,
        voice=_strip_directories(request.voice),
        emotion_clip=_strip_directories(request.emotion_clip),
    )
    return compute_digest(system_digest, asdict(portable_request))[:KEY_LENGTH]


def _strip_directories(reference: Reference | None) -> Reference | None:
    """Reduce each path to its file name, which is a content hash."""
    if not reference:
        return None
    clips = tuple(Path(clip).name for clip in reference.clips)
    return Reference(Path(reference.file).name, reference.text, clips)


def _read_git_commit(checkout: str) -> str | None:
    # Without --git-dir, an unpacked archive would get the commit of an enclosing repository.
    command = ["git", "--git-dir", str(Path(checkout, ".git").expanduser()), "rev-parse", "HEAD"]
    try:
        return subprocess.check_output(command, text=True, timeout=60).strip()
    except OSError, subprocess.SubprocessError:
        return None
