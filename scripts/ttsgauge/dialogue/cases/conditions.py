"""Resolve each case's audio condition: test_config.json, then criteria.yaml, then the overrides."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ttsgauge.core.errors import UserError
from ttsgauge.core.hashing import compute_file_digest
from ttsgauge.dialogue.condition import NO_NOISE, NOISE_KEYWORDS, PINK_NOISE, AudioCondition
from ttsgauge.dialogue.config import ConditionConfig
from ttsgauge.io.config_file import ConfigFile


@dataclass(frozen=True)
class ConditionSource:
    """The condition keys of the file at `path` or, without `path`, of the flags or the study."""

    config: ConditionConfig
    path: Path | None = None

    @property
    def noise_path(self) -> Path | None:
        """The noise file, if `noise` names one. It is relative to the directory of `path`."""
        if not self.config.noise or self.config.noise in NOISE_KEYWORDS:
            return None
        return (self.path.parent if self.path else Path()) / Path(self.config.noise).expanduser()

    @property
    def noise_location(self) -> str:
        """The prefix of a message about `noise`."""
        return ConfigFile(self.path).format_location(["noise"]) if self.path else "dialogue.noise"

    def check_noise_file(self) -> None:
        if self.noise_path and not self.noise_path.is_file():
            raise UserError(
                f"{self.noise_location}: there is no file {self.noise_path}. Name an audio file, "
                f"or one of: {', '.join(NOISE_KEYWORDS)}."
            )

    @cached_property
    def noise_sha256(self) -> str | None:
        return compute_file_digest(self.noise_path) if self.noise_path else None


@dataclass(frozen=True)
class PlannedCondition:
    """The merged keys. The noise file is read only for `condition`, since that is slow."""

    noise_source: ConditionSource | None  # None unless a source names the noise
    snr_db: float | None  # None without noise
    noise_seed: int
    telephone: bool

    @property
    def noise_path(self) -> Path | None:
        return self.noise_source.noise_path if self.noise_source else None

    @property
    def condition(self) -> AudioCondition:
        if self.snr_db is None:
            return AudioCondition(telephone=self.telephone)
        source = self.noise_source or ConditionSource(ConditionConfig(noise=PINK_NOISE))
        noise = source.noise_path.name if source.noise_path else source.config.noise
        return AudioCondition(
            noise, source.noise_sha256, float(self.snr_db), self.noise_seed, self.telephone
        )


def resolve_condition(sources: list[ConditionSource], case_name: str) -> PlannedCondition:
    """Merge `sources` key by key, later ones taking precedence. `noise: none` also unsets the SNR.

    Raise UserError if the resulting noise has no SNR, or its file is missing.
    """
    noise_source, snr_db, noise_seed, telephone = None, None, 0, False
    for source in sources:
        config = source.config
        if config.noise == NO_NOISE:
            noise_source, snr_db = None, None
        else:
            noise_source = source if config.noise else noise_source
            snr_db = snr_db if config.snr_db is None else config.snr_db
        noise_seed = noise_seed if config.noise_seed is None else config.noise_seed
        telephone = telephone if config.telephone is None else config.telephone
    if noise_source:
        noise_source.check_noise_file()
        if snr_db is None:
            remedy = "Add snr_db: 10" if noise_source.path else "Add --snr-db 10, or snr_db: 10"
            raise UserError(
                f"{noise_source.noise_location}: the noise of case '{case_name}' has no level. "
                f"{remedy}, for example."
            )
    return PlannedCondition(noise_source, snr_db, noise_seed, telephone)
