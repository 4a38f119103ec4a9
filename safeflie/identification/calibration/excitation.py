"""The manoeuvres of a calibration. Each gives the acceleration that it wants; the filter has the last word."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array

SWEEP_RANGE = 2.5, 7.5  # Hz; the attitude loop resonates at 3.5 to 7
SHAKING_RANGE = 0.8, 7.5  # Hz
SHORTEST_HOLD, LONGEST_HOLD = 0.05, 1.0  # s between random switches
BRAKING_DELAY = 0.2  # s
BOB_RATE = 3.5  # rad/s at which the thrust swings during a sweep
STIFFNESS, DAMPING = 3.5, 2.6  # 1/s² and 1/s, the gains that keep the drone in place
CALM_TIME = 1.0  # s for the errors of the manoeuvre before to fade
# Each wall from the one opposite, and then corners, where thrust and tilt are both at their limits.
RAMS = (
    (1, 0, 0),
    (-1, 0, 0),
    (0, 1, 0),
    (0, -1, 0),
    (0, 0, 1),
    (0, 0, -1),
    (1, 1, 1),
    (-1, -1, -1),
    (1, -1, 1),
    (-1, 1, -1),
)


class Moment(NamedTuple):
    """What a manoeuvre goes by. Each array has a value for each axis."""

    time: float  # s into it
    share: float  # of it that is over
    offset: Array  # m from the arena's centre
    velocity: Array
    limits: Array  # m/s²
    slews: Array  # m/s³
    reach: Array  # m from the centre


Manoeuvre = Callable[[Moment], Array]


def hold(now: Moment) -> Array:
    wanted: Array = -STIFFNESS * now.offset - DAMPING * now.velocity
    return wanted


class Dashes:
    """To and fro at full acceleration along the marked axes, turning back where the drone could just stop."""

    def __init__(self, axes: tuple[int, int, int]) -> None:
        self._axes, self._signs = np.array(axes, bool), np.ones(3)

    def __call__(self, now: Moment) -> Array:
        stop = now.offset + now.velocity * (
            BRAKING_DELAY + abs(now.velocity) / (2.5 * now.limits) + now.limits / now.slews
        )
        self._signs = np.where(abs(stop) > now.reach, -np.sign(stop), self._signs)
        return np.where(self._axes, self._signs * now.limits, hold(now))


class Switching:
    """Full acceleration either way on every axis, reversed at random times."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._signs, self._switches = rng, np.ones(3), np.zeros(3)

    def __call__(self, now: Moment) -> Array:
        due = now.time >= self._switches
        self._signs[due] *= -1
        self._switches[due] = (
            now.time + SHORTEST_HOLD * (LONGEST_HOLD / SHORTEST_HOLD) ** self._rng.random(3)[due]
        )
        stop = now.offset + now.velocity * (2 * BRAKING_DELAY + abs(now.velocity) / (2 * now.limits))
        self._signs = np.where(abs(stop) > now.reach, -np.sign(stop), self._signs)
        wanted: Array = self._signs * now.limits
        return wanted


def _phase(now: Moment, frequencies: tuple[float, float]) -> float:
    """Of a wave whose frequency rises steadily over the manoeuvre, rad."""
    return 2 * math.pi * now.time * (frequencies[0] + (frequencies[1] - frequencies[0]) * now.share / 2)


def sweep(now: Moment) -> Array:
    """Shake sideways at a rising frequency, and swing the thrust, since motors saturate first when it is high.

    The drone then sinks, so this is flown high up.
    """
    size = min(0.8 * now.limits[2] / BOB_RATE**2, now.reach[2])
    wanted = hold(now)
    wanted[2] += STIFFNESS * min(now.reach[2] - size, 0.3)
    if now.time > CALM_TIME:
        sine, cosine = math.sin(BOB_RATE * now.time), math.cos(BOB_RATE * now.time)
        wanted[2] += size * ((STIFFNESS - BOB_RATE**2) * sine + DAMPING * BOB_RATE * cosine)
        # The triangle wave that the slew limit just allows.
        height = now.slews[:2] / (4 * np.interp(now.share, (0, 1), SWEEP_RANGE))
        wanted[:2] += np.sign(math.sin(_phase(now, SWEEP_RANGE))) * height
    return wanted


def level_sweep(now: Moment) -> Array:
    """With steady thrust, for a drone whose resonance has no notch yet."""
    return sweep(now._replace(limits=now.limits * [1, 1, 0]))


def ram(now: Moment) -> Array:
    wanted: Array = now.limits * RAMS[min(int(now.share * len(RAMS)), len(RAMS) - 1)]
    return wanted


def shake(now: Moment) -> Array:
    """Square waves at a rising frequency, leaning on one corner and then on the opposite one."""
    phase, lean = _phase(now, SHAKING_RANGE), 0.4 if now.share < 0.5 else -0.4
    wanted: Array = now.limits * (lean + np.sign(np.sin([phase, phase, phase * 0.83 + 2])))
    return wanted
