"""The cartpole and the 12-state quadrotor as Gymnasium environments. Importing this module registers them.

They come unmodified, and offer the nonlinear filter to the wrappers of training/wrappers.py.
"""

from functools import partial
from typing import Any

import gymnasium

from safeflie.core.arrays import Array
from safeflie.training.gym import PlantsEnv, finite
from safeflie.training.plant_tasks import CARTPOLE_TASK, QUADROTOR_TASK, PlantTask, TaskPlants


class PlantEnv(PlantsEnv):
    """`reset(options={"state": ...})` chooses the start. `info["state"]` is in the plant's own units."""

    _plants: TaskPlants

    def __init__(self, task: PlantTask) -> None:
        super().__init__(TaskPlants(task))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict]:
        super().reset(seed=seed)
        given, states = (options or {}).get("state"), self._plants.states
        observation = self._begin(None if given is None else finite(given, states[0].shape, "states"))
        return observation, {"state": states[0].copy()}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        step = super().step(action)
        step[-1]["state"] = self._plants.states[0].copy()
        return step

    def close(self) -> None:
        self._plants.close()


make_cartpole, make_quadrotor = partial(PlantEnv, CARTPOLE_TASK), partial(PlantEnv, QUADROTOR_TASK)
gymnasium.register("SafeflieCartpole-v0", f"{__name__}:make_cartpole")
gymnasium.register("SafeflieQuadrotor-v0", f"{__name__}:make_quadrotor")
