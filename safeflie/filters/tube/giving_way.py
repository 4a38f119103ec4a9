"""Getting out of the way of what moves. It changes the proposals and no limit, so it has no part in the guarantee.

A plan must stop before anything can reach it, and a drone that has stopped in an obstacle's path is hit. So the
proposal is read as that of a PD controller, and its setpoint is moved out of each obstacle's lane: the space that it
will sweep if it keeps its velocity.
"""

import math

from safeflie.core.arrays import Array, Records
from safeflie.core.drone.model import POSITION, VELOCITY
from safeflie.core.geometry.solids import Passing, Point, separation
from safeflie.core.kernels import subroutine
from safeflie.filters.tube.braking_tail import allowed
from safeflie.filters.tube.plans import at_step
from safeflie.filters.tube.records import PLACE, Design, Limits, Solids, as_int

STIFFNESS, COASTING = 12.0, 0.6  # 1/s² and s: the PD's gain, and its damping over that gain
FORESIGHT = 2.0  # s of an obstacle's path that its lane covers
COMFORT, COMFORT_TIME = 0.08, 0.15  # m round a lane beyond the margins, and s of the obstacle's speed more
MOVING = 0.2  # m/s from which running ahead of an obstacle is no way out
LOYALTY = 2.0  # the price of a way out's distance from the drone, so that it keeps to the side that it is on
CLIMBING = 0.7  # the extra price of one that is straight up or down
TRAPPED = 30.0  # the price of each metre by which one is still in a lane
CREEPING, BRAKING, REACTION = 0.12, 3.0, 0.25  # m/s, m/s² and s
_WAYS, _STRIDES = 10, 10  # eight level ways, up and down; the most strides along each


@subroutine
def give_way(
    design: Design, limits: Limits, solids: Solids, state: Array, proposals: Array, changed: Array
) -> bool:
    """Whether the first proposal leads into a lane. If so, `changed` is given proposals that do not."""
    last = design.steps - 1
    spread = at_step(limits.spread, last)
    asked = allowed(limits, as_int(0), (proposals[0, 0], proposals[0, 1], proposals[0, 2]), 1.0)
    own = _along(at_step(state, POSITION), at_step(state, VELOCITY), COASTING)
    aim = _along(own, asked, 1 / STIFFNESS)
    start = _within_walls(limits, last, aim)
    depth, which = _deepest(limits, solids.passing, start, spread)
    if not depth > 0:
        return False
    thing = solids.passing[which, 0]
    best, price = start, TRAPPED * depth + LOYALTY * _apart(start, own)
    for index in range(-1, _WAYS):
        way = _sideways(thing, _lane(thing, own, spread)[1] if index < 0 else _compass(index))
        point, left, gone = start, depth, 0.0
        for _ in range(_STRIDES):
            gone += left + 1e-3
            point = _within_walls(limits, last, _along(start, way, gone))
            if gone > price or _is_blocked(solids.fixed, point, spread):
                break
            left = _deepest(limits, solids.passing, point, spread)[0]
            total = (gone + LOYALTY * _apart(point, own)) * (1 + CLIMBING * abs(way[2])) + TRAPPED * left
            if total < price:
                best, price = point, total
            if left == 0:
                break
    here = at_step(state, POSITION)
    way = _along(best, here, -1.0)
    furthest = COASTING * _safe_speed(design, limits, solids.passing, here, spread)
    best = _along(here, way, min(furthest / max(_apart(best, here), 1e-9), 1.0))
    for j in range(len(proposals)):
        for axis in range(3):
            changed[j, axis] = STIFFNESS * (best[axis] - own[axis])
    return True


@subroutine
def _safe_speed(design: Design, limits: Limits, passing: Records, point: Point, spread: Point) -> float:
    """From which the drone could slow to a creep in time. To ask for more would pin each axis to its limit."""
    free = design.steps
    for index in range(len(passing)):
        room = separation(passing[index, 0].solid, point, spread)[0] - limits.berth
        while free and passing[index, free - 1].reach > room:
            free -= 1
    return CREEPING + BRAKING * max(free * design.dt - REACTION, 0.0)


@subroutine
def _deepest(limits: Limits, passing: Records, point: Point, spread: Point) -> tuple[float, int]:
    """How far a drone that rests at `point` is inside a lane and the comfort round it, and in whose."""
    depth, which = 0.0, as_int(0)
    for index in range(len(passing)):
        thing = passing[index, 0]
        speed = _apart(_velocity(thing), (0.0, 0.0, 0.0))
        wanted = limits.berth + COMFORT + COMFORT_TIME * speed
        near = separation(thing.solid, point, spread)[0] < wanted + FORESIGHT * speed
        inside = wanted - _lane(thing, point, spread)[0] if near else 0.0
        if inside > depth:
            depth, which = inside, index
    return depth, which


@subroutine
def _lane(thing: Passing, point: Point, spread: Point) -> tuple[float, Point]:
    """`separation`, at the moment when the solid is nearest. The distance is convex in time, so halving finds it."""
    velocity, time, step = _velocity(thing), FORESIGHT / 2, FORESIGHT / 4
    distance, normal = 0.0, velocity
    for _ in range(6):
        distance, normal = separation(thing.solid, _along(point, velocity, -time), spread)
        time, step = time + math.copysign(step, _dot(normal, velocity)), step / 2
    return distance, normal


@subroutine
def _sideways(thing: Passing, way: Point) -> Point:
    """`way` without what it has of the obstacle's own direction, at unit length. Zero if nothing is left."""
    velocity = _velocity(thing)
    way = _along(way, velocity, -max(_dot(way, velocity), 0.0) / max(_dot(velocity, velocity), MOVING**2))
    length = math.sqrt(_dot(way, way))
    return _along((0.0, 0.0, 0.0), way, 1 / length if length > 0.1 else 0.0)


@subroutine
def _compass(index: int) -> Point:
    if index >= 8:
        return 0.0, 0.0, 17.0 - 2 * index
    return math.cos(index * math.pi / 4), math.sin(index * math.pi / 4), 0.0


@subroutine
def _is_blocked(fixed: Records, point: Point, spread: Point) -> bool:
    blocked = False
    for solid in fixed:
        blocked |= separation(solid, point, spread)[0] < 0
    return blocked


@subroutine
def _within_walls(limits: Limits, step: int, point: Point) -> Point:
    low, high = at_step(limits.low[PLACE], step), at_step(limits.high[PLACE], step)
    return (
        min(max(point[0], low[0]), high[0]),
        min(max(point[1], low[1]), high[1]),
        min(max(point[2], low[2]), high[2]),
    )


@subroutine
def _velocity(thing: Passing) -> Point:
    return thing.velocity[0], thing.velocity[1], thing.velocity[2]


@subroutine
def _along(point: Point, way: Point, length: float) -> Point:
    return point[0] + length * way[0], point[1] + length * way[1], point[2] + length * way[2]


@subroutine
def _dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@subroutine
def _apart(a: Point, b: Point) -> float:
    between = _along(a, b, -1.0)
    return math.sqrt(_dot(between, between))
