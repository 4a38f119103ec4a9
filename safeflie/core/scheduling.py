"""Asking the operating system for timely turns."""

import os
from contextlib import suppress


def raise_priority(niceness: int) -> None:
    """Best effort: most users may not. Threads and processes that start later inherit it."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, min(niceness, os.getpriority(os.PRIO_PROCESS, 0)))
