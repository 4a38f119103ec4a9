"""The control step, for a batch of drones: observe, propose, certify, command.

A flight, a replay's second opinion, training and `SafetyFilter` all run it, so they cannot drift apart.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array, Integers
from safeflie.core.controller import Controller, ControllerError, Situation
from safeflie.core.drone.model import LAST_COMMAND
from safeflie.core.drone.shaper import Shaper
from safeflie.core.records.status import Status
from safeflie.estimation.estimator import Estimator
from safeflie.filters.tube.filter import TubeFilter


class ControlStep:
    """Once a period: `observe`, `propose`, `certify` or `bypass`, `command`, and `predict` for the next.

    `tilt` is the flight's limit, rad. `filter` may be replaced by another on the same model.
    """

    def __init__(self, safety: TubeFilter, tilt: float, count: int = 1) -> None:
        self.filter, self.model = safety, safety.model
        self.estimator = Estimator(self.model, count)
        self.shaper = Shaper(self.model, tilt, count)
        self.applied: Array = np.zeros((count, 3))  # m/s²; what the drones are taken to be flying
        self.yaws: Array = np.zeros(count)  # rad, as last measured
        self.yaw_rates: Array = np.zeros(count)  # rad/s, as the controllers ask
        self._limits = self.model.accelerations
        self._slews = np.array([axis.authority.slew * self.model.dt for axis in self.model.axes])

    @property
    def states(self) -> Array:
        """The estimates, (count, 3, n)."""
        return self.estimator.states

    def start(self, positions: ArrayLike, velocities: ArrayLike = 0.0, which: Any = slice(None)) -> None:
        """Begin the drones at `which` in level flight. Their biases are kept."""
        self.estimator.reset(positions, velocities, which)
        self.filter.reset(which)
        self.shaper.reset(self.estimator.biases, 0.0, which)
        self.yaw_rates[which] = 0

    def observe(self, positions: Array, ages: Array, yaws: Array) -> Array:
        """Take poses, NaN where missing, that arrived `ages` seconds ago. Returns the states."""
        self.estimator.correct(positions, ages)
        np.copyto(self.yaws, yaws, where=self.estimator.missed == 0)
        return self.states

    def planned(self) -> Array | None:
        """(count, M, 3, n): the states to ask a controller about, or None if it rolls out on the model."""
        safety = self.filter
        along_plan = safety.lookahead > 1 and safety.config.predict == "plan"
        return safety.along_plan(self.states) if along_plan else None

    def propose(
        self, controller: Controller, time: float, reference: Array, filtered: bool = True, index: int = 0
    ) -> Array:
        """One drone's proposals: (M, 3), or (1, 3) if no filter will look ahead. Raises a ControllerError."""
        planned = self.planned() if filtered else None
        situation = Situation(
            time,
            self.states[index].copy(),
            reference,
            self.filter.region.bounds,
            None if planned is None else planned[index],
        )
        proposals = controller.propose(situation, self.filter.lookahead if filtered else 1)
        if not math.isfinite(proposals.sum()):
            raise ControllerError(f"the controller proposed {proposals[0]}")
        return proposals

    def certify(self, proposals: Array) -> Integers:
        """Apply what the filter makes of `proposals`, (count, M, 3). Returns the Statuses."""
        self.applied, statuses = self.filter.certify(self.states, proposals)
        return statuses

    def bypass(self, accelerations: Array, smoothly: bool = False) -> Status:
        """Apply `accelerations`, (count, 3), cut only to the input limits and, if `smoothly`, to the slew's."""
        if smoothly:
            last = self.states[:, :, LAST_COMMAND]
            accelerations = np.clip(accelerations, last - self._slews, last + self._slews)
        self.applied = np.clip(accelerations, -self._limits, self._limits)
        return Status.UNFILTERED

    def command(self) -> Array:
        """Rows of roll, pitch, yaw rate and thrust for what is applied. The shaper advances, so call it once."""
        fastest = self.model.yaw_rate
        yaw_rates = np.minimum(np.maximum(self.yaw_rates, -fastest), fastest) + 0.0  # never -0
        return self.shaper.commands(self.applied, self.estimator.biases, self.yaws, yaw_rates)

    def predict(self) -> None:
        """Advance the estimates by one period under what is applied."""
        self.estimator.predict(self.applied)
