"""The Fly tab: the usual settings, the button that flies the task, and the checklist."""

from collections.abc import Callable

from PyQt6.QtWidgets import QSpinBox, QWidget

from safeflie.app.operator.checklist import Checklist
from safeflie.app.operator.connection import Connection
from safeflie.app.operator.setup_panel import SetupPanel
from safeflie.app.widgets.fields import scrolling
from safeflie.app.widgets.parts import button, column, label, row


class FlightTab(QWidget):
    def __init__(self, setup: SetupPanel, fly: Callable[[], object]) -> None:
        super().__init__()
        self._setup = setup
        self.fly = button("Fly the task", fly, "Take off, fly the task and land, by itself", "primary")
        self.times = QSpinBox()
        self.times.setRange(1, 99)
        self.times.setSuffix(" times")
        self.times.setSpecialValueText("once")
        self.times.setToolTip("Each flight gets its own log, and the next seed")
        self.checklist = Checklist()
        parts = (
            setup,
            row((self.fly, 1), self.times),
            label("PREFLIGHT", "heading"),
            (self.checklist.lines, 1),
        )
        self.setLayout(column(scrolling(column(*parts, margin=8)), self.checklist))

    def lock(self, connection: Connection) -> None:
        live = connection.live
        self._setup.lock(live is not None, bool(live and live.hovering))
        for each in self.fly, self.times:
            each.setEnabled(connection.unclaimed)
