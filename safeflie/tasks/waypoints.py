"""A path from a trajectory file: waypoints with or without times and yaw, or Crazyswarm's polynomials."""

import csv
import io
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array
from safeflie.core.config.flight import MAX_DURATION, Rows
from safeflie.core.errors import InputError
from safeflie.core.files.documents import read_text
from safeflie.core.files.tables import (
    ANGLE_UNITS,
    LENGTH_UNITS,
    TIME_UNITS,
    MissingColumnsError,
    Table,
    read_table,
)
from safeflie.tasks.curves import distances_along, paced, smoothed
from safeflie.tasks.references import Piecewise, Reference, Stops

MAX_BYTES = 1 << 25
SPEED, ACCELERATION = 0.8, 1.0  # m/s and m/s², between waypoints that have no times
MANY = 10  # points; this many are samples of a curve, if they are as close as this:
DENSE_TIME, DENSE_LENGTH = 0.25, 0.05  # s, or with no times, m
LONGEST_CURVE = 1000.0  # m, with no times
TIME_ROUNDING, YAW_ROUNDING = 0.011, 0.02  # s and rad: two decimals, and whole degrees
ON_THE_FLOOR = 0.01  # m; polynomials that begin this low are meant relative to a hover point

_PREFIXES = ("p_", "p", "pos_", "pos.", "position_", "position.")
_ALIASES = {
    **{axis: [prefix + axis for prefix in _PREFIXES] for axis in "xyz"},
    "t": ["time", "timestamp", "time_from_start"],
    "yaw": ["psi", "heading"],
    "id": ["drone", "drone_id", "robot", "cf"],
}
_QUATERNION = {"qz": ["q_z"], "qw": ["q_w"], "qx": ["q_x"], "qy": ["q_y"]}
_COEFFICIENTS = [f"{axis}^{power}" for axis in ("x", "y", "z", "yaw") for power in range(8)]


class Trajectory(NamedTuple):
    path: Reference  # with yaw as a fourth coordinate, if the file gives one
    end: float  # s
    notes: list[str]  # what was left out
    text: str  # as a file


def load_waypoints(
    given: Path | Rows,
    drone: int | None = None,
    centre: ArrayLike | None = None,
    hover: ArrayLike = (0, 0, 0),
) -> Trajectory:
    """From a file, or from the rows of one. `drone` picks one of several.

    Points are moved so that their middle is at `centre`. Polynomials begin there, or, if on the floor, at `hover`.
    """
    if isinstance(given, Path):
        path, text = given, read_text(given, MAX_BYTES)
    else:
        csv.writer(written := io.StringIO(), lineterminator="\n").writerows(given)
        path, text = Path("task.waypoints"), written.getvalue()
    try:
        table = _rows_of(path, _read_waypoints(path, text, drone), drone)
        made = _waypoints(path, table, centre)
    except MissingColumnsError as no_waypoints:
        names = ["duration", *_COEFFICIENTS]
        try:
            table = _rows_of(path, read_table(path, names, unnamed=[names], text=text), drone)
        except MissingColumnsError as no_polynomials:
            raise (no_polynomials if len(no_polynomials.names) < 8 else no_waypoints) from None
        made = _polynomials(path, table, centre, hover)
    quaternion = _QUATERNION.keys() & table.columns.keys()
    unused = [*table.unused, *(sorted(quaternion) if len(quaternion) < 4 or "yaw" in table.columns else ())]
    notes = [f"these columns are not used: {', '.join(unused)[:200]}"] if unused else []
    return Trajectory(*made, [f"{path.name}: {note}" for note in (*notes, *table.notes[:10])], text)


def _read_waypoints(path: Path, text: str, drone: int | None) -> Table:
    def read(*optional: str) -> Table:
        return read_table(path, "xyz", optional, aliases=_ALIASES | _QUATERNION, unnamed=["xyz"], text=text)

    try:
        return read("t", "yaw", "id", *_QUATERNION)
    except InputError as error:
        if isinstance(error, MissingColumnsError) or drone is not None:
            raise
        return read("t", "yaw", *_QUATERNION)  # its ids may be labels, as "gate 1" is


def _rows_of(path: Path, table: Table, drone: int | None) -> Table:
    """One drone's rows. An id that is new on every row numbers the points, unless their times say otherwise."""
    ids = table.columns.get("id", np.empty(0))
    known = np.unique(ids[np.isfinite(ids)])
    listed = ", ".join(f"{one:g}" for one in known[:10])
    if drone is None:
        numbered = len(known) == len(ids) and (np.diff(table.columns.get("t", [])) > 0).all()
        if len(known) > 1 and not numbered:
            raise InputError(
                f"{path} holds {len(known)} drones ({listed}); pick one, as with --set task.drone={known[0]:g}"
            )
        return table
    if drone not in known:
        raise InputError(f"{path} has no drone {drone}: it has {listed or 'no column id'}")
    mine = _column(path, table, "id", {"": 1.0}) == drone
    columns = {name: values[mine] for name, values in table.columns.items()}
    return replace(table, columns=columns, lines=np.array(table.lines)[mine].tolist())


