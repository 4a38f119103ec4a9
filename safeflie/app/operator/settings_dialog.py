"""Every config key in one searchable table, made from the config's own schema."""

import json
import re
from collections.abc import Iterator
from typing import Any, get_args, get_origin

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QDialog, QHeaderView, QLineEdit, QTableWidget, QTableWidgetItem, QWidget

from safeflie.app.widgets.parts import Problem, button, column, label, matches, row, tooltip
from safeflie.core.config import Config, override, to_plain
from safeflie.core.config.loading import parse_settings
from safeflie.core.errors import InputError


def _entries(section: Any, values: Any, prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    """Each key with its value and its description."""
    for name, field in section.model_fields.items():
        value = (values or {}).get(name)
        kinds = field.annotation, *get_args(field.annotation)
        group = next((kind for kind in kinds if hasattr(kind, "model_fields")), None)
        if group is None or get_origin(field.annotation) is tuple:  # a list of sections is one value
            yield prefix + name, value, _plain(field.description or "")
        else:
            yield from _entries(group, value, f"{prefix}{name}.")


def _plain(description: str) -> str:
    """Without the Markdown that it has for the docs."""
    return " ".join(
        re.sub(r"\[([^]]+)]\(([^)#]+)[^)]*\)", r"\1 (docs/\2)", description).replace("`", "").split()
    )


def _typed(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


class SettingsDialog(QDialog):
    """Accepted only with a valid `config`."""

    def __init__(self, parent: QWidget, config: Config) -> None:
        super().__init__(parent)
        self.config = config
        self._entries = list(_entries(Config, to_plain(config)))
        self.search = QLineEdit()
        self.search.setPlaceholderText("Search")
        self.search.textChanged.connect(self._narrow)
        self.table = QTableWidget(len(self._entries), 3)
        self.table.setHorizontalHeaderLabels(["Key", "Value", "Meaning"])
        self.table.setWordWrap(False)
        self.table.setEditTriggers(QTableWidget.EditTrigger.AllEditTriggers)
        for index, (key, value, meaning) in enumerate(self._entries):
            for place, text in enumerate((key, _typed(value), meaning)):
                item = QTableWidgetItem(text)
                item.setToolTip(tooltip(meaning))
                if place != 1:
                    item.setFlags(Qt.ItemFlag.ItemIsEnabled)
                self.table.setItem(index, place, item)
        self.table.resizeColumnToContents(0)
        self.table.setColumnWidth(1, 220)
        if (top := self.table.horizontalHeader()) and (side := self.table.verticalHeader()):
            top.setSectionResizeMode(2, QHeaderView.ResizeMode.Stretch)
            top.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
            side.setDefaultSectionSize(24)
            side.hide()
        self.problem = Problem()
        self.apply = button("Apply", self._apply, "", "primary")
        hint = label("Values are written as in the config file. An empty one is unset.", "hint")
        buttons = row(hint, None, button("Cancel", self.reject), self.apply)
        self.setLayout(column(self.search, self.table, self.problem, buttons, margin=10))
        self.setWindowTitle("All settings")
        self.resize(980, 560)

    def _narrow(self, words: str) -> None:
        for index, (key, _, meaning) in enumerate(self._entries):
            self.table.setRowHidden(index, not matches(words, f"{key} {meaning}"))

    def _apply(self) -> None:
        self.table.setCurrentItem(None)  # takes in the cell that is being typed in
        changes: dict[str, Any] = {}
        try:
            for index, (key, value, _) in enumerate(self._entries):
                if (item := self.table.item(index, 1)) and item.text() != _typed(value):
                    changes |= parse_settings([f"{key}={item.text()}"])
            if changes.keys() >= {"room.min", "room.max"} and not (
                changes["room.min"] or changes["room.max"]
            ):
                changes = {key: value for key, value in changes.items() if not key.startswith("room.")}
                changes["room"] = None
            self.config = override(self.config, changes)
        except InputError as error:
            self.problem.say(str(error).removeprefix("settings: "))
        else:
            self.accept()
