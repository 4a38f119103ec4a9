"""Measure a box by carrying the drone to two opposite corners. No Qt."""

import math

from safeflie.core.drone.backend import Pose, Triple

STILL, DWELL = 0.03, 1.5  # m and s: a hand that keeps this still for this long marks a corner
APART = 0.3  # m from where the drone was, before it can mark the next
STANDING = 0.02  # m from the floor to the centre of a drone that stands on it


class Corners:
    """The operator is across the room, so holding still takes the place of a click."""

    def __init__(self, on_floor: bool) -> None:
        self.points: list[Triple] = []
        self._on_floor = on_floor
        self._left: Triple | None = None  # where the drone last was at rest
        self._resting: Pose | None = None

    @property
    def done(self) -> bool:
        return len(self.points) == 2

    @property
    def instruction(self) -> str:
        if self.points:
            return "Got it. Now hold it still in the opposite top corner."
        return (
            "Carry the drone to a corner, and stand it on the floor."
            if self._on_floor
            else "Carry the drone to a low corner, and hold it still."
        )

    def follow(self, pose: Pose) -> bool:
        """Whether this pose has marked a corner."""
        if self.done or not math.isfinite(sum(pose.position)):
            return False
        self._left = self._left or pose.position
        if self._resting is None or math.dist(self._resting.position, pose.position) > STILL:
            self._resting = pose
        if pose.time - self._resting.time < DWELL or math.dist(self._left, pose.position) < APART:
            return False
        self.points.append(pose.position)
        self._left = pose.position
        return True

    def box(self) -> tuple[list[float], list[float]]:
        """Its low and its high corner, to the centimetre."""
        low, high = ([pick(axis) for axis in zip(*self.points, strict=True)] for pick in (min, max))
        low[2] -= STANDING * self._on_floor
        return [round(value, 2) + 0.0 for value in low], [round(value, 2) + 0.0 for value in high]
