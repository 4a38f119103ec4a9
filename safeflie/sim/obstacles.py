"""Obstacles as fixed bodies in pybullet."""

import math
from types import ModuleType

import numpy as np

from safeflie.core.geometry.obstacles import Obstacle
from safeflie.core.geometry.solids import ENDLESS, Solid

_TALL = 200.0  # m; it stands for a cylinder with no ends


def add_obstacle(bullet: ModuleType, client: int, obstacle: Obstacle) -> None:
    for solid in obstacle.solids:
        shape = bullet.createCollisionShape(**_shape(bullet, solid), physicsClientId=client)
        angles = 0.0, 0.0, math.atan2(solid["sin"], solid["cos"])
        if solid["is_wall"]:  # a plane faces up until it is turned
            x, y, z = solid["normal"]
            angles = 0.0, math.atan2(math.hypot(x, y), z), math.atan2(y, x)
        turn = bullet.getQuaternionFromEuler(angles)
        bullet.createMultiBody(0, shape, -1, solid["centre"], turn, physicsClientId=client)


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
