"""Choose what flies, and how, without touching a file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QInputDialog,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from safeflie.app.operator.settings_dialog import SettingsDialog
from safeflie.app.widgets.parts import Problem, button, column, file_to_open, file_to_write, row, tooltip
from safeflie.core.config import Config, load_config, override, save_config
from safeflie.core.config.flight import BUILT_IN_TASKS, MAX_DURATION, FilterConfig
from safeflie.core.config.root import BUILT_IN_BACKENDS, BUILT_IN_CONTROLLERS
from safeflie.core.errors import InputError

_FROM_FILE = "from a file…"


class SetupPanel(QWidget):
    """While a drone is connected, `config` changes only when the flight has accepted the change."""

    changed = pyqtSignal()
    wanted_in_flight = pyqtSignal(dict)

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config, self._connected = config, False
        self.backend = _choices(BUILT_IN_BACKENDS, self._setter("backend"))
        self.controller = _choices((*BUILT_IN_CONTROLLERS, _FROM_FILE), self._choose_controller)
        self.task = _choices(BUILT_IN_TASKS, self._choose_task)
        objectives = get_args(FilterConfig.model_fields["objective"].annotation)
        self.objective = _choices(objectives, self._setter("filter.objective"))

        self.duration = QDoubleSpinBox()
        self.duration.setRange(0, MAX_DURATION)
        self.duration.setDecimals(1)
        self.duration.setSuffix(" s")
        self.duration.setSpecialValueText("default")
        self.duration.valueChanged.connect(lambda seconds: self.set({"task.duration": seconds or None}))
        self.lookahead = QSpinBox()
        self.lookahead.setRange(1, 50)
        self.lookahead.valueChanged.connect(self._setter("filter.lookahead"))
        for box in self.duration, self.lookahead:
            box.setKeyboardTracking(False)
        self.enabled = QCheckBox("on")
        self.enabled.clicked.connect(self._setter("filter.enabled"))
        self.tag = QLineEdit()
        self.tag.setPlaceholderText("to group flights by")
        self.tag.setMaxLength(200)
        self.tag.textEdited.connect(self._setter("log.tag"))

        form = QFormLayout()
        form.setVerticalSpacing(4)
        form.addRow("Backend", self.backend)
        form.addRow("Controller", self.controller)
        form.addRow("Task", self.task)
        form.addRow("Duration", self.duration)
        form.addRow("Filter", row(self.enabled, (self.objective, 1)))
        form.addRow("Look-ahead M", self.lookahead)
        form.addRow("Tag", self.tag)
        self.open = button("Open…", self._open, "Take all settings from a config file")
        self.save = button("Save…", self._save, "Write these settings to a new config file")
        self.edit_all = button("All settings…", self._edit_all)
        self._files = self.open, self.save, self.edit_all
        self.problem = Problem()
        self.setLayout(column(form, row(*self._files), self.problem))
        self.show_config(config)

    def set(self, changes: dict[str, Any]) -> None:
        with self._reporting():
            config = override(self.config, changes)
            if self._connected:
                self.wanted_in_flight.emit(changes)
            else:
                self.show_config(config)

    def show_config(self, config: Config) -> None:
        changed, self.config = config != self.config, config
        for choices, file, place in (
            (self.backend, config.backend, len(BUILT_IN_BACKENDS)),
            (self.controller, config.controller, len(BUILT_IN_CONTROLLERS)),
            (self.task, config.task.type, len(BUILT_IN_TASKS)),
        ):
            if choices.findData(file) < 0:
                choices.insertItem(place, Path(file).name, file)
                choices.setItemData(place, tooltip(file), Qt.ItemDataRole.ToolTipRole)
        for choices, value in (
            (self.backend, config.backend),
            (self.controller, config.controller),
            (self.task, config.task.type),
            (self.objective, config.filter.objective),
        ):
            choices.setCurrentIndex(choices.findData(value))
        for box, number in (
            (self.duration, config.task.duration or 0),
            (self.lookahead, config.filter.lookahead),
        ):
            box.blockSignals(True)
            box.setValue(number)  # type: ignore[arg-type]
            box.blockSignals(False)
        self.enabled.setChecked(config.filter.enabled)
        self.enabled.setText("on" if config.filter.enabled else "off")
        if self.tag.text() != config.log.tag:
            self.tag.setText(config.log.tag)
        if changed:
            self.changed.emit()

    def lock(self, connected: bool, hovering: bool) -> None:
        if (
            connected != self._connected
        ):  # a dialog would cover the stop button, and a typed space would press it
            self.controller.removeItem(self.controller.findData(_FROM_FILE))
            if not connected:
                self.controller.addItem(_FROM_FILE, _FROM_FILE)
        self._connected = connected
        for each in self.backend, self.task, self.duration, self.enabled, self.tag, *self._files:
            each.setEnabled(not connected)
        for changeable in self.controller, self.objective, self.lookahead:
            changeable.setEnabled(hovering or not connected)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            self.problem.say()
            yield
        except InputError as error:
            self.problem.say(str(error).removeprefix("settings: "))
            self.show_config(self.config)

    def _setter(self, key: str) -> Callable[[Any], None]:
        return lambda value: self.set({key: value})

    def _choose_controller(self, name: str) -> None:
        if name == _FROM_FILE:
            self.show_config(self.config)
            path = file_to_open(self, "Controller", "Policies and Python files (*.safetensors *.py)")
            if path is None:
                return
            name = str(path)
            if path.suffix == ".py":
                function, given = QInputDialog.getText(self, "Controller", "Name of the function or class")
                if not given:
                    return
                name += f":{function.strip()}"
        self.set({"controller": name})

    def _choose_task(self, kind: str) -> None:
        path = file_to_open(self, "Waypoints", "CSV files (*.csv)") if kind == "waypoints" else None
        if kind == "waypoints" and path is None:
            self.show_config(self.config)
        else:
            self.set({"task.type": kind, "task.waypoints": path})

    def _open(self) -> None:
        if path := file_to_open(self, "Open a config", "Configs (*.yaml *.yml)"):
            with self._reporting():
                self.show_config(load_config(path))

    def _save(self) -> None:
        if path := file_to_write(self, "Save the config", "config.yaml"):
            with self._reporting():
                save_config(self.config, path)

    def _edit_all(self) -> None:
        dialog = SettingsDialog(self, self.config)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.accepted.connect(lambda: self.show_config(dialog.config))
        dialog.open()


def _choices(names: tuple[str, ...], choose: Callable[[str], None]) -> QComboBox:
    box = QComboBox()
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    for name in names:
        box.addItem(name, name)
    box.activated.connect(lambda index: choose(box.itemData(index)))
    return box
