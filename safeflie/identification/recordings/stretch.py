"""A stretch of flight, as identification takes it."""

from dataclasses import dataclass

import numpy as np

from safeflie.core.arrays import Array

SETTLING_TIME = 1.0  # s at the start of a stretch that only serve to find its state


@dataclass(frozen=True)
class Stretch:
    """In the air throughout, one row a step of the loop."""

    positions: Array  # (steps, 3) m, as measured; NaN where no new pose came, but never at the start
    accelerations: Array  # (steps, 3) m/s², commanded after each position, net of any steady bias
    ages: Array  # (steps,) s from each pose's arrival to its step
    start: float = 0.0  # s, for pictures

    def __len__(self) -> int:
        return len(self.ages)

    def cut(self, first: int, last: int, dt: float) -> "Stretch":
        """The steps from `first` up to `last`, less any at the start that have no pose."""
        first += int(np.isfinite(self.positions[first:last, 0]).argmax())
        rows = slice(first, last)
        return Stretch(
            self.positions[rows], self.accelerations[rows], self.ages[rows], self.start + first * dt
        )

    def poses(self, axis: int, dt: float) -> tuple[Array, Array]:
        """When each new pose arrived, and its position along one axis."""
        times = np.arange(len(self)) * dt - self.ages
        seen = np.flatnonzero(np.isfinite(self.positions[:, axis]))
        seen = seen[np.diff(times[seen], prepend=-np.inf) > 1e-6]
        return times[seen], self.positions[seen, axis]

    def on_time(self, axis: int, dt: float) -> Array:
        """The position along one axis at each step's own time."""
        times, positions = self.poses(axis, dt)
        later = positions[-1] + (positions[-1] - positions[-3]) / (times[-1] - times[-3])
        return np.interp(
            np.arange(len(self)) * dt, np.append(times, times[-1] + 1), np.append(positions, later)
        )
