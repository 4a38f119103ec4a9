"""The linear tube filter, for a batch of drones. docs/guarantee.md states and proves its promise."""

from typing import Any

import numpy as np

from safeflie.core.arrays import Array, Integers
from safeflie.core.config.flight import FilterConfig, LimitsConfig
from safeflie.core.model import POSITION, VELOCITY, DroneModel
from safeflie.core.region import Region
from safeflie.core.status import Status
from safeflie.filters import plans
from safeflie.filters.authority import restrict
from safeflie.filters.certificate import verdict
from safeflie.filters.objective import Objective
from safeflie.filters.plans import BACKUP, BACKUP_HOLDS, GRADIENT, NOTES, PINNED, PINNED_IS_EXACT, PLAN
from safeflie.filters.problem import build_problem
from safeflie.filters.qp import WarmQP
from safeflie.filters.recovery import Recovery

_PASSED, _CORRECTED = int(Status.PASSED), int(Status.CORRECTED)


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
        self.problem = problem = build_problem(self.model, limits.speed, self.config.horizon, self.objective)
        self.lookahead = self.objective.proposals  # how many proposals `certify` takes
        self.region = region
        self._tightened = {region: problem.limits(region, "arena")}
        self._limits = self._tightened[region].copy()
        self._dynamics = self.model.dynamics()
        self._steps = steps = problem.steps

        pins = (0, self.lookahead)
        self._kicks = np.array([[*tube.feedback, tube.response[0, VELOCITY]] for tube in problem.tubes])
        self._repairs = np.ascontiguousarray(
            [[problem.repair(axis, pin).T for pin in pins] for axis in range(3)]
        )
        self._free = [
            [np.ascontiguousarray(problem.free_moves(axis, pin)) for pin in pins] for axis in range(3)
        ]
        self._moves = np.zeros((3, 2, steps, steps))
        for axis in range(3):
            self._moves[axis, 0, :, : self._free[axis][0].shape[1]] = self._free[axis][0]
        tracking, smoothing = self.objective.tracking, self.objective.smoothing
        self._weights = np.zeros((2, max(len(tracking), len(smoothing)) + 1))
        self._weights[0, : len(tracking)], self._weights[1, : len(smoothing)] = tracking, smoothing

        # One more drone than asked for, to answer `can_certify` with.
        works = np.zeros((count + 1, 3, plans.WORK_ROWS, self._limits.shape[2]))
        self._works, self._outcomes = works[:count], np.zeros((count, 3), np.int64)
        self._slots = [_Slot(self, works[i, axis], axis) for i in range(count + 1) for axis in range(3)]
        self._recoveries = [Recovery(problem, axis) for axis in range(3)]
        self.reset()

    def certify(self, states: Array, proposals: Array) -> tuple[Array, Integers]:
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
            self._moves,
            self._weights,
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

    def can_certify(self, state: Array, region: Region | None = None) -> bool:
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
        self._works[which, :, NOTES, plans.EXPECTED_VELOCITY] = np.nan

    def take_over(self, other: "TubeFilter") -> None:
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


class _Slot:
    """The solvers of one axis of one drone, with views of its work array made once."""

    def __init__(self, owner: TubeFilter, work: Array, axis: int) -> None:
        self._owner, self._work, self._axis = owner, work, axis
        self._dynamics, self._limits, self._free = (
            owner._dynamics[axis],
            owner._limits[axis],
            owner._free[axis],
        )
        rows = 4 * owner._steps
        self._notes = work[NOTES]
        self._gradient = work[GRADIENT, : self._free[0].shape[1]]
        self._level = np.zeros(self._free[1].shape[1])
        self._room = [(work[which + 1, :rows], work[which + 2, :rows]) for which in (BACKUP, PINNED)]
        self._qps = [self._make_qp(moves) for moves in self._free]
        self._passed = False
        # If the proposals have a certifiable continuation, the QP's optimum costs no more than the regulariser
        # can on that continuation. A plan further from them than this proves that there is none.
        self._near = (
            owner.objective.weights(owner._steps)[owner.lookahead :].sum() * (2 * self._limits[1, 0]) ** 2
        )

    def _make_qp(self, moves: Array) -> WarmQP:
        owner = self._owner
        rows = owner.problem.from_plan[self._axis, : 4 * owner._steps] @ moves
        rows[np.linalg.norm(rows, axis=1) < 1e-10] = 0
        if moves is self._free[1]:
            return WarmQP(np.eye(moves.shape[1]), rows)
        return WarmQP(moves.T @ owner.objective.hessian(owner._steps) @ moves, rows)

    def solve(self, state: Array, may_pass: bool) -> int:
        """Leave the plan to fly in the work array, and return its Status."""
        work = self._work
        tried = may_pass and self._passed  # what passed a step ago likely passes again: that saves a solve
        if tried and self._pin(state):
            return _PASSED if self._notes[PINNED_IS_EXACT] else _CORRECTED
        self._passed = False
        answer = self._qps[0].solve(self._gradient, *self._room[0])
        if answer is not None and plans.adopt(
            self._dynamics, self._free[0], self._limits, state, work, BACKUP, answer
        ):
            if (
                may_pass
                and not tried
                and plans.distance_from_proposals(work, self._owner.objective.tracking) <= self._near
            ):
                corrected = work[PLAN].copy()
                if self._pin(state):
                    return _PASSED if self._notes[PINNED_IS_EXACT] else _CORRECTED
                work[PLAN] = corrected
            return _CORRECTED
        status = verdict(False, False, bool(self._notes[BACKUP_HOLDS]))
        if status == Status.BACKUP:
            work[PLAN] = work[BACKUP]
        else:
            work[PLAN, : self._owner._steps] = self._owner._recoveries[self._axis].plan(state, self._limits)
        return status

    def _pin(self, state: Array) -> bool:
        """Look for a certifiable continuation of the proposals."""
        answer = self._qps[1].solve(self._level, *self._room[1])
        self._passed = answer is not None and plans.adopt(
            self._dynamics, self._free[1], self._limits, state, self._work, PINNED, answer
        )
        return self._passed

    def has_plan(self, state: Array, limits: Array) -> bool:
        self._work[BACKUP] = 0
        if plans.bring_to_rest(
            self._dynamics, self._owner._repairs[self._axis, 0], limits, state, self._work, BACKUP
        ):
            return True
        answer = self._qps[0].solve(self._gradient, *self._room[0])
        return answer is not None and plans.adopt(
            self._dynamics, self._free[0], limits, state, self._work, BACKUP, answer
        )
