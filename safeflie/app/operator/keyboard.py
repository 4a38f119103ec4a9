"""The flight keys. They are caught before any widget sees them, so focus and dialogs cannot take them."""

from collections.abc import Callable

import numpy as np
from PyQt6.QtCore import QEvent, QObject, Qt
from PyQt6.QtGui import QKeyEvent
from PyQt6.QtWidgets import QApplication, QWidget

from safeflie.app.operator.action_bar import REQUESTS, ActionBar
from safeflie.app.operator.connection import Connection
from safeflie.core.arrays import Array

_HELP = "Space: emergency stop    A: arm    T: take off    S: start    H: hold    L: land"
_PUSH_HELP = "Push the drone at a wall with the arrow keys, Page Up and Page Down"
_OFFLINE = "Press Fly the task, or Connect to fly step by step. A real drone is set up in the Lab tab."
_CONNECTED = "Connected, with the motors off. Press Fly the task, or hold A to arm."
_ELSEWHERE = "The buttons of this tab begin its own flights. Others begin in the Fly tab."
_PREPARING = "Preparing. The first flight after installing compiles, which takes some seconds."
_WAITING = "Waiting for you: stand clear, hold A to arm, and press T to take off."

_KEY = Qt.Key
_PUSHES = {
    _KEY.Key_Right: (1, 0, 0),
    _KEY.Key_Left: (-1, 0, 0),
    _KEY.Key_Up: (0, 1, 0),
    _KEY.Key_Down: (0, -1, 0),
    _KEY.Key_PageUp: (0, 0, 1),
    _KEY.Key_PageDown: (0, 0, -1),
}
_SIGNALS = {ord(key): signal for signal, (_, key, _) in REQUESTS.items()}


def hint(connection: Connection, pushing_allowed: bool, by_hand: bool) -> str:
    """What the operator can do now."""
    live = connection.live
    if live is None and connection.work:
        return connection.work.hint
    if live is None and connection.ground.busy:
        return "No motor turns while the lab is searched or checked."
    if live is None:
        return _ELSEWHERE if not by_hand else _CONNECTED if connection.held else _OFFLINE
    if live.phase is None:
        return _PREPARING
    if live.can_arm and not live.hot:
        return _WAITING
    return _PUSH_HELP if pushing_allowed else _HELP


class Keyboard(QObject):
    """Listens only while a drone is connected, so that a space can be typed at other times."""

    def __init__(
        self, window: QWidget, actions: ActionBar, stop: Callable[[], None], push: Callable[[Array], None]
    ) -> None:
        super().__init__(window)
        self.pushing_allowed = False
        self._window, self._actions, self._stop, self._push = window, actions, stop, push
        self._held: set[int] = set()
        self._released = 0, 0  # the last key that was, and the time stamp of that

    def listen(self, on: bool) -> None:
        if app := QApplication.instance():
            (app.installEventFilter if on else app.removeEventFilter)(self)
        self._held.clear()

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if not isinstance(event, QKeyEvent):
            if watched is self._window and event and event.type() == QEvent.Type.WindowDeactivate:
                self._actions.arm.setDown(False)  # the releases will go to another window
                self._hold(set())
            return False
        if event.key() == _KEY.Key_Space:
            if event.type() != QEvent.Type.KeyRelease:
                self._stop()
            event.accept()
            return True
        ours = isinstance(watched, QWidget) and watched.window() is self._window
        return ours and event.type() != QEvent.Type.ShortcutOverride and self.take(event)

    def take(self, event: QKeyEvent) -> bool:
        """Whether it is a flight key."""
        key, down = event.key(), event.type() == QEvent.Type.KeyPress
        pushes = key in _PUSHES and (self.pushing_allowed or key in self._held)
        commands = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier
        if not (pushes or key in _SIGNALS or key == _KEY.Key_A) or (down and event.modifiers() & commands):
            return False
        if event.isAutoRepeat():
            return True
        # X11 repeats a key as a release and a press with one time stamp. Qt marks them only if the press is already
        # in its queue when it takes the release, and often it is not.
        repeat = down and event.timestamp() > 0 and self._released == (key, event.timestamp())
        if not down:
            self._released = key, event.timestamp()
        if pushes:
            self._hold(self._held | {key} if down else self._held - {key})
        elif key == _KEY.Key_A:
            self._actions.arm.press(repeat) if down else self._actions.arm.setDown(False)
        elif down and not repeat:
            self._actions.requests[_SIGNALS[key]].click()
        return True

    def _hold(self, keys: set[int]) -> None:
        if keys != self._held:
            self._held = keys
            self._push(np.sum([(0, 0, 0), *(_PUSHES[_KEY(key)] for key in keys)], axis=0))
