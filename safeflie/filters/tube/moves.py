"""The ways in which the solver may change one axis of a plan, and the rest of a filter's constant data.

A plan has one input a step, but the changes worth making to it are smooth. A move is a tent: it rises from one
knot to the next and falls to the one after, and a small repair keeps the plan's end at rest. The knots are close
at first, where the inputs are about to be flown, and wider later. The moves are then mixed so that the objective
is the sum of their squared sizes.
"""

from dataclasses import replace

import numpy as np

from safeflie.core.arrays import Array, Records
from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY, DroneModel
from safeflie.core.errors import InputError
from safeflie.filters.objective import ONE_STEP, Objective
from safeflie.filters.tube.braking_tail import braking_gains
from safeflie.filters.tube.design import Tube, predictions
from safeflie.filters.tube.records import DESIGN, MAX_MOVES

WARY_TIME = 1.0  # s for which the multi-step objective stays in force after a correction was last seen coming
# Knot i is at step SPACING · i². A few moves mostly do, since each search goes on from the last. The fine ones
# are for a search with no backup, and for a drone so fast that it can only just stop within the horizon.
SPACING, FINE_SPACING = 1.55, 0.45


def make_design(
    model: DroneModel, tubes: tuple[Tube, ...], objective: Objective, wary_smoothing: float
) -> Records:
    """An array of one DESIGN. `wary_smoothing` prices changes of input only while a correction is coming."""
    dynamics, steps = model.dynamics(), len(tubes[0].feedback)
    size = dynamics.shape[1]
    if objective.steps + size + 2 > steps:
        raise InputError(
            f"filter.lookahead of {objective.steps} leaves no time to stop within filter.horizon ({steps} steps); "
            f"use at most {steps - size - 2}, or a longer horizon"
        )
    designs = np.zeros(1, DESIGN)
    design = designs[0]
    design["steps"], design["states"], design["wary_steps"] = steps, size, round(WARY_TIME * model.rate)
    design["dt"] = model.dt
    design["dynamics"][:, :size, : size + 1] = dynamics
    design["feedback"][:, :steps] = [tube.feedback for tube in tubes]
    design["disturbance"] = [tube.response[0, VELOCITY] for tube in tubes]
    design["gains"][:, :steps, :size] = [braking_gains(axis, model.dt, steps) for axis in dynamics]
    design["smooths"] = not objective.keeps_safe_inputs
    if wary_smoothing and objective.proposals > 1:
        objective = replace(objective, smoothing=wary_smoothing * objective.tracking)
    forced = [predictions(axis, steps)[1] for axis in dynamics]
    for name, each in ("one_step", ONE_STEP), ("multi_step", objective):
        _fill_moves(design[name]["coarse"], forced, each, SPACING, model.accelerations)
        _fill_moves(design[name]["fine"], forced, each, FINE_SPACING, model.accelerations)
    return designs


def _fill_moves(
    moves: Records, forced: list[Array], objective: Objective, spacing: float, accelerations: Array
) -> None:
    """`forced` has each axis's states, (steps + 1, n, steps), in terms of the inputs."""
    steps, pinned = forced[0].shape[2], objective.proposals
    weights, hessian = objective.weights(steps), objective.hessian(steps)
    at = np.unique([*(spacing * np.arange(round((steps / spacing) ** 0.5)) ** 2).round(), steps - 1])
    tents = np.transpose([np.interp(np.arange(steps), at, peak) for peak in np.eye(len(at))])[:, :-1]
    count = tents.shape[1]
    assert count < MAX_MOVES
    moves["pinned"], moves["count"] = pinned, count
    moves["weights"][:steps], moves["smoothing"][: len(objective.smoothing)] = weights, objective.smoothing
    # If the proposals have a safe continuation, the optimum costs no more than the regulariser can on that.
    moves["near"] = weights[pinned:].sum() * (2 * accelerations.max()) ** 2
    for axis, states in enumerate(forced):
        end = states[-1, VELOCITY:]
        repair = np.zeros((steps, len(end)))
        repair[pinned:] = -np.linalg.pinv(end[:, pinned:], rcond=1e-9)
        shapes = np.linalg.qr(tents + repair @ end @ tents)[0]
        shapes = shapes @ np.linalg.inv(np.linalg.cholesky(shapes.T @ hessian @ shapes)).T
        path = states @ shapes
        effects = shapes, shapes - path[:-1, LAST_COMMAND], path[1:, POSITION], path[1:, VELOCITY]
        moves["repair"][axis, : len(end), :steps] = repair.T
        moves["inputs"][axis, :count, :steps] = shapes.T
        moves["weighted"][axis, :count, :steps] = shapes.T @ hessian
        moves["effects"][:, axis, :steps, :count] = effects
