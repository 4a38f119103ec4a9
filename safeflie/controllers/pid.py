"""PID on position, with feed-forward."""

import numpy as np

from safeflie.controllers.features import linear_law
from safeflie.controllers.feedforward import feedforward
from safeflie.controllers.native import NetworkController
from safeflie.core.arrays import Array
from safeflie.core.config.flight import PidConfig
from safeflie.core.controller import Situation
from safeflie.core.drone.model import POSITION, DroneModel

INTEGRAL_LIMIT = 0.3  # m/s²; against a wall the error never goes away


class Pid(NetworkController):
    def __init__(self, gains: PidConfig, model: DroneModel) -> None:
        law = linear_law(
            position_error=np.full(3, gains.kp), velocity_error=np.full(3, gains.kd), **feedforward(model)
        )
        super().__init__([(law, np.zeros(3))], model)
        self._integral = self.network.program.weights[-3:]  # the layer's biases
        self._step = gains.ki * model.dt

    def reset(self) -> None:
        self._integral[:] = 0

    def propose(self, situation: Situation, count: int) -> Array:
        grown = self._integral + self._step * (situation.reference[0, 0] - situation.state[:, POSITION])
        self._integral[:] = np.minimum(np.maximum(grown, -INTEGRAL_LIMIT), INTEGRAL_LIMIT)
        return super().propose(situation, count)
