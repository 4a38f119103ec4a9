"""What a safety filter keeps small. The linear and the nonlinear filter share it.

For one input channel with plan v, proposals u and last applied input v_-1, the cost is

    Σ_j w_j (v_j - u_j)²  +  smoothing · Σ_{j<M} w_j (v_j - v_{j-1})²  +  REGULARISER · Σ_j (v_j - b_j)²

The first sum runs over j < M for the multi-step objective, and is its first term alone for the others.
The last runs over the steps that have no proposal and keeps them near a plan b, which makes the Hessian
definite. The linear filter takes its braking tail for b, and the nonlinear filter its backup plan.
"""

from dataclasses import dataclass

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config.flight import FilterConfig
from safeflie.core.errors import InputError

REGULARISER = 1e-5  # relative to the smallest weight; at 1e-6 the solver misses a row once in 3,000 steps


@dataclass(frozen=True)
class Objective:
    tracking: Array  # the weight of each proposal
    smoothing: Array  # the weight of each change of input; empty if changes are free

    @staticmethod
    def from_config(config: FilterConfig, decay: float = 0.85) -> "Objective":
        """`decay` is the filter's own, for a config that has none."""
        weights = np.array(config.weights or (config.decay or decay) ** np.arange(config.lookahead), float)
        if len(weights) != config.lookahead:
            raise InputError(
                f"filter.weights has {len(weights)} numbers, but filter.lookahead is {config.lookahead}"
            )
        weights = np.maximum(weights / weights.max(), 1e-3)  # smaller ones would only ruin the conditioning
        smoothing = float(config.objective == "regularised") if config.smoothing is None else config.smoothing
        return Objective(
            tracking=weights if config.objective == "multi-step" else weights[:1],
            smoothing=smoothing * weights if smoothing else np.empty(0),
        )

    @property
    def proposals(self) -> int:
        """How many proposals it looks at."""
        return len(self.tracking)

    @property
    def steps(self) -> int:
        """How many leading inputs of a plan it has a say in."""
        return max(len(self.tracking), len(self.smoothing))

    @property
    def keeps_safe_inputs(self) -> bool:
        """Whether proposals that are safe as they stand are the optimum."""
        return len(self.smoothing) == 0

    def weights(self, steps: int, regulariser: float = REGULARISER) -> Array:
        """Each step's weight on its target: the proposal where there is one, then the plan b."""
        return np.concatenate(
            [self.tracking, np.full(steps - self.proposals, regulariser * self.tracking.min())]
        )

    def hessian(self, steps: int, regulariser: float = REGULARISER) -> Array:
        """H of the cost vᵀ H v - 2 (weights · targets)ᵀ v - 2 smoothing_0 · v_-1 · v_0."""
        changes = (np.eye(steps) - np.eye(steps, k=-1))[: len(self.smoothing)]
        return np.diag(self.weights(steps, regulariser)) + changes.T @ (self.smoothing[:, None] * changes)


ONE_STEP = Objective(np.ones(1), np.empty(0))
