"""Open-loop thrust on the ground, and telling when the drone has left it or met it again."""

import math
from collections import deque

import numpy as np

from safeflie.controllers.feedforward import total_lags
from safeflie.core.arrays import Array
from safeflie.core.drone.airframes import GRAVITY, THRUST_CAP
from safeflie.core.drone.attitude import LAGGED
from safeflie.core.drone.model import ACCELERATION, LAST_COMMAND, VELOCITY, DroneModel
from safeflie.estimation.estimator import Estimator

# Thrusts here are in weights of the model's drone.
RESTING = 0.35  # lifts nothing
LIGHT = 0.55  # a drone of this weight is given the time to fall back after each tap
FIRST_TAP, TAP_GROWTH = 0.731, 1.19
# A tap must be well over a drone's weight, because the firmware makes up for the battery's sag too slowly. The taps
# go that far past the heaviest drone only if an accelerometer would stop them before they threw an unseen one.
TAP_EXCESS = 1.23
FROM_IDLE = 1.5  # times as long as in hover that rotors take to spin up from near idle
STIRRED, STIRRED_POSES = 0.0008, 3  # m, or some deviations of the noise, on so many poses in a row
FALLEN_BACK, LONGEST_HOP = 0.4, 1.0  # the share of its peak that a hop must be back under, within so many s
STANDING_POSES = 12  # that the height and its noise are first taken from
TAP_TIME, TAP_REST = 0.04, 0.14  # s
# Slow rotors or noisy poses can hide the strongest tap. With an accelerometer it is tried again, up to this long.
LONGEST_TAP = 0.32  # s
# What the accelerometer reads past LIFT_NOISE (g) adds up to a speed. A hop at UNSEEN_SPEED (m/s) cannot be missed.
LIFT_NOISE, UNSEEN_SPEED = 1.05, 0.2

SPOOL_JERK = 3.0  # m/s³
LIFTED = 0.01  # m
CUSHION = 1.03  # a little of the lift that the floor adds at lift-off, which may be up to 13 %
STALL_TIME = 0.3  # s for which thrust keeps rising once the drone should have lifted

CONTACT_TIME = 0.3  # s
CONTACT_TRAVEL = 0.012  # m; in the air, the touchdown covers four times this in CONTACT_TIME


def heaviest(model: DroneModel) -> float:
    return 1 + model.z.observer.bias_limit / GRAVITY


class Taps:
    """Short bursts of thrust that grow until the drone is seen to stir, which proves that the poses are its own.

    Under a steady ramp, a drone that motion capture does not follow would climb for as long as the heaviest one
    takes to lift. After a tap it falls back.
    """

    def __init__(self, model: DroneModel) -> None:
        self._dt, self._cap = model.dt, THRUST_CAP / model.hover_thrust
        lag = model.shaping.thrust_lag if model.shaping else model.z.response.lag
        self._closing = -math.expm1(-model.dt / (FROM_IDLE * lag))
        self._heaviest, self._feels = heaviest(model), False
        self._standing: list[float] = []  # m, the heights so far
        self._stirred = math.inf  # m
        self._level, self._thrust = FIRST_TAP, 0.0  # the tap's, and what the rotors should give by now
        self._hold = TAP_TIME  # s for which a tap stays at its level
        self._held, self._rested = TAP_TIME, 0.0  # s; the first rest spins the rotors up
        self._base = self._peak = 0.0  # m, the standing height, and the most of a rise above it
        self._recent: deque[float] = deque(maxlen=STIRRED_POSES)
        self._begun = self._risen = False
        self._felt_speed = self._fastest = 0.0
        self._light_height = self._light_speed = 0.0  # of an unseen drone that weighs LIGHT
        self.lightest = RESTING + 0.1  # that the drone can be, since no tap so far has stirred it
        self.seen = False

    @property
    def _top(self) -> float:
        return min(TAP_EXCESS * (self._heaviest if self._feels else 1), 0.95 * self._cap)

    @property
    def resting(self) -> bool:
        """The last tap is over, and whatever it lifted is down again."""
        rested = self._rested >= TAP_REST and len(self._standing) >= STANDING_POSES
        if self._risen:
            return rested and (self.seen or self._rested > LONGEST_HOP)
        return rested and (self._feels or self._light_height == 0)

    @property
    def exhausted(self) -> bool:
        longest = LONGEST_TAP if self._feels else TAP_TIME
        return self.resting and not self.seen and self._level >= self._top and self._hold >= longest

    @property
    def felt_unseen(self) -> bool:
        return self.resting and not self.seen and self._fastest > UNSEEN_SPEED

    def note(self, height: float, lift: float) -> None:
        """One tick's measured height and accelerometer reading, each NaN if there is none."""
        if math.isfinite(height):
            self._standing.append(height)
            self._recent.append(height)
            self._risen |= min(self._recent) > self._stirred
            self._peak = max(self._peak, min(self._recent) - self._base)
            # A hop comes back. A slide along an axis that is taken for z does not.
            self.seen |= self._risen and max(self._recent) - self._base < FALLEN_BACK * self._peak
        if math.isfinite(lift):
            self._felt_speed = max(self._felt_speed + GRAVITY * (lift - LIFT_NOISE) * self._dt, 0)
            self._fastest, self._feels = max(self._fastest, self._felt_speed), True

    def next_thrust(self) -> float:
        if self.resting and not self.seen:
            if self._risen:  # it stands somewhere else now
                self._standing, self._risen = self._standing[-STANDING_POSES:], False
            deviations = 3 + STANDING_POSES * 2 / len(self._standing)  # more while the noise is little known
            self._base, self._peak = float(np.mean(self._standing)), 0.0
            self._stirred = self._base + max(STIRRED, deviations * float(np.std(self._standing)))
            if self._level >= self._top and self._begun:
                self._hold *= 2
            elif self._begun:
                self.lightest = self._level / TAP_GROWTH
                self._level = min(self._level * TAP_GROWTH, self._top)
            self._begun, self._held, self._rested = True, 0.0, 0.0
        tapping = self._held < self._hold - 1e-9 and not self._risen
        thrown = self._light_height > 0.03 and not (self._risen or self._feels)
        wanted = self._level if tapping else RESTING / 2 if thrown else RESTING
        speed = math.sqrt(self._thrust)  # it is the rotors' speed that lags
        needed = max(speed + (math.sqrt(wanted) - speed) / self._closing, 0) ** 2
        thrust = min(max(needed, RESTING / 2), self._cap) if self._begun else RESTING
        self._thrust = (speed + self._closing * (math.sqrt(thrust) - speed)) ** 2
        self._light_speed += GRAVITY * (self._thrust / LIGHT - 1) * self._dt
        self._light_height = max(self._light_height + self._light_speed * self._dt, 0.0)
        self._light_speed *= self._light_height > 0
        if not tapping:
            self._rested += self._dt * (self._thrust < RESTING + 0.2)
        elif self._thrust > 0.99 * wanted:
            self._held += self._dt
        return thrust


