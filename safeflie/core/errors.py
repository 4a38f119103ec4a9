"""The errors that users see. The command line prints their message without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input, found before any motor turns. Exit status 2."""


class RunError(RuntimeError):
    """A run that failed for a reason outside the user's files. Exit status 1."""


def nearest(name: str, known: Iterable[str]) -> str:
    """The known name that `name` most resembles."""
    return get_close_matches(name.lower(), list(known), n=1, cutoff=0.0)[0]
