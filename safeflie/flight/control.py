"""The control step, for a batch of drones: observe, propose, certify, command.

A flight, a replay's second opinion, training and `SafetyFilter` all run it, so they cannot drift apart.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from safeflie.controllers.observation import Observation
from safeflie.core.arrays import Array, Integers, Records
from safeflie.core.controller import NO_HEADING, YAW_RATE, Controller, ControllerError, Situation
from safeflie.core.drone.attitude import motion_of, turn_rate
from safeflie.core.drone.model import LAST_COMMAND
from safeflie.core.drone.shaper import Shaper
from safeflie.core.records.status import Status
from safeflie.estimation.attitude import AttitudeObserver
from safeflie.estimation.estimator import Estimator
from safeflie.filters.protocol import DroneFilter, Observe


class ControlStep:
    """Once a period: `observe`, `propose`, `certify` or `bypass`, `command`, and `predict` for the next.

    `tilt` is the flight's limit, rad. `filter` may be replaced by another on the same model.
    """

    def __init__(self, safety: DroneFilter, tilt: float, count: int = 1) -> None:
        self.filter, self.model = safety, safety.model
        self.estimator = Estimator(self.model, count)
        self.attitude, self.motion = AttitudeObserver(self.model, count), motion_of(self.model)
        self.shaper = Shaper(self.model, tilt, count)
        self.applied: Array = np.zeros((count, 3))  # m/s²; what the drones are taken to be flying
        self.yaws: Array = np.zeros(count)  # rad, as last measured
        self.yaw_rates: Array = np.zeros(count)  # rad/s, as the controllers ask in this step
        self._turning: Array = np.zeros(count)  # rad/s, as last sent
        self._slews = np.array([axis.authority.slew * self.model.dt for axis in self.model.axes])

    @property
    def states(self) -> Array:
        """The estimates, (count, 3, n)."""
        return self.estimator.states

    @property
    def attitudes(self) -> Records:
        """(count,), of ATTITUDE."""
        return self.attitude.attitudes

    def start(self, positions: ArrayLike, velocities: ArrayLike = 0.0, which: Any = slice(None)) -> None:
        """Begin the drones at `which` in level flight. Their biases are kept."""
        self.estimator.reset(positions, velocities, which)
        self.filter.reset(which)
        self.shaper.reset(self.estimator.biases, 0.0, which)
        self.attitude.reset(self.yaws[which], which)
        self.yaw_rates[which] = self._turning[which] = 0

    def observe(self, positions: Array, ages: Array, yaws: Array, orientations: Array | None = None) -> Array:
        """Take poses, NaN where missing, that arrived `ages` seconds ago. Returns the states.

        Without `orientations`, (count, 4), roll and pitch are the model's alone.
        """
        self.estimator.correct(positions, ages)
        np.copyto(self.yaws, yaws, where=self.estimator.missed == 0)
        if orientations is None:
            self.attitudes["yaw"] = self.yaws
        else:
            self.observe_attitude(orientations, ages)
        return self.states

    def observe_attitude(self, orientations: Array, ages: Array) -> None:
        estimator = self.estimator
        self.attitude.correct(orientations, ages, estimator.missed, estimator.states, estimator.biases)

    def planned(self) -> Array | None:
        """(count, M, 3, n): the states to ask a controller about, or None if it rolls out on the model."""
        safety = self.filter
        return safety.along_plan(self.states) if safety.along_plans and safety.lookahead > 1 else None

    def situation(
        self, time: float, reference: Array, heading: Array = NO_HEADING, index: int = 0
    ) -> Situation:
        """One drone's, with its own copy of the estimate. `reference` and `heading` begin at this step."""
        state, attitude = self.states[index].copy(), self.attitudes[index : index + 1].copy()
        safety = self.filter
        return Situation(
            time, state, reference, safety.region, None, attitude, heading, safety.inputs, safety.margins
        )

    def observation(
        self, time: float, reference: Array, heading: Array = NO_HEADING, index: int = 0
    ) -> Observation:
        """The same as a user's filter, reward or task sees it."""
        return Observation(self.situation(time, reference, heading, index), self.motion)

    def propose(
        self,
        controller: Controller,
        time: float,
        reference: Array,
        filtered: bool = True,
        index: int = 0,
        heading: Array = NO_HEADING,
    ) -> Array:
        """One drone's accelerations: (M, 3), or (1, 3) if no filter will look ahead. Raises a ControllerError.

        Its yaw rate, the controller's own or the one that follows `heading`, is kept for `command`.
        """
        situation = self.situation(time, reference, heading, index)
        if filtered and (planned := self.planned()) is not None:
            situation = situation._replace(planned=planned[index])
        proposals = controller.propose(situation, self.filter.lookahead if filtered else 1)
        if not math.isfinite(proposals.sum()):
            raise ControllerError(f"the controller proposed {proposals[0]}")
        if proposals.shape[1] > YAW_RATE:
            self.yaw_rates[index] = proposals[0, YAW_RATE]
            return proposals[:, :YAW_RATE].copy()
        self.yaw_rates[index] = turn_rate(self.attitudes["yaw"][index], heading, 0, self.motion.dt)
        return proposals

    def certify(self, proposals: Array, observe: Observe | None = None) -> Integers:
        """Apply what the filter makes of `proposals`, (count, M, 3). Returns the Statuses.

        A user's filter is asked only if `observe` is given, and may raise a FilterError.
        """
        self.applied, statuses = self.filter.certify(self.states, proposals, observe)
        return statuses

    def bypass(self, accelerations: Array, smoothly: bool = False) -> Status:
        """Apply `accelerations`, (count, 3), cut only to the input limits and, if `smoothly`, to the slew's."""
        if smoothly:
            last = self.states[:, :, LAST_COMMAND]
            accelerations = np.clip(accelerations, last - self._slews, last + self._slews)
        self.applied = self.filter.inputs.clip(accelerations)
        return Status.UNFILTERED

    def command(self) -> Array:
        """Rows of roll, pitch, yaw rate and thrust for what is applied. The shaper advances, so call it once."""
        fastest = self.model.yaw_rate
        self._turning = np.minimum(np.maximum(self.yaw_rates, -fastest), fastest) + 0.0  # never -0
        self.yaw_rates[:] = 0
        return self.shaper.commands(self.applied, self.estimator.biases, self.yaws, self._turning)

    def predict(self) -> None:
        """Advance the estimates by one period under what is applied."""
        self.estimator.predict(self.applied)
        self.attitude.predict(self._turning)
