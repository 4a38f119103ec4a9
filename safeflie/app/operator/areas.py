"""The window's large area and the column beside it. Which panels they hold depends on the work at hand."""

from PyQt6.QtWidgets import QSizePolicy, QWidget

from safeflie.app.widgets.parts import row

SHARES = 3, 2
LEAST_WIDTHS = 400, 320


class Areas(QWidget):
    def __init__(self, *panels: QWidget) -> None:
        super().__init__()
        self._row = row()
        self._shown: tuple[QWidget, ...] = ()
        self.setLayout(self._row)
        for panel in panels:
            panel.setParent(self)
            panel.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
            panel.hide()

    def show_panels(self, *panels: QWidget) -> None:
        """The large one, and perhaps one beside it."""
        if panels == self._shown:
            return
        for panel in self._shown:
            self._row.removeWidget(panel)
            panel.hide()
        self._shown = panels
        for panel, share, width in zip(self._shown, SHARES, LEAST_WIDTHS, strict=False):
            panel.setMinimumWidth(width)
            self._row.addWidget(panel, share)
            panel.show()
