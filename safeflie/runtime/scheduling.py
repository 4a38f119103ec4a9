"""Asking the operating system for timely turns."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path


class Urgency(IntEnum):
    """Real-time priorities. The link outranks the guardian, and both the loop, whose controller may spin."""

    LOOP = 10
    GUARDIAN = 15
    LINK = 20


def set_urgency(urgency: Urgency | None) -> None:
    """Schedule all threads of this process in real time, or with None as usual again.

    All, since any of them may hold the GIL. It takes Linux, and root or an rtprio limit; otherwise nothing changes.
    """
    if not hasattr(os, "sched_setscheduler"):
        return
    policy = os.SCHED_OTHER if urgency is None else os.SCHED_RR
    if urgency == Urgency.LOOP:
        policy |= os.SCHED_RESET_ON_FORK  # a learner that a mission starts must not inherit it
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):
            os.sched_setscheduler(int(thread.name), policy, os.sched_param(urgency or 0))


@contextmanager
def urgently(urgency: Urgency) -> Iterator[None]:
    set_urgency(urgency)
    try:
        yield
    finally:
        set_urgency(None)
