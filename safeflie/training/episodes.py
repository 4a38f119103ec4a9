"""What an episode follows and where it begins: the references and the start set."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.core.files.user_code import load_user_code
from safeflie.tasks.references import Ramped, Reference, Sinusoid
from safeflie.tasks.task import DEFAULT_DURATION, Task, make_task
from safeflie.training.user_parts import call_user_code

SHORTEST_PERIOD, LONGEST_PERIOD = 1.8, 10.0  # s, of a random reference
RANDOM_EFFORT = 0.85  # of the acceleration and speed limits, at most
FIRST_LAP = 5.0  # s of an evaluation that are not scored: the reference is still ramping in
DIFFERENCE = 1e-3  # s, for the derivatives of a user's reference


@dataclass(frozen=True)
class Shifted:
    reference: Reference
    by: float  # s

    def sample(self, times: Array) -> Array:
        return self.reference.sample(times + self.by)


@dataclass(frozen=True)
class Sum:
    first: Reference
    second: Reference

    def sample(self, times: Array) -> Array:
        return self.first.sample(times) + self.second.sample(times)


@dataclass(frozen=True)
class UserReference:
    """A function from seconds to (x, y, z)."""

    function: Callable[[float], Any]
    name: str

    def sample(self, times: Array) -> Array:
        before, now, after = (
            np.array([call_user_code(self.name, (3,), self.function, t + shift) for t in times.tolist()])
            for shift in (-DIFFERENCE, 0.0, DIFFERENCE)
        )
        velocity, change = (after - before) / (2 * DIFFERENCE), after - 2 * now + before
        return np.stack([now, velocity, change / DIFFERENCE**2], axis=1)


@dataclass(frozen=True)
class Table:
    """A reference known at the loop's steps only. It stays at its last."""

    samples: Array
    dt: float

    def sample(self, times: Array) -> Array:
        return self.samples[np.clip(np.rint(times / self.dt).astype(int), 0, len(self.samples) - 1)]


def tabulated(reference: Reference, duration: float, dt: float) -> Reference:
    """With enough beyond its end for a controller's preview and look-ahead."""
    return Table(reference.sample(np.arange(0, duration + 3, dt)), dt)


@dataclass(frozen=True)
class Start:
    reference: Reference  # from the episode's first step
    position: Array
    velocity: Array


def scored_from(task: Task) -> float:
    """The time into a task from which its RMSE counts, s."""
    return min(FIRST_LAP, task.duration / 2) - 1e-9


def random_reference(config: Config, model: DroneModel, rng: np.random.Generator) -> Reference:
    """Two sinusoids an axis, which together stay within the arena and the drone's limits."""
    low, high = config.arena.region.bounds.T
    frequencies = 2 * np.pi / SHORTEST_PERIOD * (SHORTEST_PERIOD / LONGEST_PERIOD) ** rng.uniform(size=(2, 3))
    by_effort = np.minimum(model.accelerations / frequencies**2, config.limits.speed / frequencies)
    share = rng.uniform(size=3)
    sizes = np.minimum(RANDOM_EFFORT * by_effort, (high - low) / 2) * [share, 1 - share]
    sizes *= np.sqrt(rng.uniform(size=3))
    centre = rng.uniform(low + sizes.sum(axis=0), high - sizes.sum(axis=0))
    phases = rng.uniform(0, 2 * np.pi, (2, 3))
    return Sum(
        Sinusoid(centre, sizes[0], frequencies[0], phases[0]),
        Sinusoid(0.0, sizes[1], frequencies[1], phases[1]),
    )


class Episodes:
    """Draws references and starts as `config.train` says."""

    def __init__(self, config: Config, model: DroneModel) -> None:
        self._config, self._bounds = config, config.arena.region.bounds
        self.duration = (
            config.task.duration or DEFAULT_DURATION
        )  # s of a reference that episodes begin within
        self.reference: Callable[[np.random.Generator], Reference]
        if config.train.reference == "task":
            task = make_task(config.task, config.arena)
            self.reference, self.duration = lambda _: task.reference, task.duration
        elif config.train.reference == "random":
            self.reference = partial(random_reference, config, model)
        else:
            self.reference = partial(
                _users_reference, load_user_code(config.train.reference)[0], Path(config.train.reference).name
            )

    def evaluation_task(self) -> Task:
        """The config's task, or one fixed draw of the references that are trained on."""
        return Task(self.reference(np.random.default_rng(0)), self.duration, self._config.task.ramp)

    def trial_task(self) -> Task:
        """The evaluation task, cut short if it repeats itself."""
        task = self.evaluation_task()
        if not isinstance(task.reference, Sinusoid):
            return task
        lap = 2 * np.pi / (np.min(task.reference.frequency) or 1.0)
        return Task(task.reference, min(task.duration, FIRST_LAP + lap), task.ramp)

    def start(self, rng: np.random.Generator) -> Start:
        settings = self._config.train.start
        if rng.uniform() < settings.at_rest:
            hover = self.hover(rng)
            ramped = Ramped(hover.reference, hover.position, self._config.task.ramp)
            return Start(ramped, hover.position, hover.velocity)
        reference, position, velocity = self._draw(rng)
        return Start(reference, position, velocity + rng.uniform(-settings.speed, settings.speed, 3))

    def hover(self, rng: np.random.Generator) -> Start:
        """A start at rest, which a real drone can fly to."""
        reference, position, _ = self._draw(rng)
        return Start(reference, position, np.zeros(3))

    def _draw(self, rng: np.random.Generator) -> tuple[Reference, Array, Array]:
        settings = self._config.train.start
        reference = Shifted(self.reference(rng), rng.uniform(0, self.duration))
        if settings.around == "arena":
            return reference, rng.uniform(self._bounds[:, 0], self._bounds[:, 1]), np.zeros(3)
        position, velocity, _ = reference.sample(np.zeros(1))[0]
        return reference, position + rng.uniform(-settings.distance, settings.distance, 3), velocity


def _users_reference(code: Any, name: str, rng: np.random.Generator) -> Reference:
    """A class is made anew for each episode, from the random generator."""
    function = call_user_code(name, None, code, rng) if inspect.isclass(code) else code
    if not callable(function):
        raise InputError(f"{name} cannot be called; it must take a time and return (x, y, z)")
    return UserReference(function, name)
