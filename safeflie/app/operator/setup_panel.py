"""Choose what flies, and how, without touching a file. It holds the config for every panel."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QCheckBox, QDoubleSpinBox, QInputDialog, QLineEdit, QSpinBox, QWidget

from safeflie.app.analysis.flights import short_name
from safeflie.app.operator.wording import in_window_words
from safeflie.app.widgets.fields import Choices, Numbers, form, mark, show_number
from safeflie.app.widgets.parts import Problem, column, file_to_open, label, row, tooltip
from safeflie.core.config import Config, override
from safeflie.core.config.flight import BUILT_IN_FILTERS, BUILT_IN_TASKS, MAX_DURATION, FilterConfig
from safeflie.core.config.root import BUILT_IN_BACKENDS, BUILT_IN_CONTROLLERS
from safeflie.core.drone.checks import Check
from safeflie.core.errors import InputError

FROM_FILE = "from a file…"
_OFF = "off"
_PYTHON = "Python files (*.py)"


class SetupPanel(QWidget):
    """While a drone is connected, `config` changes only when the flight has accepted the change."""

    changed = pyqtSignal()
    wanted_in_flight = pyqtSignal(dict)

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self._connected = False
        self._mistyped: dict[str, str] = {}
        self.backend = Choices(BUILT_IN_BACKENDS, self._setter("backend"))
        self.dry_run = QCheckBox("dry run")
        self.dry_run.setToolTip("Compute and log every command with the motors off")
        self.dry_run.clicked.connect(self._setter("dry_run"))
        self.controller = Choices((*BUILT_IN_CONTROLLERS, FROM_FILE), self._choose_controller)
        self.task = Choices((*BUILT_IN_TASKS, FROM_FILE), self._choose_task)
        self.goal = Numbers("xyz", self._take_goal)
        self.heading = Choices(
            ("", "forward"), self._take_heading, editable=True, placeholder="the task's own"
        )
        self.heading.setToolTip("forward, or an angle in radians from +x")
        self.filter = Choices((_OFF, *BUILT_IN_FILTERS, FROM_FILE), self._choose_filter)
        self.backstop = QCheckBox("backstop")
        self.backstop.setToolTip("The tube filter checks the answers of yours")
        self.backstop.clicked.connect(self._setter("filter.backstop"))
        objectives = get_args(FilterConfig.model_fields["objective"].annotation)
        self.objective = Choices(objectives, self._setter("filter.objective"))

        self.duration = QDoubleSpinBox()
        self.duration.setRange(0, MAX_DURATION)
        self.duration.setDecimals(1)
        self.duration.setSuffix(" s")
        self.duration.setSpecialValueText("default")
        self.duration.valueChanged.connect(lambda seconds: self.set({"task.duration": seconds or None}))
        self.lookahead = QSpinBox()
        self.lookahead.setRange(1, 50)
        self.lookahead.setToolTip("The look-ahead: the number of steps in the objective")
        self.lookahead.valueChanged.connect(self._setter("filter.lookahead"))
        for box in self.duration, self.lookahead:
            box.setKeyboardTracking(False)
        self.tag = QLineEdit()
        self.tag.setPlaceholderText("to group flights by")
        self.tag.setMaxLength(200)
        self.tag.textEdited.connect(self._setter("log.tag"))

        self._form = form(
            ("Backend", row((self.backend, 1), self.dry_run)),
            ("Controller", self.controller),
            ("Task", row((self.task, 1), self.duration)),
            ("Goal [m]", self.goal),
            ("Heading", self.heading),
            ("Filter", row((self.filter, 1), self.backstop)),
            ("Objective", row((self.objective, 1), label("M"), self.lookahead)),
            ("Tag", self.tag),
        )
        self.duration.setToolTip("How long the task lasts")
        self.problem = Problem()
        self.setLayout(column(self._form, self.problem))
        self.show_config(config)

    @property
    def problems(self) -> list[Check]:
        """What is typed and is not in the config."""
        return [Check(name, "failed", why) for name, why in self._mistyped.items()]

    def set(self, changes: dict[str, Any]) -> None:
        try:
            config = override(self.config, changes)
        except InputError as error:
            self.problem.say(in_window_words(str(error).removeprefix("settings: ")))
            self.show_config(self.config)
            return
        self.problem.say()
        if self._connected:
            self.wanted_in_flight.emit(changes)
        else:
            self.show_config(config)

    def show_config(self, config: Config) -> None:
        before, self.config = self.config, config
        for choices, value in (
            (self.backend, config.backend),
            (self.controller, config.controller),
            (self.task, config.task.type),
            (self.filter, config.filter.type if config.filter.enabled else _OFF),
            (self.objective, config.filter.objective),
        ):
            if choices.findData(value) < 0:
                place = choices.count() - (choices.findData(FROM_FILE) >= 0)
                taken = [choices.itemText(index) for index in range(choices.count())]
                choices.insertItem(place, short_name(value, taken), value)
                choices.setItemData(place, tooltip(value), Qt.ItemDataRole.ToolTipRole)
            choices.show_value(value)
        show_number(self.duration, config.task.duration or 0)
        show_number(self.lookahead, config.filter.lookahead)
        self.backstop.setChecked(config.filter.backstop)
        self.backstop.setVisible(config.filter.enabled and config.filter.is_users)
        self.dry_run.setChecked(config.dry_run)
        self.dry_run.setVisible(config.on_hardware or config.dry_run)
        self._form.setRowVisible(self.goal, config.task.type == "goal")
        if config.task != before.task or not self._mistyped:
            self._show_typed(config)
        if self.tag.text() != config.log.tag:
            self.tag.setText(config.log.tag)
        if config != before:
            self.changed.emit()

    def lock(self, connected: bool, hovering: bool) -> None:
        if connected != self._connected:  # no dialog may open in flight
            self.controller.removeItem(self.controller.findData(FROM_FILE))
            if not connected:
                self.controller.addItem(FROM_FILE, FROM_FILE)
        self._connected = connected
        fixed = self.backend, self.dry_run, self.task, self.goal, self.heading, self.duration, self.filter
        for each in *fixed, self.backstop, self.tag:
            each.setEnabled(not connected)
        for changeable in self.controller, self.objective, self.lookahead:
            changeable.setEnabled(hovering or not connected)

    def _setter(self, key: str) -> Callable[[Any], None]:
        return lambda value: self.set({key: value})

    def _show_typed(self, config: Config) -> None:
        self.heading.show_value("" if config.task.yaw is None else str(config.task.yaw))
        self.goal.show_values(config.task.centre)
        for name in list(self._mistyped):
            self._blame(name, "")

    def _take_heading(self, text: str) -> None:
        self._take_typed("heading", {"task.yaw": text.strip().replace(",", ".") or None})

    def _take_goal(self) -> None:
        self._take_typed("goal", {"task.centre": None if self.goal.empty else self.goal.values})

    def _take_typed(self, name: str, changes: dict[str, Any]) -> None:
        try:
            config = override(self.config, changes)
        except InputError as error:
            self._blame(
                name, "needs three numbers" if name == "goal" else str(error).removeprefix("settings: ")
            )
        else:
            self._blame(name, "")
            self.config = config
        self.changed.emit()

    def _blame(self, name: str, why: str) -> None:
        self._mistyped.pop(name, None)
        if why:
            self._mistyped[name] = why
        mark(self.heading, "heading" in self._mistyped)
        self.goal.mark(["goal" in self._mistyped and not abs(value) <= 100 for value in self.goal.values])

    def _choose_controller(self, name: str) -> None:
        ask = partial(self._ask_for_file, "Controller", "Policies and Python files (*.safetensors *.py)")
        if chosen := ask() if name == FROM_FILE else name:
            self.set({"controller": chosen})

    def _choose_task(self, kind: str) -> None:
        if kind == "waypoints":
            if path := self._ask_for_file("Waypoints", "CSV files (*.csv)"):
                self.set({"task.type": kind, "task.waypoints": path})
        elif chosen := self._ask_for_file("Task", _PYTHON) if kind == FROM_FILE else kind:
            centre = {"task.centre": None} if "goal" in (chosen, self.config.task.type) else {}
            self.set({"task.type": chosen, "task.waypoints": None} | centre)

    def _choose_filter(self, kind: str) -> None:
        if kind == _OFF:
            self.set({"filter.enabled": False})
        elif chosen := self._ask_for_file("Filter", _PYTHON) if kind == FROM_FILE else kind:
            self.set({"filter.enabled": True, "filter.type": chosen})

    def _ask_for_file(self, title: str, kinds: str) -> str | None:
        """A path, or for Python FILE.py:NAME."""
        self.show_config(self.config)
        path = file_to_open(self, title, kinds)
        if path is None or path.suffix != ".py":
            return str(path) if path else None
        name, given = QInputDialog.getText(self, title, "Name of the function or class")
        return f"{path}:{name.strip()}" if given else None
