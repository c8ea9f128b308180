"""Establish that a command passes free text to a model as data. Unknown forms are denied.

An accepted command is any number of launchers that call exec without a shell, followed by the
user's own program, an interpreter with fixed code, or a known TTS program. The same
rule applies to each simple command of inline shell code.
"""

import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from ttsgauge.engines.external.base import REQUEST_PLACEHOLDER
from ttsgauge.engines.external.shell_parser import (
    COMMAND_OUTPUT,
    FILE_CONTENT,
    ShellParser,
    UnsupportedSyntaxError,
)


@dataclass(frozen=True)
class _Syntax:
    """The options of a program that neither evaluate an argument nor select another program."""

    flags: str = "(?!)"  # pattern of options without a value
    options: str = "(?!)"  # pattern of options with a value, attached or in the next argument
    operand_count: int = 0  # of a launcher, before the command
    code_flag: str = "(?!)"  # of an interpreter, before inline code

    def skip_options(self, arguments: list[str]) -> list[str]:
        """Return `arguments` from the first one that is not a listed option."""
        while arguments:
            if re.fullmatch(self.options, arguments[0]):
                arguments = arguments[2:]
            elif re.fullmatch(rf"{self.flags}|(?:{self.options})(?:=.*|(?<=-\w).+)", arguments[0]):
                arguments = arguments[1:]
            else:
                break
        return arguments


_LAUNCHERS = {
    "env": _Syntax(r"-i|--ignore-environment|\w+=.*", "-[uC]|--unset|--chdir"),
    "nice": _Syntax(r"-\d+", "-n|--adjustment"),
    "ionice": _Syntax("-t", "-[cn]|--class|--classdata"),
    "nohup": _Syntax(),
    "setsid": _Syntax("-w|--wait"),
    "stdbuf": _Syntax(options="-[ioe]|--input|--output|--error"),
    "time": _Syntax("-[pv]"),
    "timeout": _Syntax("-v|--foreground|--preserve-status", "-[ks]|--kill-after|--signal", 1),
    "taskset": _Syntax("-c|--cpu-list", operand_count=1),
    "numactl": _Syntax("-l|--localalloc", "-[CNmi]|--physcpubind|--cpunodebind|--membind"),
    "flock": _Syntax("-[sxenoF]+|--shared|--exclusive|--nonblock", "-[wE]|--timeout|--wait", 1),
    "srun": _Syntax(
        "-[uQ]|--exclusive|--overlap",
        "-[AcGnNptw]|--account|--partition|--time|--gres|--gpus|--mem|--cpus-per-task|--ntasks",
    ),
    "uv run": _Syntax(
        "-q|--quiet|--frozen|--locked|--offline|--isolated|--active|--no-(?:sync|project|dev)",
        "-p|--python|--project|--directory|--with|--with-requirements|--extra|--group|--env-file",
    ),
    "poetry run": _Syntax(),
    **dict.fromkeys(
        ("conda run", "mamba run", "micromamba run"),
        _Syntax("--no-capture-output|--live-stream", "-[npr]|--name|--prefix|--root-prefix|--cwd"),
    ),
}
_PYTHON = _Syntax("-[bBEIOPqsSuv]+", "-[WX]", code_flag="-[bBEIOPqsSuv]*c")
_SHELL = _Syntax("-[eluvx]+|--login", "-[eluvx]*o", code_flag="-[eluvx]*c")
_INTERPRETERS = {
    r"(?:python|pypy)[\d.]*t?": _PYTHON,
    "(?:ba|da|z)?sh": _SHELL,
    "node|perl|ruby": _Syntax("-w|--no-warnings", code_flag="-e"),
    "Rscript|julia|lua|php": _Syntax("--vanilla"),
}
_TTS_PROGRAMS = {
    *("espeak", "espeak-ng", "say", "flite", "mimic", "mimic3", "pico2wave", "piper", "tts"),
    *("edge-tts", "gtts-cli", "f5-tts_infer-cli", "indextts", "kokoro", "melo", "melotts"),
    *("llama-tts", "sherpa-onnx-offline-tts"),
}
_CURL_DATA_OPTIONS = {
    *("-d", "--data", "--data-raw", "--data-binary", "--data-urlencode", "--json"),
    *("--form-string", "--url-query"),
}
# No rule depends on this list. It only stops a copy of such a program from passing as the user's
# own, and `trusted_program` from applying to it.
_KNOWN_EVALUATORS = re.compile(r"ssh|rsh|su|sg|runuser|watch|eval|parallel|ipython3?|[gmn]?awk")
_SYSTEM_DIRECTORIES = ("/bin", "/sbin", "/usr", "/nix", "/snap", "/System", "/dev", "/proc")

