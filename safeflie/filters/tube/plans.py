"""Simulating a plan and holding it against every limit. Nothing is certified in any other way."""

from safeflie.core.arrays import Array, Records
from safeflie.core.drone.dynamics import step_axis, step_leading
from safeflie.core.drone.model import LAST_COMMAND
from safeflie.core.geometry.solids import Point, Solid, separation
from safeflie.core.kernels import subroutine
from safeflie.filters.tube.design import TOLERANCE
from safeflie.filters.tube.records import INPUT, PLACE, SLEW, SPEED, Design, Limits, Moves, Plan

Motion = tuple[float, float, float, float, float]  # one axis's position, velocity and lags


@subroutine
def advance(design: Design, axis: int, state: Array, u: float, out: Array) -> None:
    """One step of one axis's whole state."""
    step_axis(design.dynamics[axis], state[: design.states], u, out)


@subroutine
def simulate(design: Design, state: Array, plan: Plan, axis: int) -> None:
    """Fill in one axis of a plan from its inputs. This shares nothing with what the solver is given."""
    size, steps, signals, dynamics = (
        design.states,
        design.steps,
        plan.signals,
        design.dynamics[axis, : design.states],
    )
    queued = size - LAST_COMMAND
    p, v, a, b, c = state[axis, 0], state[axis, 1], state[axis, 2], state[axis, 3], state[axis, 4]
    last = state[axis, LAST_COMMAND]
    for j in range(steps):
        u = signals[INPUT, axis, j]
        old = signals[INPUT, axis, j - queued] if j >= queued else state[axis, size - 1 - j]
        p, v, a, b, c = step_leading(dynamics, p, v, a, b, c, old, u)
        signals[SLEW, axis, j], signals[PLACE, axis, j], signals[SPEED, axis, j] = u - last, p, v
        last = u
    note_end(design, plan, axis, (p, v, a, b, c))


@subroutine
def note_end(design: Design, plan: Plan, axis: int, motion: Motion) -> None:
    _, plan.end[axis, 0], plan.end[axis, 1], plan.end[axis, 2], plan.end[axis, 3] = motion
    for age in range(design.states - LAST_COMMAND):
        plan.end[axis, 4 + age] = plan.signals[INPUT, axis, design.steps - 1 - age]


@subroutine
def bring_to_rest(design: Design, moves: Moves, plan: Plan, axis: int) -> bool:
    """Make the least change after the pinned inputs that cancels `plan.end`, and say whether one was needed."""
    if _at_rest(design, plan, axis, TOLERANCE / 100):
        return False
    for k in range(design.states - 1):
        miss = plan.end[axis, k]
        for j in range(design.steps):
            plan.signals[INPUT, axis, j] += moves.repair[axis, k, j] * miss
    return True


@subroutine
def holds(design: Design, limits: Limits, solids: Records, plan: Plan) -> bool:
    """Whether a simulated plan keeps every limit and ends at rest. False for NaN too."""
    steps = design.steps
    for axis in range(3):
        if not _at_rest(design, plan, axis, TOLERANCE):
            return False
        for signal in range(4):
            if not within(limits, plan, signal, axis, steps):
                return False
    for j in range(steps if limits.faces else 0):
        if worst_face(limits, j, at_step(plan.signals[INPUT], j))[0] > TOLERANCE:
            return False
    if len(solids):
        middle, half = swept_box(limits, plan, steps)
        for solid in solids:
            if separation(solid, middle, half)[0] < 0:
                for j in range(steps):
                    if intrusion(limits, solid, plan, j) > TOLERANCE:
                        return False
    return True


@subroutine
def within(limits: Limits, plan: Plan, signal: int, axis: int, steps: int) -> bool:
    values, low, high = plan.signals[signal, axis], limits.low[signal, axis], limits.high[signal, axis]
    kept = 0
    for j in range(steps):
        kept += (values[j] >= low[j] - TOLERANCE) & (values[j] <= high[j] + TOLERANCE)
    return kept == steps


@subroutine
def worst_face(limits: Limits, step: int, u: Point) -> tuple[float, int]:
    """How far an input is past the slanted faces of its step, or 0, and past which."""
    worst, which, broken, normals = 0.0, 0, 0, limits.normals
    if u[0] * u[0] + u[1] * u[1] + u[2] * u[2] > limits.inner[step]:
        for face in range(limits.faces):  # counting vectorises, and mostly finds none
            broken += (
                normals[0, face] * u[0] + normals[1, face] * u[1] + normals[2, face] * u[2]
                > limits.offsets[step, face]
            )
    for face in range(limits.faces if broken else 0):
        x, y, z = at_step(normals, face)
        past = x * u[0] + y * u[1] + z * u[2] - limits.offsets[step, face]
        if past > worst:
            worst, which = past, face
    return worst, which


@subroutine
def intrusion(limits: Limits, solid: Solid, plan: Plan, step: int) -> float:
    """How far the tube reaches into a solid at one step, m. Negative if it is clear."""
    return -separation(solid, at_step(plan.signals[PLACE], step), at_step(limits.spread, step))[0]


@subroutine
def at_step(signal: Array, step: int) -> Point:
    return signal[0, step], signal[1, step], signal[2, step]


@subroutine
def swept_box(limits: Limits, plan: Plan, steps: int) -> tuple[Point, Point]:
    """The middle and half the size of a box round the whole tube. A solid clear of it needs no closer look."""
    x, y, z = (
        _span(plan.signals[PLACE, 0], steps),
        _span(plan.signals[PLACE, 1], steps),
        _span(plan.signals[PLACE, 2], steps),
    )
    widest = at_step(limits.spread, steps - 1)
    return (x[0], y[0], z[0]), (x[1] + widest[0], y[1] + widest[1], z[1] + widest[2])


@subroutine
def _span(values: Array, steps: int) -> tuple[float, float]:
    low = high = values[0]
    for j in range(steps):
        low, high = min(low, values[j]), max(high, values[j])
    return (high + low) / 2, (high - low) / 2


@subroutine
def _at_rest(design: Design, plan: Plan, axis: int, tolerance: float) -> bool:
    still = True
    for k in range(design.states - 1):
        still &= abs(plan.end[axis, k]) <= tolerance
    return still


@subroutine
def copy_steps(source: Array, target: Array, steps: int) -> None:
    """Of (3, MAX_STEPS) arrays."""
    for axis in range(3):
        for j in range(steps):
            target[axis, j] = source[axis, j]


@subroutine
def copy_plan(design: Design, source: Plan, target: Plan) -> None:
    for signal in range(4):
        copy_steps(source.signals[signal], target.signals[signal], design.steps)
    copy_steps(source.end, target.end, design.states)
