"""Learning to track from a drone's own steps, by gradients through a model that those steps correct.

The estimator's corrections show how the drone differs from its model. What the state and the command explain of them
goes into the model. The rest is replayed as it happened, along the references and from the states that were flown.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from safeflie.controllers import features
from safeflie.controllers.general import ROOMS
from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY
from safeflie.training.gradients import HORIZON, axes_of, fly_model, sensitivity
from safeflie.training.networks import Actor, Adam, Learner, Tensor, descend, nn, torch
from safeflie.training.scaling import Scaling

MEMORY = 50_000  # steps
RIDGE = 30.0  # steps' worth of belief in the model as it is
REFIT_EVERY = 10  # updates
MAX_GRADIENT = 1.0


class ModelLearner(Learner):
    def __init__(
        self, widths: Sequence[int], config: Config, scaling: Scaling, rng: np.random.Generator
    ) -> None:
        super().__init__()
        self.settings = settings = config.train.gradient
        self._rng, self._delay, bounds = rng, config.mocap.latency, config.free_space().bounds
        self.actor = Actor(widths, settings.noise, rng)
        self.updates = nn.Buffer(torch.zeros((), dtype=torch.int64))
        self.optimisers = [Adam(self.actor.mean.parameters(), fused=True)]
        self._given = self._axes = axes_of([scaling.model], [scaling.margins])
        self._size = size = self._given.disturbance.shape[-1]
        self._sensitivity, self._walls = sensitivity(size).numpy(), bounds * [-1, 1]
        self._horizon = round(HORIZON * scaling.model.rate)
        self._slopes = torch.zeros(3, size + 1)  # of the corrections, along the state and the command
        self._limits = torch.tensor(scaling.model.accelerations, dtype=torch.float32)
        # A row for each axis: the state, the command, the correction that followed, and the course.
        self._steps = np.zeros((MEMORY, 3, size + 2 + len(features.NAMES)), np.float32)
        self._ages: Any = np.zeros(MEMORY, np.int64)  # steps into its episode
        self._count = 0

    @property
    def ready(self) -> bool:
        return bool(self._ages[: self._count].max(initial=0) >= self._horizon - 1)

    def remember(self, state: Array, seen: Array, reached: Array, age: int) -> None:
        """One step: the estimate, its features, and the estimate that it led to."""
        if self._count == MEMORY:
            self._load(self._steps[MEMORY // 2 :].copy(), self._ages[MEMORY // 2 :].copy())
        given = np.column_stack([state, reached[:, LAST_COMMAND]])
        expected = (self._given.dynamics[0, :, VELOCITY].numpy() * given).sum(axis=1)
        correction = (reached[:, VELOCITY] - expected) / self._given.disturbance[0, :, VELOCITY].numpy()
        course = seen.reshape(-1, 3).T - state @ self._sensitivity
        course[:, ROOMS] = self._walls
        self._steps[self._count] = np.column_stack([given, correction.clip(-1, 1), course])
        self._ages[self._count] = min(age, self._ages[self._count - 1] + 1 if self._count else 0)
        self._count += 1

    def update(self, progress: float) -> None:
        """One gradient step. `progress` runs from 0 to 1 over the run."""
        if int(self.updates) % REFIT_EVERY == 0 or self._axes is self._given:
            self._refit()
        ends = self._rng.choice(
            np.flatnonzero(self._ages[: self._count] >= self._horizon - 1), self.settings.batch
        )
        steps = torch.from_numpy(self._steps[ends + np.arange(1 - self._horizon, 1)[:, None]])
        given, corrections, course = steps.split([self._size + 1, 1, len(features.NAMES)], dim=-1)
        errors = corrections[..., 0] - (given * self._slopes).sum(dim=-1)
        start, course = given[0, ..., :-1], course.contiguous()
        cost = fly_model(self._accelerations, self._axes, start, course, errors, self._delay).cost
        gentler = 0.25 if self.actor.mean.base else 1.0
        rate = gentler * self.settings.learning_rate * max(1 - progress, 0.03)
        descend(self.optimisers[0], 100 * cost.norm(dim=1).mean(), rate, MAX_GRADIENT)
        self.updates.add_(1)

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"steps": self._steps[: self._count], "ages": self._ages[: self._count]}

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        super().load_arrays(arrays)
        if arrays["steps"].shape[1:] == self._steps.shape[1:]:  # a new model may have another delay
            self._load(arrays["steps"], arrays["ages"])

    def _load(self, steps: Array, ages: Array) -> None:
        self._count = len(steps)
        self._steps[: len(steps)], self._ages[: len(steps)] = steps, np.minimum(ages, np.arange(len(ages)))

    def _accelerations(self, seen: Tensor) -> Tensor:
        scaled = (seen.mT.flatten(1) - torch.from_numpy(features.CENTRES)) / torch.from_numpy(features.SCALES)
        outputs: Tensor = self.actor.mean(scaled)
        return self._limits * outputs

    def _refit(self) -> None:
        steps = torch.from_numpy(self._steps[: self._count]).transpose(0, 1)
        given, corrections = steps[..., : self._size + 1].clone(), steps[..., self._size + 1, None]
        given[..., POSITION] = 0  # the drone flies alike everywhere
        belief = RIDGE * torch.eye(self._size + 1)
        self._slopes = torch.linalg.solve(given.mT @ given + belief, given.mT @ corrections)[..., 0]
        learnt = self._given.disturbance[..., None] * self._slopes[:, None]
        self._axes = self._given._replace(dynamics=self._given.dynamics + learnt)
