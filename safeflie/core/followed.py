"""The obstacles that a config follows: from the poses of their bodies to their traffic."""

import math
from collections.abc import Mapping

import numpy as np

from safeflie.core.arrays import Array, Records
from safeflie.core.config import Config
from safeflie.core.drone.backend import Pose
from safeflie.core.geometry.rotations import yaw_of
from safeflie.core.geometry.traffic import YAW, Traffic, X

_UNSEEN = (math.nan,) * 5


class Followed:
    def __init__(self, config: Config) -> None:
        followed = config.followed
        self._listed, self.keys = list(followed.values()), [each.key(n) for n, each in followed.items()]
        shapes = [each.shape(n) if each.speed else each.build(n) for n, each in followed.items()]
        self.traffic = Traffic(shapes, [not each.speed for each in self._listed], [n - 1 for n in followed])

    def rows(self, bodies: Mapping[str, Pose]) -> Array:
        """The time, position and yaw of each one's body. NaN for one that is missing."""
        poses = map(bodies.get, self.keys)
        rows = [(pose.time, *pose.position, yaw_of(*pose.orientation)) if pose else _UNSEEN for pose in poses]
        return np.array(rows, float).reshape(-1, len(_UNSEEN))

    def sightings(self, rows: Array) -> Array:
        """The same of the obstacles themselves, as `Traffic.update` takes them."""
        sightings = rows.tolist()
        for row, each in zip(sightings, self._listed, strict=True):
            row[X + 2], row[YAW] = each.height_and_yaw(row[X + 2], row[YAW])
        return np.array(sightings).reshape(rows.shape)

    def solids(self, bodies: Mapping[str, Pose]) -> Records:
        """Of those with a speed, when their bodies are there."""
        return self.traffic.space(0.0, self.sightings(self.rows(bodies))[:, X:]).solids
