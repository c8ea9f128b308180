"""Errors and interruptions that are reported as a message, without a traceback."""

import errno
import os
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

from ttsgauge.core.credentials import redact_secrets

MAX_LISTED_PROBLEMS = 20
MAX_REASON_LENGTH = 600
# `shorten_message` redacts and considers only this many characters.
_MAX_SCANNED_LENGTH = 2**16
# Starts the reason of a failed clip for which no request was sent to the model.
NOT_TRIED_PREFIX = "not tried: "
INTERRUPTED_EXIT_CODE = 128 + signal.SIGINT
STOP_MESSAGE = "\nStopped. Finished work is kept."

# The keys and indices that locate a value in a config, for error messages.
type KeyPath = Sequence[str | int]


class UserError(Exception):
    """An error that the user can fix. The message states its location and the remedy."""


class DiskFullError(UserError):
    def __init__(self, location: str = "") -> None:
        detail = f" ({location})" if location else ""
        super().__init__(
            f"The disk is full{detail}. Free some space and run again; finished work is kept."
        )


class ClipError(Exception):
    """One clip is unusable. The message becomes its row's reason, and the job continues."""


class EngineUnavailableError(ClipError):
    """A model timed out, ran out of memory or exited, as opposed to rejecting one request."""


def find_closest_match(query: str, choices: Iterable[str]) -> str:
    """Return the most similar of `choices`, ignoring case. `choices` must not be empty."""
    choices_by_lower_case = {choice.lower(): choice for choice in choices}
    [closest_match] = get_close_matches(query.lower(), choices_by_lower_case, n=1, cutoff=0)
    return choices_by_lower_case[closest_match]


def format_problems(problems: Sequence[str]) -> str:
    """Return the first MAX_LISTED_PROBLEMS of `problems`, redacted, and a count of the rest."""
    lines = list(problems[:MAX_LISTED_PROBLEMS])
    if len(problems) > len(lines):
        lines.append(f"... and {len(problems) - len(lines)} more.")
    return redact_secrets("\n".join(lines))


def raise_problems(problems: Sequence[str]) -> None:
    """Raise one UserError that lists all `problems`. Do nothing if `problems` is empty."""
    if problems:
        raise UserError(format_problems(problems))


def format_user_error(error: UserError | OSError) -> str:
    """Return the redacted message of `error`. An OSError is described without its errno."""
    return redact_secrets(_describe_error(error))


def _describe_error(error: UserError | OSError) -> str:
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return str(DiskFullError())
    if not error.filename:
        return f"{error.strerror}."
    path = os.path.abspath(os.fsdecode(error.filename))  # noqa: PTH100 (it also resolves ..)
    return f"Cannot use {path}: {error.strerror}. Check the path and its permissions."


def format_error_line(error: Exception) -> str:
    """Return `error` as one redacted line, which starts with its type if it is unexpected."""
    is_expected = isinstance(error, ClipError | UserError)
    message = str(error) if is_expected else f"{type(error).__name__}: {error}"
    return shorten_message(message, MAX_REASON_LENGTH)


def shorten_message(message: str, max_length: int) -> str:
    """Return `message` as one line. Secrets are masked first, since truncation could split one."""
    return " ".join(redact_secrets(message[:_MAX_SCANNED_LENGTH]).split())[:max_length].rstrip()


@contextmanager
def suppress_broken_pipe() -> Iterator[None]:
    """Exit the block without an error if the reader closes stdout, as `head` does."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes stdout again at exit, which would report the error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
