"""State and bias from positions, for a batch of drones.

The correction is saturated. While the innovation stays within its bound, the estimate therefore follows
x⁺ = A x + B u + disturbance·δ with |δ| ≤ 1 exactly, which is the system that the tube is built for. The part of
an innovation that is not acted on costs its size once, as margin at the walls, not at every step of the plan.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array, Integers
from safeflie.core.drone.dynamics import step_axis
from safeflie.core.drone.model import ACCELERATION, POSITION, VELOCITY, DroneModel
from safeflie.core.kernels import in_place, kernel, subroutine

BIAS_TIME = 2.0  # s, time constant of the bias estimate
GATE_BOUNDS = 3.0  # a pose this many bounds from its prediction is an outlier
GATE_FLOOR = 0.03  # m, and never a nearer one
GATE_GROWTH = 0.5  # m/s at which the gate widens while no pose is accepted
# No drone jumps. A pose that leaps past the bound is taken for a swapped marker, unless it stays there this long.
SWAP_TIME = 0.05  # s
# Once the bound has broken, a critically damped linear observer takes over until the innovation has stayed
# small for a while. The usual gains would turn the error that has built up into a false velocity, which the
# saturated observer could not take back.
CATCH_UP_BANDWIDTH = 25.0  # 1/s
CATCH_UP_TIME = 0.2  # s


class Gains(NamedTuple):
    """Of one axis, as in `Observer`."""

    position: float
    velocity: float
    saturation: float
    bias_limit: float


class Settings(NamedTuple):
    """Each array has a value for each axis."""

    position_gains: Array
    velocity_gains: Array
    saturations: Array
    bias_limits: Array
    bounds: Array
    noises: Array
    speed_errors: Array
    dynamics: Array
    dt: float


class Memory(NamedTuple):
    """Each array has a row for each drone."""

    states: Array
    biases: Array
    innovations: Array
    missed: Integers
    accepted: Array  # the last innovations that were
    seen: Array  # the last, accepted or not
    catching_up: Array  # s left
    following: Array  # room for one axis's next state


class Estimator:
    """Each step, call `correct` with the newest positions, then `predict` with the accelerations applied.

    A kernel passes `settings` and `memory` to the functions of those names.
    """

    def __init__(self, model: DroneModel, count: int = 1) -> None:
        self.dynamics = model.dynamics()
        self.dt = model.dt
        self.states = np.zeros((count, 3, self.dynamics.shape[1]))
        self.biases = np.zeros((count, 3))  # m/s²
        self.innovations = np.zeros((count, 3))  # m; NaN when the pose was missing or gated
        self.missed = np.zeros(count, np.int64)  # steps since a pose was accepted
        self.bias_time = BIAS_TIME  # infinite freezes the bias
        observers, bounds = [axis.observer for axis in model.axes], [axis.bound for axis in model.axes]
        self.bias_limits = np.array([each.bias_limit for each in observers])  # may be changed in place
        self.settings = Settings(
            position_gains=np.array([each.position_gain for each in observers]),
            velocity_gains=np.array([each.velocity_gain for each in observers]),
            saturations=np.array([each.saturation for each in observers]),
            bias_limits=self.bias_limits,
            bounds=np.array([each.innovation for each in bounds]),
            noises=np.array([each.noise for each in bounds]),
            speed_errors=np.array([each.speed for each in bounds]),
            dynamics=self.dynamics,
            dt=self.dt,
        )
        accepted, seen, catching_up = np.zeros((3, count, 3))
        self.memory = Memory(
            self.states,
            self.biases,
            self.innovations,
            self.missed,
            accepted,
            seen,
            catching_up,
            np.zeros(self.dynamics.shape[1]),
        )
        self._fresh = np.zeros(count)

    def is_catching_up(self, drone: int) -> bool:
        """Whether its next correction may be larger than the tube is built for."""
        return bool(max(self.memory.catching_up[drone].tolist()) > 0)

    def reset(self, positions: ArrayLike, velocities: ArrayLike = 0.0, which: Any = slice(None)) -> None:
        """Start the drones at `which` in level flight. Their biases are kept."""
        self.states[which] = 0
        self.states[which, :, POSITION] = positions
        self.states[which, :, VELOCITY] = velocities
        self.innovations[which] = self.missed[which] = 0
        self.memory.accepted[which] = self.memory.seen[which] = self.memory.catching_up[which] = 0

    def correct(self, positions: Array, ages: Array | None = None) -> Array:
        """Take positions (count, 3), NaN where missing, that arrived `ages` seconds ago. Returns the states."""
        correct(self.settings, self.memory, positions, self._fresh if ages is None else ages, self.bias_time)
        return self.states

    def predict(self, accelerations: Array) -> None:
        """Advance one step under the applied accelerations, (count, 3)."""
        predict(self.settings, self.memory, accelerations)

    def replay(self, positions: Array, ages: Array, accelerations: Array, settling: int) -> Array:
        """One drone's innovations along a recording, whose `accelerations` were sent with no bias cancelled.

        The first `settling` steps only serve to find its state, and are NaN.
        """
        self.reset(positions[0])
        self.biases[:] = 0
        return _replay(self.settings, self.memory, positions, ages, accelerations, settling)


@subroutine
def innovation_of(state: Array, position: float, age: float) -> float:
    return position - (state[POSITION] - age * (state[VELOCITY] - age * state[ACCELERATION] / 2))


@subroutine
def correct_axis(state: Array, bias: float, gains: Gains, innovation: float, bias_time: float) -> float:
    """Correct one axis in place and return its new bias."""
    taken = min(max(innovation, -gains.saturation), gains.saturation)
    state[POSITION] += gains.position * taken
    state[VELOCITY] += gains.velocity * taken
    return min(max(bias + gains.velocity * taken / bias_time, -gains.bias_limit), gains.bias_limit)


@subroutine
def catch_up_gains(dt: float, bias_limit: float) -> Gains:
    pole = np.exp(-CATCH_UP_BANDWIDTH * dt)
    return Gains(1 - pole**2, (1 - pole) ** 2 / dt, np.inf, bias_limit)


@subroutine
def _is_believed(
    settings: Settings, axis: int, innovation: float, accepted: float, seen: float, missed: int
) -> bool:
    """False for NaN. `accepted` and `seen` are the last innovations that were."""
    bound, noise, blind = settings.bounds[axis], settings.noises[axis], missed * settings.dt
    leap = noise + settings.speed_errors[axis] * (blind + settings.dt)
    leapt = abs(accepted) <= bound < abs(innovation) and abs(innovation - accepted) > leap
    knocked = (
        abs(innovation) - noise > abs(seen) > bound
    )  # a wrong marker stays where it is, and a drone moves on
    if leapt and not knocked and blind < SWAP_TIME:
        return False
    return bool(abs(innovation) <= max(GATE_BOUNDS * bound, GATE_FLOOR) + GATE_GROWTH * blind)


@in_place
def correct(settings: Settings, memory: Memory, positions: Array, ages: Array, bias_time: float) -> None:
    states, biases, innovations, missed, accepted, seen, catching_up, _ = memory
    for i in range(len(states)):
        believed = True
        for axis in range(3):
            innovations[i, axis] = innovation_of(states[i, axis], positions[i, axis], ages[i])
            believed &= _is_believed(
                settings, axis, innovations[i, axis], accepted[i, axis], seen[i, axis], missed[i]
            )
            seen[i, axis] = innovations[i, axis]
        missed[i] = 0 if believed else missed[i] + 1
        for axis in range(3):
            if not believed:
                innovations[i, axis] = np.nan
                continue
            # Once past the bound may be a glitch. Twice in a row, the promise is void and the truth matters more.
            bound, limit = settings.bounds[axis], settings.bias_limits[axis]
            if abs(innovations[i, axis]) > bound and (
                abs(accepted[i, axis]) > bound or catching_up[i, axis] > 0
            ):
                catching_up[i, axis] = CATCH_UP_TIME
            accepted[i, axis] = innovations[i, axis]
            gains = Gains(
                settings.position_gains[axis],
                settings.velocity_gains[axis],
                settings.saturations[axis],
                limit,
            )
            if catching_up[i, axis] > 0:
                catching_up[i, axis] -= settings.dt
                gains = catch_up_gains(settings.dt, limit)
            biases[i, axis] = correct_axis(
                states[i, axis], biases[i, axis], gains, innovations[i, axis], bias_time
            )


@in_place
def predict(settings: Settings, memory: Memory, accelerations: Array) -> None:
    dynamics, states, following = settings.dynamics, memory.states, memory.following
    for i in range(len(states)):
        for axis in range(3):
            step_axis(dynamics[axis], states[i, axis], accelerations[i, axis], following)
            for row in range(len(following)):
                states[i, axis, row] = following[row]


@kernel
def _replay(
    settings: Settings,
    memory: Memory,
    positions: Array,
    ages: Array,
    accelerations: Array,
    settling: int,
) -> Array:
    innovations, found = np.full(positions.shape, np.nan), catch_up_gains(settings.dt, 0.0)
    for k in range(len(positions)):
        if k >= settling:
            correct(settings, memory, positions[k : k + 1], ages[k : k + 1], BIAS_TIME)
            innovations[k] = memory.innovations[0]
        elif not np.isnan(positions[k, 0]):
            for axis in range(3):
                state = memory.states[0, axis]
                correct_axis(state, 0.0, found, innovation_of(state, positions[k, axis], ages[k]), np.inf)
        predict(settings, memory, accelerations[k : k + 1] + memory.biases)
    return innovations
