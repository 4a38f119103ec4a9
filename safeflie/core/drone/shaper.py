"""From certified accelerations to the roll, pitch and thrust that are sent.

Sent as they are, thrust acts before the tilt does, the attitude loop rings, and its integrator overshoots. The shaper
follows the acceleration that the drone should have by now, and sends what leads its attitude and its rotors there.
It is part of the plant that a model describes, so its clipping is inside the error bound.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array, Records
from safeflie.core.drone.airframes import GRAVITY, THRUST_CAP
from safeflie.core.drone.command import to_attitude
from safeflie.core.drone.model import DroneModel, Shaping
from safeflie.core.kernels import in_place, subroutine

CALM_DAMPING = 0.7  # that the notch leaves the resonance with
ANGLE_KP, ANGLE_KI = 6.0, 3.0  # of the firmware's angle loop, whose integrator overshoots by 9 %
YAW_ACCELERATION = 3.0  # rad/s²; yaw is weak, and a sharper turn takes the thrust that tilting needs
LEAST_THRUST = 0.3  # of hover thrust; with less, the attitude loop has nothing to steer with

# Leans are the tilt angle as a sideways vector in the world frame, so that a turn does not disturb them.
_STATE = np.dtype(
    [
        ("lagged", "f8", 3),  # m/s², what the drone should have but for its resonance
        ("lean", "f8", 2),  # rad, for that
        ("lift", "f8"),  # m/s², that the rotors should give
        ("yaw_rate", "f8"),
        ("integral", "f8", 2),  # rad that the firmware's integrator adds to roll and pitch
        ("notch", "f8", (2, 2)),
        ("smoothing", "f8", (3, 2)),
    ]
)
STATE_SIZE = _STATE.itemsize // 8


class Constants(NamedTuple):
    hover: float
    shaped: bool = False
    attitude_step: float = 1.0  # the share of a gap that each lag closes in a step
    thrust_step: float = 1.0
    integral_step: float = 1.0
    notch: tuple[float, ...] = (0.0,) * 5  # three numerator and two denominator coefficients
    smoothing: tuple[float, ...] = (0.0,) * 5
    tilt: float = 0.0
    yaw_step: float = 0.0  # rad/s


class Shaper:
    """For a batch of drones. `tilt` is the flight's limit, rad. A model without `shaping` is commanded directly.

    A kernel passes `constants` and `records` to `shape`.
    """

    def __init__(self, model: DroneModel, tilt: float, count: int = 1) -> None:
        self.states = np.zeros((count, STATE_SIZE))
        self.records, self._each = self.states.view(_STATE)[:, 0], np.arange(count)
        self.constants = (
            Constants(model.hover_thrust) if model.shaping is None else _constants(model, model.shaping, tilt)
        )
        self.reset(np.zeros((count, 3)))

    def reset(self, biases: Array, accelerations: ArrayLike = 0.0, which: Any = slice(None)) -> None:
        """Start the drones at `which` as if they had long flown `accelerations`. `biases` are the whole batch's."""
        if self.constants.shaped:
            chosen = np.atleast_1d(self._each[which])
            _settle(
                self.constants, self.records, chosen, np.full((len(chosen), 3), accelerations, float), biases
            )

    def commands(self, accelerations: Array, biases: Array, yaws: Array, yaw_rates: Array) -> Array:
        """Once a step: rows of roll, pitch, yaw rate and thrust."""
        commands = np.empty((len(accelerations), 4))
        shape(self.constants, self.records, accelerations, biases, yaws, yaw_rates, commands)
        return commands


def _constants(model: DroneModel, shaping: Shaping, tilt: float) -> Constants:
    dt = model.dt
    # The bilinear transform, exact at the resonance.
    k = 1 / math.tan(min(shaping.frequency * dt, 2.5) / 2)

    def quadratic(damping: float) -> Array:
        return np.array([k * k + 2 * damping * k + 1, 2 - 2 * k * k, k * k - 2 * damping * k + 1])

    below = quadratic(CALM_DAMPING)
    notch, smoothing = (
        tuple((np.append(above, below[1:]) / below[0]).tolist())
        for above in (quadratic(min(shaping.damping, CALM_DAMPING)), [1, 2, 1])
    )
    steps = -np.expm1(-dt / np.array([shaping.attitude_lag, shaping.thrust_lag, ANGLE_KP / ANGLE_KI]))
    return Constants(
        model.hover_thrust,
        True,
        steps[0],
        steps[1],
        steps[2],
        notch,
        smoothing,
        float(tilt),
        YAW_ACCELERATION * dt,
    )


@subroutine
def _lean_of(x: float, y: float, upward: float) -> tuple[float, float]:
    length = math.hypot(x, y)
    scale = math.atan2(length, GRAVITY + upward) / length if length else 0.0
    return scale * x, scale * y


@subroutine
def _biquad(c: tuple[float, ...], memory: Array, value: float) -> float:
    out = c[0] * value + memory[0]
    memory[0], memory[1] = c[1] * value - c[3] * out + memory[1], c[2] * value - c[4] * out
    return float(out)