class Ramp:
    """Raises the thrust at a steady rate until the drone lifts, and learns the hover thrust from when it does."""

    def __init__(self, model: DroneModel, height: float, lightest: float) -> None:
        self._model, self._height = model, height + LIFTED + model.z.bound.noise
        self._cap = GRAVITY * (THRUST_CAP / model.hover_thrust - 1)
        self._wanted = GRAVITY * (lightest - 1)  # m/s²
        self._airborne = (6 * (LIFTED + model.z.bound.noise + 0.001) / SPOOL_JERK) ** (1 / 3)  # s, once seen
        self._command = SPOOL_JERK * (self._airborne + total_lags(model)[2])  # m/s² above hover, by then
        needed = (GRAVITY + self._command) * heaviest(model) - GRAVITY
        self._most = min(needed, self._cap + self._command) + SPOOL_JERK * STALL_TIME

    def next_thrust(self) -> float:
        self._wanted += SPOOL_JERK * self._model.dt
        return 1 + min(self._wanted, self._cap) / GRAVITY

    @property
    def stalled(self) -> bool:
        return self._wanted > self._most

    def lifted(self, height: float) -> bool:
        return bool(height > self._height)

    def hand_over(self, estimator: Estimator, position: Array) -> None:
        """Start the estimator in the state that a steady jerk from rest leads to."""
        z, airborne, command = self._model.z, self._airborne, self._command
        estimator.reset(position)
        state = estimator.states[0, 2]
        state[VELOCITY] = SPOOL_JERK * airborne**2 / 2
        state[ACCELERATION] = state[LAGGED] = SPOOL_JERK * airborne
        state[LAST_COMMAND:] = min(command, z.authority.acceleration)
        estimator.biases[0] = (
            0,
            0,
            GRAVITY * (1 - CUSHION * (GRAVITY + min(self._wanted, self._cap)) / (GRAVITY + command)),
        )


class Sinking:
    """What the last CONTACT_TIME of measured heights show."""

    def __init__(self, model: DroneModel) -> None:
        self._heights: deque[float] = deque(maxlen=round(CONTACT_TIME / model.dt))
        self._travel = CONTACT_TRAVEL + model.z.bound.noise

    def note(self, height: float) -> None:
        if math.isfinite(height):
            self._heights.append(height)

    @property
    def stalled(self) -> bool:
        """It is not sinking, and may even rise."""
        heights = self._heights
        return len(heights) == heights.maxlen and heights[0] - heights[-1] < CONTACT_TRAVEL

    @property
    def still(self) -> bool:
        return self.stalled and bool(np.ptp(self._heights) < self._travel)
