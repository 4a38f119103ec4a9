"""The shipped policy: the model's LQR, plus one small network that each axis asks for a correction.

The network sees its axis's features and that axis's traits, such as its lag and its limits. So one file serves any
drone, arena and reference. For a given drone it folds into an ordinary perceptron on all the features.
"""

from collections.abc import Callable, Sequence

import numpy as np

from safeflie.controllers import features
from safeflie.controllers.feedforward import total_lags
from safeflie.controllers.lqr import lqr_law
from safeflie.controllers.network import Layer
from safeflie.controllers.sums import summed
from safeflie.core.arrays import Array
from safeflie.core.controller import Controller, Situation
from safeflie.core.drone.model import DroneModel

LAYOUT = "safeflie-axis-1"
# The range of each trait in training. A drone beyond it is taken to be at its end.
TRAITS = {
    "lag": (0.09, 0.3),  # s, from a command to its acceleration
    "gain": (0.8, 1.2),
    "drag": (0.1, 0.7),  # 1/s
    "acceleration": (1.2, 9.0),  # m/s²
    "slew": (15.0, 45.0),  # m/s³
    "disturbance": (0.12, 0.8),  # m/s²
    "tube": (0.004, 0.15),  # m
}
INPUTS = len(features.NAMES) + len(TRAITS)
ROOMS = [features.NAMES.index(name) for name in ("room_below", "room_above")]


def disturbances(model: DroneModel) -> Array:
    """The estimator's largest correction along each axis, as an acceleration, m/s²."""
    return (
        np.array([axis.observer.saturation * axis.observer.velocity_gain for axis in model.axes]) / model.dt
    )


def tube_widths(model: DroneModel, margins: Array) -> Array:
    """The part of each margin that only the later steps of a plan must keep, m."""
    return np.maximum(margins - [axis.bound.innovation + axis.bound.noise for axis in model.axes], 1e-4)


def traits_of(model: DroneModel, margins: Array) -> Array:
    """(3, traits), each between -1 and 1 on a logarithmic scale."""
    own = [(a.response.gain, a.response.drag, a.authority.acceleration, a.authority.slew) for a in model.axes]
    values = np.column_stack([total_lags(model), own, disturbances(model), tube_widths(model, margins)])
    low, high = np.transpose(list(TRAITS.values()))
    return 2 * np.log(np.clip(values, low, high) / low) / np.log(high / low) - 1


def corrections_for(layers: Sequence[Layer], model: DroneModel, margins: Array) -> list[Layer]:
    """The network of one axis, three times side by side. It sees the room that is left inside the `margins`."""
    (weights, biases), *later = layers
    on_features, on_traits = np.split(weights, [len(features.NAMES)], axis=1)
    first = biases + traits_of(model, margins) @ on_traits.T
    first -= np.outer(margins, on_features[:, ROOMS].sum(axis=1))
    # As in the features, entry 3 i + a belongs to axis a.
    spread = [(np.kron(weights, np.eye(3)), np.repeat(biases, 3)) for weights, biases in later]
    return [(np.kron(on_features, np.eye(3)), first.T.ravel()), *spread]


def perceptron_for(layers: Sequence[Layer], model: DroneModel, margins: Array) -> list[Layer]:
    """The whole policy for one drone and filter, from the features to accelerations."""
    return summed(corrections_for(layers, model, margins), [(lqr_law(model), np.zeros(3))])


class GeneralController:
    """Takes the margins of whichever filter it flies behind. `fly` makes the controller of a perceptron."""

    def __init__(
        self, layers: Sequence[Layer], model: DroneModel, fly: Callable[[list[Layer]], Controller]
    ) -> None:
        self._behind = lambda margins: fly(perceptron_for(layers, model, margins))
        self._margins: Array = np.zeros(3)
        self._controller = self._behind(self._margins)

    def reset(self) -> None:
        self._controller.reset()

    def propose(self, situation: Situation, count: int) -> Array:
        if situation.margins is not self._margins:
            self._margins, self._controller = situation.margins, self._behind(situation.margins)
        return self._controller.propose(situation, count)
