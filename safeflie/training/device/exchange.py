"""What the flight and the learner share: steps go one way, and weights come back."""

from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from safeflie.controllers import features
from safeflie.controllers.network import Layer
from safeflie.core.arrays import Array
from safeflie.runtime.channel import Channel

RING_ROWS = 1 << 13
WEIGHT_BYTES = 1 << 25
LARGEST_WEIGHT = 1e6  # so that no sum in the network can overflow


class Kind(IntEnum):
    BETWEEN = 0  # taking off, resetting or landing
    EXPLORING = 1
    TRIAL = 2  # flown without noise, on one set of weights


def step_type(state_size: int) -> np.dtype:
    """One tick."""
    return np.dtype(
        [
            ("kind", "i8"),
            ("last", "?"),  # of an episode that ran to its end
            ("done", "?"),  # by the task's own rule
            ("scored", "?"),  # counts towards a trial's RMSE
            ("violation", "?"),
            ("final", "?"),  # the run ends with this trial
            ("version", "i8"),  # of the weights that flew
            ("air_time", "f8"),  # s, over all flights of the run
            ("reward", "f8"),  # the task's own, or NaN
            ("features", "f4", features.SIZE),
            ("proposed", "f8", 3),
            ("certified", "f8", 3),
            ("state", "f8", (3, state_size)),
            ("reference", "f8", (3, 3)),
        ],
        align=True,
    )


class Weights(NamedTuple):
    version: int
    layers: list[Layer]
    noise: Array  # the standard deviation of exploration along each axis, m/s²

    @property
    def fit_to_fly(self) -> bool:
        """The layers join up, from the features to an acceleration, and every number is bounded."""
        inputs = [features.SIZE, *(len(biases) for _, biases in self.layers)]
        joined = [weights.shape[::-1] for weights, _ in self.layers] == list(pairwise(inputs))
        parts = [self.noise, *(part for layer in self.layers for part in layer)]
        return joined and inputs[-1] == 3 and all(np.abs(part).max() <= LARGEST_WEIGHT for part in parts)


class Exchange:
    def __init__(self, channel: Channel, state_size: int) -> None:
        self.steps = channel.ring(step_type(state_size), RING_ROWS)
        self._digested = channel.latest(0)
        self._weights = channel.latest(Weights(0, [], np.zeros(3)), WEIGHT_BYTES)

    # The flight's end.

    @property
    def unread(self) -> int:
        return self.steps.sent - self.steps.read

    @property
    def digested(self) -> bool:
        """The learner has made every update that the steps sent allow."""
        return self._digested.get() == self.steps.sent

    def newer_weights(self, version: int) -> Weights | None:
        return newest if (newest := self._weights.get()).version != version else None

    # The learner's end.

    def mark_digested(self) -> None:
        self._digested.put(self.steps.read)

    def publish(self, layers: list[Layer], noise: Array) -> int:
        """Returns their version."""
        version = self._weights.get().version + 1
        self._weights.put(Weights(version, layers, noise))
        return version
