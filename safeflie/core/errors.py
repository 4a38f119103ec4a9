"""The errors that users see. The command line prints their message without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input, found before any motor turns. Exit status 2."""


class RunError(RuntimeError):
    """A run that failed for a reason outside the user's files. Exit status 1."""


def message_of(error: Exception) -> str:
    """For a user. The system's errors, such as a full disk, name their file and leave out their number."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror


def nearest(name: str, known: Iterable[str]) -> str:
    """The known name that `name` most resembles."""
    return get_close_matches(name.lower(), list(known), n=1, cutoff=0.0)[0]
