"""With no certificate: the plan that crosses the limits least and heads for rest. Nothing is guaranteed of it."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.filters import qp
from safeflie.filters.nonlinear.condensing import linearise
from safeflie.filters.nonlinear.design import Design
from safeflie.filters.nonlinear.model import Model

# Weights against that of the inputs, which is one. A state that the dynamics ignore, such as a position, gives
# way first: trading an angle for it would take the plant where no plan can be found at all.
EXCESS, IGNORED_EXCESS, ARRIVAL = 1e5, 1e2, 1e3
STRIDE = 1.0  # of a limit: how far towards rest one plan aims, so that a distant plant does not rush back
ITERATIONS = 2


def aim(design: Design, state: Array) -> Array:
    """A point of rest, a stride from `state` towards the plant's own."""
    away = design.movable[: len(state)].T @ (state - design.rest[: len(state)])
    return design.rest + design.movable @ (away - np.clip(away, -STRIDE, STRIDE))


def least_violation(model: Model, design: Design, guess: Array) -> Array:
    """The variables are the changes of the inputs, then each state's largest excess over its limits."""
    size, steps = model.size, len(guess) - 1
    centre, rest = aim(design, guess[0, :size])[:size], design.rest[size:]
    excess = np.where(design.movable[:size].any(axis=1), IGNORED_EXCESS, EXCESS)
    limits, slack = design.bounds[1:, :size].ravel(), -np.tile(np.eye(size), (steps, 1))
    for _ in range(ITERATIONS):
        free, forced, _ = linearise(model, guess, False, np.zeros(guess.size, np.intc))
        if not np.abs(free).max() + np.abs(forced).max() < 1e9:
            break
        inputs, moves = guess[:-1, size:].ravel(), forced.shape[2]
        arrival, rows = design.terminal_metric @ forced[-1], forced.reshape(-1, moves)
        hessian = np.diag(np.concatenate([np.ones(moves), excess]))
        hessian[:moves, :moves] += ARRIVAL * arrival.T @ arrival
        slope = (
            inputs - np.tile(rest, steps) + ARRIVAL * arrival.T @ design.terminal_metric @ (free[-1] - centre)
        )
        found, answer, _ = qp.solve(
            qp.new_solver(iter_limit=1000),
            hessian,
            np.concatenate([slope, np.zeros(size)]),
            np.block([[rows, slack], [-rows, slack]]),
            np.concatenate([-1 - inputs, np.full(2 * len(limits), -qp.UNBOUNDED)]),
            np.concatenate([1 - inputs, limits - free.ravel(), limits + free.ravel()]),
            np.zeros(moves + 2 * len(limits), np.intc),
        )
        if not (found and np.isfinite(answer).all()):
            break
        guess = guess.copy()
        guess[:-1, size:] += answer[:moves].reshape(steps, -1)
        guess[1:, :size] = free + forced @ answer[:moves]
    return guess
