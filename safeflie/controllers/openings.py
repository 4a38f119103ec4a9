"""The ways past whatever stands between the drone and its reference, as a fan of range sensors would show them."""

import math

from safeflie.core.arrays import Array
from safeflie.core.geometry.region import Space, obstacle_clearance
from safeflie.core.geometry.solids import NO_SPREAD, Point
from safeflie.core.kernels import subroutine

RAYS = 20  # on each side, from the reference's bearing to the opposite one
RANGE = 1.5  # m
BERTH = 0.05  # m that a ray keeps from obstacles, unless the drone is nearer already
STRIDE = 0.04  # m along a ray, at least
DEAD_END = 0.7  # m; a ray that meets the arena's wall sooner leads nowhere


@subroutine
def fill_opening(space: Space, point: Point, target: Point, rank: int, out: Array) -> None:
    """The offset to the end of the first open ray, at the height of `target`, and its angle from that bearing.

    Rank 0 takes the side with the lesser turn, and any other rank the other side. With no open ray, the turn is π.
    """
    x, y = target[0] - point[0], target[1] - point[1]
    bearing, length = math.atan2(y, x), min(math.hypot(x, y), RANGE)
    berth = min(BERTH, obstacle_clearance(space, point, NO_SPREAD) - 1e-3)
    left = _first_open(space, point, bearing, math.pi / RAYS, length, berth)
    right = _first_open(space, point, bearing, -math.pi / RAYS, length, berth) if left else 0.0
    turn = left if (left <= -right) == (rank == 0) else right
    out[0], out[1] = length * math.cos(bearing + turn), length * math.sin(bearing + turn)
    out[2], out[3] = target[2] - point[2], abs(turn)


@subroutine
def _first_open(
    space: Space, point: Point, bearing: float, step: float, length: float, berth: float
) -> float:
    bounds = space.bounds
    for ray in range(RAYS):
        cos, sin, flown = math.cos(bearing + ray * step), math.sin(bearing + ray * step), STRIDE
        while flown < length:
            x, y = point[0] + flown * cos, point[1] + flown * sin
            if not (bounds[0, 0] < x < bounds[0, 1] and bounds[1, 0] < y < bounds[1, 1]):
                flown = length if flown > DEAD_END or not ray else flown
                break
            room = obstacle_clearance(space, (x, y, point[2]), NO_SPREAD) - berth
            if not room > 0:
                break
            flown += max(room, STRIDE)
        if flown >= length:
            return ray * step
    return RAYS * step
