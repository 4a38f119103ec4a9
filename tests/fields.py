"""Random fields of obstacles, and distances to them that owe nothing to our geometry."""

import numpy as np
from scipy.spatial.transform import Rotation


def random_field(rng, low, high, count, start, room=0.35):
    """`count` obstacles as config entries, in the box from `low` to `high`, and `room` m or more from `start`."""
    field = []
    while len(field) < count:
        centre, yaw = rng.uniform(low, high).round(3).tolist(), round(rng.uniform(-3, 3), 3)
        radius, size = round(rng.uniform(0.01, 0.25), 3), rng.uniform(0.02, 0.7, 3).round(3).tolist()
        inward = (np.subtract(start, centre) + rng.normal(0, 0.2, 3)).round(3).tolist()
        choices = [
            {"type": "cylinder", "centre": centre[:2], "radius": radius},
            {"type": "cylinder", "centre": centre[:2], "radius": radius, "z": [low[2] - 1, centre[2]]},
            {"type": "sphere", "centre": centre, "radius": radius},
            {"type": "box", "centre": centre, "size": size, "yaw": yaw},
            {"type": "gate", "centre": centre, "size": [0.5 + size[0] / 2, 0.5], "bar": 0.03, "yaw": yaw},
            {"type": "wall", "point": centre, "normal": inward},
        ]
        obstacle = choices[rng.choice(6, p=[0.2, 0.15, 0.2, 0.25, 0.15, 0.05])]
        if distance(obstacle, np.array([start]))[0] > (3 * room if obstacle["type"] == "wall" else room):
            field.append(obstacle)
    return field


def distance(obstacle, points):
    """From each point to the nearest point of one obstacle; not positive inside it."""
    kind = obstacle["type"]
    if kind == "wall":
        return (points - obstacle["point"]) @ obstacle["normal"] / np.linalg.norm(obstacle["normal"])
    if kind == "sphere":
        return np.linalg.norm(points - obstacle["centre"], axis=1) - obstacle["radius"]
    if kind == "cylinder":
        beside = np.linalg.norm(points[:, :2] - obstacle["centre"][:2], axis=1) - obstacle["radius"]
        beyond = points[:, 2] - np.clip(points[:, 2], *obstacle.get("z", (-np.inf, np.inf)))
        return np.hypot(np.maximum(beside, 0), beyond)
    local = Rotation.from_euler("z", -obstacle.get("yaw", 0)).apply(points - obstacle["centre"])
    if kind == "box":
        half = np.array(obstacle["size"]) / 2
        return np.linalg.norm(local - np.clip(local, -half, half), axis=1)
    bar, (width, height), local = obstacle["bar"], np.array(obstacle["size"]) / 2, np.abs(local)
    outer = bar / 2, width + bar, height + bar
    nearest = [np.clip(local, corner, outer) for corner in ((0, width, 0), (0, 0, height))]
    return np.linalg.norm(local - nearest, axis=2).min(axis=0)


def least_distance(field, points):
    return np.min([distance(obstacle, np.asarray(points)) for obstacle in field], axis=0)
