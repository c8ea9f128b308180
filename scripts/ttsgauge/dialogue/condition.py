"""The audio condition of a case: the noise and the telephone band on the user's voice."""

from dataclasses import dataclass
from typing import Any

NO_NOISE, WHITE_NOISE, PINK_NOISE = "none", "white", "pink"
NOISE_KEYWORDS = (NO_NOISE, WHITE_NOISE, PINK_NOISE)


@dataclass(frozen=True)
class AudioCondition:
    """The field names are keys of eval.json and of a case run's record."""

    noise: str | None = None  # WHITE_NOISE, PINK_NOISE, or a file's name without its directory
    noise_sha256: str | None = None  # of that file
    snr_db: float | None = None
    noise_seed: int | None = None
    telephone: bool = False

    @property
    def is_clean(self) -> bool:
        return not (self.noise or self.telephone)

    @property
    def label(self) -> str:
        parts = []
        if self.noise:
            source = self.noise if self.noise_sha256 else f"{self.noise} noise"
            parts.append(f"{source} at {self.snr_db:g} dB SNR")
        if self.telephone:
            parts.append("telephone band")
        return ", ".join(parts) or "clean"


@dataclass(frozen=True)
class ChannelLevels:
    """The levels of one case run under a condition. The field names are keys of eval.json."""

    gain_db: float  # applied to speech and noise alike to prevent clipping; never positive
    speech_dbfs: float | None  # the active speech level as sent; None if no line has speech
    measured_snr_db: float | None  # against the noise that was sent during the lines


def parse_condition_fields(record: dict[str, Any]) -> dict[str, Any]:
    """Return `record` with its `condition` and `levels`, if it has them, as dataclasses."""
    field_values = dict(record)
    for key, field_class in (("condition", AudioCondition), ("levels", ChannelLevels)):
        if record.get(key):
            field_values[key] = field_class(**record[key])
    return field_values
