"""Where the obstacles that move are: by a flight's ticks, or between flights by the cameras and the config. No Qt."""

import os
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from safeflie.app.analysis.movers import TAIL, Mover, held, movers_at, shapes_of
from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.config.named_files import file_and_name
from safeflie.core.config.obstacles import ObstacleConfig
from safeflie.core.drone.backend import Pose
from safeflie.core.errors import InputError
from safeflie.core.geometry.rotations import yaw_of
from safeflie.core.records.fields import BODY_FIELDS
from safeflie.tasks.obstacle_paths import way_of

PREVIEW = np.arange(0, 40, 0.1)  # s of a path that are drawn before a flight


def planned_way(obstacle: ObstacleConfig, number: int) -> tuple[Array, str]:
    """Its x, y, z and yaw over PREVIEW, as far as its path goes, and what is wrong with that."""
    file = file_and_name(obstacle.path)[0]
    written = os.path.isfile(file) and file.stat().st_mtime_ns
    return _planned_way(obstacle, number, written)


@lru_cache(maxsize=64)
def _planned_way(obstacle: ObstacleConfig, number: int, written: int) -> tuple[Array, str]:
    poses, problem = [], ""
    try:
        way = way_of(obstacle, number)
        for time in PREVIEW.tolist():
            position, yaw = way(time)
            poses.append((*position, yaw))
    except InputError as error:
        problem = str(error)
    return np.reshape(poses, (-1, 4)), problem


class Sightings:
    """It starts with each obstacle that no camera follows where its path does."""

    def __init__(self, config: Config) -> None:
        self.shapes = shapes_of(config)
        self.movers: list[Mover] = []
        self.ways = {
            number: planned_way(each, number)[0]
            for number, each in config.followed.items()
            if each.speed and not (each.body and config.on_hardware)
        }
        self._clocks: Array = np.zeros(0)
        self._bodies: Array = np.empty((0, len(self.shapes), len(BODY_FIELDS)))
        self._watched = False
        self._stand(0.0, {})

    def others(self, marks: Sequence[tuple[Array, str]]) -> list[tuple[Array, str]]:
        """Those of the named places that are not the body of one that moves."""
        own = {shape.listed.body for shape in self.shapes}
        return [mark for mark in marks if mark[1] not in own]

    def take(self, clock: float, row: Array) -> None:
        """`row` is (obstacles, BODY_FIELDS)."""
        kept = (clock - TAIL < self._clocks) & (self._clocks < clock)
        self._clocks = np.append(self._clocks[kept], clock)
        newest = held(np.concatenate([self._bodies[-1:], row[None]]))[-1:]
        self._bodies = np.concatenate([self._bodies[kept], newest])
        self.movers = list(movers_at(self.shapes, self._clocks, self._bodies))

    def look(self, clock: float, bodies: Mapping[str, Pose]) -> bool:
        """Between flights, at the `bodies` that are in view. Says whether any of them has ever been."""
        self._watched |= any(shape.listed.body in bodies for shape in self.shapes)
        if self._watched:
            self._stand(clock, bodies)
        return self._watched

    def _stand(self, clock: float, bodies: Mapping[str, Pose]) -> None:
        row = np.full(self._bodies.shape[1:], np.nan)
        for own, shape in zip(row, self.shapes, strict=True):
            if shape.listed.body and (pose := bodies.get(shape.listed.body)):
                own[:5] = clock, *pose.position, yaw_of(*pose.orientation)
            elif len(self.ways.get(shape.number, ())):
                own[:5] = clock, *self.ways[shape.number][0]
        self.take(clock, row)
        self.movers = [
            each for each in self.movers if each.shape.listed.speed
        ]  # preflight places the others anew
