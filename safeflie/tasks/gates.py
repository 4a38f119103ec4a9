"""A race from a start through the config's gates, in their order, each along its own x."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.errors import InputError
from safeflie.core.geometry.obstacles import Obstacle
from safeflie.tasks.curves import paced
from safeflie.tasks.racing_line import axis_of, racing_line
from safeflie.tasks.references import Reference, Sinusoid, Slowed

SPEED, ACCELERATION = 1.0, 1.5  # m/s and m/s² that the line keeps within, unless `task.period` times it
GRACE = 2.0  # s past the end of the line, for a drone that lags
PRECISION = 0.15  # m from the racing line at which a step costs 1
BONUS = 10.0
CLEAR = 0.3  # m from the last gate's centre at which the race is over


def gates_of(config: Config) -> list[Obstacle]:
    return [each for each in config.free_space(placed_only=True).obstacles if each.opening]


class Marshal:
    """Watches a drone pass the gates. Only the next one counts, and only if it is flown forwards."""

    def __init__(self, gates: Sequence[Obstacle]) -> None:
        self._gates = [(gate.centre, axis_of(gate), np.array(gate.opening) / 2) for gate in gates]
        self._last: tuple[float, Array] | None = None
        self.times: list[float] = []  # at which each was passed

    @property
    def finished(self) -> bool:
        return len(self.times) == len(self._gates)

    def see(self, time: float, position: Array) -> bool:
        """Whether it passed a gate since it was last seen."""
        last, self._last = self._last, (time, np.array(position))
        if last is None or self.finished:
            return False
        (then, before), (centre, axis, half) = last, self._gates[len(self.times)]
        behind, ahead = (centre - before) @ axis, (position - centre) @ axis
        if not behind > 0 <= ahead:
            return False
        share = behind / (behind + ahead)
        x, y, z = before + share * (position - before) - centre
        if passed := bool((np.abs([axis[0] * y - axis[1] * x, z]) < half).all()):
            self.times.append(float(then + share * (time - then)))
        return passed


@lru_cache(maxsize=8)
def _timed_line(config: Config) -> tuple[Reference, float]:
    start = None if config.task.start is None else np.array(config.task.start)
    line, time = paced(
        racing_line(config.free_space(placed_only=True), gates_of(config), start), SPEED, ACCELERATION
    )
    period = config.task.period or time
    return Slowed(line, period / time), period


class Gates:
    """A step loses its distance from the racing line, and each gate earns a bonus. It ends when all are passed."""

    def __init__(self, config: Config) -> None:
        if not (wanted := sum(each.type == "gate" for each in config.obstacles)):
            raise InputError("a race needs at least one gate under `obstacles`")
        self._gates = gates_of(config)
        self._marshal = Marshal(self._gates)
        self.reference: Reference = Sinusoid(config.arena.centre)  # until motion capture has placed them all
        self.duration = None
        if len(self._gates) == wanted:
            self.reference, period = _timed_line(config)
            self.duration = period + GRACE

    def reward(self, obs: Any) -> float:
        earned = BONUS * self._marshal.see(obs.t, obs.position)
        return float(earned - np.linalg.norm(obs.position - obs.ref_position) / PRECISION)

    def done(self, obs: Any) -> bool:
        finished = self._marshal.finished and bool(self._gates)
        return finished and bool(np.linalg.norm(obs.position - self._gates[-1].centre) > CLEAR)
