"""The references that the baseline flies around the task: climb, transit, hold, descent and touchdown."""

from dataclasses import dataclass

import numpy as np

from safeflie.core.arrays import Array
from safeflie.filters.protocol import DroneFilter
from safeflie.tasks.headings import Heading
from safeflie.tasks.references import Line, Ramped, Reference, Sinusoid, Stops

SPEED = 0.6  # m/s
TOUCHDOWN_SPEED = 0.2  # m/s
AUTHORITY_SHARE = 0.3  # of the weakest acceleration limit, which the tube always leaves free
BLIND_HASTE = 2.5  # of both, for a drone that drifts further with every second that it is not seen
_BLOCK = 64  # steps sampled at a time


class Leg:
    """A reference, sampled a block at a time at the loop's steps."""

    def __init__(
        self, reference: Reference, duration: float, heading: Heading, dt: float, window: int
    ) -> None:
        self.reference, self.duration, self.heading = reference, duration, heading
        self._dt, self._window = dt, window
        self._first = 0
        self._samples: Array = np.empty((0, 3, 3))
        self._headings: Array = np.empty((0, 2))

    def samples(self, step: int) -> Array:
        """The reference from this step on: at least `window` rows."""
        if step - self._first + self._window > len(self._samples):
            self._first, times = step, (step + np.arange(_BLOCK + self._window)) * self._dt
            self._samples, self._headings = self.reference.sample(times), self.heading.sample(times)
        return self._samples[step - self._first :]

    def headings(self, step: int) -> Array:
        """The yaw and its rate at the same steps."""
        self.samples(step)
        return self._headings[step - self._first :]


def stopping_point(position: Array, velocity: Array, accelerations: Array) -> Array:
    point: Array = position + velocity * (0.2 + np.abs(velocity) / accelerations)
    return point


def move(corners: Array, safety: DroneFilter, haste: float = 1.0) -> tuple[Stops, float]:
    speed = haste * min(SPEED, safety.speed_limits.min() / 2)
    stops = Stops.through(corners, speed, haste * AUTHORITY_SHARE * safety.inputs.extent.min())
    return stops, float(stops.times[-1])


def hover(point: Array) -> tuple[Reference, float]:
    return Sinusoid(point), np.inf


def sink(start: Array, speed: float = TOUCHDOWN_SPEED, ramp: float = 0.3) -> tuple[Reference, float]:
    """Down without end: contact is detected, not timed."""
    return Ramped(Line(start, (0, 0, -speed)), start, ramp), np.inf


def sink_after(
    corners: Array, bottom: float, speed: float, ramp: float, safety: DroneFilter
) -> tuple[Reference, float]:
    """Along `corners`, and from the last straight down to `bottom`."""
    down, duration = sink(corners[-1], speed, ramp)[0], (corners[-1, 2] - bottom) / speed
    if len(corners) == 1:
        return down, duration
    across, time = move(corners, safety, BLIND_HASTE)
    begins = max(time - ramp, 0.0)
    return _Then(across, begins, down), begins + duration


@dataclass(frozen=True)
class _Then:
    first: Reference
    time: float
    second: Reference

    def sample(self, times: Array) -> Array:
        """The first sideways, and the second up and down."""
        samples = self.first.sample(times)
        samples[:, :, 2] = self.second.sample(np.maximum(times - self.time, 0))[:, :, 2]
        return samples
