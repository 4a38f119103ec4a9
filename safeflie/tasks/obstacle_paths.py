"""Where obstacles are that no camera follows: on a path, or standing still."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from safeflie.core.config import Config
from safeflie.core.config.obstacles import ObstacleConfig, Place
from safeflie.core.errors import InputError
from safeflie.core.files.user_code import describe, is_user_code, load_user_code, numbers_from
from safeflie.tasks.waypoints import load_waypoints

Way = Callable[[float], Place]  # from seconds to a body's position and yaw. Raises an InputError


def ways_of(config: Config, cameras: bool) -> dict[str, Way]:
    """By the name of each followed obstacle's body. With `cameras`, those that motion capture follows are left out."""
    ways = {
        each.key(number): way_of(each, number)
        for number, each in config.followed.items()
        if not (cameras and each.followed_body)
    }
    for way in ways.values():
        way(0.0)
    return ways


def way_of(obstacle: ObstacleConfig, number: int) -> Way:
    name, path = obstacle.label(number), obstacle.path
    if path is None:
        x, y, z = obstacle.build(number).centre.tolist()
        place = (x, y, z), obstacle.placed_by[1] if obstacle.placed_by else 0.0
        return lambda time: place
    if isinstance(path, str) and is_user_code(path):
        return _function(load_user_code(path)[0], f"the path of {name}", obstacle.type == "cylinder")
    reference, end, _, _ = load_waypoints(Path(path) if isinstance(path, str) else path)
    velocities = reference.sample(np.linspace(0, end, min(math.ceil(100 * end) + 1, 100_000)))[:, 1, :3]
    if (fastest := np.linalg.norm(velocities, axis=1).max()) > (obstacle.speed or 0) + 1e-6:
        raise InputError(
            f"the path of {name} reaches {fastest:.2f} m/s, past its speed of {obstacle.speed:g}; raise that, or give "
            "the path more time"
        )
    return lambda time: _place(reference.sample(np.array([min(time, end)]))[0, 0].tolist())


def _function(code: Any, name: str, flat: bool) -> Way:
    def way(time: float) -> Place:
        try:
            answer = code(time)
        except (Exception, SystemExit) as error:
            raise InputError(f"{name} raised {describe(error)}") from None
        for size in (3, 4, 2) if flat else (3, 4):
            if (numbers := numbers_from(answer, (size,))) is not None:
                return _place(numbers.tolist())
        raise InputError(f"{name} returned {str(answer)[:80]} instead of x, y and z")

    return way


def _place(numbers: list[float]) -> Place:
    x, y, z, yaw, *_ = *numbers, 0.0, 0.0
    return (x, y, z), yaw
