"""Single key presses from the terminal, without Enter."""

import os
import re
import select
import sys
import termios
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

# Arrow and function keys send these, and they end in letters.
_ESCAPE_SEQUENCE = re.compile(r"\x1b[\[O][0-9;]*[A-Za-z~]")


def has_keyboard() -> bool:
    """Whether stdin is a terminal that is ours. A background job that touched it would be suspended."""
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except (OSError, ValueError, AttributeError):
        return False


@contextmanager
def keys(on_key: Callable[[str], None]) -> Iterator[None]:
    """Call `on_key` from a thread with each key, in lower case. Does nothing without a keyboard."""
    if not has_keyboard():
        yield
        return
    terminal = sys.stdin.fileno()
    usual = termios.tcgetattr(terminal)
    done = threading.Event()

    def listen() -> None:
        with suppress(OSError):  # the terminal hung up
            while not done.is_set():
                if select.select([terminal], [], [], 0.05)[0]:
                    if not (typed := os.read(terminal, 64)):
                        return
                    for key in _ESCAPE_SEQUENCE.sub("", typed.decode(errors="ignore")):
                        on_key(key.lower())

    tty.setcbreak(terminal)  # also discards what was typed ahead, which must not arm the drone
    quiet = termios.tcgetattr(terminal)
    quiet[0] &= ~termios.IXON  # Ctrl-S would block our output
    quiet[6][termios.VSUSP] = b"\0"  # and Ctrl-Z would suspend the emergency stop
    termios.tcsetattr(terminal, termios.TCSANOW, quiet)
    listener = threading.Thread(target=listen, daemon=True)
    listener.start()
    try:
        yield
    finally:
        done.set()
        listener.join()
        with suppress(termios.error):
            termios.tcsetattr(terminal, termios.TCSAFLUSH, usual)
