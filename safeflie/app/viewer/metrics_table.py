"""The comparison's table. A tick shows or hides a flight, and a click puts it in focus."""

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QColor, QIcon, QPixmap
from PyQt6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem

from safeflie.app.analysis.comparison import HEADINGS, Comparison
from safeflie.app.analysis.flights import Flight
from safeflie.app.widgets import theme
from safeflie.app.widgets.parts import tooltip

_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class MetricsTable(QTreeWidget):
    ticked = pyqtSignal()
    focused = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[tuple[QTreeWidgetItem, Flight]] = []
        self.setHeaderLabels(HEADINGS)
        self.setUniformRowHeights(True)
        self.setIndentation(14)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        if (header := self.header()) and (titles := self.headerItem()):
            header.setStretchLastSection(False)
            header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
            header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
            for index in range(2, len(HEADINGS)):
                titles.setTextAlignment(index, _RIGHT)
        self.itemChanged.connect(lambda *_: self.ticked.emit())
        self.currentItemChanged.connect(self._chosen)

    @property
    def hidden(self) -> set[Flight]:
        return {flight for item, flight in self.entries if item.checkState(0) != Qt.CheckState.Checked}

    def show_comparison(self, comparison: Comparison, focus: Flight | None) -> None:
        hidden, parent = self.hidden, self.invisibleRootItem()
        self.blockSignals(True)
        self.entries = []
        self.clear()
        for cells, colour, flight in comparison.rows():
            item = QTreeWidgetItem(parent if flight else self.invisibleRootItem(), list(cells))
            swatch = QPixmap(11, 11)
            swatch.fill(QColor(colour))
            icon = QIcon(swatch)
            icon.addPixmap(swatch, QIcon.Mode.Selected)  # or Qt would tint it
            item.setIcon(0, icon)
            for index in range(len(cells)):
                item.setFont(index, theme.font(12, bold=flight is None))
                if index > 1:
                    item.setTextAlignment(index, _RIGHT)
            if flight is None:
                parent = item
                item.setFlags(item.flags() | Qt.ItemFlag.ItemIsAutoTristate)
                item.setCheckState(0, Qt.CheckState.Checked)
                item.setExpanded(len(comparison.flights) <= 4 or len(comparison.groups) == 1)
                continue
            item.setCheckState(0, Qt.CheckState.Unchecked if flight in hidden else Qt.CheckState.Checked)
            item.setToolTip(0, tooltip(str(flight.log.path)))
            item.setSelected(flight is focus and len(comparison.flights) > 1)
            self.entries.append((item, flight))
        self.blockSignals(False)

    def _chosen(self, current: QTreeWidgetItem | None) -> None:
        for item, flight in self.entries:
            if item is current:
                self.focused.emit(flight)
