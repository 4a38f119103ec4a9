"""Hold a model against stretches of flight: how well it fits, and how much of its bound they use."""

from collections.abc import Sequence

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.model import DroneModel, Response
from safeflie.identification.fitting.bound import replay_observer
from safeflie.identification.fitting.response import Motion
from safeflie.identification.recordings.stretch import Stretch


def fit_quality(
    stretches: Sequence[Stretch], axis: int, response: Response, delay: int, dt: float
) -> tuple[float, float]:
    """The RMS error of the modelled acceleration, m/s², and the share of the measured variance that it explains."""
    motion = Motion(stretches, axis, dt)
    squared = np.mean((motion.predicted(response, delay) - motion.acceleration) ** 2)
    return float(np.sqrt(squared)), float(1 - squared / (motion.acceleration.var() + 1e-12))


def innovations_of(model: DroneModel, stretches: Sequence[Stretch], axis: int) -> list[Array]:
    """What the estimator would have seen along each stretch, m."""
    dynamics, observer = model.dynamics()[axis], model.axes[axis].observer
    return [replay_observer(stretch, axis, dynamics, observer, model.dt)[0] for stretch in stretches]


def bound_use(model: DroneModel, stretches: Sequence[Stretch], axis: int) -> float:
    """The largest innovation over its bound. The promise needs at most 1."""
    largest = np.nanmax(np.abs(np.concatenate(innovations_of(model, stretches, axis))))
    return float(largest / model.axes[axis].bound.innovation)
