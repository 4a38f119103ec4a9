"""Things that the drone must not touch. Lengths are in metres, and yaw is in radians about the vertical."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array, Records
from safeflie.core.errors import InputError
from safeflie.core.geometry.solids import ENDLESS, SOLID


@dataclass(frozen=True, eq=False)
class Obstacle:
    name: str
    solids: Records  # of SOLID: its convex pieces
    opening: tuple[float, float] | None = None  # of a gate: width and height

    def __post_init__(self) -> None:
        solids = self.solids
        if not all(np.isfinite(solids[name]).all() for name in SOLID.names or ()):
            raise InputError(f"{self.name} needs finite numbers")
        if min(solids[size].min() for size in ("half", "disc", "ball")) < 0:
            raise InputError(f"{self.name} has a negative size")

    @property
    def centre(self) -> Array:
        centre: Array = self.solids["centre"].mean(axis=0)
        return centre

    @staticmethod
    def cylinder(
        centre: ArrayLike, radius: float, z: tuple[float, float] | None = None, name: str = "cylinder"
    ) -> "Obstacle":
        """Upright, between the heights `z`, or with no ends."""
        x, y = np.asarray(centre, float)[:2]
        if z is None:
            return Obstacle(name, _solid(centre=(x, y, 0), half=(0, 0, ENDLESS), ball=radius))
        return Obstacle(name, _solid(centre=(x, y, sum(z) / 2), half=(0, 0, (z[1] - z[0]) / 2), disc=radius))

    @staticmethod
    def sphere(centre: ArrayLike, radius: float, name: str = "sphere") -> "Obstacle":
        return Obstacle(name, _solid(centre=centre, ball=radius))

    @staticmethod
    def box(centre: ArrayLike, size: ArrayLike, yaw: float = 0.0, name: str = "box") -> "Obstacle":
        return Obstacle(name, _solid(yaw, centre=centre, half=np.asarray(size) / 2))

    @staticmethod
    def gate(
        centre: ArrayLike, size: tuple[float, float], bar: float, yaw: float = 0.0, name: str = "gate"
    ) -> "Obstacle":
        """Four square bars round an opening of `size`, width and height. At yaw 0 it is flown along x."""
        width, height = size
        aside = (width + bar) / 2 * np.array([-math.sin(yaw), math.cos(yaw), 0])
        above = (height + bar) / 2 * np.array([0, 0, 1])
        post, beam = (bar, bar, height + 2 * bar), (bar, width + 2 * bar, bar)
        bars = [
            Obstacle.box(np.asarray(centre) + sign * offset, extent, yaw, name).solids
            for offset, extent in ((aside, post), (above, beam))
            for sign in (-1, 1)
        ]
        return Obstacle(name, np.concatenate(bars, dtype=SOLID), (width, height))

    @staticmethod
    def wall(point: ArrayLike, normal: ArrayLike, name: str = "wall") -> "Obstacle":
        """All that lies behind a plane. `normal` points into free space."""
        length = np.linalg.norm(np.asarray(normal, float))
        if not length > 1e-9:
            raise InputError(f"{name} needs a normal that is not zero")
        return Obstacle(name, _solid(centre=point, normal=np.asarray(normal) / length, is_wall=True))


def _solid(yaw: float = 0.0, **fields: Any) -> Records:
    solid = np.zeros(1, SOLID)
    for name, value in {"cos": math.cos(yaw), "sin": math.sin(yaw), **fields}.items():
        solid[name] = value
    return solid
