"""How the rigid body sits on the drone, and taking that out of each pose.

A calibration measures it. But a body is quickly defined anew, so its tilt is held against the accelerometer while
the drone rests, and its heading against the way that the drone leans in flight.
"""

import math
from typing import NamedTuple

import numpy as np

from safeflie.core.drone.backend import Quaternion, Triple
from safeflie.core.drone.model import Markers
from safeflie.core.geometry.quaternions import from_angles, from_vector, inverse, product
from safeflie.core.geometry.rotations import rotate

UP = 0.0, 0.0, 1.0
REST_TIME = 0.5  # s over which a resting drone's directions are averaged
REDEFINED = math.radians(2)  # an accelerometer is not off by more
HEADING_DOUBT = math.radians(3)  # the standard deviation before any flight
WOBBLE = 2e-4  # rad² s, the spectral density of a lean that no command asked for
TREND_TIME = 1.0  # s; slower changes of lean are trim


class Askew(NamedTuple):
    """The rigid body's heading, as it seemed in the probe."""

    angle: float  # rad


class Mount:
    def __init__(self, markers: Markers, dt: float) -> None:
        self._offset, self._dt = markers.offset, dt
        self._measured = markers.rotation is not None
        self._given: Quaternion = tuple(np.array(from_angles(*(markers.rotation or (0, 0, 0)))).tolist())
        self.rotation = self._given
        self.turned = 0.0  # rad that this flight has added to its heading
        self._ups, self._rested = np.zeros((2, 3)), 0  # as the cameras and the accelerometer have them
        self._variance, self._trend = HEADING_DOUBT**2, 0j
        self._modelled_trend = 0j

    @property
    def resting(self) -> tuple[float, float]:
        """The roll and pitch at which the drone last stood."""
        x, y, z = self._ups[1].tolist()
        return math.atan2(y, z), math.atan2(-x, math.hypot(y, z))

    @property
    def gravity(self) -> float:
        """What the accelerometer then read, g."""
        return float(np.linalg.norm(self._ups[1])) or 1.0

    def rest(self, shown: Quaternion, felt: Triple) -> None:
        """Motors off. `felt` is the accelerometer's reading, NaN if there is none."""
        seen, given = rotate(*inverse(shown), *UP), self._given
        if not math.isfinite(sum(felt)):  # then the calibration is believed, or else the floor
            felt = rotate(*given, *seen) if self._measured else UP
        self._rested += 1
        self._ups += max(1 / self._rested, self._dt / REST_TIME) * (np.array([seen, felt]) - self._ups)
        (a, b, c), (x, y, z) = self._ups.tolist()
        a, b, c = rotate(*given, a, b, c)
        axis = b * z - c * y, c * x - a * z, a * y - b * x
        angle = math.atan2(length := math.hypot(*axis), a * x + b * y + c * z)
        scale = angle / length if angle > (REDEFINED if self._measured else 0) and length else 0.0
        tilted = product(from_vector(*(scale * part for part in axis)), given)
        self.rotation = product(from_vector(0, 0, self.turned), tilted)

    def leave(self) -> None:
        """The drone will next rest somewhere else."""
        self._rested = 0

    def suspect(self, askew: Askew) -> None:
        """The probe is too short to measure a heading. The further off it seemed, the more quickly it is learnt."""
        self._variance = max(self._variance, askew.angle**2)

    @property
    def surely_turned(self) -> float:
        """The least that the heading was off by, rad."""
        return abs(self.turned) - 2 * math.sqrt(self._variance)

    def learn_heading(self, lean: complex, modelled: complex) -> None:
        """From the thrust axis's x + iy, as seen and as commanded. A wrong heading turns the one from the other."""
        self._trend += self._dt / TREND_TIME * (lean - self._trend)
        self._modelled_trend += self._dt / TREND_TIME * (modelled - self._modelled_trend)
        lean, modelled, weight = lean - self._trend, modelled - self._modelled_trend, self._dt / WOBBLE
        self._variance /= 1 + self._variance * weight * abs(modelled) ** 2
        turn = self._variance * weight * (modelled * lean.conjugate()).imag
        self.turned += turn
        self.rotation = product(from_vector(0, 0, turn), self.rotation)

    def attitude(self, shown: Quaternion) -> Quaternion:
        return product(shown, inverse(self.rotation))

    def centre(self, position: Triple, attitude: Quaternion) -> Triple:
        x, y, z = rotate(*attitude, *self._offset)
        return position[0] - x, position[1] - y, position[2] - z
