"""The nonlinear filter for a batch of plants, as a `Filter`."""

from functools import cache
from typing import Any

import numpy as np

from safeflie.core.arrays import Array, Integers
from safeflie.core.config.flight import FilterConfig
from safeflie.core.plants.plant import Plant
from safeflie.filters.nonlinear.filter import ONE_STEP, NonlinearFilter
from safeflie.filters.objective import Objective
from safeflie.filters.protocol import EVERY, Observe


class NonlinearBatch:
    def __init__(self, plant: Plant, count: int = 1, config: FilterConfig = ONE_STEP) -> None:
        self.lookahead = Objective.from_config(config).proposals
        # Made on first use: learning without a filter should not wait for a tube. One more answers `can_certify`.
        self._filter = cache(lambda index: NonlinearFilter(plant, config))
        self._beginning = np.ones(count, bool)

    def certify(
        self, states: Array, proposals: Array, observe: Observe | None = None
    ) -> tuple[Array, Integers]:
        for index in np.flatnonzero(self._beginning).tolist():
            self._filter(index).can_certify(states[index])  # the plan that it finds is the first backup
        self._beginning[:] = False
        answers = [self._filter(index).certify(state, proposals[index]) for index, state in enumerate(states)]
        return np.array([answer.input for answer in answers]), np.array([answer.status for answer in answers])

    def can_certify(self, state: Array) -> bool:
        return self._filter(len(self._beginning)).can_certify(state)

    def reset(self, which: Any = EVERY) -> None:
        self._beginning[which] = True
