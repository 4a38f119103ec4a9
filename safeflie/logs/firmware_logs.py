"""A flight from the firmware's own log variables, whether Bitcraze's client or the micro-SD deck recorded them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.logs.column_map import Column, ColumnMap
from safeflie.logs.foreign import foreign_log
from safeflie.logs.reader import FlightLog
from safeflie.logs.timestamps import GAP_STEPS

TIME = "Timestamp"  # ms, as the client names it

_ANGLE: dict[str, Any] = {"unit": "deg"}
_PITCH: dict[str, Any] = {"unit": "deg", "sign": -1}  # the firmware counts nose up as positive


def _each(roles: Sequence[str], prefix: str, **unit: Any) -> dict[str, Column]:
    return {role: Column(column=prefix + role, **unit) for role in roles}


def _tilt(group: str, role: str = "") -> dict[str, Column]:
    return {
        f"{role}roll": Column(column=f"{group}.roll", **_ANGLE),
        f"{role}pitch": Column(column=f"{group}.pitch", **_PITCH),
    }


_ESTIMATES = "stateEstimate", "stabilizer"
# Of each list, the first source that was logged, and is not zero throughout, is taken.
_POSITIONS = [
    *(_each("xyz", prefix) for prefix in ("locSrv.", "stateEstimate.", "kalman.state", "lighthouse.")),
    _each("xyz", "stateEstimateZ.", unit="mm"),
    _each("xyz", "ext_pos."),  # in a swarm it also holds the other drones' positions
]
_ORIENTATIONS = [
    *(_each(("qx", "qy", "qz", "qw"), prefix) for prefix in ("locSrv.", "stateEstimate.")),
    *(_tilt(group, "measured_") | _each(["yaw"], f"{group}.", **_ANGLE) for group in _ESTIMATES),
    *(_each(["yaw"], f"{group}.", **_ANGLE) for group in _ESTIMATES),
]
_TILTS = [_tilt("controller"), _tilt("ctrltarget")]
_THRUSTS = [
    {"thrust": Column(column=name, unit="counts")}
    for name in (
        "controller.cmd_thrust",
        "controller.actuatorThrust",
        "stabilizer.thrust",
        "ctrltarget.thrust",
    )
]
_FIELDS = [  # of our records, which no column map has a role for
    [
        {f"ref_{axis}": Column(column=f"{group}.{axis}", scale=scale) for axis in "xyz"}
        for group, scale in (("ctrltarget", 1), ("ctrltargetZ", 1e-3))
    ],
    [_each(("vx", "vy", "vz"), "stateEstimate."), _each(("vx", "vy", "vz"), "stateEstimateZ.", scale=1e-3)],
    [{"battery": Column(column="pm.vbat")}],
    [{"lift": Column(column="acc.z")}],
]
_COMMANDS = {column.column.lower() for source in (*_TILTS, *_THRUSTS) for column in source.values()}


@dataclass(frozen=True, eq=False)
class Block:
    """Variables that were sampled together."""

    path: Path
    times: Array  # s since the drone was switched on
    variables: dict[str, Array]
    notes: Sequence[str] = ()

    @property
    def has_position(self) -> bool:
        return bool(_first_logged(_POSITIONS, _by_lower_name(self.variables)))

    def overlaps(self, other: "Block") -> bool:
        return bool(self.times.min() <= other.times.max() and other.times.min() <= self.times.max())


def firmware_log(blocks: Sequence[Block], kind: str, columns: ColumnMap | None = None) -> FlightLog:
    """The blocks joined at the times of the one with the position. `columns` is used if they have what it names."""
    base = max(blocks, key=lambda block: (block.has_position, len(block.times)))
    times = np.unique(base.times)
    variables: dict[str, Array] = {}
    for block in (base, *(other for other in blocks if other is not base)):
        variables = variables | _at(times, block) | variables
    logged = _by_lower_name(variables) | {TIME.lower(): 1000 * times}
    if columns and all(column.column.lower() in logged for column in columns.roles.values()):
        roles = columns.roles
    else:
        roles = {"time": Column(column=TIME, unit="ms")}
        for sources in _POSITIONS, _ORIENTATIONS, _TILTS, _THRUSTS:
            roles |= _first_logged(sources, logged)
    for sources in _FIELDS:
        roles |= _first_logged(sources, logged)
    values = {
        role: column.convert(role, logged[column.column.lower()], "", str(base.path))
        for role, column in roles.items()
    }
    parts = tuple(dict.fromkeys([base.path, *(block.path for block in blocks)]))
    notes = [f"joined by time with {', '.join(part.name for part in parts[1:])}"] if parts[1:] else []
    notes += [
        note if block is base else f"in {block.path.name}, {note}" for block in blocks for note in block.notes
    ]
    used = [f"{role} from {roles[role].column}" for role in ("x", "roll", "thrust") if role in roles]
    log = foreign_log(base.path, values, {"imported": kind, "variables": ", ".join(used)}, notes, variables)
    return replace(log, parts=parts)


def _by_lower_name(variables: Mapping[str, Array]) -> dict[str, Array]:
    return {name.lower(): values for name, values in variables.items()}


def _first_logged(sources: Sequence[dict[str, Column]], logged: Mapping[str, Array]) -> dict[str, Column]:
    for source in sources:
        names = [column.column.lower() for column in source.values()]
        if all(name in logged for name in names) and any(np.nan_to_num(logged[name]).any() for name in names):
            return source
    return {}


def _at(times: Array, block: Block) -> dict[str, Array]:
    """The block's nearest samples, or NaN where it has none near. Commands are interpolated, to add no delay."""
    own, rows = np.unique(block.times, return_index=True)
    nearest = np.rint(np.interp(times, own, np.arange(len(own)))).astype(int)
    step = np.median(np.diff(own)) if len(own) > 1 else 0.0
    near = np.abs(own[nearest] - times) <= GAP_STEPS / 2 * step
    return {
        name: np.where(
            near,
            np.interp(times, own, values[rows]) if name.lower() in _COMMANDS else values[rows[nearest]],
            np.nan,
        )
        for name, values in block.variables.items()
    }
