"""One step of an axis's linear model, for kernels."""

from safeflie.core.arrays import Array
from safeflie.core.kernels import kernel


@kernel
def step_axis(dynamics: Array, state: Array, command: float, out: Array) -> None:
    """out = A state + B command, with dynamics = [A | B]. `out` is not `state`."""
    size = len(state)
    for row in range(size):
        total = dynamics[row, size] * command
        for column in range(size):
            total += dynamics[row, column] * state[column]
        out[row] = total
