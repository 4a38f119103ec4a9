"""Obstacles as bodies in pybullet, which nothing pushes."""

import math
from types import ModuleType

import numpy as np

from safeflie.core.drone.backend import Quaternion, Triple
from safeflie.core.geometry.obstacles import Obstacle
from safeflie.core.geometry.solids import ENDLESS, Solid

_TALL = 200.0  # m; it stands for a cylinder with no ends


def add_obstacle(bullet: ModuleType, client: int, obstacle: Obstacle) -> list[int]:
    """Returns the body of each of its solids."""
    shapes = (
        bullet.createCollisionShape(**_shape(bullet, each), physicsClientId=client)
        for each in obstacle.solids
    )
    return [
        bullet.createMultiBody(0, shape, -1, *placing(bullet, solid), physicsClientId=client)
        for shape, solid in zip(shapes, obstacle.solids, strict=True)
    ]


def placing(bullet: ModuleType, solid: Solid) -> tuple[Triple, Quaternion]:
    angles = 0.0, 0.0, math.atan2(solid["sin"], solid["cos"])
    if solid["is_wall"]:  # a plane faces up until it is turned
        x, y, z = solid["normal"]
        angles = 0.0, math.atan2(math.hypot(x, y), z), math.atan2(y, x)
    return solid["centre"].tolist(), bullet.getQuaternionFromEuler(angles)


def _shape(bullet: ModuleType, solid: Solid) -> dict:
    half, radius = np.array(solid["half"]), solid["disc"] + solid["ball"]
    if solid["is_wall"]:
        return {"shapeType": bullet.GEOM_PLANE}
    if radius == 0:
        return {"shapeType": bullet.GEOM_BOX, "halfExtents": half}
    if half[2] == 0:
        return {"shapeType": bullet.GEOM_SPHERE, "radius": radius}
    if half[2] == ENDLESS:
        return {"shapeType": bullet.GEOM_CAPSULE, "radius": radius, "height": _TALL}
    return {"shapeType": bullet.GEOM_CYLINDER, "radius": radius, "height": 2 * half[2]}
