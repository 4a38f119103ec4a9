"""The commands of one stage of a calibration: dashes, a sweep for resonances, and random switching."""

import math
from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.model import POSITION, VELOCITY
from safeflie.flight.tick import Tick

DASHES, SWEEP = 0.3, 0.45  # shares of a stage; random switching has the rest
SWEEP_RANGE = 2.5, 7.5  # Hz; the attitude loop resonates at 4 to 7
HOLDS = 0.05, 1.0  # s between random switches
BRAKING_DELAY = 0.15  # s
VERTICAL_SLEW = 1.6  # times the stage's; thrust has no resonance
BOB_RATE = 3.5  # rad/s at which the thrust swings during the sweep
HOLDING = 3.5, 2.2  # 1/s² and 1/s, the gains that keep the drone in place meanwhile
CALM_TIME = 1.5  # s for the errors of the dashes to fade


class Stage(NamedTuple):
    share: float  # of the acceleration limits
    slew: float  # m/s³, sideways
    reach: float  # share of the arena
    seconds: float


class Excitation:
    def __init__(self, stage: Stage, tick: Tick, rng: np.random.Generator) -> None:
        self.stage, self.time = stage, 0.0
        self._rng, self._dt = rng, tick.model.dt
        self._limits = stage.share * tick.model.accelerations
        slews = stage.slew * np.array([1, 1, VERTICAL_SLEW])
        self._steps = np.minimum([axis.authority.slew for axis in tick.model.axes], slews) * self._dt
        low, high = tick.arena.bounds.T
        self._centre = (low + high) / 2
        self._reach = stage.reach * ((high - low) / 2 - tick.filter.problem.margins)
        self._signs, self._switches = np.ones(3), np.zeros(3)
        self._angle = 0.0

    @property
    def sweeping(self) -> bool:
        return CALM_TIME < self.time - DASHES * self.stage.seconds < SWEEP * self.stage.seconds

    def next(self, state: Array, proposed: Array, applied: Array) -> Array:
        """From the estimate, and the last command as it was proposed and as the filter let it through."""
        self.time += self._dt
        offset, velocity = state[:, POSITION] - self._centre, state[:, VELOCITY]
        swept = (self.time / self.stage.seconds - DASHES) / SWEEP
        if 0 <= swept < 1:
            wanted = self._sweep(offset, velocity, self.time - DASHES * self.stage.seconds)
        else:
            if swept >= 1:
                self._switch()
            # Turn back where the drone could just stop within its reach, or as soon as the filter brakes.
            turning = BRAKING_DELAY + self._dt * self._limits / self._steps
            stop = offset + velocity * (turning + abs(velocity) / (3 * self._limits))
            self._signs = np.where(abs(stop) > self._reach, -np.sign(stop), self._signs)
            self._signs = np.where(abs(applied - proposed) > 1e-3, np.sign(applied - proposed), self._signs)
            wanted = self._signs * self._limits
        command: Array = np.clip(wanted, applied - self._steps, applied + self._steps)
        return command

    def _switch(self) -> None:
        due = self.time >= self._switches
        self._signs[due] *= -1
        self._switches[due] = self.time + HOLDS[0] * (HOLDS[1] / HOLDS[0]) ** self._rng.random(3)[due]

    def _sweep(self, offset: Array, velocity: Array, time: float) -> Array:
        """Shake sideways at a rising frequency, and swing the thrust, since motors saturate first when it is high.

        The drone then sinks, so this is flown near the ceiling.
        """
        size = min(0.8 * self._limits[2] / BOB_RATE**2, self._reach[2])
        sine, cosine = math.sin(BOB_RATE * time), math.cos(BOB_RATE * time)
        wanted = -HOLDING[0] * offset - HOLDING[1] * velocity
        wanted[2] += HOLDING[0] * (self._reach[2] - size)
        if time > CALM_TIME:
            wanted[2] += size * ((HOLDING[0] - BOB_RATE**2) * sine + HOLDING[1] * BOB_RATE * cosine)
            frequency = np.interp(time, (CALM_TIME, SWEEP * self.stage.seconds), SWEEP_RANGE)
            self._angle += 2 * math.pi * frequency * self._dt
            # The triangle wave that the slew limit just allows.
            wanted[:2] += np.sign(math.sin(self._angle)) * self._steps[:2] / (4 * frequency * self._dt)
        clipped: Array = np.clip(wanted, -self._limits, self._limits)
        return clipped
