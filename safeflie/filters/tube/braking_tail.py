"""The plan that is wanted: the proposals, as far as the input limits allow, and then a braking tail.

The tail brakes, backs away from what is near, and comes to rest. It is a clipped linear feedback, so it costs
a microsecond. Like every plan it counts only once it has been held against the limits. It then shows most safe
proposals to be safe, which would otherwise take a QP each.
"""

import numpy as np

from safeflie.core.arrays import Array, Records
from safeflie.core.drone.dynamics import step_leading
from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY
from safeflie.core.geometry.input_set import clip_to_faces
from safeflie.core.geometry.solids import Point, separation
from safeflie.core.kernels import subroutine
from safeflie.filters.tube.design import TOLERANCE
from safeflie.filters.tube.plans import Motion, at_step, note_end, worst_face
from safeflie.filters.tube.records import INPUT, PLACE, SLEW, Design, Limits, Plan

# Weights on position, velocity and input, beside 1 on the slew in m/s³. They decide speed, never safety.
_POSITION, _VELOCITY, _INPUT = 7500.0, 2500.0, 7.5
_REST = 1e9  # on what is not at rest at the end
WALL_CLEARANCE, OBSTACLE_CLEARANCE = 0.3, 0.1  # m beyond the margins at which it aims to stop
SHARE = 0.995  # of the limits; the rest is for the repair that makes the end exact


def braking_gains(dynamics: Array, dt: float, steps: int) -> Array:
    """(steps, n): u_j = gains[j] @ x_j, from the Riccati recursion of a regulator that ends at rest."""
    size = len(dynamics)
    a, b, last = dynamics[:, :size], dynamics[:, size], np.eye(size)[LAST_COMMAND]
    weights = np.outer(last, last)
    weights[[POSITION, VELOCITY], [POSITION, VELOCITY]] = _POSITION * dt**2, _VELOCITY * dt**2
    value, gains = _REST * np.diag(1.0 * (np.arange(size) != POSITION)), np.zeros((steps, size))
    for j in reversed(range(steps)):
        curvature, slope = 1 + _INPUT * dt**2 + b @ value @ b, b @ value @ a - last
        gains[j] = -slope / curvature
        value = weights + a.T @ value @ a + np.outer(slope, gains[j])
        value = (value + value.T) / 2
    return gains


@subroutine
def allowed(limits: Limits, step: int, u: Point, share: float) -> Point:
    """`u`, clipped into `share` of the input set of one step."""
    most = at_step(limits.high[INPUT], step)
    u = _clip(u[0], share * most[0]), _clip(u[1], share * most[1]), _clip(u[2], share * most[2])
    whole = u[0] / share, u[1] / share, u[2] / share
    if worst_face(limits, step, whole)[0] == 0:
        return u
    x, y, z = clip_to_faces(limits.normals.T, limits.offsets[step, : limits.faces], whole)
    return share * x, share * y, share * z


@subroutine
def reachable(limits: Limits, step: int, last: Point, u: Point, share: float) -> Point:
    """The same, and within `share` of that step's slew from `last`. If `u` is both, it comes back bit for bit."""
    slew = at_step(limits.high[SLEW], step)
    for _ in range(4):
        u = allowed(limits, step, u, share)
        near = (
            _towards(last[0], u[0], share * slew[0]),
            _towards(last[1], u[1], share * slew[1]),
            _towards(last[2], u[2], share * slew[2]),
        )
        if near == u or worst_face(limits, step, near)[0] == 0:
            return near
        u = near
    return u if worst_face(limits, step, u)[0] <= TOLERANCE else allowed(limits, step, u, share)


@subroutine
def follow_and_brake(
    design: Design, limits: Limits, solids: Records, state: Array, targets: Array, plan: Plan
) -> None:
    """Set a plan's inputs to what can be flown of `targets`, (count, 3), and then the tail. Note its end."""
    inputs = plan.signals[INPUT]
    x, y, z = _motion(state[0]), _motion(state[1]), _motion(state[2])
    u, steps = at_step(state, LAST_COMMAND), design.steps
    low = high = u
    for j in range(steps):
        if j < len(targets):
            u = reachable(limits, j, u, (targets[j, 0], targets[j, 1], targets[j, 2]), 1.0)
        else:
            if j == len(targets):
                low, high = _haven(limits, solids, (x[0], y[0], z[0]), steps - 1)
            wanted = (
                _feedback(design, state, inputs, 0, j, x, low[0], high[0]),
                _feedback(design, state, inputs, 1, j, y, low[1], high[1]),
                _feedback(design, state, inputs, 2, j, z, low[2], high[2]),
            )
            u = reachable(limits, j, u, wanted, SHARE)
        inputs[0, j], inputs[1, j], inputs[2, j] = u
        x = _advance(design, state, inputs, 0, j, x)
        y = _advance(design, state, inputs, 1, j, y)
        z = _advance(design, state, inputs, 2, j, z)
    for axis, motion in enumerate((x, y, z)):
        note_end(design, plan, axis, motion)


@subroutine
def _haven(limits: Limits, solids: Records, position: Point, last: int) -> tuple[Point, Point]:
    """The corners of the box in which the tail aims to stop: off the walls, and away from near obstacles."""
    x = y = z = 0.0
    for solid in solids:
        distance, away = separation(solid, position, at_step(limits.spread, last))
        push = max(OBSTACLE_CLEARANCE - distance, 0.0)
        x, y, z = x + push * away[0], y + push * away[1], z + push * away[2]
    low, high = at_step(limits.low[PLACE], last), at_step(limits.high[PLACE], last)
    xs = _haven_along(low[0], high[0], position[0], x)
    ys = _haven_along(low[1], high[1], position[1], y)
    zs = _haven_along(low[2], high[2], position[2], z)
    return (xs[0], ys[0], zs[0]), (xs[1], ys[1], zs[1])


@subroutine
def _haven_along(low: float, high: float, position: float, push: float) -> tuple[float, float]:
    clearance = min(WALL_CLEARANCE, (high - low) / 2)
    if abs(push) > 1e-3:
        point = min(max(position + push, low), high)
        return point, point
    return low + clearance, high - clearance


@subroutine
def _feedback(
    design: Design, state: Array, inputs: Array, axis: int, j: int, motion: Motion, low: float, high: float
) -> float:
    p, v, a, b, c = motion
    k = design.gains[axis, j]
    wanted = k[0] * (p - min(max(p, low), high)) + k[1] * v + k[2] * a + k[3] * b + k[4] * c
    for age in range(design.states - LAST_COMMAND):
        sent = inputs[axis, j - 1 - age] if j > age else state[axis, LAST_COMMAND + age - j]
        wanted += k[LAST_COMMAND + age] * sent
    return wanted


@subroutine
def _advance(design: Design, state: Array, inputs: Array, axis: int, j: int, motion: Motion) -> Motion:
    queued = design.states - LAST_COMMAND
    old = inputs[axis, j - queued] if j >= queued else state[axis, design.states - 1 - j]
    p, v, a, b, c = motion
    return step_leading(design.dynamics[axis, : design.states], p, v, a, b, c, old, inputs[axis, j])


@subroutine
def _motion(state: Array) -> Motion:
    return state[0], state[1], state[2], state[3], state[4]


@subroutine
def _clip(value: float, most: float) -> float:
    return min(max(value, -most), most)


@subroutine
def _towards(last: float, value: float, most: float) -> float:
    return min(max(value, last - most), last + most)
