"""Where a drone has gone sideways by its own gyro, for the second or two in which the cameras' frame is in doubt."""

import cmath

from safeflie.core.drone.airframes import GRAVITY

AGREEMENT = (
    0.7  # the cosine between two velocities, from which the cameras' is taken to be in the right frame
)
PULL = 8.0  # 1/s; any more, and a wrong frame could hold the reckoning to itself


class Reckoning:
    """Each figure is x + iy in the world that the commands are made for. The drone starts at rest."""

    def __init__(self, dt: float, lean: complex) -> None:
        self.position = self.velocity = 0j  # m and m/s
        self.lean = self._expected = lean  # of the thrust axis
        self._dt = dt

    def step(
        self, gyro: tuple[float, float], yaw: float, expected: complex, seen: complex, standing: bool
    ) -> None:
        """`expected` is the lean that it should have, which stands in for a `gyro` of NaN.

        `seen` is the velocity by the cameras, or NaN. Its size holds in any frame, and shows what friction leaves.
        """
        dt, rate = self._dt, cmath.rect(1, yaw) * complex(gyro[1], -gyro[0])
        self.lean += dt * rate if cmath.isfinite(rate) else expected - self._expected
        self._expected = expected
        self.velocity += dt * GRAVITY * self.lean
        if standing and abs(self.velocity) > abs(seen):
            self.velocity *= abs(seen / self.velocity)
        elif (seen * self.velocity.conjugate()).real > AGREEMENT * abs(seen * self.velocity):
            self.velocity += dt * PULL * (seen - self.velocity)
        self.position += dt * self.velocity
