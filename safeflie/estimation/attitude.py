"""Attitude and body rates from measured orientations, for a batch of drones.

Differenced orientations are too noisy and too late for a rate loop, so only their difference from the model is
filtered. core/drone/attitude.py adds it back.
"""

import math
from typing import Any

from safeflie.core.arrays import Array, Integers, Records
from safeflie.core.drone.attitude import Motion, advance_yaw, level, modelled_lean, motion_of
from safeflie.core.drone.model import DroneModel
from safeflie.core.geometry.rotations import rotate, wrap, yaw_of
from safeflie.core.kernels import kernel, subroutine

LEAN_BANDWIDTH = 10.0  # 1/s; well below the attitude loop's resonance, which a controller must not chase
YAW_BANDWIDTH = 15.0  # 1/s
UPRIGHT = 0.2  # the least z of a thrust axis whose lean means anything


class AttitudeObserver:
    """Each step, `correct` after the estimator has corrected, then `predict`."""

    def __init__(self, model: DroneModel, count: int = 1) -> None:
        self.attitudes = level(count)
        self._motion = motion_of(model)

    def reset(self, yaws: Any, which: Any = slice(None)) -> None:
        """Start the drones at `which` as the model has them, not turning."""
        self.attitudes[which] = 0
        self.attitudes["yaw"][which] = yaws

    def correct(
        self, orientations: Array, ages: Array, missed: Integers, states: Array, biases: Array
    ) -> None:
        """Take quaternions, (count, 4), that arrived `ages` seconds ago, of the drones that have `missed` no pose."""
        _correct(self._motion, self.attitudes, orientations, ages, missed, states, biases)

    def predict(self, yaw_rates: Array) -> None:
        _predict(self.attitudes, yaw_rates, self._motion.yaw_rate, self._motion.dt)


@subroutine
def _gains(bandwidth: float, dt: float) -> tuple[float, float]:
    """Of a critically damped tracker, on its value and on its rate."""
    pole = math.exp(-bandwidth * dt)
    return 1 - pole**2, (1 - pole) ** 2 / dt


@kernel
def _correct(
    motion: Motion,
    attitudes: Records,
    orientations: Array,
    ages: Array,
    missed: Integers,
    states: Array,
    biases: Array,
) -> None:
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


@kernel
def _predict(attitudes: Records, yaw_rates: Array, limit: float, dt: float) -> None:
    for i in range(len(attitudes)):
        attitude = attitudes[i]
        for axis in range(2):
            attitude.lean_error[axis] += dt * attitude.lean_error_rate[axis]
        advance_yaw(attitude, yaw_rates[i], limit, dt)
