"""Hold a model against stretches of flight: how well it fits, and how much of its bound they use."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.model import DroneModel
from safeflie.estimation.estimator import Estimator
from safeflie.identification.fitting.bound import UNBOUNDED, replay
from safeflie.identification.fitting.response import AxisTrace
from safeflie.identification.recordings.stretch import COLUMNS, Stretch

LEAD = 0.8  # s before a break in which its cause is sought
SPEED_SPAN = 4  # steps over which a speed is measured
CLEARLY_OVER = 1.1  # a drone's own mass makes its commands a little larger or smaller than they were meant


class Break(NamedTuple):
    t: float  # s
    bound_use: float
    after: str  # what the filter would not have allowed just before it, or nothing


def fit_errors(model: DroneModel, motion: AxisTrace) -> Array:
    """Of the modelled acceleration, m/s²."""
    errors: Array = motion.predicted(model.axes[motion.axis].response, model.delay) - motion.acceleration
    return errors


def explained(model: DroneModel, stretches: Sequence[Stretch], axis: int) -> float:
    """The share of the variance of the measured acceleration that the model explains."""
    motions = [AxisTrace(stretches, each, model.dt) for each in range(3)[COLUMNS[axis]]]
    squared = sum(np.mean(fit_errors(model, motion) ** 2) for motion in motions)
    return float(1 - squared / (sum(motion.acceleration.var() for motion in motions) + 1e-12))


def residuals_of(model: DroneModel, stretches: Sequence[Stretch]) -> Array:
    """The RMS error of the modelled acceleration on each axis, m/s²."""
    errors = (fit_errors(model, AxisTrace(stretches, axis, model.dt)) for axis in range(3))
    return np.array([np.sqrt(np.mean(each**2)) for each in errors])


def innovations_of(model: DroneModel, stretches: Sequence[Stretch]) -> list[Array]:
    """What a flight's estimator would have seen along each stretch, (steps, 3) m."""
    estimator = Estimator(model)
    return [replay(estimator, each).innovations for each in stretches]


def bound_use(model: DroneModel, stretches: Sequence[Stretch]) -> Array:
    """The largest innovation over its bound, on each axis. The guarantee needs at most 1."""
    largest = np.fmax.reduce(np.abs(np.concatenate(innovations_of(model, stretches))), initial=0.0)
    return largest / _bounds(model)


def breaks(model: DroneModel, stretches: Sequence[Stretch]) -> Iterator[Break]:
    """Each time that the bound broke after holding for a while."""
    lead = round(LEAD / model.dt)
    for stretch, innovations in zip(stretches, innovations_of(model, stretches), strict=True):
        uses = np.nan_to_num(np.abs(innovations) / _bounds(model)).max(axis=1)
        beyond = np.flatnonzero(uses > 1)
        for steps in filter(len, np.split(beyond, 1 + np.flatnonzero(np.diff(beyond) > lead))):
            before = stretch.cut(max(steps[0] - lead, 0), steps[0] + 1, model.dt)
            yield Break(stretch.start + steps[0] * model.dt, float(uses[steps].max()), _excess(model, before))


def _bounds(model: DroneModel) -> Array:
    return np.array([axis.bound.innovation for axis in model.axes])


def _excess(model: DroneModel, stretch: Stretch) -> str:
    """What in it the filter would not have allowed, or nothing. An axis without a bound has no limits."""
    commands, dt = stretch.accelerations, model.dt
    travel = np.diff(stretch.path(dt)[::SPEED_SPAN], axis=0) / (SPEED_SPAN * dt)
    slews = np.diff(commands, axis=0) / dt / [axis.authority.slew for axis in model.axes]
    level = np.hypot(*commands.T[:2]).max() / (model.sideways or np.inf)
    bounded = _bounds(model) < UNBOUNDED.innovation
    shares = {
        kind: np.abs(values[:, bounded]).max(initial=least)
        for kind, values, least in (
            ("an acceleration", commands / model.accelerations, level),
            ("a slew", slews, 0.0),
            ("a speed", travel / model.speeds, 0.0),
        )
    }
    kind = max(shares, key=lambda name: shares[name])
    return f"{kind} of {shares[kind]:.0%} of its limit" if shares[kind] > CLEARLY_OVER else ""
