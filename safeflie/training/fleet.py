"""The simulated drones of a run, in two halves, so that a second core can fly one.

Each half has its own random numbers, so a seed gives the same run whether or not there is a second process.
"""

import gc
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress

import numpy as np

from safeflie.controllers.network import Layer
from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import RunError
from safeflie.runtime.worker import start_worker
from safeflie.training.drones import Drones
from safeflie.training.environment import Modifications, Rollout, SafeEnvironment, Tally


class _Half:
    def __init__(self, config: Config, model: DroneModel, count: int, seed: Sequence[int]) -> None:
        rng = np.random.default_rng(seed)
        self.drones = Drones(config, model, count, rng, networked=True)
        self.environment = SafeEnvironment(self.drones, Modifications.from_config(config.train), rng)

    def fly(self, layers: Sequence[Layer], noise: Array) -> tuple[Rollout, Tally]:
        self.drones.look_ahead_with(layers)
        return self.environment.roll_out(layers, noise), self.environment.take_tally()


_elsewhere: list[_Half] = []  # in the second process, its half


def _prepare_elsewhere(config: Config, model: DroneModel, count: int, seed: Sequence[int]) -> None:
    _elsewhere.append(_Half(config, model, count, seed))
    gc.freeze()  # loky collects every second, while the first process waits


def _fly_elsewhere(layers: Sequence[Layer], noise: Array) -> tuple[Rollout, Tally]:
    return _elsewhere[0].fly(layers, noise)


class Fleet:
    """An `Experience`. Close it to end its process."""

    def __init__(
        self, config: Config, model: DroneModel, count: int, seed: Sequence[int], parallel: bool
    ) -> None:
        second = config, model, count // 2, [*seed, 1]
        self._worker = None
        if parallel and count > 1:
            with suppress(RunError):  # one process gives the same run
                self._worker = start_worker()
        self._second = _Half(*second) if self._worker is None and count > 1 else None
        if self._worker is not None:
            self._prepared = self._worker.submit(_prepare_elsewhere, *second)
        try:
            self._first = _Half(config, model, count - count // 2, [*seed, 0])
        except BaseException:
            self.close()
            raise
        self.drones = self._first.drones
        self.count, self.action_size, self.tally = count, self.drones.action_size, Tally()

    def roll_out(self, layers: Sequence[Layer], noise: Array) -> Rollout:
        mine, theirs = np.split(noise, [self.drones.count], axis=1)
        try:
            flying = self._worker and self._worker.submit(_fly_elsewhere, layers, theirs)
            parts = [self._first.fly(layers, mine)]
            if flying is not None:
                self._prepared.result()
                parts.append(flying.result())
        except BrokenExecutor:
            raise RunError(
                "the second process has ended; --resume goes on from the last checkpoint"
            ) from None
        if self._second is not None:
            parts.append(self._second.fly(layers, theirs))
        rollouts, tallies = zip(*parts, strict=True)
        self.tally = sum(tallies, self.tally)
        return Rollout(*(np.concatenate(field, axis=1) for field in zip(*rollouts, strict=True)))

    def take_tally(self) -> Tally:
        tally, self.tally = self.tally, Tally()
        return tally

    def close(self) -> None:
        if self._worker is not None:
            self._worker.shutdown(kill_workers=True)  # it holds nothing worth waiting for
