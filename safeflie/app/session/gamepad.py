"""Arm, land and emergency stop from a gamepad. It reads Linux's joystick device, so no window needs focus."""

import math
import os
import select
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from safeflie.core.config.hardware import OperatorConfig
from safeflie.core.errors import InputError

ARM_HOLD = 1.0  # s
_EVENT = struct.Struct("IhBB")  # js_event of linux/joystick.h: time, value, type, number
_BUTTON = 0x01  # the states reported on opening have 0x80 added, and are no presses

Action = Callable[[], object]


class Gamepad:
    """Calls the actions from a thread of its own until `close`. `device` is None if there is no gamepad.

    An operator whose gamepad drops out has lost the emergency stop, so that lands the drone. `beat` is called
    over and over while its stop works.
    """

    def __init__(
        self,
        settings: OperatorConfig,
        arm: Action,
        land: Action,
        stop: Action,
        tell: Callable[[str], object],
        beat: Action = lambda: None,
    ) -> None:
        self.device = settings.gamepad or min(Path("/dev/input").glob("js*"), default=None)
        self._settings = settings
        self._arm, self._land, self._stop, self._tell, self._beat = arm, land, stop, tell, beat
        self._closed = threading.Event()
        self._listener: threading.Thread | None = None
        if self.device is None:
            return
        try:
            descriptor = os.open(self.device, os.O_RDONLY | os.O_NONBLOCK)
        except OSError as error:
            problem = f"cannot read the gamepad {self.device}: {error.strerror}"
            if settings.gamepad:
                raise InputError(problem) from None
            self.device = None
            tell(problem)
            return
        self._listener = threading.Thread(target=self._listen, args=[descriptor], daemon=True)
        self._listener.start()

    @property
    def help(self) -> str:
        buttons = self._settings
        return (
            f"Gamepad {self.device}: button {buttons.stop_button} stops, {buttons.land_button} lands, "
            f"holding {buttons.arm_button} arms."
        )

    def _listen(self, descriptor: int) -> None:
        arm_at = math.inf
        with suppress(OSError, struct.error):
            while not self._closed.is_set():
                self._beat()
                if select.select([descriptor], [], [], 0.05)[0]:
                    _, pressed, kind, button = _EVENT.unpack(os.read(descriptor, _EVENT.size))
                    if kind != _BUTTON:
                        pass
                    elif pressed and button == self._settings.stop_button:
                        self._stop()
                    elif pressed and button == self._settings.land_button:
                        self._land()
                    elif button == self._settings.arm_button:
                        arm_at = time.monotonic() + ARM_HOLD if pressed else math.inf
                if time.monotonic() > arm_at:
                    arm_at = math.inf
                    self._arm()
        os.close(descriptor)
        if not self._closed.is_set():
            self._land()
            self._tell(f"the gamepad {self.device} is gone, and its emergency stop with it")

    def close(self) -> None:
        self._closed.set()
        if self._listener:
            self._listener.join()
