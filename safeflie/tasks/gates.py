"""A lap through the config's gates, in their order, each along its own x."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.errors import InputError
from safeflie.tasks.references import Reference, Sinusoid

SPEED, ACCELERATION = 1.0, 1.5  # m/s and m/s² that the lap keeps within, unless `task.period` times it
START_TIME = 1.0  # s by which starting from rest delays the lap
PRECISION = 0.15  # m from the racing line at which a step costs 1
BONUS = 10.0

Row = tuple[float, ...]


@dataclass(frozen=True)
class RacingLine:
    """Laps of a closed spline, from rest half-way between the last gate and the first."""

    spline: Any
    period: float  # s

    def sample(self, times: Array) -> Array:
        pace = self.spline.x[-1] / self.period
        eased = np.tanh(times / START_TIME)[:, None]
        along = pace * (times - START_TIME * eased[:, 0]) + self.spline.x[-2:].mean()
        speed, change = pace * eased**2, 2 * pace * eased * (1 - eased**2) / START_TIME
        point, tangent, bend = (self.spline(along, order) for order in range(3))
        return np.stack([point, tangent * speed, bend * speed**2 + tangent * change], axis=1)


@lru_cache(maxsize=8)
def racing_line(centres: tuple[Row, ...], axes: tuple[Row, ...], period: float | None) -> RacingLine:
    """Through the middle of each gate, square on."""
    from scipy.interpolate import CubicHermiteSpline

    points, directions = np.array([*centres, centres[0]]), np.array([*axes, axes[0]])
    chords = np.linalg.norm(np.diff(points, axis=0), axis=1)
    if chords.min() < 0.01:
        raise InputError("two gates that follow each other stand in the same place")
    turns = np.arccos(np.clip((directions[1:] * directions[:-1]).sum(axis=1), -1, 1))
    lengths = chords / np.cos(turns / 4) ** 2  # with which a cubic comes nearest to an arc of a circle
    spline = CubicHermiteSpline(np.append(0, lengths.cumsum()), points, directions, extrapolate="periodic")
    along = np.linspace(0, lengths.sum(), 100 * len(centres))
    speed, bend = (np.linalg.norm(spline(along, order), axis=1).max() for order in (1, 2))
    return RacingLine(spline, period or lengths.sum() * max(speed / SPEED, np.sqrt(bend / ACCELERATION)))


class Gates:
    """A step loses its distance from the racing line, and each gate earns a bonus. It ends when all are passed."""

    def __init__(self, config: Config) -> None:
        wanted = sum(each.type == "gate" for each in config.obstacles)
        if wanted < 2:
            raise InputError(f"a lap needs at least two gates under `obstacles`, and there are {wanted}")
        gates = [each for each in config.free_space(placed_only=True).obstacles if each.opening]
        self._centres = np.array([gate.centre for gate in gates]).reshape(-1, 3)
        self._axes = np.array([(gate.solids["cos"][0], gate.solids["sin"][0], 0) for gate in gates]).reshape(
            -1, 3
        )
        self._openings = np.array([gate.opening for gate in gates])
        self._passed = np.zeros(len(gates), bool)
        self._before = np.zeros(len(gates), bool)
        self.reference: Reference = Sinusoid(config.arena.centre)  # until motion capture has placed them all
        self.duration = None
        if len(gates) == wanted:
            rows = (tuple(map(tuple, part.tolist())) for part in (self._centres, self._axes))
            self.reference = line = racing_line(*rows, config.task.period)
            self.duration = line.period + 2 * START_TIME

    def reward(self, obs: Any) -> float:
        offsets = obs.position - self._centres
        before = (offsets * self._axes).sum(axis=1) < 0
        crossed, self._before, earned = self._before & ~before & ~self._passed, before, 0.0
        for gate in np.flatnonzero(crossed):
            (x, y, z), (cos, sin, _) = offsets[gate], self._axes[gate]
            self._passed[gate] = (np.abs([cos * y - sin * x, z]) < self._openings[gate] / 2).all()
            earned += BONUS * self._passed[gate]
        return float(earned - np.linalg.norm(obs.position - obs.ref_position) / PRECISION)

    def done(self, obs: Any) -> bool:
        """Once the drone is well clear of the last."""
        nearest = np.square(obs.position - self._centres).sum(axis=1).min() if self._passed.all() else 0.0
        return bool(nearest > 0.3**2)
