"""The linear tube filter, for a batch of drones. docs/guarantee.md states and proves its promise."""

from typing import Any

import numpy as np

from safeflie.core.arrays import Array, Integers
from safeflie.core.config.flight import FilterConfig, LimitsConfig
from safeflie.core.drone.model import POSITION, VELOCITY, DroneModel
from safeflie.core.geometry.input_set import InputSet
from safeflie.core.geometry.region import Region
from safeflie.filters.objective import Objective
from safeflie.filters.protocol import Observe
from safeflie.filters.tube import plans
from safeflie.filters.tube.authority import restrict
from safeflie.filters.tube.axis_solver import AxisQPs, Slot
from safeflie.filters.tube.braking_tail import retreat_gains
from safeflie.filters.tube.problem import build_problem


class TubeFilter:
    """Certifies accelerations for `count` drones, from the states of an Estimator on `self.model`."""

    def __init__(
        self,
        model: DroneModel,
        region: Region,
        config: FilterConfig | None = None,
        limits: LimitsConfig | None = None,
        count: int = 1,
    ) -> None:
        self.config, limits = config or FilterConfig(), limits or LimitsConfig()
        self.model = restrict(model, limits.tilt, self.config.slew)
        self.objective = Objective.from_config(self.config)
        horizon = max(self.config.horizon, model.horizon)
        self.problem = problem = build_problem(self.model, limits.speed, horizon, self.objective)
        self.lookahead = self.objective.proposals  # how many proposals `certify` takes
        self.region, self.inputs = region, InputSet.box(self.model.accelerations)
        self.margins = self.obstacle_margins = problem.margins
        self.speed_limits = self.speeds = np.full(3, problem.speed)
        self.along_plans = self.lookahead > 1 and self.config.predict == "plan"
        self.causes, self.user_inputs = np.zeros(count, np.int64), np.full((count, 3), np.nan)
        self._tightened = {region: problem.limits(region, "arena")}
        self._limits = self._tightened[region].copy()
        self._dynamics = self.model.dynamics()
        self._steps = problem.steps

        axes = [AxisQPs(problem, self.objective, axis, self._limits[axis]) for axis in range(3)]
        self._kicks = np.array([[*tube.feedback, tube.response[0, VELOCITY]] for tube in problem.tubes])
        self._repairs = np.array([axis.repairs for axis in axes])
        self._retreats = np.array([retreat_gains(axis, model.dt, self._steps) for axis in self._dynamics])
        tracking, smoothing = self.objective.tracking, self.objective.smoothing
        self._weights = np.zeros((2, max(len(tracking), len(smoothing)) + 1))
        self._weights[0, : len(tracking)], self._weights[1, : len(smoothing)] = tracking, smoothing
        self._regulariser = float(self.objective.weights(self._steps)[-1])

        # One more drone than asked for, to answer `can_certify` with.
        works = np.zeros((count + 1, 3, plans.WORK_ROWS, self._limits.shape[2]))
        self._works, self._outcomes = works[:count], np.zeros((count, 3), np.int64)
        self._slots = [Slot(axes[axis], works[i, axis]) for i in range(count + 1) for axis in range(3)]
        self.reset()

    def certify(
        self, states: Array, proposals: Array, observe: Observe | None = None
    ) -> tuple[Array, Integers]:
        """Inputs (count, 3) and Statuses (count,) for states (count, 3, n) and proposals (count, lookahead, 3)."""
        works, outcomes = self._works, self._outcomes
        if proposals.shape != (len(works), self.lookahead, 3) or states.shape != (
            len(works),
            *self._dynamics.shape[:2],
        ):
            raise ValueError(
                f"expected states {(len(works), *self._dynamics.shape[:2])} and proposals "
                f"{(len(works), self.lookahead, 3)}, got {states.shape} and {proposals.shape}"
            )
        dynamics, limits = self._dynamics, self._limits
        if plans.prepare(
            dynamics,
            self._kicks,
            self._repairs,
            self._retreats,
            self._weights,
            self._regulariser,
            limits,
            states,
            proposals,
            works,
            outcomes,
        ):
            flat_states, flat_outcomes = states.reshape(-1, states.shape[2]), outcomes.reshape(-1)
            for index, outcome in enumerate(flat_outcomes.tolist()):
                if outcome < 0:
                    flat_outcomes[index] = self._slots[index].solve(
                        flat_states[index], outcome == plans.SOLVE_OR_PASS
                    )
        return plans.finish(dynamics, limits, self._steps, states, works, outcomes)

    def rehearse(self, states: Array, proposals: Array) -> None:
        """Solve for a guess at the next step and forget the plans: only the solvers' warm starts change."""
        saved = self._works.copy()
        self.certify(states, proposals)
        self._works[:] = saved

    def can_certify(self, state: Array, region: Region | None = None, observe: Observe | None = None) -> bool:
        """Whether one drone's state, (3, n), is within the limits and has a plan. Changes nothing."""
        limits = self._limits if region is None else self.tightened(region)
        low, high = (region or self.region).bounds.T
        inside = (
            (low <= state[:, POSITION])
            & (state[:, POSITION] <= high)
            & (abs(state[:, VELOCITY]) <= self.problem.speed)
        )
        return bool(inside.all()) and all(
            self._slots[axis - 3].has_plan(state[axis], limits[axis]) for axis in range(3)
        )

    def check_region(self, region: Region, name: str = "region") -> None:
        self.tightened(region, name)

    def tightened(self, region: Region, name: str = "region") -> Array:
        """The rows' limits in `region`. Raises an InputError, with the numbers, if it is too small."""
        if region not in self._tightened:
            self._tightened[region] = self.problem.limits(region, name)
        return self._tightened[region]

    def set_region(self, region: Region) -> None:
        """Change the walls. The promise carries over if they only move out, or if `can_certify` says so."""
        self._limits[:] = self.tightened(region)
        self.region = region

    def reset(self, which: Any = slice(None)) -> None:
        """Forget the plans of the drones at `which`."""
        self._works[which] = 0
        self._works[which, :, plans.NOTES, plans.EXPECTED_VELOCITY] = np.nan

    def take_over(self, other: Any) -> None:
        """Continue from the walls and plans of a filter on the same model, so that the promise carries over."""
        self.set_region(other.region)
        if self._works.shape == other._works.shape:
            self._works[:] = other._works

    def along_plan(self, states: Array) -> Array:
        """(count, lookahead, 3, n): the present states, and where the last certified plans lead from them."""
        return plans.planned_states(self._dynamics, states, self._works, 1, self.lookahead)

    def planned_path(self, states: Array) -> Array:
        """(count, N, 3): the positions of the plans that `certify` has just made for `states`."""
        return plans.planned_states(self._dynamics, states, self._works, 0, self._steps)[..., POSITION]
