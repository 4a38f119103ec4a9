"""Where a calibration flies: as much of the room as its speeds need, well inside the walls and clear of obstacles."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.config.flight import Box
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.flight.setup import braking_room

FLOOR_GAP = 0.5  # m; a drone sinks when its motors saturate
OBSTACLE_GAP = 0.4  # m
LEAST_SIZE = 0.4  # m
MOST_VERTICAL_SPEED = 2.0  # m/s; faster, a real drone sinks into its own wash


def calibration_arena(config: Config, model: DroneModel) -> Box:
    """The arena, grown round its centre until a dash reaches `limits.speed`."""
    room, arena = config.resolved_room(), config.arena
    speeds = np.minimum(config.limits.speed, [np.inf, np.inf, MOST_VERTICAL_SPEED])
    half = (1.6 * speeds**2 / model.accelerations + 0.6 * speeds + 0.4) / 2
    beside, above = braking_room(config)
    least = np.minimum(np.add(room.min, [beside, beside, FLOOR_GAP]), arena.min)
    most = np.maximum(np.subtract(room.max, [beside, beside, above]), arena.max)
    half = np.minimum(np.maximum(half, np.subtract(arena.max, arena.min) / 2), (most - least) / 2)
    centre = np.clip(arena.centre, least + half, most - half)
    box = np.array([centre - half, centre + half])
    for outline in config.free_space(placed_only=True).with_walls(room.min, room.max).outlines():
        corners = outline.edges.reshape(-1, 3)
        box = _clear_of(
            box, np.array([corners.min(axis=0) - OBSTACLE_GAP, corners.max(axis=0) + OBSTACLE_GAP])
        )
    unplaced = any(each.body or each.speed for each in config.obstacles)
    if config.obstacles and (unplaced or np.diff(box, axis=0).min() < LEAST_SIZE):
        raise InputError(
            f"a calibration needs an empty box of {LEAST_SIZE:g} m, known to be {OBSTACLE_GAP:g} m from obstacles; "
            "take them out of the room and the config for this flight"
        )
    return Box(min=box[0].round(9).tolist(), max=box[1].round(9).tolist())


def _clear_of(box: Array, solid: Array) -> Array:
    """The largest part of `box` on one side of `solid`. Each is a row of lows and a row of highs."""
    parts = []
    for axis in range(3):
        below, above = box.copy(), box.copy()
        below[1, axis], above[0, axis] = min(box[1, axis], solid[0, axis]), max(box[0, axis], solid[1, axis])
        parts += [below, above]
    return max(parts, key=lambda part: np.diff(part, axis=0).clip(0).prod())
