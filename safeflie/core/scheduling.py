"""Asking the operating system for timely turns."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def raise_priority(niceness: int) -> None:
    """Best effort: most users may not. Threads and processes that start later inherit it."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, min(niceness, os.getpriority(os.PRIO_PROCESS, 0)))


@contextmanager
def raised_priority(niceness: int) -> Iterator[None]:
    usual = os.getpriority(os.PRIO_PROCESS, 0)
    raise_priority(niceness)
    try:
        yield
    finally:
        os.setpriority(os.PRIO_PROCESS, 0, usual)
