"""Attitude and body rates from measured orientations, for a batch of drones.

Differenced orientations are too noisy and too late for a rate loop, so only their difference from the model is
filtered. core/drone/attitude.py adds it back.
"""

import math

from safeflie.core.arrays import Array, Integers, Records
from safeflie.core.drone.attitude import Motion, advance_yaw, modelled_lean
from safeflie.core.geometry.rotations import rotate, wrap, yaw_of
from safeflie.core.kernels import in_place, subroutine

LEAN_BANDWIDTH = 10.0  # 1/s; well below the attitude loop's resonance, which a controller must not chase
YAW_BANDWIDTH = 15.0  # 1/s
UPRIGHT = 0.2  # the least z of a thrust axis whose lean means anything


@subroutine
def _gains(bandwidth: float, dt: float) -> tuple[float, float]:
    """Of a critically damped tracker, on its value and on its rate."""
    pole = math.exp(-bandwidth * dt)
    return 1 - pole**2, (1 - pole) ** 2 / dt


@in_place
def correct_attitudes(
    motion: Motion,
    attitudes: Records,
    orientations: Array,
    ages: Array,
    missed: Integers,
    states: Array,
    biases: Array,
) -> None:
    """After the estimator: take quaternions that arrived `ages` seconds ago, unless a pose was `missed`."""
    lean_gain, lean_rate_gain = _gains(LEAN_BANDWIDTH, motion.dt)
    yaw_gain, yaw_rate_gain = _gains(YAW_BANDWIDTH, motion.dt)
    for i in range(len(attitudes)):
        attitude = attitudes[i]
        attitude.bias[0], attitude.bias[1] = biases[i, 0], biases[i, 1]
        x, y, z, w = orientations[i, 0], orientations[i, 1], orientations[i, 2], orientations[i, 3]
        up = rotate(x, y, z, w, 0.0, 0.0, 1.0)
        if missed[i] or not up[2] > UPRIGHT:
            attitude.lean_error_rate[0] = attitude.lean_error_rate[1] = 0.0
            continue
        lean, rate, _ = modelled_lean(motion, states[i], 0)
        for axis in range(2):
            expected = lean[axis] + attitude.lean_error[axis]
            expected -= ages[i] * (rate[axis] + attitude.lean_error_rate[axis])
            innovation = up[axis] / up[2] - expected
            attitude.lean_error[axis] += lean_gain * innovation
            attitude.lean_error_rate[axis] += lean_rate_gain * innovation
        innovation = wrap(yaw_of(x, y, z, w) - attitude.yaw + ages[i] * attitude.yaw_rate)
        attitude.yaw = wrap(attitude.yaw + yaw_gain * innovation)
        attitude.yaw_rate += yaw_rate_gain * innovation


@subroutine
def predict_attitudes(motion: Motion, attitudes: Records, yaw_rates: Array) -> None:
    for i in range(len(attitudes)):
        attitude = attitudes[i]
        for axis in range(2):
            attitude.lean_error[axis] += motion.dt * attitude.lean_error_rate[axis]
        advance_yaw(attitude, yaw_rates[i], motion.yaw_rate, motion.dt)
