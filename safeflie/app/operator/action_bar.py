"""The buttons that fly the drone. Only those that would do something are enabled."""

import math
from collections.abc import Callable
from functools import partial
from time import monotonic

from PyQt6.QtCore import QRectF, QTimer
from PyQt6.QtGui import QPainter, QPaintEvent
from PyQt6.QtWidgets import QPushButton, QWidget

from safeflie.app.analysis import palette
from safeflie.app.operator.connection import Connection
from safeflie.app.widgets import theme
from safeflie.app.widgets.parts import button, row
from safeflie.flight.supervisor import Signal

HOLD_MS = 800
REQUESTS = {
    Signal.TAKE_OFF: ("Take off", "T", "Start the motors, climb, and hover at the task's start"),
    Signal.START: ("Start", "S", "Hand the drone to the chosen controller"),
    Signal.HOLD: ("Hold", "H", "End the task and hover"),
    Signal.LAND: ("Land", "L", "Land through the filter"),
}


class HoldButton(QPushButton):
    """Acts only when held down for HOLD_MS, and fills up meanwhile."""

    def __init__(self, action: Callable[[], None]) -> None:
        super().__init__()
        self.setProperty("large", True)
        self._action, self._since = action, math.inf
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._fill)
        self.pressed.connect(self.press)

    @property
    def _filled(self) -> float:
        return max(1e3 * (monotonic() - self._since) / HOLD_MS, 0)

    def press(self, repeat: bool = False) -> None:
        """A key's `repeat` goes on with the hold that its first press began."""
        if not repeat:
            self._since = monotonic() if self.isEnabled() else math.inf
        self.setDown(self.isEnabled())
        if not self._timer.isActive():
            self._timer.start(theme.FRAME_MS)

    def _fill(self) -> None:
        self.update()
        if not self.isDown():
            self._timer.stop()
        elif self._filled >= 1:
            self._since = math.inf
            self._action()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        super().paintEvent(event)
        if self.isDown():
            with QPainter(self) as painter:
                filled = QRectF(0, 0, self.width() * self._filled, self.height())
                painter.fillRect(filled, theme.tint(palette.YELLOW, 110))


class ActionBar(QWidget):
    def __init__(
        self, connect: Callable[[], None], arm: Callable[[], None], request: Callable[[Signal], None]
    ) -> None:
        super().__init__()
        self.connection = button("Connect", connect, "Run the preflight checks. No motor turns.", "large")
        self.arm = HoldButton(arm)
        self.arm.setToolTip("Hold down this button, or the A key")
        self.requests = {
            signal: button(text, partial(request, signal), f"{tip} ({key})", "large", "primary")
            for signal, (text, key, tip) in REQUESTS.items()
        }
        wide, narrow = (self.connection, self.arm), self.requests.values()
        for each in wide:  # their words change, and the others must not move
            each.setMinimumWidth(116)
        self.setLayout(row(*((each, 4) for each in wide), *((each, 3) for each in narrow)))

    def follow(self, connection: Connection, by_hand: bool) -> None:
        """`by_hand` says that a flight by hand is what the operator would mean by arming between flights."""
        live, waiting = connection.live, connection.held and connection.unclaimed and by_hand
        self.connection.setText("Disconnect" if connection.held else "Connect")
        self.connection.setEnabled(not live.flying if live else connection.unclaimed)
        self.arm.setText("Armed" if live and live.armed else "Hold to arm")
        self.arm.setEnabled(live.can_arm and not live.armed if live else waiting)
        for signal, each in self.requests.items():
            each.setEnabled(bool(live and live.allows(signal)))
