"""Keeps the emergency stop within reach: of the first click whatever is open, and of the space bar."""

from PyQt6.QtCore import QEvent, QObject, QRect, Qt
from PyQt6.QtGui import QMouseEvent, QMoveEvent, QShowEvent
from PyQt6.QtWidgets import QAbstractButton, QApplication, QWidget

_PRESSES = QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick
_PASSING = Qt.WindowType.Popup, Qt.WindowType.ToolTip  # dropdowns, menus and tooltips
_ON_TOP = Qt.WindowType.WindowStaysOnTopHint


class StopGuard(QObject):
    """Call `keep` at every frame."""

    def __init__(self, window: QWidget, stop: QAbstractButton) -> None:
        super().__init__(window)
        self._window, self._stop = window, stop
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
        if not self._area.contains(event.globalPosition().toPoint()):
            return False
        self._stop.click()
        if popup := QApplication.activePopupWidget():
            popup.close()
        return True

    @property
    def _area(self) -> QRect:
        return QRect(self._stop.mapToGlobal(self._stop.rect().topLeft()), self._stop.size())

    def _clear_the_way(self) -> None:
        for other in QApplication.topLevelWidgets():
            if other is self._window or not other.isVisible():
                continue
            if other.windowType() in _PASSING:
                if other.frameGeometry().intersects(self._area):
                    other.close()
            elif other.isModal():  # Qt drops clicks on the window behind it before any filter sees them
                other.close()
                other.hide()
            else:
                other.hide()
                self._put_away.append(other)

    def _bring_back(self) -> None:
        existing = QApplication.topLevelWidgets()
        for other in self._put_away:
            if other in existing and self._window.isVisible():
                other.show()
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
