"""Keeps the buttons that end a flight within reach of the first click, and the stop within reach of Space."""

from PyQt6.QtCore import QEvent, QObject, QRect, Qt
from PyQt6.QtGui import QMouseEvent, QMoveEvent, QShowEvent
from PyQt6.QtWidgets import QAbstractButton, QApplication, QWidget

_PRESSES = QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick
_PASSING = Qt.WindowType.Popup, Qt.WindowType.ToolTip  # dropdowns, menus and tooltips
_ON_TOP = Qt.WindowType.WindowStaysOnTopHint


def _area(button: QAbstractButton) -> QRect:
    return QRect(button.mapToGlobal(button.rect().topLeft()), button.size())


class StopGuard(QObject):
    """Call `keep` at every frame."""

    def __init__(self, window: QWidget, *buttons: QAbstractButton) -> None:
        super().__init__(window)
        self._window, self._buttons = window, buttons
        self._armed = self._holding = self._crowded = False
        self._put_away: list[QWidget] = []

    @property
    def reachable(self) -> bool:
        """False while the window is minimised or on another desktop, where neither click nor key gets to it."""
        handle = self._window.windowHandle()
        shown = self._window.isVisible() and not self._window.isMinimized()
        return shown and handle is not None and handle.isExposed()

    def keep(self, armed: bool, real: bool) -> None:
        """For a `real` drone the window also takes the keyboard from other programs, and stays above them."""
        if armed != self._armed and (app := QApplication.instance()):
            self._armed = self._crowded = armed
            (app.installEventFilter if armed else app.removeEventFilter)(self)
            if not armed:
                self._bring_back()
        if self._crowded:
            self._crowded = False
            self._clear_the_way()
        self._hold(armed and real)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        """An open dropdown is sent every press, wherever it falls, and would only close. So go by position."""
        if isinstance(event, QShowEvent | QMoveEvent) and watched and watched.isWindowType():
            self._crowded = True
        if not (isinstance(event, QMouseEvent) and event.type() in _PRESSES):
            return False
        place = event.globalPosition().toPoint()
        if (pressed := next((each for each in self._buttons if _area(each).contains(place)), None)) is None:
            return False
        pressed.click()
        if popup := QApplication.activePopupWidget():
            popup.close()
        return True

    def _clear_the_way(self) -> None:
        for other in QApplication.topLevelWidgets():
            if other is self._window or not other.isVisible():
                continue
            if other.windowType() in _PASSING:
                if any(other.frameGeometry().intersects(_area(each)) for each in self._buttons):
                    other.close()
            elif other.isModal():  # Qt drops clicks on the window behind it before any filter sees them
                other.close()
                other.hide()
            else:
                other.hide()
                self._put_away.append(other)

    def _bring_back(self) -> None:
        """A window of its own comes back minimised, or it would cover the flight's ending."""
        existing = QApplication.topLevelWidgets()
        for other in self._put_away:
            if other in existing and self._window.isVisible():
                other.show() if other.parent() else other.showMinimized()
        self._put_away.clear()

    def _hold(self, wanted: bool) -> None:
        window, handle = self._window, self._window.windowHandle()
        if handle is None or not (wanted or self._holding):
            return
        if wanted != self._holding:
            self._holding = wanted
            handle.setFlag(_ON_TOP, wanted)  # the widget's own flag would close and reopen the window
            (window.grabKeyboard if wanted else window.releaseKeyboard)()
        elif window.isMinimized():
            window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
        elif self.reachable and not window.isActiveWindow() and not QApplication.activePopupWidget():
            window.grabKeyboard()  # X11 ends a grab without a word when the window is hidden for a moment
