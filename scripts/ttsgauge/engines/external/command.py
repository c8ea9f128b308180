"""The user's own model, as a command that writes one audio file."""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import IO

from ttsgauge.cache.model_weights import Weights
from ttsgauge.core import credentials
from ttsgauge.core.audio import Audio, read_audio
from ttsgauge.core.errors import ClipError, EngineUnavailableError, find_closest_match
from ttsgauge.engines import model_variables
from ttsgauge.engines.base import Engine, Knob, Request
from ttsgauge.engines.external.base import (
    REQUEST_PLACEHOLDER,
    UserCodeSettings,
    check_user_code_settings,
    find_missing_files,
    get_request_values,
    list_knob_names,
    set_neutral_knob,
)
from ttsgauge.engines.external.command_policy import CommandPolicy
from ttsgauge.io.config_types import Number
from ttsgauge.workers.processes import ManagedProcess, find_program

_ANY_PLACEHOLDER = re.compile(f"{REQUEST_PLACEHOLDER.pattern}|{credentials.PLACEHOLDER.pattern}")
_SHELL_OPERATORS = {"|", "||", "&&", ";", ">", ">>", "<", "2>", "2>&1"}
_INNER_WORD = re.compile(r""""([^"]*)"|'([^']*)'|([^\s"';&|<>()]+)""")
_FREE_TEXT_NAMES = {"text", "prompt", "speaker"}
_SAFE_VALUE = re.compile(r"[\w .+-]*")


class CommandSettings(UserCodeSettings):
    default_key_order = ("knob", "workdir", "files", "timeout", "gpu")

    command: str | list[str | Number]
    trusted_program: bool | None = None


