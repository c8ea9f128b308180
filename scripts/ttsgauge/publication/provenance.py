"""The record of provenance.json: the versions, models, seeds and settings behind the results.

The dataclasses are stored with `asdict`, so their field names are the file format.
"""

import platform
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ttsgauge import __version__, bundled
from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.filesystem import read_json
from ttsgauge.core.hashing import compute_digest, compute_file_digest
from ttsgauge.intensity.report.description import SoftwareVersions
from ttsgauge.judges.scales.scale import Scale
from ttsgauge.quality.config import PackagedModel

FORMAT_VERSION = 1

type JsonObject = Mapping[str, Any]


@dataclass(frozen=True)
class ModelRecord:
    name: str
    revision: str | None
    sha256: dict[str, str]  # by file name


@dataclass(frozen=True)
class ScaleRecord:
    file: str
    sha256: str
    corpus: JsonObject | None
    rankers_from: JsonObject | None


@dataclass(frozen=True)
class Seeds:
    study: int
    bootstrap: int
    clips: str  # where each clip's seed is recorded


@dataclass(frozen=True)
class Provenance:
    format_version: int
    study: str
    written: str
    versions: SoftwareVersions
    models: list[ModelRecord]
    systems: Mapping[str, JsonObject]  # each engine.json, by its system's directory name
    scales: list[ScaleRecord]
    seeds: Seeds
    clips_sha256: str
    config: JsonObject

    @classmethod
    def from_file(cls, path: Path) -> Provenance:
        return TypeAdapter(cls).validate_python(read_json(path))


def build_provenance(
    public_config: JsonObject,
    models: Iterable[Weights],
    systems: Mapping[str, JsonObject],
    scale_paths: Iterable[Path],
    clips_path: Path,
    packaged_models: Iterable[PackagedModel] = (),
) -> Provenance:
    """Describe this installation and a run's inputs. The files at the paths are checksummed.

    `public_config` must come from `get_public_config`, since it is stored as it is.
    """
    seed = public_config["seed"]
    return Provenance(
        format_version=FORMAT_VERSION,
        study=public_config["study"],
        written=datetime.now(UTC).isoformat(timespec="seconds"),
        versions=_collect_versions(),
        models=[*map(_describe_model, models), *map(_describe_packaged_model, packaged_models)],
        systems=systems,
        scales=[_describe_scale(path) for path in scale_paths],
        seeds=Seeds(study=seed, bootstrap=seed, clips=f"the seed column of {clips_path.name}"),
        clips_sha256=compute_file_digest(clips_path),
        config={key: value for key, value in public_config.items() if key != "latency"},
    )


def _collect_versions() -> SoftwareVersions:
    packages = dict(filter(None, map(_read_name_and_version, metadata.distributions())))
    # An installed copy has the step scripts inside the package, and must get the same digest.
    step_paths = sorted(bundled.STEPS.glob("*.py"))
    source_paths = [
        path for path in sorted(bundled.PACKAGE.rglob("*.py")) if path not in step_paths
    ]
    source_paths += step_paths
    return SoftwareVersions(
        ttsgauge=__version__,
        ttsgauge_source_sha256=compute_digest(list(map(compute_file_digest, source_paths))),
        python=platform.python_version(),
        platform=platform.platform(),
        packages=dict(sorted(packages.items())),
    )


def _read_name_and_version(distribution: metadata.Distribution) -> tuple[str, str] | None:
    """Read the two fields. `distribution.metadata` would parse the whole README as well."""
    text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
    name, version = (re.search(rf"(?m)^{field}: *(\S+)", text) for field in ("Name", "Version"))
    return (name[1].lower(), version[1]) if name and version else None


def _describe_model(weights: Weights) -> ModelRecord:
    checksums = {Path(weights.paths[role]).name: sha256 for role, sha256 in weights.sha256.items()}
    return ModelRecord(weights.location, weights.revision, checksums)


def _describe_packaged_model(model: PackagedModel) -> ModelRecord:
    """Describe `model` by the name and version of its distribution."""
    path = model.get_path()
    version = metadata.version(model.distribution)
    return ModelRecord(model.distribution, version, {path.name: compute_file_digest(path)})


def _describe_scale(path: Path) -> ScaleRecord:
    scale = Scale.read_file(path)
    return ScaleRecord(path.name, compute_file_digest(path), scale.corpus, scale.rankers_from)
