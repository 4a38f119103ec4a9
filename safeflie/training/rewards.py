"""The built-in rewards of a step, before any penalty."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config.training import TrainConfig
from safeflie.core.records.metrics import tracking_reward

# The paper's reward is all but flat over the centimetres that tell good policies apart. The precise one is
# 1 - log(1 + |error|² / PRECISION²) / 2: as quadratic near the reference, so it too minimises the RMSE,
# and never flat far from it.
PRECISION = 0.15  # m
HEADING_PRECISION = 0.5  # rad


def built_in_reward(train: TrainConfig, positions: Array, wanted: Array, changes: Array) -> Array:
    """For a batch of steps. `changes` are those of the commands, m/s²."""
    if train.reward == "paper":
        return tracking_reward(positions, wanted)
    squared = np.square(positions - wanted).sum(axis=-1)
    return 1 - 0.5 * np.log1p(squared / PRECISION**2) - train.smoothness * np.square(changes).sum(axis=-1)


def heading_cost(yaws: Array, wanted: Array) -> Array:
    """What a learner that turns the nose loses for missing the task's heading. Nothing, where there is none."""
    return 0.5 * np.log1p(np.nan_to_num(2 - 2 * np.cos(yaws - wanted)) / HEADING_PRECISION**2)