class CommandEngine(Engine[CommandSettings]):
    settings_model = CommandSettings
    summary = "your own model, as a command run once a clip"
    output_version = 1
    runtime_settings = (*Engine.runtime_settings, "trusted_program")

    def __init__(self, settings: CommandSettings, weights: Weights | None) -> None:
        _check_free_text(settings, [], [])  # An env:NAME may have another value in this process.
        _check_temporary_directory(settings)
        self._settings = settings
        self._program = str(_find_executable(settings))
        self._template = _split_command(settings)[1:]
        self._variables = model_variables.get_process_variables(settings)
        self._unsafe_program = _find_unsafe_program(settings)

    def stream_audio(self, request: Request) -> Iterator[Audio]:
        with tempfile.TemporaryDirectory(prefix="ttsgauge-") as temp_directory:
            output_file, text_file = (
                Path(temp_directory, "clip.wav"),
                Path(temp_directory, "text.txt"),
            )
            text_file.write_text(request.text + "\n", encoding="utf-8")
            values = get_request_values(request, self._settings)
            values |= {"output": output_file, "text_file": text_file}
            arguments = [
                self._program,
                *(_fill_placeholders(argument, values) for argument in self._template),
            ]
            stdin = _open_blank_stdin() if self._unsafe_program else text_file.open("rb")
            with stdin, model_variables.mask_echoed_settings(self._settings):
                self._run_command(arguments, stdin)
            if not output_file.exists():
                raise ClipError("the command wrote nothing to {output}")
            yield read_audio(output_file)

    def _run_command(self, arguments: list[str], stdin: IO[bytes]) -> None:
        timeout = self._settings.timeout
        managed_process = ManagedProcess(
            arguments, self._settings.working_directory, stdin, variables=self._variables
        )
        try:
            exit_code = managed_process.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise EngineUnavailableError(f"the command timed out after {timeout:g} s") from None
        finally:
            managed_process.kill_process_tree()
        if self._is_text_missing(stdin):
            raise ClipError(
                f"the command read standard input, where '{self._unsafe_program}' gets no text "
                "since it might run it as code. Pass the sentence as {text_file}, as in "
                "sh -c 'PROGRAM < {text_file}'"
            )
        if exit_code:
            raise ClipError(f"the command {managed_process.describe_exit()}")

    def _is_text_missing(self, stdin: IO[bytes]) -> bool:
        """Return whether the command consumed the blank stdin and had no other source of text."""
        has_text_file = any("{text_file}" in argument for argument in self._template)
        return bool(self._unsafe_program) and not has_text_file and not stdin.read()

    @classmethod
    def check_settings(
        cls, settings: CommandSettings, knobs: Sequence[Knob], emotions: Sequence[str]
    ) -> None:
        check_user_code_settings(settings)
        arguments = _split_command(settings)
        if operators := _SHELL_OPERATORS.intersection(arguments):
            raise ValueError(
                f"the command runs without a shell, so '{min(operators)}' has no effect. Put "
                "the steps in a script."
            )
        used_names = {
            name for argument in arguments for name in REQUEST_PLACEHOLDER.findall(argument)
        }
        known_names = [*get_request_values(Request(""), settings), "output", "text_file"]
        if unknown_names := sorted(used_names.difference(known_names)):
            name = unknown_names[0]
            raise ValueError(
                f"the command's {{{name}}} is unknown. Did you mean "
                f"{{{find_closest_match(name, known_names)}}}? If it is the knob, add knob: {name}."
            )
        if "output" not in used_names:
            raise ValueError("the command needs {output}, the path of the output audio file.")
        if len(knobs) > 1 and used_names.isdisjoint(list_knob_names(settings, knobs[0])):
            raise ValueError(
                f"the command has no {{{settings.knob}}}, so the tiers would never reach the "
                "model. Add it, or remove the tiers."
            )
        # The form is unknown while a variable is unset, which the preflight reports.
        if not any(credentials.find_unset_variables({"command": settings.command})):
            _check_free_text(settings, knobs, emotions)

    @classmethod
    def adapt_neutral_request(cls, settings: CommandSettings, request: Request) -> Request:
        return set_neutral_knob(settings, request)

    @classmethod
    def get_rate_remedy(cls) -> str:
        return "Correct the sample rate in the audio that `command` writes, for instance to {rate}."

    @classmethod
    def find_missing_requirements(cls, settings: CommandSettings) -> Iterator[str]:
        return find_missing_files(settings, _find_executable, _check_temporary_directory)

    @classmethod
    def find_python(cls, settings: CommandSettings) -> Path | None:
        program = _find_executable(settings)
        return program if re.fullmatch(r"python[\d.]*", program.name) else None

    @classmethod
    def get_named_paths(cls, settings: CommandSettings) -> list[str]:
        arguments = get_resolved_words(settings)
        # An argument may be a command itself, as after `sh -c`.
        matches = (
            match
            for argument in arguments
            if " " in argument
            for match in _INNER_WORD.findall(argument)
        )
        arguments += [
            nested_argument for nested_argument in map("".join, matches) if nested_argument != "."
        ]
        # A path may follow `--option=`, and may contain `=`, as in epoch=3.ckpt.
        option_values = [
            argument[match.end() :]
            for argument in arguments
            for match in re.finditer("=", argument)
        ]
        variable_paths = model_variables.get_variable_paths(settings)
        return [*arguments, *option_values, *list_module_paths(arguments), *variable_paths]


def list_module_paths(arguments: list[str]) -> list[str]:
    """Return the files that `python -m package.module` may name."""
    modules = [name.replace(".", "/") for flag, name in pairwise(arguments) if flag == "-m"]
    return [module + suffix for module in modules for suffix in (".py", "/__main__.py")]


def _split_command(settings: CommandSettings) -> list[str]:
    """Return the command's arguments with their placeholders unfilled."""
    command = settings.command
    try:
        arguments = shlex.split(command) if isinstance(command, str) else list(map(str, command))
    except ValueError:
        raise ValueError("`command` has an unterminated quote. Add the closing quote.") from None
    if not arguments:
        raise ValueError("`command` is empty. Specify the program to run.")
    return list(map(model_variables.expand_home, arguments))


