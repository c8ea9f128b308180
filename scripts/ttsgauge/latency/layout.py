"""Paths of the latency benchmark's results, for the code that cannot get them from a rule."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ttsgauge.core.filesystem import sanitize_file_name
from ttsgauge.latency.plan import BASELINE, PlannedRequest

FIGURE_NAMES = ("distributions", "playback")
_AUDIO_DIRECTORY_NAME = "audio"
_FIGURE_DIRECTORY_NAME = "figures"


@dataclass(frozen=True)
class LatencyLayout:
    directory: Path  # results/latency in a study, and the output directory of `ttsgauge run`

    @property
    def run_metadata(self) -> Path:
        return self.directory / "run.json"

    @property
    def raw_results(self) -> Path:
        return self.directory / "raw_results.jsonl"

    @property
    def transcripts(self) -> Path:
        return self.directory / "transcripts.csv"

    @property
    def transcript_cache(self) -> Path:
        return self.directory / "transcripts.sqlite"

    @property
    def summary(self) -> Path:
        return self.directory / "summary.json"

    @property
    def report(self) -> Path:
        return self.directory / "report.md"

    @property
    def audio_directory(self) -> Path:
        return self.directory / _AUDIO_DIRECTORY_NAME

    @property
    def figure_directory(self) -> Path:
        return self.directory / _FIGURE_DIRECTORY_NAME

    @property
    def reference_directory(self) -> Path:
        return self.directory / "references"

    @property
    def version1(self) -> LatencyLayout:
        """Copies of what an earlier release derived from timings that have been kept."""
        return LatencyLayout(self.directory / "version1")

    @property
    def upgrade_marker(self) -> Path:
        """A copy of run.json, which tells the job `time_vendors` to keep the stored timings."""
        return self.directory / ".keep-timings"

    @property
    def archive_directory(self) -> Path:
        """The parent of one directory for each previous run."""
        return self.directory / "earlier"


def get_figure_file(figure_name: str) -> str:
    """Return the path of the PNG of one of FIGURE_NAMES, relative to `LatencyLayout.directory`."""
    return f"{_FIGURE_DIRECTORY_NAME}/{figure_name}.png"


def get_audio_file(request: PlannedRequest) -> str:
    """Return the path of the audio of `request`, relative to `LatencyLayout.directory`.

    It is unique within a run, and serves as the ID that joins a request to its transcript.
    """
    directory = PurePosixPath(_AUDIO_DIRECTORY_NAME)
    if request.condition != BASELINE:
        directory /= request.condition
    stem = get_audio_stem(request.vendor, request.text.id)
    return str(directory / f"{stem}_r{request.repeat}.wav")


def get_relative_audio_file(path: str) -> str:
    """Return the result of `get_audio_file` with which `path` ends."""
    _, separator, file = path.rpartition(f"/{_AUDIO_DIRECTORY_NAME}/")
    return f"{_AUDIO_DIRECTORY_NAME}/{file}" if separator else path


def get_audio_stem(vendor: str, text_id: str) -> str:
    """Return the file name prefix that all requests of `vendor` for `text_id` share."""
    return f"{sanitize_file_name(vendor)}_{sanitize_file_name(text_id)}"
