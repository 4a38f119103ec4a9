"""From a motion capture frame to the drone's pose: axes, units, mounting and time."""

import math
import statistics
from collections import deque
from itertools import pairwise

from safeflie.core.config.hardware import MocapConfig
from safeflie.core.drone.backend import Quaternion, Triple
from safeflie.core.geometry.rotations import rotate


def _product(a: Quaternion, b: Quaternion) -> Quaternion:
    return (
        a[3] * b[0] + a[0] * b[3] + a[1] * b[2] - a[2] * b[1],
        a[3] * b[1] - a[0] * b[2] + a[1] * b[3] + a[2] * b[0],
        a[3] * b[2] + a[0] * b[1] - a[1] * b[0] + a[2] * b[3],
        a[3] * b[3] - a[0] * b[0] - a[1] * b[1] - a[2] * b[2],
    )


class Mounting:
    def __init__(self, settings: MocapConfig) -> None:
        self._settings = settings
        roll, pitch, yaw = (-angle / 2 for angle in settings.rotation)
        self._undo = _product(
            _product((math.sin(roll), 0, 0, math.cos(roll)), (0, math.sin(pitch), 0, math.cos(pitch))),
            (0, 0, math.sin(yaw), math.cos(yaw)),
        )

    def drone_pose(self, position: Triple, orientation: Quaternion) -> tuple[Triple, Quaternion] | None:
        """The drone's centre and attitude, z up. None for a pose that cannot be one."""
        x, y, z = (self._settings.scale * value for value in position)
        norm = math.hypot(*orientation)
        if not (math.isfinite(x + y + z) and 0.9 < norm < 1.1):
            return None
        qx, qy, qz, qw = (part / norm for part in orientation)
        if self._settings.up == "y":
            y, z, qy, qz = -z, y, -qz, qy
        attitude = _product((qx, qy, qz, qw), self._undo)
        dx, dy, dz = rotate(*attitude, *self._settings.offset)
        return (x - dx, y - dy, z - dz), attitude


class FrameClock:
    """Takes this computer's scheduling delays out of the frames' times of arrival.

    The library gives no timestamps, and at 1 m/s a millisecond's error reads as a millimetre's. Cameras
    are regular and delays only add, so the earliest arrivals mark the true grid. A stream that keeps to
    no grid keeps its times of arrival.
    """

    WINDOW = 50  # frames
    CREEP = 0.005  # of a period a frame: how fast the grid may drift later
    EARLY = 0.15  # of a period, by which a frame may precede its place on the grid

    def __init__(self) -> None:
        self._period = math.nan
        self._arrivals: deque[float] = deque(maxlen=self.WINDOW)
        self._grid = 0.0
        self._on_grid = 0

    def stamp(self, arrival: float) -> float:
        self._arrivals.append(arrival)
        if self._period > 0:
            steps = math.floor((arrival - self._grid) / self._period + self.EARLY)
            expected = self._grid + steps * self._period
            self._on_grid += steps > 0 and arrival - expected < self.EARLY * self._period
            self._grid = min(arrival, expected + self.CREEP * self._period) if 0 < steps < 20 else arrival
        else:
            self._grid = arrival
        if len(self._arrivals) == self.WINDOW:
            self._review()
        return self._grid

    def _review(self) -> None:
        if self._on_grid < self.WINDOW / 2:
            gaps = [later - earlier for earlier, later in pairwise(self._arrivals)]
            typical = statistics.median(gaps)
            regular = [gap for gap in gaps if abs(gap - typical) < 0.05 * typical]
            self._period = statistics.fmean(regular) if len(regular) > self.WINDOW / 2 else math.nan
        self._arrivals.clear()
        self._on_grid = 0
