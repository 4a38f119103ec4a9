"""The simulated drones of a run, in two halves, so that a second core can fly one.

The filter's QPs are most of the work. Each half has its own random numbers, so a seed gives the same run
whether or not there is a second process.
"""

from collections.abc import Sequence
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from subprocess import DEVNULL

import numpy as np

from safeflie.controllers.network import Layer
from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError, RunError
from safeflie.runtime.child import start_child
from safeflie.training.drones import Drones
from safeflie.training.environment import Modifications, Rollout, SafeEnvironment, Tally


class _Half:
    def __init__(self, config: Config, model: DroneModel, count: int, seed: Sequence[int]) -> None:
        rng = np.random.default_rng(seed)
        self.drones = Drones(config, model, count, rng)
        self.environment = SafeEnvironment(self.drones, Modifications.from_config(config.train), rng)

    def fly(self, layers: Sequence[Layer], noise: Array) -> tuple[Rollout, Tally]:
        self.drones.look_ahead_with(layers)
        return self.environment.roll_out(layers, noise), self.environment.take_tally()


class Fleet:
    """An `Experience`. Close it to end its process."""

    action_size = Drones.action_size

    def __init__(
        self, config: Config, model: DroneModel, count: int, seed: Sequence[int], parallel: bool
    ) -> None:
        self.count, self.tally = count, Tally()
        self._second: _Half | None = None
        self._pipe: Connection | None = None
        second = config, model, count // 2, [*seed, 1]
        if count > 1 and parallel:
            self._pipe, far_end = Pipe()
            with far_end:
                self._process = start_child(__name__, far_end.fileno(), stdin=DEVNULL)
            self._pipe.send(second)
        elif count > 1:
            self._second = _Half(*second)
        try:
            self._first = _Half(config, model, count - count // 2, [*seed, 0])
            self.drones = self._first.drones
            self.drones.rehearse()
        except BaseException:
            self.close()
            raise

    def roll_out(self, layers: Sequence[Layer], noise: Array) -> Rollout:
        mine, theirs = np.split(noise, [self.drones.count], axis=1)
        try:
            if self._pipe is not None:
                self._pipe.send((layers, theirs))
            parts = [self._first.fly(layers, mine)]
            if self._pipe is not None:
                parts.append(self._pipe.recv())
        except (EOFError, OSError):
            raise RunError(
                "the second process has ended; --resume goes on from the last checkpoint"
            ) from None
        if self._second is not None:
            parts.append(self._second.fly(layers, theirs))
        if isinstance(parts[-1], InputError):
            raise parts[-1]
        for _, tally in parts:
            self.tally += tally
        return Rollout(
            *(np.concatenate(field, axis=1) for field in zip(*(part[0] for part in parts), strict=True))
        )

    def take_tally(self) -> Tally:
        tally, self.tally = self.tally, Tally()
        return tally

    def close(self) -> None:
        if self._pipe is not None:
            self._pipe.close()
            self._process.kill()  # it holds nothing worth waiting for
            self._process.wait()


def main(descriptor: int) -> None:
    """The second process."""
    with suppress(EOFError, OSError), Connection(descriptor) as pipe:
        try:
            half = _Half(*pipe.recv())
            while True:
                pipe.send(half.fly(*pipe.recv()))
        except InputError as error:
            pipe.send(error)
            pipe.recv()  # stay, so that the error is read before the pipe is found closed
            pipe.recv()
