"""State and bias from positions, for a batch of drones.

The correction is saturated. While the innovation stays within its bound, the estimate therefore follows
x⁺ = A x + B u + kick·δ with |δ| ≤ 1 exactly, which is the system that the tube is built for. The part of
an innovation that is not acted on costs its size once, as margin at the walls, not at every step of the plan.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array
from safeflie.core.drone.dynamics import step_axis
from safeflie.core.drone.model import ACCELERATION, POSITION, VELOCITY, DroneModel, Observer
from safeflie.core.kernels import kernel

BIAS_TIME = 2.0  # s, time constant of the bias estimate
GATE_BOUNDS = 3.0  # a pose this many bounds from its prediction is an outlier
GATE_FLOOR = 0.03  # m, and never a nearer one
GATE_GROWTH = 0.5  # m/s at which the gate widens while no pose is accepted
# Once the bound has broken, a critically damped linear observer takes over until the innovation has stayed
# small for a while. The usual gains would turn the error that has built up into a false velocity, which the
# saturated observer could not take back.
CATCH_UP_BANDWIDTH = 25.0  # 1/s
CATCH_UP_TIME = 0.2  # s

# The columns of `gains_of`.
POSITION_GAIN, VELOCITY_GAIN, SATURATION, BIAS_LIMIT, BOUND = range(5)


def gains_of(observer: Observer, bound: float) -> Array:
    return np.array(
        [observer.position_gain, observer.velocity_gain, observer.saturation, observer.bias_limit, bound]
    )


class Estimator:
    """Each step, call `correct` with the newest positions, then `predict` with the accelerations applied."""

    def __init__(self, model: DroneModel, count: int = 1) -> None:
        self.dynamics = model.dynamics()
        self.dt = model.dt
        self.states = np.zeros((count, 3, self.dynamics.shape[1]))
        self.biases = np.zeros((count, 3))  # m/s²
        self.innovations = np.zeros((count, 3))  # m; NaN when the pose was missing or gated
        self.missed = np.zeros(count, np.int64)  # steps since a pose was accepted
        self.bias_time = BIAS_TIME  # infinite freezes the bias
        self._gains = np.array([gains_of(axis.observer, axis.bound.innovation) for axis in model.axes])
        self._beyond = np.zeros((count, 3), np.bool_)
        self._catching_up = np.zeros((count, 3))  # s left
        self._fresh = np.zeros(count)

    def reset(self, positions: ArrayLike, velocities: ArrayLike = 0.0, which: Any = slice(None)) -> None:
        """Start the drones at `which` in level flight. Their biases are kept."""
        self.states[which] = 0
        self.states[which, :, POSITION] = positions
        self.states[which, :, VELOCITY] = velocities
        self.innovations[which] = self.missed[which] = self._beyond[which] = self._catching_up[which] = 0

    def correct(self, positions: Array, ages: Array | None = None) -> Array:
        """Take positions (count, 3), NaN where missing, that arrived `ages` seconds ago. Returns the states."""
        _correct(
            self.states,
            self.biases,
            self.innovations,
            self.missed,
            self._beyond,
            self._catching_up,
            self._gains,
            positions,
            self._fresh if ages is None else ages,
            self.dt,
            self.bias_time,
        )
        return self.states

    def predict(self, accelerations: Array) -> None:
        """Advance one step under the applied accelerations, (count, 3)."""
        _predict(self.dynamics, self.states, accelerations)


@kernel
def innovation_of(state: Array, position: float, age: float) -> float:
    return position - (state[POSITION] - age * (state[VELOCITY] - age * state[ACCELERATION] / 2))


@kernel
def gate_of(bound: float, blind: float) -> float:
    """The largest innovation that is believed, `blind` seconds after the last accepted pose."""
    return max(GATE_BOUNDS * bound, GATE_FLOOR) + GATE_GROWTH * blind


@kernel
def correct_axis(
    state: Array, bias: float, gains: Array, innovation: float, lost: bool, bias_time: float
) -> float:
    """Correct one axis in place and return its new bias. A `lost` estimate takes the innovation whole."""
    taken = innovation if lost else min(max(innovation, -gains[SATURATION]), gains[SATURATION])
    state[POSITION] += gains[POSITION_GAIN] * taken
    state[VELOCITY] += gains[VELOCITY_GAIN] * taken
    return min(max(bias + gains[VELOCITY_GAIN] * taken / bias_time, -gains[BIAS_LIMIT]), gains[BIAS_LIMIT])


@kernel
def _correct(
    states: Array,
    biases: Array,
    innovations: Array,
    missed: Any,
    beyond: Any,
    catching_up: Array,
    gains: Array,
    positions: Array,
    ages: Array,
    dt: float,
    bias_time: float,
) -> None:
    pole = np.exp(-CATCH_UP_BANDWIDTH * dt)
    for i in range(len(states)):
        accepted = True
        for axis in range(3):
            innovations[i, axis] = innovation_of(states[i, axis], positions[i, axis], ages[i])
            accepted &= abs(innovations[i, axis]) <= gate_of(gains[axis, BOUND], missed[i] * dt)
        missed[i] = 0 if accepted else missed[i] + 1
        for axis in range(3):
            if not accepted:
                innovations[i, axis] = np.nan
                continue
            # Once past the bound may be a glitch. Twice in a row, the promise is void and the truth matters more.
            outside = abs(innovations[i, axis]) > gains[axis, BOUND]
            if outside and (beyond[i, axis] or catching_up[i, axis] > 0):
                catching_up[i, axis] = CATCH_UP_TIME
            beyond[i, axis] = outside
            used, lost = gains[axis], catching_up[i, axis] > 0
            if lost:
                catching_up[i, axis] -= dt
                used = used.copy()
                used[POSITION_GAIN], used[VELOCITY_GAIN] = 1 - pole**2, (1 - pole) ** 2 / dt
            biases[i, axis] = correct_axis(
                states[i, axis], biases[i, axis], used, innovations[i, axis], lost, bias_time
            )


@kernel
def _predict(dynamics: Array, states: Array, accelerations: Array) -> None:
    following = np.empty(states.shape[2])
    for i in range(len(states)):
        for axis in range(3):
            step_axis(dynamics[axis], states[i, axis], accelerations[i, axis], following)
            for row in range(len(following)):
                states[i, axis, row] = following[row]
