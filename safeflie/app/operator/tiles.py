"""Status tiles, large enough to read from across the room."""

from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QBrush, QColor, QFontMetrics, QPainter, QPaintEvent
from PyQt6.QtWidgets import QWidget

from safeflie.app.analysis import palette
from safeflie.app.operator.indicators import Indicator
from safeflie.app.widgets import theme

HEIGHT = 68
# Fill, text and a mark, so that no level rests on hue alone.
_LOOKS = {
    "off": (theme.PANEL, theme.MUTED, ""),
    "good": ("#0F3D57", theme.TEXT, "✓"),
    "caution": (palette.YELLOW, "#000000", "!"),
    "bad": (theme.ALARM, "#000000", "✕"),
    "stale": (theme.PANEL, theme.DISABLED, "stale"),
}


class Tile(QWidget):
    def __init__(self, title: str) -> None:
        super().__init__()
        self._title, self.indicator = title.upper(), Indicator("–")
        self.setFixedHeight(HEIGHT)
        self.setMinimumWidth(110)
        self.setAccessibleName(title)

    def indicate(self, indicator: Indicator) -> None:
        if indicator != self.indicator:
            self.indicator = indicator
            self.setAccessibleDescription(indicator.text)
            self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        text, level = self.indicator
        fill, ink, mark = _LOOKS[level]
        inner, align = QRectF(self.rect()).adjusted(10, 6, -10, -4), Qt.AlignmentFlag
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(fill))
            painter.drawRoundedRect(self.rect(), 6, 6)
            if level == "stale":
                painter.setBrush(QBrush(QColor(theme.LINE), Qt.BrushStyle.BDiagPattern))
                painter.drawRoundedRect(self.rect(), 6, 6)
            painter.setPen(QColor(ink))
            painter.setFont(theme.font(11, bold=True))
            painter.drawText(inner, align.AlignLeft | align.AlignTop, self._title)
            painter.drawText(inner, align.AlignRight | align.AlignTop, mark)
            width = QFontMetrics(theme.font(32, bold=True)).horizontalAdvance(text)
            painter.setFont(theme.font(min(32, int(31 * inner.width() / max(width, 1))), bold=True))
            painter.drawText(inner.adjusted(0, 15, 0, 0), align.AlignLeft | align.AlignVCenter, text)
