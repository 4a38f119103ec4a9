"""The controller of on-device training: the learner's newest network, with exploration noise."""

from itertools import pairwise

import numpy as np

from safeflie.controllers import features
from safeflie.controllers.network import NetworkController
from safeflie.core.arrays import Array
from safeflie.core.controller import Situation
from safeflie.core.drone.model import DroneModel
from safeflie.training.exploration import PersistentNoise

LARGEST_WEIGHT = 1e6  # so that no sum in the network can overflow


class Explorer:
    def __init__(
        self, widths: list[int], model: DroneModel, persistence: float, rng: np.random.Generator
    ) -> None:
        blank = [(np.zeros((size, inputs)), np.zeros(size)) for inputs, size in pairwise(widths)]
        self._network = NetworkController(blank, model)
        self._noise, self._std = PersistentNoise((3,), persistence, rng), np.zeros(3)
        self._fading = persistence ** np.arange(100)[:, None]  # what the noise is expected to become
        self._preview = features.steps_ahead(model.rate)
        self.exploring = False
        self.features = np.zeros(features.SIZE, np.float32)  # of the last proposal
        self.reference = np.zeros((3, 3))

    def adopt(self, values: Array) -> bool:
        """Take packed weights followed by the noise's size on each axis, if they are fit to fly."""
        if len(values) != len(self._network.weights) + 3 or not np.abs(values).max() <= LARGEST_WEIGHT:
            return False
        self._network.weights[:], self._std[:] = values[:-3], values[-3:]
        return True

    def reset(self) -> None:
        pass

    def propose(self, situation: Situation, count: int) -> Array:
        proposals = self._network.propose(situation, count)
        features.fill_features(
            situation.state, situation.reference, 0, self._preview, situation.region.bounds, self.features
        )
        self.reference = situation.reference[0]
        if self.exploring:
            proposals += self._fading[:count] * (self._std * self._noise.draw())
        return proposals
