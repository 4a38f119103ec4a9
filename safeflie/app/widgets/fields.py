"""Form fields that report each edit, and can be marked as bad in place."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QWheelEvent
from PyQt6.QtWidgets import (
    QComboBox,
    QFormLayout,
    QLayout,
    QLineEdit,
    QScrollArea,
    QWidget,
)

from safeflie.app.widgets.parts import holder, row


def mark(field: QWidget, on: bool, look: str = "bad") -> None:
    if bool(field.property(look)) != on and (style := field.style()):
        field.setProperty(look, on)
        style.unpolish(field)
        style.polish(field)


def form(*rows: tuple[str, QWidget | QLayout]) -> QFormLayout:
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setVerticalSpacing(4)
    for name, field in rows:
        layout.addRow(name, field)
    return layout


def scrolling(layout: QLayout) -> QScrollArea:
    """For a page that may be taller than the window."""
    area = QScrollArea()
    area.setWidget(holder(layout))
    area.setWidgetResizable(True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return area


class Choices(QComboBox):
    """`choose` gets the value that the user picks. With a `placeholder`, others can be typed."""

    def __init__(self, names: Iterable[str], choose: Callable[[str], object], placeholder: str = "") -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setEditable(bool(placeholder))
        self.offer(names)
        self.activated.connect(lambda index: choose(self.itemData(index)))
        if typed := self.lineEdit():
            self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
            self.setCompleter(None)
            typed.setPlaceholderText(placeholder)
            typed.textEdited.connect(choose)

    def offer(self, names: Iterable[str]) -> None:
        """Replace the list, and leave what is typed."""
        if (wanted := list(names)) != [self.itemData(index) for index in range(self.count())]:
            typed = self.currentText()
            self.clear()
            for name in wanted:
                self.addItem(name, name)
            if self.isEditable():
                self.show_value(typed)

    def show_value(self, value: str | None) -> None:
        if self.isEditable() and self.currentText() == (value or ""):
            return
        self.setCurrentIndex(self.findData(value))
        self.setEditText(value or "")

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        """Scrolling a page past it must not change a setting."""
        if event:
            event.ignore()


class Numbers(QWidget):
    """Numbers side by side, one for each of `names`."""

    def __init__(self, names: Sequence[str], edited: Callable[[], object]) -> None:
        super().__init__()
        self.boxes = [QLineEdit() for _ in names]
        for box, name in zip(self.boxes, names, strict=True):
            box.setPlaceholderText(name)
            box.setAccessibleName(name)
            box.setMinimumWidth(46)
            box.setMaxLength(20)
            box.textEdited.connect(lambda _: edited())
        self.setLayout(row(*self.boxes))

    @property
    def empty(self) -> bool:
        return not any(box.text().strip() for box in self.boxes)

    @property
    def values(self) -> list[float]:
        """NaN where there is no number."""
        return [_number(box.text()) for box in self.boxes]

    def show_values(self, values: Sequence[float] | None) -> None:
        for box, value in zip_longest(self.boxes, values or ()):
            if value is None or _number(box.text()) != value:
                box.setText("" if value is None else f"{value:.12g}")
                box.setCursorPosition(0)

    def mark(self, bad: Sequence[bool] | bool) -> None:
        for index, box in enumerate(self.boxes):
            mark(box, bad if isinstance(bad, bool) else bool(bad[index]))


def _number(text: str) -> float:
    try:
        value = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan
