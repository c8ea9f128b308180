"""Find the vendors of a run whose sample rate is implausible for their stored speech."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ttsgauge.core.audio import ANALYSIS_RATE
from ttsgauge.core.errors import ClipError
from ttsgauge.engines.registry import get_engine_class
from ttsgauge.latency.records import RequestRecord, SuccessfulRequest
from ttsgauge.latency.rtf import read_stored_clip
from ttsgauge.latency.sample_rate import SpeechClip, find_likely_rates
from ttsgauge.latency.speech_end import find_speech_end

if TYPE_CHECKING:
    from ttsgauge.latency.summary import VendorDescription

_MAX_CLIP_COUNT = 20


@dataclass(frozen=True, kw_only=True)
class RateWarning:
    """The field names are keys of summary.json."""

    assumed_rate: int
    likely_rates: list[int]  # see find_likely_rates
    remedy: str

    @property
    def label(self) -> str:
        """The mark beside the vendor's figures."""
        likely_rates = " or ".join(map(str, self.likely_rates))
        return f"implausible sample rate: {self.assumed_rate} Hz, likely {likely_rates} Hz"

    @property
    def message(self) -> str:
        duration_ratio = self.likely_rates[0] / self.assumed_rate
        return (
            f"Its speech shows an {self.label}. If so, audio lengths are {duration_ratio:.2f} "
            f"times the true ones, and RTF, first audible and underruns are wrong. {self.remedy}"
        )


def find_rate_warnings(
    records: Sequence[RequestRecord], vendors: Mapping[str, VendorDescription], directory: Path
) -> dict[str, RateWarning]:
    """Check each vendor whose stream does not state its rate. The audio is in `directory`.

    The gate is ignored, since a wrong rate may be why it rejected a clip.
    """
    warnings = {}
    for vendor_name, vendor in vendors.items():
        remedy = get_engine_class(vendor.settings["engine"]).get_rate_remedy()
        requests = [
            record
            for record in records
            if isinstance(record, SuccessfulRequest) and record.vendor == vendor_name
        ]
        if not (remedy and requests and (assumed_rate := _get_assumed_rate(vendor, requests[0]))):
            continue
        requests = [
            record for record in requests if record.metrics.sample_rate in (None, assumed_rate)
        ]
        clips = list(_read_clips(requests, directory))
        if likely_rates := find_likely_rates(clips, assumed_rate):
            warnings[vendor_name] = RateWarning(
                assumed_rate=assumed_rate,
                likely_rates=likely_rates,
                remedy=remedy.format(rate=likely_rates[0]),
            )
    return warnings


def _get_assumed_rate(vendor: VendorDescription, request: SuccessfulRequest) -> int | None:
    """Return the configured rate, or that which the user's code gave. None if it is neither."""
    engine_class = get_engine_class(vendor.settings["engine"])
    if "sample_rate" not in engine_class.settings_model.model_fields:
        return request.metrics.sample_rate
    # Without `sample_rate`, or with a WAV, the stream has stated the rate.
    is_wav = vendor.settings.get("response_format") == "wav"
    return None if is_wav else vendor.settings.get("sample_rate")


def _read_clips(requests: Sequence[SuccessfulRequest], directory: Path) -> Iterator[SpeechClip]:
    """Yield one clip each of up to _MAX_CLIP_COUNT texts, from all over the list of texts."""
    request_by_text_id = {
        request.text_id: request for request in requests if request.metrics.speech_s
    }
    step = math.ceil(len(request_by_text_id) / _MAX_CLIP_COUNT) or 1
    for request in list(request_by_text_id.values())[::step]:
        with suppress(ClipError):
            samples = read_stored_clip(directory / request.file, request.metrics.audio_s)
            sample_count = round((find_speech_end(samples, ANALYSIS_RATE) or 0) * ANALYSIS_RATE)
            yield SpeechClip(samples[:sample_count], request.text, request.language)
