"""The obstacles that a flight follows, as a picture shows them: from the BODY_FIELDS of a log or of a live flight."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.config.obstacles import ObstacleConfig
from safeflie.core.errors import InputError
from safeflie.core.geometry.outline import outlines_of
from safeflie.core.geometry.region import Region
from safeflie.core.geometry.traffic import SLACK, YAW_SLACK

POSE_LATE = 0.1  # s after the last pose from which a position is only a guess
TAIL, VELOCITY_SPAN = 1.0, 0.2  # s of its past that are drawn behind it, and that give its velocity
_SEEN, _TRUE = slice(1, 5), slice(5, 9)  # of BODY_FIELDS: x, y, z and yaw
_FAR = 1e4  # m
_NO_WALLS = np.tile([-np.inf, np.inf], (3, 1))


class Piece(NamedTuple):
    """A convex part of an obstacle."""

    number: int  # the obstacle's, from 1
    kind: str
    edges: Array  # (count, 2, 3)


def room_of(config: Config) -> Array | None:
    """(3, 2), if it is known."""
    with suppress(InputError):
        return config.resolved_room().region.bounds
    return None


def fixed_in(config: Config) -> dict[int, ObstacleConfig]:
    """Those of `config.free_space(placed_only=True)`, by their numbers."""
    return {number: each for number, each in enumerate(config.obstacles, 1) if not (each.speed or each.body)}


def pieces_of(obstacle: ObstacleConfig, number: int, config: Config) -> list[Piece]:
    """Of one whose centre is numbers. What has no end is cut off at the room."""
    room = room_of(config)
    outlines = outlines_of(obstacle.build(number), config.arena.region.bounds if room is None else room)
    return [Piece(number, obstacle.type, outline.edges) for outline in outlines]


class Shape:
    """A followed obstacle about its body. A pose is that body's x, y, z and yaw."""

    def __init__(self, config: Config, number: int) -> None:
        self.number, self.listed = number, config.obstacles[number - 1]
        still = self.listed.at((0, 0, 0))
        self._pieces = pieces_of(still, number, config)
        self._space = Region(_NO_WALLS, (still.build(number),), config.resolved_radius)
        self._follows = np.array([1, 1, self.listed.type != "cylinder"])  # a cylinder keeps its own heights

    def pieces(self, pose: Array) -> list[Piece]:
        shift = pose[:3] * self._follows
        yaw = pose[3] if self.listed.size else 0.0
        return [piece._replace(edges=_turned(piece.edges, yaw) + shift) for piece in self._pieces]

    def clearance(self, points: Array, poses: Array) -> Array:
        """From the drone's rim at each of `points`. There is one pose, or one for each."""
        return self._space.clearance(_turned(points - poses[..., :3] * self._follows, -poses[..., 3]))

    def has_left(self, pose: Array) -> bool:
        """Whether one that should stay put is no longer where it was placed."""
        centre, placed_by = self.listed.centre, self.listed.placed_by
        if centre is None or placed_by is None:
            return True
        shift = (pose[:3] - np.resize(centre, 3)) * self._follows
        turn = abs(np.angle(np.exp(1j * (pose[3] - placed_by[1])))) if self.listed.size else 0.0
        return bool(np.linalg.norm(shift) > 2 * SLACK or turn > YAW_SLACK)


class Mover(NamedTuple):
    """One at a moment: where it truly is if that is known, or else where it was last seen."""

    shape: Shape
    pose: Array
    pieces: list[Piece]
    seen: bool
    tail: Array  # (n, 3)
    velocity: Array


def shapes_of(config: Config) -> list[Shape]:
    return [Shape(config, number) for number in config.followed]


def held(bodies: Array) -> Array:
    """(ticks, obstacles, BODY_FIELDS), with each one's last sighting in the ticks that have none."""
    bodies = np.where(np.isfinite(bodies), bodies, np.nan)
    sighted = ~np.isnan(bodies[..., : _SEEN.stop]).any(axis=-1, keepdims=True)
    last = np.maximum.accumulate(sighted * np.arange(len(bodies))[:, None, None])
    bodies[..., : _SEEN.stop] = np.take_along_axis(bodies[..., : _SEEN.stop], last, axis=0)
    return bodies


def poses_of(bodies: Array) -> Array:
    """The true ones where there are any, as `clearance` goes by."""
    true = bodies[..., _TRUE]
    return np.where(np.isnan(true), bodies[..., _SEEN], true).clip(-_FAR, _FAR)


def movers_at(shapes: list[Shape], clocks: Array, bodies: Array) -> Iterator[Mover]:
    """At the last of these ticks, whose `bodies` are `held`.

    One that has never been seen is left out, and so is a fixed one for as long as it is seen in its place.
    """
    poses, before = (
        poses_of(bodies),
        min(np.searchsorted(clocks, clocks[-1] - VELOCITY_SPAN), len(clocks) - 1),
    )
    velocities = np.nan_to_num((poses[-1] - poses[before])[:, :3] / max(clocks[-1] - clocks[before], 1e-3))
    for index, shape in enumerate(shapes):
        pose, seen = poses[-1, index], bool(clocks[-1] - bodies[-1, index, 0] <= POSE_LATE)
        if not np.isnan(pose).any() and (shape.listed.speed or not seen or shape.has_left(pose)):
            yield Mover(shape, pose, shape.pieces(pose), seen, poses[:, index, :3], velocities[index])


def _turned(points: Array, yaws: Array | float) -> Array:
    flat = (points[..., 0] + 1j * points[..., 1]) * np.exp(1j * yaws)
    return np.stack([flat.real, flat.imag, points[..., 2]], axis=-1)
