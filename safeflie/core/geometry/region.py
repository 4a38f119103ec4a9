"""Free space: where the drone's tracked point may be."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array, Records
from safeflie.core.errors import InputError
from safeflie.core.geometry.obstacles import Obstacle
from safeflie.core.geometry.outline import Outline, outlines_of
from safeflie.core.geometry.solids import NO_SPREAD, Point, joined, separation
from safeflie.core.kernels import kernel, subroutine

_GRID = 41  # points along each axis


class Space(NamedTuple):
    """A Region as kernels take it."""

    bounds: Array
    solids: Records
    drone_radius: float


@dataclass(frozen=True, eq=False)
class Region:
    """A box of walls, less the obstacles and `drone_radius` round each of them."""

    bounds: Array  # (3, 2), low and high on each axis: the box that encloses it
    obstacles: tuple[Obstacle, ...] = ()
    drone_radius: float = 0.0  # m

    @staticmethod
    def box(low: ArrayLike, high: ArrayLike) -> "Region":
        corners = [np.asarray(corner, float) for corner in (low, high)]
        if any(corner.shape != (3,) or not np.isfinite(corner).all() for corner in corners):
            raise InputError("a box needs two corners of three finite numbers each")
        return Region(np.column_stack(corners))

    def among(self, obstacles: Iterable[Obstacle], drone_radius: float) -> "Region":
        """The same walls round these obstacles."""
        if not 0 <= drone_radius < np.inf:
            raise InputError(f"the drone's radius must be 0 m or more, not {drone_radius}")
        return Region(self.bounds, tuple(obstacles), float(drone_radius))

    def with_walls(self, low: ArrayLike, high: ArrayLike) -> "Region":
        """The same obstacles between other walls."""
        return replace(self, bounds=Region.box(low, high).bounds)

    def with_floor(self, height: float) -> "Region":
        low, high = self.bounds.T
        return self.with_walls([*low[:2], height], high)

    @cached_property
    def space(self) -> Space:
        return Space(self.bounds, joined(each.solids for each in self.obstacles), self.drone_radius)

    def clearance(self, points: ArrayLike) -> Array:
        """From each point to the nearest wall, or from the drone's rim to the nearest obstacle. Negative past it."""
        points = np.asarray(points, float)
        return _clearances(self.space, np.array(points.reshape(-1, 3), order="C")).reshape(points.shape[:-1])[
            ()
        ]

    def distances(self, point: ArrayLike) -> tuple[Array, Array]:
        """For each of `space.solids`: the clearance of one point, and the direction in which it grows."""
        return distances_in(self.space, tuple(np.asarray(point, float)))

    def nearest_obstacle(self, point: ArrayLike) -> tuple[Obstacle, float]:
        """Which it is, and the point's clearance from it. There must be one."""
        distances = self.distances(point)[0]
        owners = [each for each in self.obstacles for _ in each.solids]
        return owners[distances.argmin()], float(distances.min())

    def is_clear(self, start: ArrayLike, end: ArrayLike, margins: ArrayLike = 0.0) -> bool:
        """Whether a straight flight touches no obstacle, though it strays by `margins` along each axis."""
        vectors = (tuple(np.broadcast_to(vector, 3).astype(float)) for vector in (start, end, margins))
        return line_is_clear(self.space, *vectors)

    def outlines(self) -> list[Outline]:
        """The obstacles at their true size, for drawing. What has no end is cut off at the walls."""
        return [outline for each in self.obstacles for outline in outlines_of(each, self.bounds)]


@subroutine
def clearance_at(space: Space, point: Point) -> float:
    """`Region.clearance` of one point. NaN for a point that is not a number."""
    if np.isnan(point[0] + point[1] + point[2]):
        return np.nan
    least = obstacle_clearance(space, point, NO_SPREAD)
    for axis in range(3):
        least = min(least, point[axis] - space.bounds[axis, 0], space.bounds[axis, 1] - point[axis])
    return least


@subroutine
def obstacle_clearance(space: Space, point: Point, spread: Point) -> float:
    """The least over the box `point` ± `spread`, with the walls left out."""
    least = np.inf
    for solid in space.solids:
        least = min(least, separation(solid, point, spread)[0] - space.drone_radius)
    return least


@kernel
def line_is_clear(space: Space, start: Point, end: Point, spread: Point) -> bool:
    """Strides along the line by the clearance itself, which cannot step over anything. A graze of 1 mm is a touch."""
    x, y, z = end[0] - start[0], end[1] - start[1], end[2] - start[2]
    length, share = np.sqrt(x * x + y * y + z * z), 0.0
    while share <= 1:
        point = start[0] + share * x, start[1] + share * y, start[2] + share * z
        clearance = obstacle_clearance(space, point, spread)
        if not clearance > 1e-3:
            return False
        share += clearance / length
    return np.isfinite(length)


@kernel
def roomiest(space: Space, spread: Point) -> tuple[float, Point]:
    """The first point of a fine grid between the walls that is clear of obstacles, or else the one most nearly so."""
    low, size = space.bounds[:, 0], space.bounds[:, 1] - space.bounds[:, 0]
    best, where = -np.inf, (low[0], low[1], low[2])
    for index in range(_GRID**3):
        x, y, z = index % _GRID, index // _GRID % _GRID, index // _GRID**2
        step = 1 / (_GRID - 1)
        point = low[0] + step * x * size[0], low[1] + step * y * size[1], low[2] + step * z * size[2]
        clearance = obstacle_clearance(space, point, spread)
        if clearance > best:
            best, where = clearance, point
        if best > 0:
            break
    return best, where


@kernel
def column_clearances(space: Space, points: Array, ground: float, margins: Array, enough: float) -> Array:
    """The room round the drop from each point, beyond the margins."""
    berths = np.empty(len(points))
    for i in range(len(points)):
        half = max(points[i, 2] - ground, 0.0) / 2
        middle = (points[i, 0], points[i, 1], ground + half)
        spread = (margins[0], margins[1], half + margins[2])
        berths[i] = min(obstacle_clearance(space, middle, spread), enough)
    return berths


@kernel
def _clearances(space: Space, points: Array) -> Array:
    clearances = np.empty(len(points))
    for i in range(len(points)):
        clearances[i] = clearance_at(space, (points[i, 0], points[i, 1], points[i, 2]))
    return clearances


@kernel
def distances_in(space: Space, point: Point) -> tuple[Array, Array]:
    distances, normals = np.empty(len(space.solids)), np.empty((len(space.solids), 3))
    for i in range(len(distances)):
        distance, (normals[i, 0], normals[i, 1], normals[i, 2]) = separation(
            space.solids[i], point, NO_SPREAD
        )
        distances[i] = distance - space.drone_radius
    return distances, normals
