"""The command that would follow the reference on the model alone."""

import numpy as np

from safeflie.controllers.features import LEAD
from safeflie.core.arrays import Array
from safeflie.core.drone.model import DroneModel


def total_lags(model: DroneModel) -> Array:
    """The mean time from a command to its acceleration on each axis, s."""
    responses = [axis.response for axis in model.axes]
    return np.array([r.lag + 2 * r.damping / r.frequency + (model.delay + 0.5) * model.dt for r in responses])


def feedforward(model: DroneModel) -> dict[str, Array]:
    """Gains on the features: the reference's acceleration one lag from now, and the drag by then."""
    gain, drag = np.array([(axis.response.gain, axis.response.drag) for axis in model.axes]).T
    lag = total_lags(model)
    return {
        "ref_velocity": drag / gain,
        "ref_acceleration": (1 - lag / LEAD + drag * lag) / gain,
        "ref_acceleration_ahead": lag / LEAD / gain,
    }
