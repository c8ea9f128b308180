"""A speech program of the operating system, run once a request, with a voice for each language."""

import re
import selectors
import shutil
import subprocess
import tempfile
import time
from abc import abstractmethod
from collections.abc import Generator, Iterator, Sequence
from typing import Annotated, ClassVar

from pydantic import Field

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core.audio import Audio
from ttsgauge.core.errors import ClipError, UserError
from ttsgauge.core.labels import LANGUAGE_NAMES
from ttsgauge.engines.base import Engine, Knob, Request, check_no_knob
from ttsgauge.engines.services.base import Deadline, format_excerpt
from ttsgauge.engines.settings import EngineSettings
from ttsgauge.io.config_types import Language, Timeout

_SQUARE_TO_ROUND_BRACKETS = str.maketrans("[]", "()")
_PIPE_BYTES = 2**16
_EXIT_POLL_SECONDS = 0.0001

Voices = Annotated[dict[Language, str], Field(min_length=1)]  # a voice name for each language


class SystemVoicesSettings(EngineSettings):
    voices: Voices
    timeout: Timeout = 60


class SystemVoicesEngine(Engine[SystemVoicesSettings]):
    program: ClassVar[str]
    missing_program_message: ClassVar[str]  # with a remedy
    speaks_neutrally = True

    def __init__(self, settings: SystemVoicesSettings, weights: Weights | None) -> None:
        try:
            self._voices = self._resolve_voices(settings)
        except (ValueError, ClipError) as error:
            raise UserError(str(error)) from None
        self._timeout = settings.timeout

    @abstractmethod
    def synthesize_text(self, text: str, voice: str, deadline: Deadline) -> Iterator[Audio]:
        """Run the program on `text`, which has no embedded commands, and yield its audio."""

    @classmethod
    @abstractmethod
    def list_installed_voices(cls) -> dict[str, str]:
        """Return the language code of each installed voice, by name."""

    def stream_audio(self, request: Request) -> Iterator[Audio]:
        if request.language not in self._voices:
            raise ClipError(f"it has no voice for {request.language}: add one under voices")
        # [[...]] is a command, even with an invisible character between the brackets, and control
        # characters start commands or end the text.
        text = re.sub(r"[\x00-\x1f]", " ", request.text).translate(_SQUARE_TO_ROUND_BRACKETS)
        has_audio = False
        for chunk in self.synthesize_text(
            text, self._voices[request.language], Deadline(self._timeout)
        ):
            if len(chunk.samples):
                has_audio = True
                yield chunk
        if not has_audio:
            raise ClipError(f"{self.program} reported success, but gave no audio")

    @classmethod
    def run_program(cls, options: Sequence[str], text: str, deadline: Deadline) -> Generator[bytes]:
        """Run the program with `text` on stdin, and yield its stdout as it arrives."""
        # Not a ManagedProcess, since starting and stopping its watchdog would be timed too.
        with (
            tempfile.TemporaryFile() as stdin,
            tempfile.TemporaryFile() as stderr,
            selectors.DefaultSelector() as selector,
        ):
            stdin.write(text.encode())
            stdin.seek(0)
            with subprocess.Popen(
                [cls.program, *options],
                bufsize=0,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
            ) as process:
                assert process.stdout
                selector.register(process.stdout, selectors.EVENT_READ)
                try:
                    while selector.select(deadline.get_remaining_seconds(cls.program)):
                        if not (stdout_chunk := process.stdout.read(_PIPE_BYTES)):
                            break
                        yield stdout_chunk
                    # Popen.wait(timeout) polls, with sleeps that would be timed.
                    while process.poll() is None:
                        deadline.get_remaining_seconds(cls.program)
                        time.sleep(_EXIT_POLL_SECONDS)
                finally:
                    process.kill()
            if exit_code := process.returncode:
                stderr.seek(0)
                exit_description = (
                    f"exited with status {exit_code}"
                    if exit_code > 0
                    else f"died of signal {-exit_code}"
                )
                raise ClipError(
                    f"{cls.program} {exit_description}: {format_excerpt(stderr.read())}".rstrip(
                        ": "
                    )
                )

    @classmethod
    def query_program(cls, *options: str) -> str:
        return b"".join(cls.run_program(options, "", Deadline(60))).decode(errors="replace")

    @classmethod
    def _resolve_voices(cls, settings: SystemVoicesSettings) -> dict[str, str]:
        """Return the installed name of each configured voice, or raise ValueError.

        The programs themselves silently substitute another voice for an unknown one.
        """
        if not shutil.which(cls.program):
            raise ValueError(cls.missing_program_message)
        voice_languages = cls.list_installed_voices()
        voices: dict[str, str] = {}
        for language, configured_name in settings.voices.items():
            voice_names = [name for name in voice_languages if voice_languages[name] == language]
            # macOS may list Tingting as "Tingting (Chinese (China mainland))".
            matching_names = [name for name in voice_names if name == configured_name] or [
                name for name in voice_names if name.startswith(f"{configured_name} (")
            ]
            if len(matching_names) != 1:
                quantity = "more than one" if matching_names else "no"
                remedy = (
                    f"choose among {', '.join(matching_names or voice_names)}"
                    if voice_names
                    else "install one"
                )
                raise ValueError(
                    f"{cls.program} has {quantity} {LANGUAGE_NAMES[language]} voice "
                    f"'{configured_name}'. For voices.{language}, {remedy}, or list only other "
                    "languages under voices."
                )
            voices[language] = matching_names[0]
        return voices

    @classmethod
    def check_settings(
        cls, settings: SystemVoicesSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        check_no_knob(knobs)

    @classmethod
    def find_missing_requirements(cls, settings: SystemVoicesSettings) -> Iterator[str]:
        try:
            cls._resolve_voices(settings)
        except (ValueError, ClipError) as error:
            yield str(error)

    @classmethod
    def get_supported_languages(cls, settings: SystemVoicesSettings) -> tuple[str, ...]:
        return tuple(language for language in cls.languages if language in settings.voices)

    @classmethod
    def get_caveat(cls, settings: SystemVoicesSettings) -> str:
        return f"It ignores the emotion, and {cls.program} starts anew for each request."
