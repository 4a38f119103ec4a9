"""Ctrl-C and SIGTERM land the drone, and then end the program whatever has become of the flight."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

WEDGED = 12.0  # s without a tick; arming takes less
LONGEST = 90.0  # s; every landing takes less
_CAUSES: dict[int, str] = {
    signal.SIGINT: "interrupted from the terminal",
    signal.SIGTERM: "told to end",
    signal.SIGHUP: "the terminal hung up",
}


class Controls(Protocol):
    """Any thread may call these."""

    def arm(self) -> None: ...

    def interrupt(self, why: str) -> None:
        """Land, and end the flight."""

    def stop(self) -> None: ...


class Patience:
    """Tells when a flight that was asked to end will not do so by itself."""

    def __init__(self) -> None:
        self.ticked_at = -math.inf  # a flight that has not begun is not waited for
        self._asked_at = math.inf

    def ask(self, now: float) -> None:
        self._asked_at = min(self._asked_at, now)

    def spent(self, now: float) -> bool:
        return now >= self._asked_at and (now - self.ticked_at > WEDGED or now - self._asked_at > LONGEST)


@contextmanager
def signals_land(controls: Controls, patience: Patience | None = None) -> Iterator[None]:
    """SIGQUIT, which Ctrl-\\ sends, is the emergency stop: a flight with no terminal has one too.

    `patience` is that of a flight in this process. Once it is spent, a KeyboardInterrupt breaks the flight off,
    and leaves a real drone to the guardian.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    done, main = threading.Event(), threading.get_ident()

    def land(number: int, _: object) -> None:
        controls.interrupt(_CAUSES[number])
        if patience and patience.spent(time.monotonic()):
            done.set()
            raise KeyboardInterrupt

    def insist(spent: Callable[[float], bool]) -> None:
        while not done.wait(0.2):
            if spent(time.monotonic()):
                signal.pthread_kill(main, signal.SIGINT)

    usual = {number: signal.signal(number, land) for number in _CAUSES}
    usual[signal.SIGQUIT] = signal.signal(signal.SIGQUIT, lambda *_: controls.stop())
    if patience:
        threading.Thread(target=insist, args=[patience.spent], daemon=True).start()
    try:
        yield
    finally:
        done.set()
        for number, handler in usual.items():
            signal.signal(number, handler)
