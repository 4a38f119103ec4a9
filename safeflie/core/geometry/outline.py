"""Obstacles as lines and polygons, for windows and figures to draw."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.geometry.obstacles import Obstacle
from safeflie.core.geometry.solids import ENDLESS, Solid

_ANGLES = np.linspace(0, 2 * np.pi, 33)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), 0 * _ANGLES])
# A convex shape's corners are its furthest points in each direction. scipy's hull takes a quarter second to import.
_COMPASS = np.array([part(np.radians(np.arange(0.1, 360))) for part in (np.cos, np.sin)])
_CORNERS = np.array(list(product((-1, 1), repeat=3)))
_CUBE = np.array([(a, b) for a, b in combinations(_CORNERS, 2) if (a != b).sum() == 1], float)


class Outline(NamedTuple):
    """One convex piece of an obstacle."""

    name: str  # the obstacle's
    edges: Array  # (count, 2, 3): the ends of the lines of a wire frame

    def silhouette(self, axes: tuple[int, int] = (0, 1)) -> Array:
        """(corners, 2): the polygon that it covers in the plane of two axes; by default, seen from above."""
        points = self.edges.reshape(-1, 3)[:, axes]
        furthest = (_COMPASS.T @ points.T).argmax(axis=1)
        return points[furthest[np.append(True, furthest[1:] != furthest[:-1])]]


def box_edges(bounds: Array) -> Array:
    """(12, 2, 3), of a box given as (3, 2)."""
    edges: Array = bounds.mean(axis=1) + _CUBE * np.ptp(bounds, axis=1) / 2
    return edges


def outlines_of(obstacle: Obstacle, bounds: Array) -> Iterator[Outline]:
    for solid in obstacle.solids:
        edges = _wall(solid, bounds) if solid["is_wall"] else _body(solid, bounds)
        if len(edges):
            yield Outline(obstacle.name, edges)


def _joined(points: Array) -> Array:
    return np.stack([points[:-1], points[1:]], axis=1)


def _body(solid: Solid, bounds: Array) -> Array:
    centre, half, radius = solid["centre"], solid["half"], solid["disc"] + solid["ball"]
    if radius == 0:
        cos, sin = solid["cos"], solid["sin"]
        return centre + (_CUBE * half) @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    if half[2] == 0:
        return centre + radius * np.concatenate([_joined(np.roll(_CIRCLE, k, axis=1)) for k in range(3)])
    heights = (min(bounds[2, 0], 0), bounds[2, 1]) if half[2] == ENDLESS else centre[2] + [-half[2], half[2]]
    low, high = (np.array([*centre[:2], height]) + radius * _CIRCLE for height in heights)
    return np.concatenate([_joined(low), _joined(high), np.stack([low, high], axis=1)[:-1:4]])


def _wall(solid: Solid, bounds: Array) -> Array:
    """The part of the box that lies behind the wall."""
    kept, crossings = [], []
    for start, end in box_edges(bounds):
        before, after = (np.array([start, end]) - solid["centre"]) @ solid["normal"]
        if (before < 0) != (after < 0):
            crossings.append(start + (end - start) * before / (before - after))
            kept.append((start if before < 0 else end, crossings[-1]))
        elif before < 0:
            kept.append((start, end))
    # Two crossings are joined if they lie in one face of the box.
    for a, b in combinations(crossings, 2):
        if (np.isclose(a[:, None], bounds) & np.isclose(b[:, None], bounds)).any():
            kept.append((a, b))
    return np.array(kept).reshape(-1, 2, 3)
