"""What the drone believes and has left: the error of its attitude estimate, and its battery."""

import cmath
import math
from collections import deque

from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.backend import Triple

BANDWIDTH = 3.0  # rad/s of the onboard filter's correction; an estimate
HOVER_SAG = 0.5  # V
FULL, EMPTY = 4.2, 3.6  # V at rest


class AttitudeError:
    """The error of an inertial filter that trusts every forwarded position, as the firmware's does.

    It explains a position that it did not expect by a tilt. Horizontal vectors are complex numbers.
    """

    def __init__(self) -> None:
        self.heading = 0.0  # rad by which the onboard yaw reads high
        self._position = self._velocity = self._lean = 0j
        self._corrected = -math.inf
        self._recent: deque[complex] = deque(maxlen=30)

    def reset(self, heading: float) -> None:
        self.heading = heading
        self._position = self._velocity = self._lean = 0j

    def remember(self, position: Triple) -> None:
        """A true position that motion capture has just shown. Forwarding it, however late, is harmless."""
        self._recent.append(complex(position[0], position[1]))

    def predict(self, acceleration: complex, dt: float) -> None:
        self._velocity += (GRAVITY * self._lean + (cmath.exp(1j * self.heading) - 1) * acceleration) * dt
        self._position += self._velocity * dt
        if abs(self._position) > 100 or abs(self._velocity) > 10:  # the firmware resets itself here
            self._position = self._velocity = 0j

    def correct(self, now: float, position: Triple) -> None:
        if not all(map(math.isfinite, position)):
            self._lean = 1.5 + 0j  # stands for NaN, which the physics could not carry
            return
        told = complex(position[0], position[1])
        surprise = min((told - seen for seen in self._recent), key=abs, default=0j) - self._position
        dt, self._corrected = min(now - self._corrected, 0.03), now
        self._position += 3 * BANDWIDTH * dt * surprise
        self._velocity += 3 * BANDWIDTH**2 * dt * surprise
        self._lean += BANDWIDTH**3 / GRAVITY * dt * surprise

    def roll_pitch(self, yaw: float) -> tuple[float, float]:
        """By how much the onboard roll and pitch read high, at the true heading `yaw`."""
        lean = self._lean * cmath.exp(-1j * (yaw + self.heading))
        return -lean.imag, lean.real


class Battery:
    def __init__(self, resting: float, endurance: float, low: float) -> None:
        self.resting = self.voltage = resting
        self._drain = (FULL - EMPTY) / endurance
        self._low = low
        self._low_for = 0.0

    def draw(self, load: float, dt: float) -> None:
        """`load` is thrust over weight."""
        self.resting -= self._drain * load * dt
        self.voltage = self.resting - HOVER_SAG * load
        self._low_for = self._low_for + dt if self.voltage < self._low else 0.0

    @property
    def state(self) -> int:
        """The log variable pm.state."""
        return 3 if self._low_for > 5 else 0
