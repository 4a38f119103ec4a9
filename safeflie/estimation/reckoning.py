"""How a drone moves by its own gyro and accelerometer, for the second or two in which the cameras are in doubt."""

import cmath
import math

from safeflie.core.drone.airframes import GRAVITY

AGREEMENT = (
    0.7  # the cosine between two velocities, from which the cameras' is taken to be in the right frame
)
PULL = 8.0  # 1/s; any more, and a wrong frame could hold the reckoning to itself
LEAN_TIME = 1.0  # s after which the command says more of the lean than a shaken gyro does
FELT = 1.02, 1.3  # of the reading at rest; less is noise, and more is a knock, which no take-off gives


class Reckoning:
    """Each figure is x + iy in the world that the commands are made for. The drone starts at rest."""

    def __init__(self, dt: float, lean: complex) -> None:
        self.position = self.velocity = 0j  # m and m/s
        self.lean = self._expected = lean  # of the thrust axis
        self.unseen = 0.0  # m/s by which it has risen faster than the cameras show
        self._dt, self._climb = dt, 0.0

    def feel(self, lift: float, climb: float) -> None:
        """`lift` is the accelerometer's, over its reading at rest, or NaN, and `climb` the cameras' vertical speed."""
        gained, self._climb = climb - self._climb, climb
        if math.isfinite(lift):
            upwards = min(lift, FELT[1]) * math.cos(abs(self.lean)) - FELT[0]
            self.unseen = max(self.unseen + GRAVITY * self._dt * upwards - gained, 0.0)

    def step(
        self, gyro: tuple[float, float], yaw: float, expected: complex, seen: complex, standing: bool
    ) -> None:
        """`expected` is the lean that it should have, which stands in for a `gyro` of NaN.

        `seen` is the velocity by the cameras, or NaN. Its size holds in any frame, and shows what friction leaves.
        """
        dt, rate = self._dt, cmath.rect(1, yaw) * complex(gyro[1], -gyro[0])
        self.lean += dt * rate if cmath.isfinite(rate) else expected - self._expected
        self.lean += dt / LEAN_TIME * (expected - self.lean)
        self._expected = expected
        self.velocity += dt * GRAVITY * self.lean
        if standing and abs(self.velocity) > abs(seen):
            self.velocity *= abs(seen / self.velocity)
        elif (seen * self.velocity.conjugate()).real > AGREEMENT * abs(seen * self.velocity):
            self.velocity += dt * PULL * (seen - self.velocity)
        self.position += dt * self.velocity
