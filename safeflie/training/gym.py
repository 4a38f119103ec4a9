"""Gymnasium environments, for any learner. Importing this module registers them.

`Safeflie-v0` has the modifications that `config.train` asks for, by default all three. `SafeflieBare-v0` has
none, and offers the filter to the wrappers of training/wrappers.py. Both come single and as a vector.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from safeflie.core.arrays import Array
from safeflie.core.config import Config, load_config, override
from safeflie.core.config.loading import parse_settings
from safeflie.core.errors import InputError
from safeflie.identification.simulator.model import model_for
from safeflie.training.drones import Drones
from safeflie.training.environment import Modifications, SafeEnvironment
from safeflie.training.wrappers import FilterActions, PenaliseCorrections, PenaliseViolations, SafeReset

LARGEST_OBSERVATION = 1e3
UNMODIFIED = Modifications(filter_actions=False, correction_penalty=0, safe_reset=False, violation_penalty=0)

ConfigSource = Config | Path | str | None


def _config(config: ConfigSource, settings: Iterable[str]) -> Config:
    if isinstance(config, Config):
        return override(config, parse_settings(settings))
    return load_config(config, settings)


def _spaces(drones: Drones) -> tuple[Box, Box]:
    return (
        Box(-LARGEST_OBSERVATION, LARGEST_OBSERVATION, (drones.observation_size,), np.float32),
        Box(-1, 1, (drones.action_size,), np.float32),
    )


def finite(given: Any, shape: tuple[int, ...], name: str = "actions") -> Array:
    values = np.asarray(given, float)
    if values.shape != shape or not np.isfinite(values).all():
        raise InputError(f"expected finite {name} of shape {shape}, got {str(given)[:80]}")
    return values


def bounded(observations: Array) -> Array:
    return np.minimum(np.maximum(observations, -LARGEST_OBSERVATION), LARGEST_OBSERVATION)


class DroneEnv(gymnasium.Env):
    """One drone, unmodified. Seeding it draws a new drone; other resets keep the one that it has."""

    def __init__(self, config: ConfigSource = None, settings: Iterable[str] = ()) -> None:
        self.config = _config(config, settings)
        self._model = model_for(self.config)
        self._drones = Drones(self.config, self._model, 1, self.np_random)
        self.observation_space, self.action_space = _spaces(self._drones)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict]:
        super().reset(seed=seed)
        if seed is not None:
            self._drones = Drones(self.config, self._model, 1, self.np_random)
        self._start = self._drones.sample_start(self.np_random)
        self._drones.start(0, self._start)
        return bounded(self._drones.observe()[0]), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        reward, score, violated, terminated, truncated = (
            part.item() for part in self._drones.step(finite(action, (self._drones.action_size,))[None])
        )
        info = {"violation": violated, "tracking_reward": score}
        return bounded(self._drones.observe()[0]), reward, bool(terminated), bool(truncated), info

    def can_certify(self) -> bool:
        """Whether the filter can certify the start that the last reset drew."""
        return self._drones.can_certify(self._start)

    def certify(self, action: Any) -> tuple[Array, float]:
        """The certified action, and the correction as a fraction of the range. Call it once a step."""
        certified, corrections = self._drones.certify(finite(action, (self._drones.action_size,))[None])
        return certified[0], float(corrections[0])


def make_modified(config: ConfigSource = None, settings: Iterable[str] = ()) -> gymnasium.Env:
    bare = DroneEnv(config, settings)
    chosen = Modifications.from_config(bare.config.train)
    env: gymnasium.Env = SafeReset(bare) if chosen.safe_reset else bare
    env = FilterActions(env) if chosen.filter_actions else env
    env = PenaliseCorrections(env, chosen.correction_penalty) if chosen.correction_penalty else env
    return PenaliseViolations(env, chosen.violation_penalty) if chosen.violation_penalty else env


class DroneVectorEnv(VectorEnv):
    """Many drones in one batch. An episode that ends is reset by the next step, or with "SameStep" by its last."""

    def __init__(
        self,
        num_envs: int = 1,
        config: ConfigSource = None,
        settings: Iterable[str] = (),
        modified: bool = True,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    ) -> None:
        self.num_envs, self.config = num_envs, _config(config, settings)
        self.metadata = {"autoreset_mode": AutoresetMode(autoreset_mode)}
        if self.metadata["autoreset_mode"] == AutoresetMode.DISABLED:
            raise ValueError("autoreset_mode must be NextStep or SameStep")
        self._modifications = Modifications.from_config(self.config.train) if modified else UNMODIFIED
        self._model = model_for(self.config)
        one = Drones(self.config, self._model, 1, self.np_random)
        self.single_observation_space, self.single_action_space = _spaces(one)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._environment: SafeEnvironment | None = None
        self._ended = np.zeros(num_envs, bool)  # by the last step, and not yet reset

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Array, dict]:
        super().reset(seed=seed)
        if seed is not None or self._environment is None:
            drones = Drones(self.config, self._model, self.num_envs, self.np_random)
            self._environment = SafeEnvironment(drones, self._modifications, self.np_random)
        else:
            self._environment.reset()
        self._ended[:] = False
        return bounded(self._environment.observations), {}

    def step(self, actions: Any) -> tuple[Array, Array, Any, Any, dict[str, Any]]:
        if (environment := self._environment) is None:
            raise gymnasium.error.ResetNeeded("call reset before step")
        at_once, flew = self.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP, ~self._ended
        actions = finite(actions, (self.num_envs, environment.action_size))
        step = environment.step(actions, None if at_once else self._ended)
        environment.take_tally()  # or it would grow for as long as the learner runs
        terminated, truncated = step.terminated & flew, step.truncated & flew
        ended = terminated | truncated
        info: dict[str, Any] = {"correction": step.corrections * flew, "_correction": flew}
        info |= {"violation": step.violated & flew, "_violation": flew}
        if not at_once:
            self._ended = ended
        elif ended.any():
            final = np.full(self.num_envs, None, object)
            for index in np.flatnonzero(ended):
                final[index] = bounded(step.observations[index])
            final_info = {name: values if name[0] != "_" else ended for name, values in info.items()}
            info |= {"final_obs": final, "_final_obs": ended, "final_info": final_info, "_final_info": ended}
        return bounded(environment.observations), step.rewards * flew, terminated, truncated, info


def make_bare_vector(num_envs: int = 1, **options: Any) -> VectorEnv:
    return DroneVectorEnv(num_envs, modified=False, **options)


gymnasium.register(
    "Safeflie-v0", f"{__name__}:make_modified", vector_entry_point=f"{__name__}:DroneVectorEnv"
)
gymnasium.register(
    "SafeflieBare-v0", f"{__name__}:DroneEnv", vector_entry_point=f"{__name__}:make_bare_vector"
)
