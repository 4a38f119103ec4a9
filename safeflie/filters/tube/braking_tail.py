"""A guess at how to go on from the proposals: brake, back away from the nearest wall, and come to rest.

It is a clipped linear feedback, so it costs a microsecond. Like every plan it counts only once it has been held
against the limits. It then shows nine in ten safe proposals to be safe, which would otherwise take a QP each.
"""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.dynamics import step_leading
from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY
from safeflie.core.kernels import kernel

# Weights on position, velocity and input, beside 1 on the slew in m/s³. They decide speed, never safety.
_POSITION, _VELOCITY, _INPUT = 7500.0, 2500.0, 7.5
_REST = 1e9  # on what is not at rest at the end
CLEARANCE = 0.3  # m from the walls at which it aims to stop
SHARE = 0.995  # of the limits; the rest is for the repair that makes the end exact


def retreat_gains(dynamics: Array, dt: float, steps: int) -> Array:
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


@kernel
def retreat(dynamics: Array, gains: Array, limits: Array, state: Array, plan: Array, kept: int) -> None:
    """Replace all but the first `kept` inputs of `plan`."""
    steps, size = gains.shape
    queued = size - LAST_COMMAND
    low, high = limits[0, 3 * steps - 1], limits[1, 3 * steps - 1]
    clearance = min(CLEARANCE, (high - low) / 2)
    p, v, a, b, c = state[0], state[1], state[2], state[3], state[4]
    p -= min(max(p, low + clearance), high - clearance)
    for j in range(steps):
        if j >= kept:
            k = gains[j]
            wanted = k[0] * p + k[1] * v + k[2] * a + k[3] * b + k[4] * c
            for age in range(queued):
                wanted += k[LAST_COMMAND + age] * (
                    plan[j - 1 - age] if j > age else state[LAST_COMMAND + age - j]
                )
            most, slew = SHARE * limits[1, min(j + 1, steps - 1)], SHARE * limits[1, steps + j]
            plan[j] = min(max(min(max(wanted, -most), most), plan[j - 1] - slew), plan[j - 1] + slew)
        old = plan[j - queued] if j >= queued else state[size - 1 - j]
        p, v, a, b, c = step_leading(dynamics, p, v, a, b, c, old, plan[j])