def _waypoints(path: Path, table: Table, centre: ArrayLike | None) -> tuple[Reference, float]:
    points = np.stack([_column(path, table, axis, LENGTH_UNITS) for axis in "xyz"], axis=1)
    _check_near(path, table, points)
    rounding = 0.01 if np.allclose(points, points.round(2), rtol=0, atol=1e-9) else 0.001
    if centre is not None:
        points += centre - (points.min(axis=0) + points.max(axis=0)) / 2
    if (yaws := _yaws(path, table)) is not None:
        points = np.column_stack([points, np.unwrap(yaws)])  # the short way round
    tolerances = np.array([rounding] * 3 + [YAW_ROUNDING])[: points.shape[1]]
    if "t" in table.columns:
        times, points = _timed(path, table, points, tolerances)
        if len(times) >= MANY and np.median(np.diff(times)) <= DENSE_TIME and times[-1] <= MAX_DURATION:
            return smoothed(times, points, tolerances), float(times[-1])
        if len(times) > 1:
            return Piecewise.through(times, points), float(times[-1])
    elif len(points) >= MANY:
        length = distances_along(points)[-1]
        if np.median(np.diff(distances_along(points[:, :3]))) <= DENSE_LENGTH < length < LONGEST_CURVE:
            return paced(points, SPEED, ACCELERATION)
    stops = Stops.through(np.vstack([points, points[-1]]), SPEED, ACCELERATION)
    return stops, float(stops.times[-1])


def _timed(path: Path, table: Table, points: Array, tolerances: Array) -> tuple[Array, Array]:
    """Times that rise from zero, and their points. A row that repeats the one above it counts once."""
    times = _column(path, table, "t", TIME_UNITS)
    times -= times[0]
    later = np.append(True, np.diff(times) >= 1e-6)
    repeated = np.append(
        False, (np.diff(times) > -1e-6) & (np.abs(np.diff(points, axis=0)) <= tolerances).all(1)
    )
    readings = [(times[later], points[later])] if (later | repeated).all() else []
    # Times are rounded too: 1/240 s may be written as 0.004. The smoother path says whether they were even.
    even = np.linspace(0, times[-1], len(times))
    if len(times) >= MANY and times[-1] > TIME_ROUNDING >= np.abs(times - even).max():
        readings.append((even, points))
    if not readings:
        raise InputError(
            f"{path}, line {table.lines[int((later | repeated).argmin())]}: t must increase from one point to the "
            "next; if the file holds several drones, number them in a column id"
        )
    return min(readings, key=lambda reading: _roughness(*reading))


def _roughness(times: Array, points: Array) -> float:
    """How far the points are from the line between their neighbours."""
    shares = ((times[1:-1] - times[:-2]) / (times[2:] - times[:-2]))[:, None]
    return float(np.square(points[:-2] + shares * (points[2:] - points[:-2]) - points[1:-1]).sum())


def _yaws(path: Path, table: Table) -> Array | None:
    if "yaw" in table.columns:
        yaws = _column(path, table, "yaw", ANGLE_UNITS)
        if not table.units["yaw"] and (large := np.abs(yaws) > 4 * np.pi).any():
            raise InputError(
                f"{path}, line {table.lines[int(large.argmax())]}: a yaw of {yaws[large][0]:g} may be degrees; "
                "name the column 'yaw [deg]' or 'yaw [rad]'"
            )
        return yaws
    if _QUATERNION.keys() <= table.columns.keys():
        z, w, x, y = (_column(path, table, name, {"": 1.0}) for name in _QUATERNION)
        return np.arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
    return None


def _polynomials(
    path: Path, table: Table, centre: ArrayLike | None, hover: ArrayLike
) -> tuple[Reference, float]:
    """A row is a duration, then ascending coefficients for x, y, z and yaw in the time since that piece began."""
    from scipy.interpolate import PPoly

    durations = _column(path, table, "duration", TIME_UNITS)
    if (empty := durations < 1e-6).any():
        raise InputError(f"{path}, line {table.lines[int(empty.argmax())]}: the duration must be positive")
    ascending = np.reshape([_column(path, table, name, {"": 1.0}) for name in _COEFFICIENTS], (4, 8, -1))
    coefficients = ascending[:, ::-1].transpose(1, 2, 0)  # power, piece, axis
    starts = coefficients[-1, :, :3]
    with np.errstate(all="ignore"):
        ends = np.polyval(coefficients, durations[:, None])[:, :3]
    _check_near(path, table, np.hstack([starts, ends]))
    if (gaps := np.abs(starts[1:] - ends[:-1]).max(axis=1, initial=0) > 0.02).any():
        raise InputError(
            f"{path}, line {table.lines[int(gaps.argmax()) + 1]}: this piece does not begin where the last ends; "
            "coefficients must ascend, in the time since their piece began"
        )
    if centre is not None or starts[0, 2] < ON_THE_FLOOR:
        starts += np.subtract(hover if centre is None else centre, starts[0])
    if not coefficients[:, :, 3].any():  # the planners write zeros when they were given no yaw
        coefficients = coefficients[:, :, :3]
    return Piecewise(PPoly(coefficients, np.append(0, durations.cumsum()))), float(durations.sum())


def _check_near(path: Path, table: Table, points: Array) -> None:
    if (far := ~(np.abs(points).max(axis=1) <= 100)).any():
        raise InputError(
            f"{path}, line {table.lines[far.argmax()]}: over 100 m from the origin; are these metres?"
        )


def _column(path: Path, table: Table, name: str, units: dict[str, float]) -> Array:
    values, unit = table.columns[name], table.units[name]
    if unit not in units:
        allowed = ", ".join(filter(None, units)) or "no unit"
        raise InputError(f"{path}: column {name} is in '{unit}'; use one of {allowed}")
    if (missing := ~np.isfinite(values)).any():
        raise InputError(f"{path}, line {table.lines[int(missing.argmax())]}: {name} needs a number")
    return values * units[unit]