@subroutine
def _rest_at(c: tuple[float, ...], memory: Array, value: float) -> None:
    memory[0], memory[1] = (1 - c[0]) * value, (c[2] - c[4]) * value


@in_place
def _settle(constants: Constants, states: Records, chosen: Any, accelerations: Array, biases: Array) -> None:
    for row, i in enumerate(chosen):
        state, wanted = states[i], accelerations[row]
        lean = _lean_of(wanted[0] - biases[i, 0], wanted[1] - biases[i, 1], wanted[2])
        for axis in range(2):
            state.lagged[axis], state.lean[axis], state.integral[axis] = wanted[axis], lean[axis], 0.0
            _rest_at(constants.notch, state.notch[axis], lean[axis])
            _rest_at(constants.smoothing, state.smoothing[axis], lean[axis])
        _rest_at(constants.smoothing, state.smoothing[2], wanted[2])
        state.yaw_rate = 0.0
        state.lagged[2], state.lift = (
            wanted[2],
            (GRAVITY + wanted[2]) / math.cos(math.hypot(lean[0], lean[1])),
        )


@subroutine
def _attitude_and_turn(lean: Array, towards: Array, heading: float) -> tuple[float, float, float, float]:
    """Roll and pitch at `lean`, and the turn about the body's x and y that leads `towards` another.

    The firmware takes errors in roll and pitch for such a turn, which they are only when it is level.
    """
    cosine, sine = math.cos(heading), math.sin(heading)
    forward, left = cosine * lean[0] + sine * lean[1], cosine * lean[1] - sine * lean[0]
    onward = cosine * towards[0] + sine * towards[1] - forward, cosine * towards[1] - sine * towards[0] - left
    tilt = max(math.hypot(forward, left), 1e-9)
    shrink, upright = math.sin(tilt) / tilt, math.cos(tilt)
    roll, pitch = -math.asin(shrink * left), math.atan2(shrink * forward, upright)
    # How the thrust axis would move: along the lean on a great circle, and across it on a smaller one.
    along = (onward[0] * forward + onward[1] * left) / tilt**2
    dx = shrink * onward[0] + (upright - shrink) * along * forward
    dy = shrink * onward[1] + (upright - shrink) * along * left
    dz = -shrink * along * tilt**2
    return roll, pitch, -dy / math.cos(roll), dx * math.cos(pitch) - dz * math.sin(pitch)


@in_place
def shape(
    constants: Constants,
    states: Records,
    accelerations: Array,
    biases: Array,
    yaws: Array,
    yaw_rates: Array,
    commands: Array,
) -> None:
    for i in range(len(states)):
        if not constants.shaped:
            roll, pitch, thrust = to_attitude(accelerations[i], biases[i], yaws[i], constants.hover)
            commands[i, 0], commands[i, 1], commands[i, 2], commands[i, 3] = roll, pitch, yaw_rates[i], thrust
            continue
        state, lagged, bias = states[i], states[i].lagged, biases[i]
        for axis in range(3):
            step = constants.thrust_step if axis == 2 else constants.attitude_step
            lagged[axis] += step * (accelerations[i, axis] - lagged[axis])
        lean = _lean_of(lagged[0] - bias[0], lagged[1] - bias[1], lagged[2])
        aim, reached = commands[i, :2], commands[i, 2:]  # until the command is known
        for axis in range(2):
            led = state.lean[axis] + (lean[axis] - state.lean[axis]) / constants.attitude_step
            aim[axis] = _biquad(constants.notch, state.notch[axis], led)
            reached[axis] = _biquad(constants.smoothing, state.smoothing[axis], lean[axis])
            state.lean[axis] = lean[axis]

        roll, pitch, about_x, about_y = _attitude_and_turn(reached, aim, yaws[i])
        for axis, turn in enumerate((about_x, about_y)):
            gathered = turn * constants.attitude_step * ANGLE_KI / ANGLE_KP**2
            state.integral[axis] += gathered - constants.integral_step * state.integral[axis]
        roll, pitch = roll + about_x - state.integral[0], pitch + about_y - state.integral[1]
        scale = min(constants.tilt / max(math.hypot(roll, pitch), 1e-9), 1.0)  # no tilt exceeds that length

        upward = _biquad(constants.smoothing, state.smoothing[2], lagged[2])  # in step with the notched tilt
        lift = (GRAVITY + upward) / math.cos(math.hypot(reached[0], reached[1]))
        thrust = max((state.lift + (lift - state.lift) / constants.thrust_step) / GRAVITY, LEAST_THRUST)
        state.lift = lift
        state.yaw_rate += min(max(yaw_rates[i] - state.yaw_rate, -constants.yaw_step), constants.yaw_step)
        commands[i, 0], commands[i, 1], commands[i, 2] = scale * roll, scale * pitch, state.yaw_rate
        commands[i, 3] = min(constants.hover * (1 - bias[2] / GRAVITY) * thrust, THRUST_CAP)
