"""Leaving the ground and meeting it again: the two phases that the filter cannot certify."""

import math
from collections import deque

import numpy as np

from safeflie.controllers.feedforward import total_lags
from safeflie.core.arrays import Array
from safeflie.core.drone.airframes import GRAVITY, THRUST_CAP
from safeflie.core.drone.model import ACCELERATION, LAST_COMMAND, POSITION, VELOCITY, DroneModel
from safeflie.estimation.estimator import Estimator

SPOOL_START = -4.0  # m/s², well short of lifting
SPOOL_JERK = 3.0  # m/s³
LIFTED = 0.01  # m
# s for which thrust keeps rising once the heaviest drone that the model covers would have lifted. It is short,
# because a drone that motion capture does not follow is climbing all that while.
STALL_TIME = 0.2
# The accelerometer is a second witness. What it reads past LIFT_NOISE (g) adds up to a speed, and an honest take-off
# is seen at under a third of UNSEEN_SPEED (m/s).
LIFT_NOISE, UNSEEN_SPEED = 1.05, 0.25

CONTACT_TIME = 0.3  # s
CONTACT_TRAVEL = 0.012  # m; in the air, the touchdown covers four times this in CONTACT_TIME
# m; a pose this far above the estimate shows the floor, and a farther one is an outlier
FLOOR_REACH = 0.01, 0.1
CONTACT_PUSH = -0.7  # m/s²


class Ramp:
    """Raises the thrust at a steady rate until the drone lifts, and learns the hover thrust from when it does."""

    def __init__(self, model: DroneModel, height: float) -> None:
        self._model, self._height = model, height + LIFTED + model.z.bound.noise
        self._cap = GRAVITY * (THRUST_CAP / model.hover_thrust - 1)
        self._wanted, self._felt_speed = SPOOL_START, 0.0
        self._airborne = (6 * (LIFTED + model.z.bound.noise + 0.001) / SPOOL_JERK) ** (1 / 3)  # s, once seen
        self._command = SPOOL_JERK * (self._airborne + total_lags(model)[2])  # m/s² above hover, by then
        heaviest = (GRAVITY + self._command) * (1 + model.z.observer.bias_limit / GRAVITY) - GRAVITY
        self._most = min(heaviest, self._cap + self._command) + SPOOL_JERK * STALL_TIME

    def next_acceleration(self) -> Array:
        self._wanted += SPOOL_JERK * self._model.dt
        return np.array([0, 0, min(self._wanted, self._cap)])

    @property
    def stalled(self) -> bool:
        return self._wanted > self._most

    def rises_unseen(self, lift: float) -> bool:
        """Take one tick's accelerometer reading, which is NaN if there is none."""
        if math.isfinite(lift):
            self._felt_speed = max(self._felt_speed + GRAVITY * (lift - LIFT_NOISE) * self._model.dt, 0)
        return self._felt_speed > UNSEEN_SPEED

    def lifted(self, height: float) -> bool:
        return bool(height > self._height)

    def hand_over(self, estimator: Estimator, position: Array) -> None:
        """Start the estimator in the state that a steady jerk from rest leads to."""
        z, airborne, command = self._model.z, self._airborne, self._command
        estimator.reset(position)
        state = estimator.states[0, 2]
        state[VELOCITY] = SPOOL_JERK * airborne**2 / 2
        state[ACCELERATION] = state[ACCELERATION + 2] = SPOOL_JERK * airborne
        state[LAST_COMMAND:] = min(command, z.authority.acceleration)
        bias = GRAVITY * (1 - (GRAVITY + self._wanted) / (GRAVITY + command))
        estimator.biases[0] = 0, 0, np.clip(bias, -z.observer.bias_limit, z.observer.bias_limit)


def respect_floor(vertical: Array, height: float) -> None:
    """The model knows no floor, and would sink on until the gate refused every pose."""
    if FLOOR_REACH[0] < height - vertical[POSITION] < FLOOR_REACH[1]:
        vertical[POSITION], vertical[VELOCITY] = height, 0.0


class Contact:
    """The drone is down when it has stopped sinking although it is told to."""

    def __init__(self, dt: float) -> None:
        self._heights: deque[float] = deque(maxlen=round(CONTACT_TIME / dt))

    def made(self, height: float, vertical_command: float) -> bool:
        if vertical_command > CONTACT_PUSH:
            self._heights.clear()
        elif height == height:
            self._heights.append(height)
        return (
            len(self._heights) == self._heights.maxlen
            and max(self._heights) - min(self._heights) < CONTACT_TRAVEL
        )
