"""The built-in rewards of a step, before any penalty."""

from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config.training import TrainConfig
from safeflie.core.kernels import subroutine
from safeflie.core.records import metrics

# The paper's reward is all but flat over the centimetres that tell good policies apart. The precise one is
# 1 - log(1 + |error|² / PRECISION²) / 2: as quadratic near the reference, so it too minimises the RMSE,
# and never flat far from it.
PRECISION = 0.15  # m
HEADING_PRECISION = 0.5  # rad


paper_reward = subroutine(metrics.paper_reward)


@subroutine
def step_reward(paper: bool, smoothness: float, squared_error: Any, squared_change: Any) -> Any:
    """Of one step, or of arrays of them. The change is the command's, m/s²."""
    if paper:
        return paper_reward(squared_error)
    return 1 - 0.5 * np.log1p(squared_error / PRECISION**2) - smoothness * squared_change


def built_in_reward(train: TrainConfig, positions: Array, wanted: Array, changes: Array) -> Any:
    squares = (np.square(each).sum(axis=-1) for each in (positions - wanted, changes))
    return step_reward(train.reward == "paper", train.smoothness, *squares)


@subroutine
def heading_cost(yaw: float, wanted: float) -> float:
    """What a learner that turns the nose loses for missing the task's heading. Nothing, where there is none."""
    return 0.0 if np.isnan(wanted) else 0.5 * np.log1p((2 - 2 * np.cos(yaw - wanted)) / HEADING_PRECISION**2)
