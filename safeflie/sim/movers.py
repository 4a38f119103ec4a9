"""Obstacles on paths in the simulator. They are solid, and the drone's cameras see them, as late and as noisily."""

import math
from collections import deque
from collections.abc import Callable, Mapping

import numpy as np

from safeflie.core.arrays import Records
from safeflie.core.config import Config
from safeflie.core.drone.backend import NO_BODIES, Pose, pose_at
from safeflie.core.followed import Followed
from safeflie.core.geometry.rotations import wrap, yaw_of
from safeflie.sim.drone import SUBSTEP

MEMORY = 16  # placings, which outlast any delay of the cameras


class Movers:
    """`move` puts solids into the world of the one drone in `drones`."""

    def __init__(self, config: Config, drones: Records, move: Callable[[Records], None]) -> None:
        self.poses: Mapping[str, Pose] = NO_BODIES  # the true ones
        self._followed, self._drone, self._move = Followed(config), drones[0], move
        self._past: deque[Mapping[str, Pose]] = deque(maxlen=MEMORY)
        self._seen, self._frame = NO_BODIES, math.nan
        self._rng = np.random.default_rng([config.seed, 3])

    def place(self, poses: Mapping[str, Pose]) -> None:
        self.poses = poses
        self._past.append(poses)
        self._move(self._followed.solids(poses))

    def seen(self, frame: float) -> Mapping[str, Pose]:
        """In the frame that arrived at that time."""
        if self._past and frame != self._frame and not math.isnan(frame):
            taken = frame - self._drone["mocap_delay"] * SUBSTEP
            self._seen, self._frame = {key: self._sighting(key, taken, frame) for key in self.poses}, frame
        return self._seen

    def _sighting(self, key: str, taken: float, frame: float) -> Pose:
        after = before = self.poses[key]
        for placing in reversed(self._past):
            after, before = before, placing[key]
            if before.time <= taken:
                break
        share = min(max((taken - before.time) / (after.time - before.time or 1.0), 0.0), 1.0)
        *errors, turn = self._rng.standard_normal(4).tolist()
        noise, yaw = float(self._drone["mocap_noise"]), yaw_of(*before.orientation)
        x, y, z = (
            a + share * (b - a) + noise * error
            for a, b, error in zip(before.position, after.position, errors, strict=True)
        )
        yaw += share * wrap(yaw_of(*after.orientation) - yaw) + turn * self._drone["orientation_noise"]
        return pose_at(frame, (x, y, z), yaw)
