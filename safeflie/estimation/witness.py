"""Whether an orientation from the cameras is the drone's.

A drone cannot turn without its gyro or its model knowing. A turn that neither vouches for is the rigid body's: a
marker is hidden or mistaken. It is taken out of the orientations that follow, and they are doubted until it is undone.
"""

import math

from safeflie.core.drone.backend import Quaternion, Triple
from safeflie.core.geometry.quaternions import LEVEL, angle_between, from_vector, inverse, product
from safeflie.core.geometry.rotations import rotate, yaw_of

LEAST_JUMP, JUMP_SCATTERS = math.radians(1.5), 3.0  # a jump is at least so large, and so many mean misses
TURN_SHARE, DRIFT = 0.5, 0.3  # of a turn, and rad/s, by which a witness may be wrong
SCATTER_TIME = 1.0  # s
GRAVE = math.radians(8)  # an error that no hidden marker explains
HIDDEN_TIME, WRONG_TIME = 0.6, 1.0  # s after which a lesser error is lived with, and a grave one is for good


class Witness:
    """`noisy` says that no two honest orientations are equal. Call `rest`, or `turn` and then `judge`."""

    def __init__(self, noisy: bool, dt: float) -> None:
        self._noisy, self._dt = noisy, dt
        self._shown: Quaternion = LEVEL
        self._scatter = LEAST_JUMP
        self.rest(LEVEL, LEVEL, math.nan)

    def rest(self, shown: Quaternion, attitude: Quaternion, time: float) -> None:
        """On the ground. `attitude` is what `shown` makes of the drone's own axes."""
        self.trusted, self.objection = True, ""  # why its orientations are wrong for good, if they are
        self.varies = False  # a single marker's orientation never does
        self._shown, self._attitude, self._error, self._time = shown, attitude, LEVEL, time
        self._doubted = 0.0  # s
        self._gyro = self._modelled = 0.0, 0.0, 0.0  # rad since the last pose, about body and world axes
        self._turned = 0.0  # s that those cover

    def turn(self, gyro: Triple, modelled: Triple) -> None:
        """Once a tick, with both witnesses' rates. A gyro that is not heard is NaN."""
        dt, (a, b, c), (x, y, z) = self._dt, self._gyro, self._modelled
        self._gyro = a + dt * gyro[0], b + dt * gyro[1], c + dt * gyro[2]
        self._modelled = x + dt * modelled[0], y + dt * modelled[1], z + dt * modelled[2]
        self._turned += dt

    def judge(self, shown: Quaternion, attitude: Quaternion, time: float, lean: complex) -> Quaternion | None:
        """The drone's attitude, or None if the pose tells nothing of it. `lean` is the model's."""
        interval, frozen = time - self._time, self._noisy and shown == self._shown
        if frozen or not math.isfinite(sum(shown)):
            self._doubt(interval if self.varies else 0.0, "the orientation no longer changes")
            self._time = time
            return None
        self.varies, seen = True, attitude if self.trusted else product(attitude, inverse(self._error))
        noise = max(LEAST_JUMP, JUMP_SCATTERS * self._scatter)
        miss, best = self._foreseen(seen, interval, noise)
        self._scatter += self._dt / SCATTER_TIME * (min(miss, noise) - self._scatter)
        unexplained = miss - noise - DRIFT * (interval - self._dt)
        if unexplained > 0 and unexplained > TURN_SHARE * angle_between(best, self._attitude):
            seen, self._error = best, product(inverse(best), attitude)

        error = 0.0 if self._error is LEVEL else angle_between(self._error, LEVEL)
        if error > noise and self._doubted > HIDDEN_TIME and error > GRAVE:  # a witness may have erred
            x, y, _ = rotate(*attitude, 0.0, 0.0, 1.0)
            error = max(2 * abs(complex(x, y) - lean), abs(yaw_of(*self._error)))
        if error <= (GRAVE if self._doubted > HIDDEN_TIME else noise) and not self.objection:
            seen, self._error, self._doubted, self.trusted = attitude, LEVEL, 0.0, True
        else:
            degrees = math.degrees(angle_between(self._error, LEVEL))
            self._doubt(interval, f"the orientation jumped by {degrees:.0f}°, and the drone did not turn")
        self._shown, self._attitude, self._time, self._turned = shown, seen, time, 0.0
        self._gyro = self._modelled = 0.0, 0.0, 0.0
        return seen

    def _foreseen(self, seen: Quaternion, interval: float, noise: float) -> tuple[float, Quaternion]:
        """The angle from `seen` to a witness's attitude, and that one: the gyro's, unless the model's is nearer."""
        (x, y, z), scale = self._gyro, interval / (self._turned or self._dt)
        felt = product(self._attitude, from_vector(scale * x, scale * y, scale * z))
        if (miss := angle_between(seen, felt) if math.isfinite(x + y + z) else math.inf) <= noise:
            return miss, felt
        modelled = product(from_vector(*self._modelled), self._attitude)
        return min((angle_between(seen, modelled), modelled), (miss, felt))

    def excuse(self) -> None:
        """The pose just judged was another body's."""
        self._doubted = 0.0

    def _doubt(self, seconds: float, why: str) -> None:
        self.trusted, self._doubted = False, self._doubted + min(seconds, 2 * self._dt)
        if self._doubted > WRONG_TIME and not self.objection:
            self.objection = why
