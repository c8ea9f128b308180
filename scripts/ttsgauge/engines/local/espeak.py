"""The espeak-ng program, whose audio is read from stdout while it runs."""

import io
import shutil
import wave
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain

from pydantic import Field

from ttsgauge.core.audio import Audio
from ttsgauge.core.errors import ClipError
from ttsgauge.engines.local.system_voices import SystemVoicesEngine, SystemVoicesSettings, Voices
from ttsgauge.engines.services.base import Deadline, decode_pcm_stream

_HEADER_BYTES = 44
_CHINESE_FAMILIES = {"cmn": "zh", "yue": "zh"}


class EspeakSettings(SystemVoicesSettings):
    # In 1.51 the plain cmn voice turns characters into pinyin, and then reads that as English.
    voices: Voices = Field(default={"en": "en-us", "zh": "cmn-latn-pinyin"})


class EspeakStreamSettings(EspeakSettings):
    split_sentences: bool = True


class EspeakEngine(SystemVoicesEngine):
    settings_model = EspeakSettings
    summary = "eSpeak NG, a formant synthesizer that streams"
    output_version = 1
    program = "espeak-ng"
    missing_program_message = (
        "the program espeak-ng is missing. Install it with `apt install espeak-ng` or "
        "`brew install espeak-ng`."
    )

    def synthesize_text(self, text: str, voice: str, deadline: Deadline) -> Iterator[Audio]:
        options = ["-v", voice, "-b", "1", "--stdin", "--stdout"]  # -b 1 is UTF-8
        with closing(self.run_program(options, text, deadline)) as stdout_chunks:
            buffer = b""
            for stdout_chunk in stdout_chunks:
                buffer += stdout_chunk
                if len(buffer) >= _HEADER_BYTES:
                    sample_rate = _parse_sample_rate(buffer[:_HEADER_BYTES])
                    yield from decode_pcm_stream(
                        chain([buffer[_HEADER_BYTES:]], stdout_chunks), sample_rate
                    )

    @classmethod
    def list_installed_voices(cls) -> dict[str, str]:
        voice_names = [row.split()[1] for row in cls.query_program("--voices").splitlines()[1:]]
        language_families = {name: name.partition("-")[0] for name in voice_names}
        return {
            name: _CHINESE_FAMILIES.get(family, family)
            for name, family in language_families.items()
        }

    @classmethod
    def get_versions(cls, settings: SystemVoicesSettings) -> dict[str, str | None]:
        if not shutil.which(cls.program):
            return {cls.program: None}
        return {cls.program: cls.query_program("--version").partition(": ")[2].partition(" ")[0]}


class EspeakStreamEngine(EspeakEngine):
    settings_model = EspeakStreamSettings
    summary = "espeak, given one clause at a time"


def _parse_sample_rate(header: bytes) -> int:
    with suppress(wave.Error, EOFError), wave.open(io.BytesIO(header)) as file:
        if (file.getnchannels(), file.getsampwidth()) == (1, 2):
            return int(file.getframerate())
    raise ClipError("the output of espeak-ng is not mono 16-bit WAV")
