"""A line from a start through each gate in turn, square on, that keeps clear of frames and obstacles.

A search on a grid chooses the way from one gate to the next. The whole line is then drawn taut like an elastic band,
which resists bending and is pushed off whatever it comes near.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError
from safeflie.core.geometry.obstacles import Obstacle
from safeflie.core.geometry.region import Region
from safeflie.tasks.curves import distances_along

BERTH = 0.25  # m that the line keeps from everything, where there is room
TIGHTEST = 0.04  # m of clearance; the filter's margins leave no way through less
STRAIGHT = 0.1  # m before and after a frame, from the drone's rim, that are flown along the gate's axis
RUN_UP = 0.8  # m before the first gate and after the last, where there is room
SPACING = 0.05  # m between the line's points
NODES = 40_000  # of the grid
PUSH, TENSION = 0.02, 0.005  # on coming within the berth, and on length, against 1 on bending


def axis_of(gate: Obstacle) -> Array:
    """The direction in which it is flown."""
    return np.array([gate.solids["cos"][0], gate.solids["sin"][0], 0.0])


def racing_line(space: Region, gates: Sequence[Obstacle], start: Array | None) -> Array:
    """Its points. With no `start`, it begins in front of the first gate."""
    passages = [_passage(space, gate) for gate in gates]
    grid = _Grid(space.among([*space.obstacles, *map(_shutter, gates)], space.drone_radius))
    if start is None:
        start = grid.resting_place(gates[0], -1)
    elif not space.clearance(start) > 0:
        raise InputError(
            f"the race's start, task.start {start.tolist()}, is outside the arena or in an obstacle"
        )
    stages = [
        ("the start", start[None]),
        *((gate.name, passage) for gate, passage in zip(gates, passages, strict=True)),
        ("the finish", grid.resting_place(gates[-1], 1)[None]),
    ]
    pieces, held = [start[None]], [True]
    for (here, behind), (there, ahead) in pairwise(stages):
        if (way := grid.way(behind[-1], ahead[0])) is None:
            raise InputError(f"the obstacles leave no way from {here} to {there}")
        pieces += [between := _evenly(way)[1:-1], ahead]
        held += [False] * len(between) + [True] * len(ahead)
    return _taut(space, np.vstack(pieces), ~np.array(held))


def _passage(space: Region, gate: Obstacle) -> Array:
    reach = gate.solids["half"][0, 0] + space.drone_radius + STRAIGHT
    points = _evenly(gate.centre + np.outer([-reach, reach], axis_of(gate)))
    if (room := space.clearance(points).min()) <= 0:
        raise InputError(
            f"{gate.name} cannot be flown through: the {reach:.2f} m before and after its centre lack {-room:.2f} m "
            "of room, within the arena and beside the obstacles"
        )
    return points


def _shutter(gate: Obstacle) -> Obstacle:
    """Closes the opening, so that no way between two gates leads through a third."""
    x, y, _ = axis_of(gate)
    return Obstacle.box(gate.centre, (0.01, *(gate.opening or ())), float(np.arctan2(y, x)))


def _evenly(corners: Array) -> Array:
    along = distances_along(corners)
    at = np.linspace(0, along[-1], max(round(along[-1] / SPACING), 1) + 1)
    return np.column_stack([np.interp(at, along, coordinate) for coordinate in corners.T])


class _Grid:
    def __init__(self, space: Region) -> None:
        from scipy.sparse import csr_array
        from scipy.spatial import KDTree

        self._space, spans = space, np.ptp(space.bounds, axis=1)
        step = float(np.prod(np.maximum(spans, spans.max() / 50)) / NODES) ** (1 / 3)
        lines = map(np.linspace, *space.bounds.T, 2 * np.ceil(spans / step / 2).astype(int) + 1)
        nodes = np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, 3)
        self._nodes = nodes[space.clearance(nodes) > TIGHTEST]
        if not len(self._nodes):
            raise InputError("the obstacles leave no room in the arena for a race")
        self._room, self._tree = space.clearance(self._nodes), KDTree(self._nodes)
        pairs = self._tree.query_pairs(1.8 * step, output_type="ndarray").astype(np.int32)
        lengths = np.linalg.norm(np.subtract(*self._nodes[pairs.T]), axis=1)
        room = self._room[pairs].mean(axis=1)
        clear = 2 * room > lengths  # the free balls round its two ends cover it
        costs = lengths * np.maximum(BERTH / room, 1) ** 2
        self._graph = csr_array((costs[clear], tuple(pairs[clear].T)), shape=(len(self._nodes),) * 2)

    def resting_place(self, gate: Obstacle, side: int) -> Array:
        """A roomy point that is as near as may be to the gate's axis, before it or after it."""
        wanted = gate.centre + side * RUN_UP * axis_of(gate)
        if self._space.clearance(wanted) >= BERTH:
            return wanted
        costs = np.linalg.norm(self._nodes - wanted, axis=1) + 10 * np.maximum(BERTH - self._room, 0)
        place: Array = self._nodes[costs.argmin()]
        return place

    def way(self, start: Array, end: Array) -> Array | None:
        from scipy.sparse.csgraph import dijkstra

        first, node = self._entry(start), self._entry(end)
        costs, previous = dijkstra(self._graph, directed=False, indices=first, return_predecessors=True)
        if np.isinf(costs[node]):
            return None
        backwards = [node]
        while (node := previous[node]) >= 0:
            backwards.append(node)
        return np.vstack([start, self._nodes[backwards[::-1]], end])

    def _entry(self, point: Array) -> int:
        """The nearest node that the point sees."""
        near = self._tree.query(point, min(64, len(self._nodes) + 1))[1][:-1]
        return int(next((node for node in near if self._space.is_clear(point, self._nodes[node])), near[0]))


def _taut(space: Region, points: Array, free: NDArray[np.bool_]) -> Array:
    from scipy.optimize import minimize

    nudges = 1e-4 * np.eye(3)

    def energy(moved: Array) -> tuple[float, Array]:
        points[free] = moved = moved.reshape(-1, 3)
        links, bends = np.diff(points, axis=0), np.diff(points, 2, axis=0)
        room = space.clearance(moved)
        crowding = np.maximum(BERTH - room, 0)
        away = (space.clearance(moved[:, None] + nudges) - room[:, None]) / nudges[0, 0]
        slope = np.diff(np.pad(bends, ((2, 2), (0, 0))), 2, axis=0)
        slope -= TENSION * np.diff(np.pad(links, ((1, 1), (0, 0))), axis=0)
        total = np.square(bends).sum() + TENSION * np.square(links).sum() + PUSH * np.square(crowding).sum()
        return total / 2 / SPACING**2, (slope[free] - PUSH * crowding[:, None] * away).ravel() / SPACING**2

    if free.any():
        found = minimize(energy, points[free].ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 400})
        points[free] = found.x.reshape(-1, 3)
    return points
