"""The cartpole and the 12-state quadrotor as Gymnasium environments. Importing this module registers them.

They come unmodified, and offer the nonlinear filter to the wrappers of training/wrappers.py.
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from safeflie.core.arrays import Array
from safeflie.training.gym import LARGEST_OBSERVATION, bounded, finite
from safeflie.training.plant_tasks import CARTPOLE_TASK, QUADROTOR_TASK, PlantTask, TaskPlants


class PlantEnv(gymnasium.Env):
    """`reset(options={"state": ...})` chooses the start. `info["state"]` is in the plant's own units."""

    def __init__(self, task: PlantTask) -> None:
        self._plants = plants = TaskPlants(task)
        self.observation_space = Box(
            -LARGEST_OBSERVATION, LARGEST_OBSERVATION, (plants.observation_size,), np.float32
        )
        # Larger actions are allowed, up to the plant's limits: the filter may need them.
        self.action_space = Box(-1, 1, (plants.action_size,), np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict]:
        super().reset(seed=seed)
        plants, given = self._plants, (options or {}).get("state")
        size = plants.task.plant.size
        plants.start(
            0, plants.sample_start(self.np_random) if given is None else finite(given, (size,), "states")
        )
        return self._observe(), {"state": plants.states[0].copy()}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        outcome = self._plants.step(finite(action, (self._plants.action_size,))[None])
        reward, score, violated, terminated, truncated = (part.item() for part in outcome)
        info = {"violation": violated, "tracking_reward": score, "state": self._plants.states[0].copy()}
        return self._observe(), reward, bool(terminated), bool(truncated), info

    def can_certify(self) -> bool:
        """Whether the filter can certify the start that the last reset drew."""
        start = self._plants.states[0].copy()
        if safe := self._plants.can_certify(start):
            self._plants.start(0, start)
        return safe

    def certify(self, action: Any) -> tuple[Array, float]:
        """The certified action, and the correction as a fraction of the range. Call it once a step."""
        certified, corrections = self._plants.certify(finite(action, (self._plants.action_size,))[None])
        return certified[0], float(corrections[0])

    def close(self) -> None:
        self._plants.close()

    def _observe(self) -> Array:
        return bounded(self._plants.observe()[0]).astype(np.float32)


def make_cartpole() -> PlantEnv:
    return PlantEnv(CARTPOLE_TASK)


def make_quadrotor() -> PlantEnv:
    return PlantEnv(QUADROTOR_TASK)


gymnasium.register("SafeflieCartpole-v0", f"{__name__}:make_cartpole")
gymnasium.register("SafeflieQuadrotor-v0", f"{__name__}:make_quadrotor")