# In inline shell code, these never evaluate stdin. Only the first set may have text as an argument.
_TEXT_UTILITIES = {"echo", "printf", "test", "[", "cd", ":", "true", "false"}
_FILE_UTILITIES = {
    *("cat", "cp", "mv", "rm", "mkdir", "mktemp", "touch", "tee", "tr", "head", "tail", "pwd"),
    *("dirname", "basename", "sleep", "wait", "exit", "export", "unset", "set", "shift", "read"),
    *("ffmpeg", "sox"),
}
_EVALUATING_BUILTINS = {
    *("trap", "alias", "let", "declare", "typeset", "local", "builtin", "xargs", "[["),
    *("for", "case", "function", "source", "."),
}


@dataclass(frozen=True)
class CommandPolicy:
    """Decides whether a command, given as words with unfilled placeholders, may get free text."""

    free_text_names: Collection[str]  # of the placeholders whose values may contain code
    working_directory: Path
    is_program_trusted: bool = False

    def find_text_placeholders(self, words: list[str]) -> list[str]:
        """Return the names of the free-text placeholders in `words`, in order."""
        names = (name for word in words for name in REQUEST_PLACEHOLDER.findall(word))
        return [name for name in names if name in self.free_text_names]

    def find_unsafe_program(self, words: list[str]) -> str | None:
        """Return the program that may evaluate free text in `words` or on stdin, if there is one.

        Raise ValueError if the command certainly runs the text.
        """
        program, arguments = words[0], words[1:]
        program_name = Path(program).name
        if self.find_text_placeholders([program]) or _KNOWN_EVALUATORS.fullmatch(program_name):
            return program_name
        if launcher := _LAUNCHERS.get(program_name):
            return self._check_launcher(program_name, launcher, arguments)
        if launcher := _LAUNCHERS.get(" ".join([program_name, *arguments[:1]])):
            return self._check_launcher(program_name, launcher, arguments[1:])
        for pattern, interpreter in _INTERPRETERS.items():
            if re.fullmatch(pattern, program_name):
                if not self._has_fixed_code(interpreter, arguments):
                    return program_name
                flag, *operands = interpreter.skip_options(arguments)
                if interpreter is _SHELL and re.fullmatch(_SHELL.code_flag, flag):
                    return self._check_shell_code(program_name, operands[0], operands[1:])
                return None
        if program_name == "curl":
            return None if self._is_curl_data(arguments) else program_name
        is_user_program = "/" in program and self._is_user_file(program)
        return (
            None
            if is_user_program or program_name in _TTS_PROGRAMS or self.is_program_trusted
            else program_name
        )

    def _check_shell_code(self, shell: str, code: str, parameters: list[str]) -> str | None:
        """Check every simple command in `code`, since each one inherits the text on stdin."""
        parser = ShellParser(code, parameters)
        has_text_file = any("{text_file}" in word for word in (code, *parameters))
        try:
            parser.parse_commands()
        except UnsupportedSyntaxError:
            if has_text_file and re.search(r"\$\(|`|\bread\b", code):
                raise _create_text_file_error(shell) from None
            return shell
        free_text_names = {*self.free_text_names, FILE_CONTENT[1:-1], COMMAND_OUTPUT[1:-1]}
        policy = replace(self, free_text_names=free_text_names)
        unsafe_program = (
            shell if policy.find_text_placeholders(parser.redirection_targets) else None
        )
        for words in parser.commands:
            if program := policy._check_simple_command(words):
                is_stdin_code = re.fullmatch(r"ssh \S+|(?:ba|da|z)?sh(?: -s)?", " ".join(words))
                if any(FILE_CONTENT in word for word in words) or (is_stdin_code and has_text_file):
                    raise _create_text_file_error(program)
                unsafe_program = unsafe_program or program
        return unsafe_program

    def _check_simple_command(self, words: list[str]) -> str | None:
        program = words[0]
        if program in _TEXT_UTILITIES:
            # In bash, the variable name after -v may have a subscript, which is evaluated.
            has_text_format = program == "printf" and self.find_text_placeholders(words[1:2])
            return program if has_text_format or "-v" in words else None
        if program in _FILE_UTILITIES:
            return program if self.find_text_placeholders(words) else None
        if program in ("source", ".") and not self.find_text_placeholders(words):
            if len(words) > 1 and Path(words[1]).name == "activate":
                return None
            return self.find_unsafe_program(["sh", *words[1:]])
        return program if program in _EVALUATING_BUILTINS else self.find_unsafe_program(words)

    def _check_launcher(
        self, program_name: str, syntax: _Syntax, arguments: list[str]
    ) -> str | None:
        command = _skip_separator(syntax.skip_options(arguments))
        operands, command = command[: syntax.operand_count], command[syntax.operand_count :]
        if not command or self.find_text_placeholders(arguments[: -len(command)]):
            return program_name
        if program_name == "flock" and command[0] in ("-c", "--command"):
            return program_name if self.find_unsafe_program(["sh", "-c", *command[1:]]) else None
        if program_name == "uv" and (command[0] == "-m" or command[0].endswith(".py")):
            command = ["python", *command]
        if any(word.startswith("-") for word in (*operands, command[0])):
            return program_name  # An unlisted option may take a value, or evaluate one.
        return self.find_unsafe_program(command)

    def _has_fixed_code(self, syntax: _Syntax, arguments: list[str]) -> bool:
        """Return whether an interpreter's module, inline code or script is independent of text."""
        first_operand, code_or_module, next_argument = (
            *syntax.skip_options(arguments),
            "-",
            "-",
            "",
        )[:3]
        if syntax is _PYTHON and re.fullmatch(f"-m|{syntax.flags}m", first_operand):
            # Of the standard library, timeit and pdb, among others, evaluate their arguments.
            package = code_or_module.partition(".")[0]
            may_evaluate_arguments = package in sys.stdlib_module_names or package == "IPython"
            return package.isidentifier() and not (
                may_evaluate_arguments or self.find_text_placeholders([code_or_module])
            )
        if re.fullmatch(syntax.code_flag, first_operand):
            # Only Python stops parsing its own options after the code.
            has_option = (
                next_argument.startswith("-")
                and next_argument not in ("-", "--")
                and syntax is not _PYTHON
            )
            return not (
                code_or_module.startswith(("-", "+"))
                or has_option
                or self.find_text_placeholders([code_or_module])
            )
        if "{text_file}" in first_operand and not first_operand.startswith("-"):
            raise ValueError(
                "the sentence would be run as code, since {text_file} is the interpreter's script. "
                "Name your script before {text_file}."
            )
        if first_operand.startswith(("-", "+")) or self.find_text_placeholders([first_operand]):
            return False
        is_script = (
            first_operand.endswith((".py", ".sh"))
            and (self.working_directory / first_operand).is_file()
        )
        return is_script or self._is_user_file(first_operand) or self.is_program_trusted

    def _is_curl_data(self, arguments: list[str]) -> bool:
        """Return whether curl gets free text only within named fields of the request body."""
        for previous_argument, argument in zip(["", *arguments], arguments, strict=False):
            if re.match("-[A-Za-z]*K|--conf", argument):  # A config file may be stdin.
                return False
            # A value that starts with the text could start with @, which names a file to send.
            is_data = previous_argument in _CURL_DATA_OPTIONS and re.match(
                r'[\w.-]+=|[\[{]\s*["\[{]', argument
            )
            if self.find_text_placeholders([argument]) and not is_data:
                return False
        return True

    def _is_user_file(self, path_text: str) -> bool:
        """Return whether the path is outside the directories into which programs are installed."""
        path = (self.working_directory / path_text).resolve()
        if _KNOWN_EVALUATORS.fullmatch(path.name):
            return False
        install_prefix, is_in_bin = (
            path.parent.parent,
            path.parent.name in ("bin", "sbin", "libexec"),
        )
        roots = (root.resolve() for root in (Path.cwd(), self.working_directory))
        if any(path.is_relative_to(root) for root in roots if root != root.parent):
            # A conda environment also installs shells and other general tools.
            return not (
                is_in_bin and (install_prefix / "conda-meta").is_dir()
            ) or _is_python_script(path)
        if any(map(path.is_relative_to, _SYSTEM_DIRECTORIES)):
            return False
        is_script = path.suffix in (".py", ".sh")
        return (
            not is_in_bin
            or is_script
            or install_prefix.name == "build"
            or install_prefix == Path.home()
        )


def _create_text_file_error(program: str) -> ValueError:
    return ValueError(
        f"the sentence would be run as code if '{program}' evaluates the content of {{text_file}}, "
        "and this inline shell code is not known to be safe. Redirect the model's input with "
        f"< {{text_file}}, or use a script of your own. If '{program}' is the model's own program, "
        "add trusted_program: true."
    )


def _skip_separator(arguments: list[str]) -> list[str]:
    return arguments[1:] if arguments[:1] == ["--"] else arguments


def _is_python_script(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return bool(re.match(rb"#!.*python", file.readline(1024)))
    except OSError:
        return False
