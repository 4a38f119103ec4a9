"""A reference from a CSV of waypoints: x, y and z in metres, and optionally t in seconds."""

from pathlib import Path

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError
from safeflie.core.files.tables import LENGTH_UNITS, TIME_UNITS, Table, read_table
from safeflie.tasks.references import Reference, Stops

MAX_BYTES = 1 << 25
SPEED, ACCELERATION = 0.8, 1.0  # m/s and m/s², between waypoints that have no times
_TIME_NAMES = ("t", "time")


class Timed:
    """Passes each point at its time without overshooting any, starting and ending at rest."""

    def __init__(self, times: Array, points: Array) -> None:
        from scipy.interpolate import CubicHermiteSpline, PchipInterpolator

        slopes = PchipInterpolator(times, points)(times, 1)
        slopes[[0, -1]] = 0
        self._spline, self._end = CubicHermiteSpline(times, points, slopes), times[-1]

    def sample(self, times: Array) -> Array:
        samples = np.stack([self._spline(np.clip(times, 0, self._end), order) for order in range(3)], axis=1)
        samples[times >= self._end, 1:] = 0
        return samples


def load_waypoints(path: Path) -> tuple[Reference, float]:
    """The reference and the time at which it reaches the last point. Time counts from the first row."""
    table = read_table(path, "xyz", _TIME_NAMES, MAX_BYTES)
    points = np.stack([_column(path, table, axis, LENGTH_UNITS) for axis in "xyz"], axis=1)
    if (far := np.abs(points).max(axis=1) > 100).any():
        raise InputError(
            f"{path}, line {table.lines[far.argmax()]}: over 100 m from the origin; are these metres?"
        )
    timed = [name for name in _TIME_NAMES if name in table.columns]
    if len(timed) > 1:
        raise InputError(f"{path}: both 't' and 'time' are given; keep one")
    if not timed or len(points) == 1:
        stops = Stops.through(np.vstack([points, points[-1]]), SPEED, ACCELERATION)
        return stops, float(stops.times[-1])
    times = _column(path, table, timed[0], TIME_UNITS)
    if (stalled := np.diff(times) < 1e-6).any():
        raise InputError(
            f"{path}, line {table.lines[int(stalled.argmax()) + 1]}: {timed[0]} must increase from row to row"
        )
    return Timed(times - times[0], points), float(times[-1] - times[0])


def _column(path: Path, table: Table, name: str, units: dict[str, float]) -> Array:
    values, unit = table.columns[name], table.units[name]
    if unit not in units:
        raise InputError(f"{path}: column {name} is in '{unit}'; use one of {', '.join(filter(None, units))}")
    if (missing := ~np.isfinite(values)).any():
        raise InputError(f"{path}, line {table.lines[int(missing.argmax())]}: {name} needs a number")
    return values * units[unit]
