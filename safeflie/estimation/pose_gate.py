"""Screens each pose before the estimator, whose own gate looks at position only."""

import math

from safeflie.core.drone.backend import NO_POSE, Pose
from safeflie.core.geometry.rotations import tilt_of, wrap, yaw_of

MAX_AGE = 0.1  # s
HEADING_JUMP = 0.35  # rad
HEADING_DRIFT = 3.0  # rad/s by which that widens while no pose is accepted
TILT_JUMP = 0.05  # rad between two poses, beyond what TUMBLE_RATE gives
LEANING = 0.6  # rad
TUMBLE_TILT = 1.3  # rad
TUMBLE_RATE = 8.0  # rad/s


class PoseScreen:
    """`noisy` says that no two honest poses are equal, so that equal ones mark a frozen stream."""

    def __init__(self, noisy: bool) -> None:
        self.yaw = 0.0  # of the last accepted pose
        self.objection = "motion capture is silent"  # to the last pose
        self.tumbling = False
        self._noisy = noisy
        self._last = NO_POSE
        self._last_tilt = 0.0
        self.believed = False  # the newest pose was accepted
        self._spinning = 0

    @property
    def newest(self) -> float:
        """When the newest pose arrived."""
        return self._last.time

    def admits(self, time: float, pose: Pose, aloft: bool, blind: float) -> bool:
        """`blind` is the time since a pose was last accepted."""
        last, self.tumbling = self._last, False
        if pose.time == last.time or not time - pose.time < MAX_AGE:
            self.objection = "motion capture is silent, or does not see the drone"
            return False
        if not math.isfinite(sum(pose.position) + sum(pose.orientation)):
            self.objection, self.believed = "the pose is NaN", False
            return False
        tilt = tilt_of(*pose.orientation)
        leap = tilt - self._last_tilt > TILT_JUMP + TUMBLE_RATE * (pose.time - last.time)  # a swapped marker
        self.tumbling = self._is_tumbling(pose, tilt, leap)
        self._last, self._last_tilt, self.believed = pose, tilt, False
        if not aloft:
            return True
        if self._noisy and pose[1:] == last[1:]:
            self.objection = "the same pose is repeated"
        elif tilt > TUMBLE_TILT or leap:
            self.objection = "the orientation flipped"
        elif abs(wrap(yaw_of(*pose.orientation) - self.yaw)) > HEADING_JUMP + HEADING_DRIFT * blind:
            self.objection = "the heading flipped"
        else:
            self.objection = "the position jumped"  # if the estimator does not take it
            return True
        return False

    def accept(self, pose: Pose) -> None:
        self.yaw, self.believed = yaw_of(*pose.orientation), True

    def _is_tumbling(self, pose: Pose, tilt: float, leap: bool) -> bool:
        """Mistaken markers flip a body at once and leave it so. A real tumble leans first, or keeps spinning."""
        if not (tilt > LEANING and self._last_tilt > LEANING):
            self._spinning = 0
            return False
        overlap = abs(sum(a * b for a, b in zip(pose.orientation, self._last.orientation, strict=True)))
        fast = 2 * math.acos(min(overlap, 1.0)) > TUMBLE_RATE * (pose.time - self._last.time)
        self._spinning = self._spinning + 1 if fast else 0
        return tilt > TUMBLE_TILT and ((self.believed and not leap) or self._spinning >= 2)
