"""How the columns of someone else's CSV log give time, pose and commands. docs/calibration.md describes it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from safeflie.core.arrays import Array
from safeflie.core.config.schema import Section, validate
from safeflie.core.drone.airframes import FULL_SCALE
from safeflie.core.errors import InputError
from safeflie.core.files.documents import read_yaml
from safeflie.core.files.tables import ANGLE_UNITS, LENGTH_UNITS, TIME_UNITS

PRESETS = Path(__file__).with_name("column_maps")
_THRUST_UNITS = {"": 1.0, "fraction": 1.0, "percent": 0.01, "%": 0.01, "counts": 1 / FULL_SCALE}
_UNITS = {
    "time": TIME_UNITS,
    **dict.fromkeys("xyz", LENGTH_UNITS),
    **dict.fromkeys(("roll", "pitch", "yaw", "measured_roll", "measured_pitch"), ANGLE_UNITS),
    "thrust": _THRUST_UNITS,
}


class Column(Section):
    """The value is sign · (offset + scale · the clipped cell), in `unit`. A bare name will do."""

    column: str = Field(min_length=1, max_length=200)
    unit: str = ""
    sign: Literal[1, -1] = 1
    scale: float = 1.0
    offset: float = 0.0
    clip: tuple[float, float] | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, data: Any) -> Any:
        return {"column": data} if isinstance(data, str) else data

    def convert(self, role: str, cells: Array, header_unit: str, source: str) -> Array:
        """In SI units. The map's unit comes first, then the one in the header."""
        units, stated = _UNITS.get(role, {"": 1.0}), self.unit.strip().lower()
        unit = stated or (header_unit if self.scale == 1 and role in _UNITS else "")
        if unit not in units:
            known = ", ".join(filter(None, units)) or "no unit"
            raise InputError(f"{source}: {role} cannot be in '{unit}'; give it one of these units: {known}")
        if header_unit and self.scale == 1 and units.get(header_unit, units[unit]) != units[unit]:
            raise InputError(
                f"{source}: the header has {self.column} in '{header_unit}', but the column map in '{unit}'"
            )
        cells = np.where(np.isfinite(cells), cells, np.nan)
        values: Array = self.offset + self.scale * (
            cells.clip(min(self.clip), max(self.clip)) if self.clip else cells
        )
        return self.sign * units[unit] * values


class ColumnMap(Section):
    version: Literal[1] = 1
    time: Column
    x: Column
    y: Column
    z: Column
    roll: Column | None = None
    """Commanded, as are pitch and thrust. Without them a flight can be viewed, but gives no model."""
    pitch: Column | None = None
    thrust: Column | None = None
    yaw: Column | None = None
    """Measured, as are the rest."""
    measured_roll: Column | None = None
    measured_pitch: Column | None = None
    qx: Column | None = None
    qy: Column | None = None
    qz: Column | None = None
    qw: Column | None = None

    @model_validator(mode="after")
    def _one_whole_orientation(self) -> "ColumnMap":
        quaternion = sum(part is not None for part in (self.qx, self.qy, self.qz, self.qw))
        angles = sum(part is not None for part in (self.measured_roll, self.measured_pitch))
        if quaternion not in (0, 4) or angles == 1 or (angles and not self.yaw) or (quaternion and self.yaw):
            raise ValueError(
                "give the orientation as qx, qy, qz and qw; or as yaw, with both measured_roll and measured_pitch "
                "or neither"
            )
        return self

    @property
    def roles(self) -> dict[str, Column]:
        return {role: column for role, column in self if isinstance(column, Column)}


class Reading(Section):
    """What the user says about how to read other programs' files."""

    columns: ColumnMap | None = None
    body: str | None = Field(None, min_length=1)
    """Which is the drone, in a bag or a motion capture export."""
    up: Literal["y", "z"] | None = None
    """In a file of poses alone."""


Columns = str | Path | Mapping[str, Any] | None


def reading_from(given: Columns) -> Reading:
    """From a preset, a column map or its file, or from `body` and `up`, as a mapping or as in "body=cf1,up=y"."""
    if isinstance(given, str) and re.match("(body|up)=", given):
        given = dict(part.split("=", 1) for part in re.split(r",\s*(?=body=|up=)", given))
    if not given or (isinstance(given, Mapping) and given.keys() <= {"body", "up"}):
        return validate(Reading, dict(given or {}), "--columns")  # type: ignore[arg-type]
    return Reading(columns=load_column_map(given))


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def load_column_map(given: str | Path | Mapping[str, Any]) -> ColumnMap:
    """A preset, a YAML file, or what such a file holds."""
    if isinstance(given, Mapping):
        return validate(ColumnMap, dict(given), "columns")
    path = PRESETS / f"{str(given).lower()}.yaml" if str(given).lower() in preset_names() else Path(given)
    if not path.suffix and not path.exists():
        raise InputError(
            f"--columns {given}: neither a file nor one of {', '.join(preset_names())}, body=NAME, up=y"
        )
    return validate(ColumnMap, read_yaml(path), str(given))
