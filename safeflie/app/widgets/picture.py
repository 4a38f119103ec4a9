"""An image file, as large as there is room for."""

from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QColor, QPainter, QPaintEvent, QPixmap
from PyQt6.QtWidgets import QWidget

from safeflie.app.widgets import theme


class Picture(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._image = QPixmap()

    @property
    def filled(self) -> bool:
        return not self._image.isNull()

    def show_file(self, path: Path | str | None) -> None:
        self._image = QPixmap(str(path)) if path else QPixmap()
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.PANEL))
            if self.filled:
                ratio = self.devicePixelRatioF()
                keep, smooth = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
                scaled = self._image.scaled(self.size() * ratio, keep, smooth)
                scaled.setDevicePixelRatio(ratio)
                spare = (self.size() - scaled.deviceIndependentSize().toSize()) / 2
                painter.drawPixmap(spare.width(), spare.height(), scaled)
