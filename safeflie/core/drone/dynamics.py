"""One step of an axis's linear model, for kernels."""

from safeflie.core.arrays import Array
from safeflie.core.kernels import in_order, subroutine


@subroutine
def step_axis(dynamics: Array, state: Array, command: float, out: Array) -> None:
    """out = A state + B command, with dynamics = [A | B]. `out` is not `state`."""
    size = len(state)
    for row in range(size):
        total = dynamics[row, size] * command
        for column in range(size):
            total += dynamics[row, column] * state[column]
        out[row] = total


@in_order
def step_leading(
    d: Array, p: float, v: float, a: float, b: float, c: float, old: float, u: float
) -> tuple[float, float, float, float, float]:
    """The same for position, velocity and the three lags alone, which a long rollout then keeps in registers.

    `old` is the oldest queued command and `u` the new one. The entries of `d` that are left out are always zero.
    In each sum the terms that the last step has only just made come last, so that steps overlap in the processor.
    """
    size = len(d)
    return (
        d[0, size - 1] * old + d[0, size] * u + d[0, 4] * c + d[0, 2] * a + d[0, 3] * b + d[0, 1] * v + p,
        d[1, size - 1] * old + d[1, size] * u + d[1, 4] * c + d[1, 2] * a + d[1, 3] * b + d[1, 1] * v,
        d[2, size - 1] * old + d[2, size] * u + d[2, 4] * c + d[2, 2] * a + d[2, 3] * b,
        d[3, size - 1] * old + d[3, size] * u + d[3, 4] * c + d[3, 2] * a + d[3, 3] * b,
        d[4, size - 1] * old + d[4, size] * u + d[4, 4] * c,
    )
