"""Search the logged signals, and tick those to plot."""

from collections.abc import Sequence

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QWidget

from safeflie.app.analysis.charts import Chart, every_chart
from safeflie.app.widgets.parts import OFF, ON, column, matches, tooltip

MOST = 12  # plots; more would each be too low to read


class SignalList(QWidget):
    changed = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.chosen: list[Chart] = []
        self.search = QLineEdit()
        self.search.setPlaceholderText("Search; Enter plots the first")
        self.search.setClearButtonEnabled(True)
        self.search.textChanged.connect(self._narrow)
        self.search.returnPressed.connect(self._plot_first)
        self.list = QListWidget()
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setSelectionMode(QListWidget.SelectionMode.NoSelection)
        self._entries: list[tuple[QListWidgetItem, Chart, str]] = []
        self.list.itemChanged.connect(self._ticked)
        self.setLayout(column(self.search, self.list, margin=6))

    def offer(self, variables: Sequence[str]) -> None:
        """Our own signals, and these variables of followed obstacles or other programs' logs."""
        self.list.clear()
        self._entries = [
            (QListWidgetItem(chart.heading), chart, words) for chart, words in every_chart(variables)
        ]
        for item, _, words in self._entries:
            item.setCheckState(OFF)
            item.setToolTip(tooltip(words))
            self.list.addItem(item)
        self._narrow(self.search.text())
        self.choose(self.chosen)

    def with_headings(self, headings: Sequence[str]) -> list[Chart]:
        known = {chart.heading: chart for _, chart, _ in self._entries}
        return [known[heading] for heading in headings if heading in known]

    def choose(self, charts: Sequence[Chart]) -> None:
        self.chosen = list(charts[-MOST:])
        self.list.blockSignals(True)
        for item, chart, _ in self._entries:
            item.setCheckState(ON if chart in self.chosen else OFF)
        self.list.blockSignals(False)

    def _ticked(self, ticked: QListWidgetItem) -> None:
        chart = self._entries[self.list.row(ticked)][1]
        others = [each for each in self.chosen if each != chart]
        self.choose([*others, chart] if ticked.checkState() == ON else others)
        self.changed.emit()

    def _narrow(self, text: str) -> None:
        for item, chart, words in self._entries:
            item.setHidden(not matches(text, f"{chart.title} {words}"))

    def _plot_first(self) -> None:
        """A signal of just that name comes before those that merely contain it."""
        found = [entry for entry in self._entries if not entry[0].isHidden()]
        exact = [entry for entry in found if entry[1].title == self.search.text().strip().lower()]
        if found:
            (exact or found)[0][0].setCheckState(ON)
