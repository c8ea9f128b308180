"""Split inline shell code into simple commands, and track where its parameters are expanded."""

import re
from dataclasses import dataclass, field
from itertools import chain, takewhile
from pathlib import Path

from ttsgauge.engines.external.base import REQUEST_PLACEHOLDER

_SHELL_PREFIXES = {
    *("if", "then", "elif", "else", "fi", "while", "until", "do", "done", "!", "{", "}"),
    *("exec", "command"),
}
_REDIRECTION = re.compile(r"\d*(?:<<<|[<>]&|>>|[<>])|&>>?")
_PARAMETER = re.compile(r"\$(?:([\d@*#?$!]|[A-Za-z_]\w*)|\{([@*]|\w+)\})")
_SHELL_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
# Placeholders for the output of a command substitution that does or does not name {text_file}.
FILE_CONTENT = "{file_content}"
COMMAND_OUTPUT = "{command_output}"


class UnsupportedSyntaxError(Exception):
    """Inline shell code has a construct that `ShellParser` cannot analyze."""


@dataclass
class ShellParser:
    """Splits shell code into simple commands, with placeholders in place of expanded text."""

    code: str
    parameters: list[str]  # $0, $1 and so on
    index: int = 0
    commands: list[list[str]] = field(default_factory=list)
    redirection_targets: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)

    def parse_commands(self, terminator: str = "") -> None:
        """Parse up to and including `terminator`, or to the end of the code if it is empty."""
        words: list[str] = []
        while (character := self.code[self.index : self.index + 1]) != terminator:
            if not character or re.match(r"<<(?!<)|[<>(]\(|\)", self.code[self.index :]):
                raise UnsupportedSyntaxError
            if redirection := _REDIRECTION.match(self.code, self.index):
                self.index = len(self.code) - len(self.code[redirection.end() :].lstrip(" \t"))
                target = self._parse_word(terminator)
                if redirection[0] != "<<<":
                    self.redirection_targets += target
            elif character in " \t" or self.code.startswith("\\\n", self.index):
                self.index += 2 if character == "\\" else 1
            elif character == "#":
                self.index += len(self.code[self.index :].partition("\n")[0])
            elif character == "(":
                if not _SHELL_PREFIXES.issuperset(words):  # a function or an array
                    raise UnsupportedSyntaxError
                self.index += 1
                self.parse_commands(")")
            elif character in ";&|\n":
                self._add_command(words)
                words, self.index = [], self.index + 1
            else:
                is_assignment = not words and _SHELL_ASSIGNMENT.match(self.code, self.index)
                words += self._parse_word(terminator, bool(is_assignment))
        self.index += 1
        self._add_command(words)

    def _add_command(self, words: list[str]) -> None:
        while words and words[0] in _SHELL_PREFIXES:
            words = words[1:]
        assignments = list(takewhile(bool, map(_SHELL_ASSIGNMENT.fullmatch, words)))
        if len(assignments) < len(words):
            self.commands.append(["env", *words] if assignments else words)
        if words[:1] in (["read"], ["for"]):
            placeholder = FILE_CONTENT if "{text_file}" in self.code else COMMAND_OUTPUT
            self.variables |= dict.fromkeys([*words[1:], "REPLY"], placeholder)
        for assignment in filter(None, map(_SHELL_ASSIGNMENT.fullmatch, words)):
            # An assignment may be conditional, so an earlier placeholder stays in the value.
            name, value = assignment.groups()
            previous_placeholders = REQUEST_PLACEHOLDER.finditer(self.variables.get(name, ""))
            self.variables[name] = value + "".join(match[0] for match in previous_placeholders)

    def _parse_word(self, terminator: str, is_assignment: bool = False) -> list[str]:
        """Return the fields to which the word at `index` may expand."""
        if re.match(r'"\$@"(?!\S)', self.code[self.index :]) and not self._has_shift():
            self.index += len('"$@"')
            return self.parameters[1:]
        word, split_fields, is_quoted = "", [], False
        while character := self.code[self.index : self.index + 1]:
            if not is_quoted and character in f" \t\n;&|<>(){terminator}":
                break
            if character in "$`":
                value = self._parse_expansion()
                word += value
                if not (is_quoted or is_assignment):
                    split_fields += [match[0] for match in REQUEST_PLACEHOLDER.finditer(value)]
                continue
            self.index += 1
            if character == '"':
                is_quoted = not is_quoted
            elif character == "'" and not is_quoted:
                literal, quote, _ = self.code[self.index :].partition("'")
                if not quote:
                    raise UnsupportedSyntaxError
                word, self.index = word + literal, self.index + len(literal) + 1
            elif character == "\\":
                word, self.index = word + self.code[self.index : self.index + 1], self.index + 1
            else:
                word += character
        if is_quoted:
            raise UnsupportedSyntaxError
        return [word, *split_fields]

    def _parse_expansion(self) -> str:
        if parameter := _PARAMETER.match(self.code, self.index):
            self.index, name = parameter.end(), parameter[1] or parameter[2]
            if name in "@*" or (name.isdecimal() and int(name) and self._has_shift()):
                return " ".join(self.parameters[1:])
            if name.isdecimal():
                return "".join(self.parameters[int(name) : int(name) + 1])
            if name == "_":  # the last argument of the previous command
                raise UnsupportedSyntaxError
            return self.variables.get(name, str(Path.home()) if name == "HOME" else f"${name}")
        if not (opening_delimiter := re.match(r"`|\$\((?!\()", self.code[self.index :])):
            raise UnsupportedSyntaxError
        command_count, target_count = len(self.commands), len(self.redirection_targets)
        self.index += opening_delimiter.end()
        self.parse_commands("`" if opening_delimiter[0] == "`" else ")")
        words = chain(*self.commands[command_count:], self.redirection_targets[target_count:])
        has_text = any("{text_file}" in word or FILE_CONTENT in word for word in words)
        return FILE_CONTENT if has_text else COMMAND_OUTPUT

    def _has_shift(self) -> bool:
        return bool(re.search(r"\bshift\b", self.code))
