"""The window's large area and the column beside it. Which panels they hold depends on the work at hand."""

from collections.abc import Sequence

from PyQt6.QtWidgets import QSizePolicy, QWidget

from safeflie.app.widgets.parts import column, row

LEAST_WIDTHS = 390, 340


class Areas(QWidget):
    def __init__(self, *panels: QWidget) -> None:
        super().__init__()
        self._columns = column(), column()
        self._shown: tuple[Sequence[QWidget], ...] = ()
        self._row = row(*self._columns)
        self.setLayout(self._row)
        for panel in panels:
            panel.setParent(self)
            panel.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
            panel.hide()

    def show_panels(self, large: Sequence[QWidget], beside: Sequence[QWidget] = ()) -> None:
        """Each from top to bottom."""
        if (large, beside) == self._shown:
            return
        for layout, panels in zip(self._columns, self._shown, strict=False):
            for panel in panels:
                layout.removeWidget(panel)
                panel.hide()
        self._shown = large, beside
        for layout, panels, width in zip(self._columns, self._shown, LEAST_WIDTHS, strict=True):
            for panel in panels:
                panel.setMinimumWidth(width)
                layout.addWidget(panel, 1)
                panel.show()
        self._row.setStretch(0, 3)
        self._row.setStretch(1, 2 * bool(beside))
