"""Things that the drone must not touch. Lengths are in metres, and yaw is in radians about the vertical."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array, Records
from safeflie.core.errors import InputError
from safeflie.core.geometry.solids import ENDLESS, SOLID

MAX_SPEED = 10.0  # m/s


@dataclass(frozen=True, eq=False)
class Obstacle:
    name: str
    solids: Records  # of SOLID: its convex pieces
    opening: tuple[float, float] | None = None  # of a gate: width and height
    speed: float = 0.0  # m/s that none of its points exceeds
    velocity: tuple[float, ...] | None = None  # m/s, if it is known

    def moving(self, speed: float, velocity: ArrayLike | None = None) -> "Obstacle":
        """The same, at no more than `speed`. Without a `velocity`, that is estimated from where it has been."""
        if not 0 <= speed <= MAX_SPEED:
            raise InputError(f"the speed of {self.name} must be 0 to {MAX_SPEED:g} m/s, not {speed!r}")
        if velocity is not None and (np.shape(velocity) != (3,) or not np.isfinite(velocity).all()):
            raise InputError(f"the velocity of {self.name} must be three finite numbers")
        known = None if velocity is None else tuple(np.asarray(velocity, float).tolist())
        return replace(self, speed=float(speed), velocity=known)

    @property
    def form(self) -> tuple:
        """What stays the same as it moves."""
        return self.speed, *(self.solids[name].tobytes() for name in ("half", "disc", "ball", "normal"))

    @property
    def yaw(self) -> float:
        return math.atan2(self.solids["sin"][0], self.solids["cos"][0])

    @property
    def extent(self) -> float:
        """How far its corners are from the upright line through its centre. One that is round has none."""
        offsets, halves = (self.solids["centre"] - self.centre)[:, :2], self.solids["half"][:, :2]
        return float((np.hypot(*offsets.T) + np.hypot(*halves.T)).max())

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
            return Obstacle(name, _solid(name, centre=(x, y, 0), half=(0, 0, ENDLESS), ball=radius))
        return Obstacle(
            name, _solid(name, centre=(x, y, sum(z) / 2), half=(0, 0, (z[1] - z[0]) / 2), disc=radius)
        )

    @staticmethod
    def sphere(centre: ArrayLike, radius: float, name: str = "sphere") -> "Obstacle":
        return Obstacle(name, _solid(name, centre=centre, ball=radius))

    @staticmethod
    def box(centre: ArrayLike, size: ArrayLike, yaw: float = 0.0, name: str = "box") -> "Obstacle":
        return Obstacle(name, _solid(name, yaw, centre=centre, half=np.asarray(size) / 2))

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
        return Obstacle(name, _solid(name, centre=point, normal=np.asarray(normal) / length, is_wall=True))


def _solid(name: str, yaw: float = 0.0, **fields: Any) -> Records:
    solid = np.zeros(1, SOLID)
    for field, value in {"cos": math.cos(yaw), "sin": math.sin(yaw), **fields}.items():
        solid[field] = value
    if not np.isfinite(solid.view(float)).all():  # the flag and its padding read as a number too
        raise InputError(f"{name} needs finite numbers")
    if min(*solid["half"][0], solid["disc"][0], solid["ball"][0]) < 0:
        raise InputError(f"{name} has a negative size")
    return solid
