"""The directory beside report.html, which holds a copy of every file that the page links to."""

import io
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from urllib.parse import quote

import soundfile

from ttsgauge.core.audio import (
    MAX_SECONDS,
    convert_to_pcm16,
    downmix_to_mono,
    read_audio,
    resample_audio,
)
from ttsgauge.core.errors import ClipError
from ttsgauge.core.filesystem import (
    clear_directory,
    find_unused_path,
    sanitize_file_name,
    write_atomically,
)

MAX_CLIP_SECONDS = 20
_BROWSER_SAMPLE_RATES = (16_000, 22_050, 24_000, 32_000, 44_100, 48_000)


@dataclass(frozen=True)
class AudioAttachment:
    url: str = ""  # empty if there is no audio
    note: str = ""  # why there is no audio, or that it is truncated


class Attachments:
    """The constructor deletes the copies that an earlier run wrote to `directory`."""

    def __init__(self, directory: Path) -> None:
        clear_directory(directory)
        directory.mkdir(parents=True, exist_ok=True)
        self._directory = directory
        self._counter = count(1)
        self._urls_by_source: dict[Path, str] = {}

    def copy_result(self, source: Path, name: str) -> str:
        """Copy `source` to the relative path `name`, by which other results refer to it.

        Return its URL relative to the page. `copy_file` then returns that URL for `source` too.
        """
        url = self.write_file(name, source.read_bytes())
        self._urls_by_source[source.resolve()] = url
        return url

    def copy_file(self, source: Path) -> str:
        """Copy `source`, and return its URL relative to the page, or "" if it does not exist."""
        if not source.is_file():
            return ""
        if url := self._urls_by_source.get(source.resolve()):
            return url
        return self.write_file(self._number_name(source.stem, source.suffix), source.read_bytes())

    def copy_audio(self, source: Path, stem: str) -> AudioAttachment:
        """Convert the first MAX_CLIP_SECONDS of `source` to mono FLAC, named after `stem`.

        A manifest may list formats that browsers do not play, and lossy codecs alter a voice.
        """
        try:
            audio = downmix_to_mono(read_audio(source, (0, MAX_SECONDS)))
        except ClipError as error:
            return AudioAttachment(note=f"No audio: {error}.")
        rate = min(
            (rate for rate in _BROWSER_SAMPLE_RATES if rate >= audio.rate),
            default=_BROWSER_SAMPLE_RATES[-1],
        )
        samples, max_sample_count = resample_audio(audio, rate), MAX_CLIP_SECONDS * rate
        buffer = io.BytesIO()
        soundfile.write(buffer, convert_to_pcm16(samples[:max_sample_count]), rate, format="FLAC")
        url = self.write_file(self._number_name(stem, ".flac"), buffer.getvalue())
        if len(samples) <= max_sample_count:
            return AudioAttachment(url)
        return AudioAttachment(url, f"The first {MAX_CLIP_SECONDS} s of {len(samples) / rate:.1f}.")

    def _number_name(self, stem: str, suffix: str) -> str:
        # The number keeps names that differ only in case distinct on any file system.
        return f"{next(self._counter):03}_{sanitize_file_name(stem)}{suffix}"

    def write_file(self, name: str, content: bytes) -> str:
        """Write `content` as `name`, numbered if a user's file has that name. Return its URL."""
        path = find_unused_path(self._directory / name)
        write_atomically(path, content)
        return quote(path.relative_to(self._directory.parent).as_posix())
