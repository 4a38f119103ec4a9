"""The references that the baseline flies around the task: climb, transit, hold, descent and touchdown."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.model import POSITION, VELOCITY
from safeflie.tasks.references import Line, Ramped, Reference, Sinusoid, Stops

SPEED = 0.6  # m/s
TOUCHDOWN_SPEED = 0.15  # m/s
AUTHORITY_SHARE = 0.3  # of the weakest acceleration limit, which the tube always leaves free
_BLOCK = 64  # steps sampled at a time


class Leg:
    """A reference, sampled a block at a time at the loop's steps."""

    def __init__(self, reference: Reference, duration: float, dt: float, window: int) -> None:
        self.reference, self.duration = reference, duration
        self.step = 0
        self._dt, self._window = dt, window
        self._first = 0
        self._samples: Array = np.empty((0, 3, 3))

    @property
    def time(self) -> float:
        return self.step * self._dt

    @property
    def over(self) -> bool:
        return self.time >= self.duration - 1e-9

    def samples(self) -> Array:
        """The reference from this step on: at least `window` rows."""
        if self.step - self._first + self._window > len(self._samples):
            self._first = self.step
            self._samples = self.reference.sample((self.step + np.arange(_BLOCK + self._window)) * self._dt)
        return self._samples[self.step - self._first :]


def inside(point: Array, bounds: Array, margins: Array) -> Array:
    """The nearest point at which the filter lets the drone rest."""
    room = np.minimum(margins + 0.02, (bounds[:, 1] - bounds[:, 0]) / 2)
    return np.clip(point, bounds[:, 0] + room, bounds[:, 1] - room)


def stopping_point(state: Array, accelerations: Array) -> Array:
    velocity = state[:, VELOCITY]
    point: Array = state[:, POSITION] + velocity * (0.2 + np.abs(velocity) / accelerations)
    return point


def move(start: Array, end: Array, accelerations: Array, speed_limit: float) -> tuple[Reference, float]:
    stops = Stops.through([start, end], min(SPEED, speed_limit / 2), AUTHORITY_SHARE * accelerations.min())
    return stops, float(stops.times[-1])


def hover(point: Array) -> tuple[Reference, float]:
    return Sinusoid(point), np.inf


def sink(start: Array, speed: float = TOUCHDOWN_SPEED, ramp: float = 0.3) -> tuple[Reference, float]:
    """Down without end: contact is detected, not timed."""
    return Ramped(Line(start, (0, 0, -speed)), start, ramp), np.inf
