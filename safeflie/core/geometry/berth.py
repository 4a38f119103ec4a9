"""The space that a take-off needs round it, since the drone may drift before the filter holds it."""

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.errors import InputError
from safeflie.core.geometry.obstacles import Obstacle
from safeflie.core.geometry.region import Region

BERTH = 0.25  # m, from the drone's rim
FEET = 0.06  # m; an obstacle whose top is at most this far below the tracked point is stood on


def pad_under(room: Region, position: ArrayLike) -> Obstacle | None:
    """The listed pad or table that the drone stands on, if any."""
    for obstacle in room.obstacles:
        distances, normals = room.among([obstacle], 0.0).distances(position)
        nearest = distances.argmin()
        if abs(distances[nearest]) <= FEET and normals[nearest, 2] > 0.99:
            return obstacle
    return None


def check_berth(room: Region, position: ArrayLike) -> None:
    """Raise an InputError if a wall or an obstacle, other than the one that it stands on, is too near."""
    point, pad = np.asarray(position, float), pad_under(room, position)
    gaps = np.minimum(point - room.bounds[:, 0], room.bounds[:, 1] - point)[:2]
    what, gap = f"the room's wall along {'xy'[gaps.argmin()]}", float(gaps.min())
    if (
        others := room.among([each for each in room.obstacles if each is not pad], room.drone_radius)
    ).obstacles:
        obstacle, clearance = others.nearest_obstacle(point)
        what, gap = (obstacle.name, clearance) if clearance < gap else (what, gap)
    if gap < BERTH - 1e-9:
        raise InputError(
            f"the drone cannot take off from where it stands: it is {max(gap, 0):.2f} m from {what}, and needs "
            f"{BERTH:g} m, since it may drift as it lifts"
        )
