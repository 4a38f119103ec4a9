"""The shared objective as a quadratic in the changes of a plan, in scaled units."""

from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.filters.objective import Objective


class Wish(NamedTuple):
    """What the controller asks for. With `gains`, it would ask for inputs[j] + gains[j] (z - states[j]) at z."""

    inputs: Array  # (M, input)
    gains: Array | None = None  # (M, input, state)
    states: Array | None = None  # (M, state)

    def along(self, states: Array) -> Array:
        if self.gains is None or self.states is None:
            return self.inputs
        return self.inputs + np.einsum("jik,jk->ji", self.gains, states[: len(self.inputs)] - self.states)


class Cost:
    """Steps without a proposal are kept near the guess, and so are the `extra` variables of the terminal set."""

    def __init__(self, objective: Objective, steps: int, inputs: int, extra: int, damping: float) -> None:
        self._objective, self._moves = objective, steps * inputs
        self._tracking = objective.tracking[:, None]
        self._smoothing = objective.hessian(steps, damping) - np.diag(objective.weights(steps, damping))
        self._hessian = np.eye(self._moves + extra) * 0.01 * damping * objective.tracking.min()
        self._hessian[: self._moves, : self._moves] = np.kron(
            objective.hessian(steps, damping), np.eye(inputs)
        )

    def quadratic(
        self, wish: Wish, last: Array, guess: Array, free: Array, forced: Array
    ) -> tuple[Array, Array]:
        """H and f of ½ δᵀ H δ + fᵀ δ, where state j + 1 is free[j] + forced[j] δ."""
        count, size, moves = len(wish.inputs), free.shape[1], self._moves
        inputs, linear = guess[:-1, size:], np.zeros(len(self._hessian))
        slope = linear[:moves].reshape(inputs.shape)
        if not self._objective.keeps_safe_inputs:
            slope += self._smoothing @ inputs
            slope[0] -= self._objective.last_input_weight * last
        if wish.gains is None:
            slope[:count] += self._tracking * (inputs[:count] - wish.inputs)
            return self._hessian, linear

        # Each correction is gaps + change δ: the plan's input moves, and so does the controller's.
        gaps = inputs[:count] - wish.along(np.vstack([guess[:1, :size], free]))
        own = np.eye(gaps.size, moves)
        change = own.copy()
        change[inputs.shape[1] :] -= (wish.gains[1:] @ forced[: count - 1]).reshape(-1, moves)
        weights = np.repeat(self._tracking, inputs.shape[1])
        hessian = self._hessian.copy()
        hessian[:moves, :moves] += (change.T * weights) @ change - (own.T * weights) @ own
        linear[:moves] += (weights * gaps.ravel()) @ change
        return hessian, linear
