"""Breaks into a controller that does not return."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from safeflie.core.controller import ControllerError
from safeflie.flight.tick import Tick

HANG_TIME = 0.25  # s; on hardware the guardian has long taken over by then


@contextmanager
def hang_guard(tick: Tick) -> Iterator[None]:
    """Raises a ControllerError inside a hung controller. Only the main thread can be interrupted, in Python code."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    done, looping = threading.Event(), threading.get_ident()

    def interrupt(*_: object) -> None:
        if tick.flight.asking:
            raise ControllerError(f"no answer in {HANG_TIME:g} s: it hangs")

    def watch() -> None:
        last, since = tick.t, time.monotonic()
        while not done.wait(HANG_TIME / 2):
            if tick.t != last or not tick.flight.asking:
                last, since = tick.t, time.monotonic()
            elif time.monotonic() - since >= HANG_TIME:
                signal.pthread_kill(looping, signal.SIGUSR1)

    usual = signal.signal(signal.SIGUSR1, interrupt)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        signal.signal(signal.SIGUSR1, usual)
