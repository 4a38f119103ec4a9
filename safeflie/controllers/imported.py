"""Flies a network from elsewhere, giving it the observation that its description names."""

from collections.abc import Callable, Sequence

import numpy as np

from safeflie.controllers import features
from safeflie.controllers.interface import Interface, Term
from safeflie.controllers.look_ahead import states_ahead
from safeflie.controllers.network import Layer
from safeflie.core.arrays import Array
from safeflie.core.controller import Situation
from safeflie.core.drone.command import to_acceleration, to_attitude
from safeflie.core.drone.model import ACCELERATION, LAST_COMMAND, POSITION, VELOCITY, DroneModel

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "elu": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
    "leaky-relu": lambda x: np.maximum(x, 0.01 * x),
    "silu": lambda x: x * (1 + np.tanh(x / 2)) / 2,
    "sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
}
_NO_BIAS = np.zeros(3)


class ImportedController:
    def __init__(
        self, layers: Sequence[Layer], activation: str, interface: Interface, model: DroneModel
    ) -> None:
        self._layers = [(weights.astype(float), biases.astype(float)) for weights, biases in layers]
        self._activation, self._interface = _ACTIVATIONS[activation], interface
        self._dynamics, self._limits, self._rate = model.dynamics(), model.accelerations, model.rate
        terms = interface.observation
        self._picked = np.array(
            [3 * row + "xyz".index(axis) for row, term in enumerate(terms) for axis in term.axes]
        )
        self._offsets, self._scales = np.array([(term.offset, term.scale) for term in terms]).transpose(
            1, 0, 2
        )
        self._features = np.empty((len(features.NAMES), 3))

    def reset(self) -> None:
        pass

    def propose(self, situation: Situation, count: int) -> Array:
        reference, bounds = situation.reference, situation.bounds
        proposals = np.empty((count, 3))
        for j, state in enumerate(states_ahead(situation, proposals, self._dynamics, self._limits)):
            preview = features.preview_steps(self._rate)
            features.fill_features(state, reference, j, preview, bounds, self._features.reshape(-1))
            quantities = [self._quantity(term, state, reference[j:]) for term in self._interface.observation]
            proposals[j] = self._act(((quantities - self._offsets) / self._scales).reshape(-1)[self._picked])
        return proposals

    def _quantity(self, term: Term, state: Array, reference: Array) -> Array:
        wanted = reference[round(term.ahead * self._rate)]
        match term.name:
            case "position" | "velocity":
                return state[:, POSITION if term.name == "position" else VELOCITY]
            case "ref_position" | "ref_velocity" | "ref_acceleration":
                return wanted[("ref_position", "ref_velocity", "ref_acceleration").index(term.name)]
            case "position_error":
                return wanted[0] - state[:, POSITION]
            case "velocity_error":
                return wanted[1] - state[:, VELOCITY]
            case "attitude":
                return np.array([*to_attitude(state[:, ACCELERATION].copy(), _NO_BIAS, 0.0, 1.0)[:2], 0.0])
            case "last_attitude_command":
                return np.array(to_attitude(state[:, LAST_COMMAND].copy(), _NO_BIAS, 0.0, 1.0))
        return self._features[features.NAMES.index(term.name)]

    def _act(self, values: Array) -> Array:
        interface = self._interface
        for weights, biases in self._layers[:-1]:
            values = self._activation(weights @ values + biases)
        values = self._layers[-1][0] @ values + self._layers[-1][1]
        if interface.squash == "tanh":
            values = np.tanh(values)
        if interface.clip is not None:
            values = np.minimum(np.maximum(values, interface.clip[0]), interface.clip[1])
        action = interface.action_offset + interface.action_scale * values
        if interface.action == "acceleration":
            return action
        return np.array(to_acceleration(action[0], action[1], action[2], _NO_BIAS, 0.0, 1.0))
