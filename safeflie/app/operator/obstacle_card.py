"""The fields of one obstacle."""

import math
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from pydantic import ValidationError
from PyQt6.QtWidgets import QFrame, QLineEdit, QWidget

from safeflie.app.widgets.fields import Choices, Numbers, form, mark
from safeflie.app.widgets.parts import Problem, button, column, label, row
from safeflie.core.config.flight import Box
from safeflie.core.config.obstacles import ObstacleConfig
from safeflie.core.files.objects import is_object

_SPEED: dict[str, Sequence[str]] = {"speed": ["it stays put"]}
# Each kind's keys, and what their numbers are called.
KINDS: dict[str, dict[str, Sequence[str]]] = {
    "cylinder": {"centre": "xy", "radius": ["radius"], "z": ["no bottom", "no top"]} | _SPEED,
    "sphere": {"centre": "xyz", "radius": ["radius"]} | _SPEED,
    "box": {"centre": "xyz", "size": ["length", "width", "height"], "yaw": "0"} | _SPEED,
    "gate": {"centre": "xyz", "size": ["width", "height"], "bar": ["0.05"], "yaw": "0"} | _SPEED,
    "wall": {"point": "xyz", "normal": "xyz"},
}
_NEEDED = ("centre", "point", "radius", "size", "normal")
_TITLES = {"z": "Ends at z", "speed": "Speed, m/s"}


def new_obstacle(kind: str, arena: Box) -> dict[str, Any]:
    """One of a usual size, where it is seen at once."""
    x, y, z = (round(value, 2) for value in arena.centre)
    shapes: dict[str, dict[str, Any]] = {
        "cylinder": {"centre": [x, y], "radius": 0.1},
        "sphere": {"centre": [x, y, z], "radius": 0.1},
        "box": {"centre": [x, y, z], "size": [0.2, 0.2, 0.2]},
        "gate": {"centre": [x, y, z], "size": [0.5, 0.5]},
        "wall": {"point": [arena.max[0], y, z], "normal": [-1, -1, 0]},
    }
    return {"type": kind, **shapes[kind]}


class ObstacleCard(QFrame):
    def __init__(self, values: dict[str, Any], edit: Callable[["ObstacleCard"], object]) -> None:
        super().__init__()
        edited = partial(edit, self)
        self.kind, self.refused = values["type"], ""
        self._last_good: ObstacleConfig | None = None
        self.title, self.problem = label(), Problem()
        self.name = QLineEdit(values.get("name", ""))
        self.name.setPlaceholderText("name")
        self.name.setMaxLength(100)
        self.name.textEdited.connect(lambda _: edited())
        self.here = button("At the drone", lambda: None, "Move it to where the drone is now")
        self.remove = button("✕", lambda: None, "Remove this obstacle")
        self.body = Choices((), lambda _: edited(), "none")
        self.body.setToolTip("A rigid body that places it: at each preflight, or with a speed, at every tick")
        self.body.show_value(values.get("body"))
        # What the config file holds and no field shows stays as it is.
        self._rows = None if isinstance(path := values.get("path", ""), str) else path
        self._placed_by = values.get("placed_by")
        self.path = QLineEdit("" if self._rows else path)
        self.path.setToolTip("Where it is at each time, if no camera follows it. It needs a speed")
        self.path.textEdited.connect(lambda _: edited())
        self.numbers = {key: Numbers(names, edited) for key, names in KINDS[self.kind].items()}
        for key, field in self.numbers.items():
            if (value := values.get(key)) is not None:
                field.show_values((value if isinstance(value, list) else [value])[: len(field.boxes)])
        rows: list[tuple[str, QWidget]] = [
            (_TITLES.get(key, key.capitalize()), field) for key, field in self.numbers.items()
        ]
        if "centre" in self.numbers:
            rows[1:1] = ("or body", self.body), ("or path", self.path)
        top = row(self.title, (self.name, 1), self.here, self.remove)
        self.setLayout(column(top, form(*rows), self.problem, margin=6))
        self.setProperty("card", True)
        self.read()

    def move_to(self, position: Sequence[float]) -> None:
        field = next(iter(self.numbers.values()))
        field.show_values([round(value, 2) + 0.0 for value in position[: len(field.boxes)]])
        self.body.show_value(None)
        self.path.clear()
        self._rows = self._placed_by = None

    def shift(self, offset: Sequence[float]) -> None:
        field = next(iter(self.numbers.values()))
        field.show_values(
            [round(value + step, 6) + 0.0 for value, step in zip(field.values, offset, strict=False)]
        )

    def read(self) -> ObstacleConfig | None:
        """The obstacle as it was last typed rightly. Whatever is wrong now is marked."""
        body, typed = self.body.currentText().strip() or None, self.path.text().strip()
        if typed and not is_object(typed):
            typed = os.path.join(os.getcwd(), os.path.expanduser(typed))
        path = typed or self._rows
        self.path.setPlaceholderText("the config's waypoints" if self._rows else "FILE.py:NAME or waypoints")
        values: dict[str, Any] = {"type": self.kind, "name": self.name.text(), "body": body, "path": path}
        values["placed_by"] = None if body or path else self._placed_by
        self.refused = ""
        for key, field in self.numbers.items():
            tracked = bool(body or path) and key == "centre"
            field.setEnabled(not tracked)
            given = not tracked and (key in _NEEDED or not field.empty)
            field.mark([given and math.isnan(value) for value in field.values])
            if given and math.isnan(sum(field.values)):
                self.refused = f"{key} needs {'a number' if len(field.boxes) == 1 else 'numbers'}"
            elif given:
                values[key] = field.values if len(field.boxes) > 1 else field.values[0]
        mark(self.body, False)
        if not self.refused:
            try:
                self._last_good = ObstacleConfig.model_validate(values)
            except ValidationError as error:
                self._refuse(error)
        self.problem.say(self.refused)
        return self._last_good

    def _refuse(self, error: ValidationError) -> None:
        problem = error.errors()[0]
        key, *index = problem["loc"] or [list(self.numbers)[-1]]  # a wall's normal, or a missing speed
        self.refused = f"{key}: {problem['msg'].removeprefix('Value error, ')}"
        if field := self.numbers.get(str(key)):
            field.mark([index in ([], [place]) for place in range(len(field.boxes))])
        else:
            mark(self.body, True)
