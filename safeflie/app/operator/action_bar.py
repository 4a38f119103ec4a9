"""The buttons that fly the drone. Only those that would do something are enabled."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import QAbstractAnimation, QRectF, QVariantAnimation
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
        self._filling = QVariantAnimation(self)
        self._filling.setDuration(HOLD_MS)
        self._filling.setStartValue(0.0)
        self._filling.setEndValue(1.0)
        self._filling.valueChanged.connect(lambda _: self.update())
        self._filling.finished.connect(lambda: action() if self.isDown() else None)
        self.pressed.connect(self.press)
        self.released.connect(self._filling.stop)

    def press(self) -> None:
        """From the keyboard."""
        if self.isEnabled():
            self.setDown(True)
            self._filling.stop()
            self._filling.start()

    def let_go(self) -> None:
        """From the keyboard. What has filled is kept, in case the release was only the key repeating."""
        self.setDown(False)
        if self._filling.state() == QAbstractAnimation.State.Running:
            self._filling.pause()

    def keep_holding(self) -> None:
        if self._filling.state() == QAbstractAnimation.State.Paused and self.isEnabled():
            self.setDown(True)
            self._filling.resume()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        super().paintEvent(event)
        if self.isDown():
            with QPainter(self) as painter:
                filled = QRectF(0, 0, self.width() * self._filling.currentValue(), self.height())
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
