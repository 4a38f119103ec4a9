"""The shared objective as a quadratic in the changes of a plan, in scaled units."""

from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.kernels import kernel
from safeflie.filters.objective import Objective


class Wish(NamedTuple):
    """What the controller asks for. With `gains`, it would ask for inputs[j] + gains[j] (z - states[j]) at z."""

    inputs: Array  # (M, input)
    gains: Array | None = None  # (M, input, state)
    states: Array | None = None  # (M, state)

    def along(self, points: Array) -> Array:
        if self.gains is None or self.states is None:
            return self.inputs
        return self.inputs + np.einsum(
            "jik,jk->ji", self.gains, points[: len(self.inputs), : self.states.shape[1]] - self.states
        )


class Cost:
    """Steps without a proposal are kept near the guess, and so are the `extra` variables of the terminal set."""

    def __init__(self, objective: Objective, steps: int, inputs: int, extra: int, damping: float) -> None:
        self._moves = steps * inputs
        self._tracking = objective.tracking
        self._smoothing = objective.smoothing
        self._hessian = np.eye(self._moves + extra) * 0.01 * damping * objective.tracking.min()
        self._hessian[: self._moves, : self._moves] = np.kron(
            objective.hessian(steps, damping), np.eye(inputs)
        )

    def quadratic(
        self, wish: Wish, last: Array, guess: Array, free: Array, forced: Array
    ) -> tuple[Array, Array]:
        """H and f of ½ δᵀ H δ + fᵀ δ, where state j + 1 is free[j] + forced[j] δ."""
        count, size, moves = len(wish.inputs), free.shape[1], self._moves
        linear = np.zeros(len(self._hessian))
        proposals = wish.inputs if wish.gains is None else wish.inputs[:0]
        _add_slope(guess, proposals, self._tracking, self._smoothing, last, linear)
        if wish.gains is None:
            return self._hessian, linear

        # Each correction is gaps + change δ: the plan's input moves, and so does the controller's.
        inputs = guess[:count, size:]
        gaps = inputs - wish.along(np.vstack([guess[:1, :size], free]))
        own = np.eye(gaps.size, moves)
        change = own.copy()
        change[inputs.shape[1] :] -= (wish.gains[1:] @ forced[: count - 1]).reshape(-1, moves)
        weights = np.repeat(self._tracking, inputs.shape[1])
        hessian = self._hessian.copy()
        hessian[:moves, :moves] += (change.T * weights) @ change - (own.T * weights) @ own
        linear[:moves] += (weights * gaps.ravel()) @ change
        return hessian, linear


@kernel
def _add_slope(
    guess: Array, proposals: Array, tracking: Array, smoothing: Array, last: Array, linear: Array
) -> None:
    inputs = len(last)
    first = guess.shape[1] - inputs
    for i in range(inputs):
        for j in range(len(proposals)):
            linear[j * inputs + i] += tracking[j] * (guess[j, first + i] - proposals[j, i])
        for j in range(len(smoothing)):
            pull = smoothing[j] * (guess[j, first + i] - (guess[j - 1, first + i] if j else last[i]))
            linear[j * inputs + i] += pull
            if j:
                linear[(j - 1) * inputs + i] -= pull
