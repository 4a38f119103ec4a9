"""An episode of training on the drone, as plain numbers, so that a log can hold it and a replay fly it again."""

from typing import NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from safeflie.controllers.native import NetworkController
from safeflie.controllers.network import Layer
from safeflie.controllers.policy import layers_from, tensors_of
from safeflie.core.arrays import Array
from safeflie.core.controller import Situation
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.tasks.references import Tabulated
from safeflie.tasks.task import Task
from safeflie.tasks.user import Rules

_TABLES = {"references": (3, 3), "headings": (2,), "noise": (3,)}


class Episode(NamedTuple):
    """The tables have a row for each step, and stay at their last."""

    layers: list[Layer]  # from the features to accelerations
    references: Array
    headings: Array
    noise: Array  # m/s², added to the proposals
    persistence: float  # the share of the noise that a look-ahead expects to outlast each step
    duration: float  # s
    ramp: float  # s

    def task(self, dt: float, rules: Rules) -> Task:
        return Task(
            Tabulated(self.references, dt), self.duration, self.ramp, Tabulated(self.headings, dt), rules
        )

    def to_bytes(self) -> bytes:
        tables = dict(
            zip(_TABLES, map(np.ascontiguousarray, (self.references, self.headings, self.noise)), strict=True)
        )
        numbers = np.array([self.persistence, self.duration, self.ramp], float)
        return safetensors.numpy.save(tensors_of(self.layers) | tables | {"numbers": numbers})

    @staticmethod
    def from_bytes(data: bytes, source: str) -> "Episode":
        try:
            tensors = safetensors.numpy.load(data)
            references, headings, noise = (
                tensors.pop(name).astype(float).reshape(-1, *row) for name, row in _TABLES.items()
            )
            numbers = tensors.pop("numbers").astype(float).tolist()[:3]  # 0.4.0 stored a fourth, now unused
            if min(len(references), len(headings), len(noise)):
                return Episode(layers_from(tensors, source), references, headings, noise, *numbers)
        except (safetensors.SafetensorError, KeyError, ValueError, TypeError):
            pass
        raise InputError(f"{source} is damaged")


class Explorer:
    """The episode's controller: its network, with its noise."""

    def __init__(self, episode: Episode, model: DroneModel) -> None:
        self._network, self._noise = (
            NetworkController(episode.layers, model),
            Tabulated(episode.noise, model.dt),
        )
        self._persistence = episode.persistence
        self.situation: Situation | None = None  # of the last proposal

    def reset(self) -> None:
        pass

    def propose(self, situation: Situation, count: int) -> Array:
        self.situation, fading = situation, self._persistence ** np.arange(count)[:, None]
        return self._network.propose(situation, count) + fading * self._noise.sample(
            np.array([situation.time])
        )
