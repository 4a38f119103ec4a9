"""Hold a model against stretches of flight: how well it fits, and how much of its bound they use."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.model import DroneModel, Response
from safeflie.estimation.estimator import Estimator
from safeflie.identification.fitting.response import Motion
from safeflie.identification.recordings.stretch import SETTLING_TIME, Stretch

LEAD = 0.8  # s before a break in which its cause is sought
SPEED_SPAN = 4  # steps over which a speed is measured
CLEARLY_OVER = 1.1  # a drone's own mass makes its commands a little larger or smaller than they were meant


class Break(NamedTuple):
    t: float  # s
    bound_use: float
    after: str  # what the filter would not have allowed just before it, or nothing


def fit_quality(
    stretches: Sequence[Stretch], axis: int, response: Response, delay: int, dt: float
) -> tuple[float, float]:
    """The RMS error of the modelled acceleration, m/s², and the share of the measured variance that it explains."""
    motion = Motion(stretches, axis, dt)
    squared = np.mean((motion.predicted(response, delay) - motion.acceleration) ** 2)
    return float(np.sqrt(squared)), float(1 - squared / (motion.acceleration.var() + 1e-12))


def innovations_of(model: DroneModel, stretches: Sequence[Stretch]) -> list[Array]:
    """What a flight's estimator would have seen along each stretch, (steps, 3) m."""
    estimator, settling = Estimator(model), round(SETTLING_TIME / model.dt)
    whole = np.ascontiguousarray
    return [
        estimator.replay(whole(each.positions), whole(each.ages), whole(each.accelerations), settling)[0]
        for each in stretches
    ]


def bound_use(model: DroneModel, stretches: Sequence[Stretch]) -> Array:
    """The largest innovation over its bound, on each axis. The promise needs at most 1."""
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
    """What in it the filter would not have allowed, or nothing."""
    commands, dt = stretch.accelerations, model.dt
    travel = [np.diff(stretch.on_time(axis, dt)[::SPEED_SPAN]) / (SPEED_SPAN * dt) for axis in range(3)]
    shares = {
        "an acceleration": max(
            (np.abs(commands) / model.accelerations).max(),
            np.hypot(*commands.T[:2]).max() / (model.sideways or np.inf),
        ),
        "a slew": (
            np.abs(np.diff(commands, axis=0)) / dt / [axis.authority.slew for axis in model.axes]
        ).max(),
        "a speed": (np.abs(travel).max(axis=1) / model.speeds).max(),
    }
    kind = max(shares, key=lambda name: shares[name])
    return f"{kind} of {shares[kind]:.0%} of its limit" if shares[kind] > CLEARLY_OVER else ""