def get_resolved_words(settings: CommandSettings) -> list[str]:
    """Return the command's arguments, with each set and non-secret env:NAME resolved."""
    return list(
        credentials.resolve_non_secret_placeholders(_split_command(settings), settings.to_dict())
    )


def _find_executable(settings: CommandSettings) -> Path:
    program_name = credentials.resolve_placeholders(_split_command(settings)[0])
    search_path = credentials.get_non_secret_environment(settings.to_dict()).get("PATH")
    return find_program(program_name, settings.working_directory, search_path)


def _create_policy(settings: CommandSettings, free_text_names: set[str]) -> CommandPolicy:
    is_trusted = bool(settings.trusted_program)
    return CommandPolicy(free_text_names, settings.working_directory, is_trusted)


def _find_unsafe_program(settings: CommandSettings) -> str | None:
    return _create_policy(settings, _FREE_TEXT_NAMES).find_unsafe_program(
        get_resolved_words(settings)
    )


def _check_free_text(
    settings: CommandSettings, knobs: Sequence[Knob], emotions: Sequence[str]
) -> None:
    """Raise ValueError if a placeholder with free text is an argument of an unsafe program."""
    free_text_names = set(_FREE_TEXT_NAMES)
    for aliases, values in ((["emotion"], emotions), (["knob", settings.knob], knobs)):
        if not all(_SAFE_VALUE.fullmatch(str(value)) for value in values):
            free_text_names.update(aliases)
    policy = _create_policy(settings, free_text_names)
    arguments = get_resolved_words(settings)
    program = policy.find_unsafe_program(arguments)
    used_names = policy.find_text_placeholders(arguments)
    if program and used_names:
        placeholder = f"{{{used_names[0]}}}"
        raise ValueError(
            f"{placeholder} would be run as code if '{program}' evaluates its arguments, and this "
            "form of command is not known to be safe. Pass the sentence as {text_file}, or pass "
            f"{placeholder} as an argument to a script of your own. If '{program}' is the model's "
            "own program, add trusted_program: true."
        )


def _check_temporary_directory(settings: CommandSettings) -> None:
    """Raise ValueError if the directory of {output} and {text_file} could be run as code."""
    directory = tempfile.gettempdir()
    if _SAFE_VALUE.fullmatch(directory.replace("/", "")):
        return
    policy = _create_policy(settings, {"output", "text_file"})
    if program := policy.find_unsafe_program(get_resolved_words(settings)):
        raise ValueError(
            f"the path of the temporary directory, {directory}, would be run as code if "
            f"'{program}' evaluates its arguments. Set TMPDIR to a path without special characters."
        )


def _open_blank_stdin() -> IO[bytes]:
    """Return a pipe that holds one newline. If it is empty later, the command has read it."""
    read_fd, write_fd = os.pipe()
    os.write(write_fd, b"\n")
    os.close(write_fd)
    return os.fdopen(read_fd, "rb")


def _fill_placeholders(argument: str, values: dict[str, object]) -> str:
    """Substitute `values` into `argument` in one pass, so that no value is expanded again."""

    def get_placeholder_value(placeholder: re.Match[str]) -> str:
        name, variable = placeholder.groups()
        if variable:
            return credentials.read_environment_variable(variable)
        return "" if values[name] is None else str(values[name])

    filled_argument = _ANY_PLACEHOLDER.sub(get_placeholder_value, argument)
    # A leading space keeps a sentence like "-5 degrees" from being read as an option.
    leading_match = REQUEST_PLACEHOLDER.match(argument)
    starts_with_text = leading_match is not None and leading_match[1] in _FREE_TEXT_NAMES
    return (
        f" {filled_argument}"
        if starts_with_text and filled_argument.startswith("-")
        else filled_argument
    )
