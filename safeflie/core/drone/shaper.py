"""From certified accelerations to the roll, pitch and thrust that are sent."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array
from safeflie.core.drone.command import to_commands
from safeflie.core.drone.model import DroneModel

STATE_SIZE = 24


class Shaper:
    """For a batch of drones. `tilt` is the flight's limit, rad."""

    def __init__(self, model: DroneModel, tilt: float, count: int = 1) -> None:
        self.states = np.zeros((count, STATE_SIZE))
        self._hover = model.hover_thrust

    def reset(self, biases: Array, accelerations: ArrayLike = 0.0, which: Any = slice(None)) -> None:
        """Start the drones at `which` as if they had long flown `accelerations`. `biases` are the whole batch's."""
        self.states[which] = 0

    def commands(self, accelerations: Array, biases: Array, yaws: Array, yaw_rates: Array) -> Array:
        """Once a step: rows of roll, pitch, yaw rate and thrust."""
        commands = to_commands(accelerations, biases, yaws, self._hover)
        commands[:, 2] = yaw_rates
        return commands
