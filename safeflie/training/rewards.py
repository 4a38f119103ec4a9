"""The reward of a step, before any penalty."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from safeflie.controllers.observation import Observation
from safeflie.core.arrays import Array
from safeflie.core.config.training import TrainConfig
from safeflie.core.drone.model import LAST_COMMAND
from safeflie.core.files.user_code import is_user_code, load_user_code
from safeflie.core.records.metrics import tracking_reward
from safeflie.training.user_parts import call_user_code

# The paper's reward is all but flat over the centimetres that tell good policies apart. The precise one is
# 1 - log(1 + |error|² / PRECISION²) / 2: as quadratic near the reference, so it too minimises the RMSE,
# and never flat far from it.
PRECISION = 0.15  # m


class Reward:
    def __init__(self, train: TrainConfig) -> None:
        self._name, self._smoothness = Path(train.reward).name, train.smoothness
        self._function = load_user_code(train.reward)[0] if is_user_code(train.reward) else None

    def __call__(
        self,
        seen: Callable[[int], Observation],
        states: Array,
        positions: Array,
        references: Array,
        earlier: Array,
    ) -> Array:
        """For a batch of steps.

        Each reached an estimate (3, n), a best known position, and a reference (3, 3). `earlier` is the
        command of the step before it.
        """
        if self._function is not None:
            return np.array(
                [call_user_code(self._name, (), self._function, seen(i)) for i in range(len(states))]
            )
        if self._name == "paper":
            return tracking_reward(positions, references[:, 0])
        squared = np.square(positions - references[:, 0]).sum(axis=1)
        change = np.square(states[:, :, LAST_COMMAND] - earlier).sum(axis=1)
        return 1 - 0.5 * np.log1p(squared / PRECISION**2) - self._smoothness * change
