"""The paths of the dialogue suite's result files, with X-Talk's names where it has them."""

import json
from dataclasses import dataclass
from pathlib import Path

from ttsgauge.core.filesystem import is_recorded, move_file, remove_file, write_atomically

_RECORD_SUFFIX = ".take.json"


@dataclass(frozen=True)
class CaseRunFiles:
    directory: Path
    name: str

    @property
    def record(self) -> Path:
        return self.directory / "logs" / f"{self.name}{_RECORD_SUFFIX}"

    @property
    def trace(self) -> Path:
        return self.directory / "logs" / f"{self.name}.trace.jsonl"

    @property
    def transcripts(self) -> Path:
        return self.directory / "logs" / f"{self.name}.asr.json"

    @property
    def recording(self) -> Path:
        return self.directory / "recordings" / f"{self.name}.wav"

    @property
    def mp3(self) -> Path:
        return self.directory / f"{self.name}.mp3"

    @property
    def timeline(self) -> tuple[Path, Path]:
        """The paths of the timeline's PNG and PDF files."""
        directory = self.directory / "timelines"
        return directory / f"{self.name}.png", directory / f"{self.name}.pdf"

    @property
    def paths(self) -> list[Path]:
        return [self.transcripts, self.mp3, *self.timeline, self.trace, self.recording, self.record]

    @property
    def archived(self) -> CaseRunFiles:
        return CaseRunFiles(self.directory / "earlier", self.name)

    def archive_files(self) -> None:
        """Move the run's files to the archive if it has a recording, otherwise delete them.

        The next run may fail before it records anything, so the last recording is always kept.
        """
        has_recording = self.recording.exists()
        for path, archive_path in zip(self.paths, self.archived.paths, strict=True):
            if has_recording:
                remove_file(archive_path)
                move_file(path, archive_path)
            remove_file(path)


@dataclass(frozen=True)
class DialogueLayout:
    directory: Path  # results/dialogue, or --out of `ttsgauge dialogue`

    @property
    def evaluation(self) -> Path:
        return self.directory / "eval.json"

    @property
    def turns(self) -> Path:
        return self.directory / "turns.csv"

    @property
    def junit(self) -> Path:
        return self.directory / "junit.xml"

    @property
    def service_config(self) -> Path:
        return self.directory / "service_config.json"

    @property
    def test_config(self) -> Path:
        return self.directory / "test_config.json"

    @property
    def judgement_cache(self) -> Path:
        return self.directory / "logs" / "judgements"

    @property
    def transcript_cache(self) -> Path:
        return self.directory / "logs" / "reply_transcripts.sqlite"

    def get_run_files(self, run_name: str) -> CaseRunFiles:
        return CaseRunFiles(self.directory, run_name)

    def find_stored_runs(self) -> list[CaseRunFiles]:
        """Return the files of each case run whose record ttsgauge wrote to this directory."""
        paths = filter(is_recorded, self.directory.glob(f"logs/*{_RECORD_SUFFIX}"))
        return [self.get_run_files(path.name.removesuffix(_RECORD_SUFFIX)) for path in paths]


def write_sorted_json(path: Path, value: object) -> None:
    """Write indented UTF-8 JSON with sorted keys."""
    text = json.dumps(value, indent=2, sort_keys=True, ensure_ascii=False)
    write_atomically(path, f"{text}\n".encode(errors="replace"))
