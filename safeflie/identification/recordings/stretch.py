"""A stretch of flight, as identification takes it."""

from dataclasses import dataclass, replace

import numpy as np

from safeflie.core.arrays import Array, Flags, Integers
from safeflie.core.drone.model import Markers
from safeflie.core.geometry.quaternions import from_angles, product
from safeflie.core.geometry.rotations import rotate

SETTLING_TIME = 1.0  # s at the start of a stretch that only serve to find its state
SIDEWAYS, VERTICAL = 0, 2  # x stands for y too: they are the same drone at another heading
COLUMNS = {SIDEWAYS: slice(0, 2), VERTICAL: slice(2, 3)}
GAP = 0.07  # s between two poses, across which the path is no longer known


@dataclass(frozen=True)
class Stretch:
    """In the air throughout, one row a step of the loop."""

    positions: Array  # (steps, 3) m, as measured; NaN where no new pose came, but never at the start
    accelerations: Array  # (steps, 3) m/s², commanded after each position, net of any steady bias
    ages: Array  # (steps,) s from each pose's arrival to its step
    orientations: Array  # (steps, 4), of the newest pose; all NaN if they were not measured
    start: float = 0.0  # s, for pictures
    gyro: Array | None = None  # (steps, 2) rad/s about the drone's own x and y, where it reported them

    def __len__(self) -> int:
        return len(self.ages)

    @property
    def oriented(self) -> bool:
        return bool(np.isfinite(self.orientations[0, 0]))

    def cut(self, first: int, last: int, dt: float) -> "Stretch":
        """The steps from `first` up to `last`, less any at the start that have no pose."""
        first += int(np.isfinite(self.positions[first:last, 0]).argmax())
        parts = self.positions, self.accelerations, self.ages, self.orientations
        positions, accelerations, ages, orientations = (part[first:last] for part in parts)
        return Stretch(positions, accelerations, ages, orientations, self.start + first * dt)

    def without(self, markers: Markers) -> "Stretch":
        """The drone's own centre and attitude, as a flight takes them from the rigid body's."""
        if not self.oriented:
            return self
        x, y, z, w = from_angles(*(markers.rotation or (0, 0, 0)))
        attitudes = product(tuple(self.orientations.T), (-x, -y, -z, w))
        arms = np.transpose(rotate(*attitudes, *markers.offset))
        return replace(self, positions=self.positions - arms, orientations=np.column_stack(attitudes))

    def arrivals(self, dt: float) -> tuple[Array, Integers]:
        """When each new pose arrived, and its row."""
        times = np.arange(len(self)) * dt - self.ages
        seen = np.flatnonzero(np.isfinite(self.positions[:, 0]))
        seen = seen[np.diff(times[seen], prepend=-np.inf) > 1e-6]
        return times[seen], seen

    def blind(self, dt: float) -> Flags:
        """Whether each step lies in a gap between poses."""
        times, _ = self.arrivals(dt)
        steps = np.arange(len(self)) * dt
        spans = np.diff(times, append=steps[-1])
        blind: Flags = spans[np.searchsorted(times, steps + 1e-9).clip(1) - 1] > max(GAP, 2.5 * dt)
        return blind

    def path(self, dt: float) -> Array:
        """(steps, 3): the position at each step's own time."""
        return self._on_time(self.positions, dt)

    def frames(self, dt: float) -> Array:
        """(steps, 3, 3): the rotation from body to world at each step's own time."""
        columns = [np.transpose(rotate(*self.orientations.T, *axis)) for axis in np.eye(3)]
        return np.stack([self._on_time(column, dt) for column in columns], axis=2)

    def _on_time(self, values: Array, dt: float) -> Array:
        times, rows = self.arrivals(dt)
        values = values[rows]
        later = values[-1] + (values[-1] - values[-3]) / (times[-1] - times[-3])
        times, steps = np.append(times, times[-1] + 1), np.arange(len(self)) * dt
        return np.column_stack([np.interp(steps, times, each) for each in np.vstack([values, later]).T])
