"""The say program of macOS, which writes a whole file before any audio is available."""

import platform
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pydantic import Field

from ttsgauge.core.audio import MAX_SECONDS, Audio, read_audio
from ttsgauge.core.errors import ClipError
from ttsgauge.engines.local.system_voices import SystemVoicesEngine, SystemVoicesSettings, Voices
from ttsgauge.engines.services.base import Deadline

_VOICE_LISTING_ROW = re.compile(r"^(.+?) +([a-z]{2,3})[_-][\w-]+ +#", re.MULTILINE)
_FORMAT_OPTIONS = ("--file-format=WAVE", "--data-format=LEI16@16000")


class MacosSaySettings(SystemVoicesSettings):
    voices: Voices = Field(default={"en": "Samantha", "zh": "Tingting"})


class MacosSayStreamSettings(MacosSaySettings):
    split_sentences: bool = True


class MacosSayEngine(SystemVoicesEngine):
    settings_model = MacosSaySettings
    summary = "the say program of macOS, as one chunk"
    output_version = 1
    program = "say"
    missing_program_message = (
        "the program say is missing: it needs macOS. Elsewhere, use espeak or piper."
    )

    def synthesize_text(self, text: str, voice: str, deadline: Deadline) -> Iterator[Audio]:
        with tempfile.TemporaryDirectory(prefix="ttsgauge-") as temp_directory:
            file = Path(temp_directory, "clip.wav")
            options = ["-v", voice, "-o", str(file), *_FORMAT_OPTIONS, "-f", "-"]
            for _ in self.run_program(options, text, deadline):
                pass
            try:
                # A clause may be shorter than the minimum duration of a clip.
                audio = read_audio(file, duration_range=(0, MAX_SECONDS))
            except ClipError as error:
                raise ClipError(
                    f"say reported success, but wrote no readable audio: {error}"
                ) from None
            yield audio

    @classmethod
    def list_installed_voices(cls) -> dict[str, str]:
        return dict(_VOICE_LISTING_ROW.findall(cls.query_program("-v", "?")))

    @classmethod
    def get_versions(cls, settings: SystemVoicesSettings) -> dict[str, str | None]:
        return {"macOS": platform.mac_ver()[0] or None}


class MacosSayStreamEngine(MacosSayEngine):
    settings_model = MacosSayStreamSettings
    summary = "macos_say, given one clause at a time"
