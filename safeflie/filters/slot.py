"""The solving that one axis of one drone needs when its proposals are not plainly safe."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.status import Status
from safeflie.filters import plans
from safeflie.filters.certificate import verdict
from safeflie.filters.objective import Objective
from safeflie.filters.plans import BACKUP, BACKUP_HOLDS, GRADIENT, NOTES, PINNED, PINNED_IS_EXACT, PLAN
from safeflie.filters.problem import Problem
from safeflie.filters.qp import WarmQP
from safeflie.filters.recovery import Recovery

_PASSED, _CORRECTED = int(Status.PASSED), int(Status.CORRECTED)


class AxisQPs:
    """What all drones share on one axis. Pairs are for moving from the backup, and from the pinned plan."""

    def __init__(self, problem: Problem, objective: Objective, axis: int, limits: Array) -> None:
        pins, steps = (0, objective.proposals), problem.steps
        self.dynamics, self.limits, self.tracking = problem.model.dynamics()[axis], limits, objective.tracking
        self.moves = [np.ascontiguousarray(problem.free_moves(axis, pin)) for pin in pins]
        self.repairs = np.ascontiguousarray([problem.repair(axis, pin).T for pin in pins])
        self.rows = [problem.from_plan[axis, : 4 * steps] @ moves for moves in self.moves]
        for rows in self.rows:
            rows[np.linalg.norm(rows, axis=1) < 1e-10] = 0
        self.hessians = [
            self.moves[0].T @ objective.hessian(steps) @ self.moves[0],
            np.eye(self.moves[1].shape[1]),
        ]
        self.recovery = Recovery(problem, axis)
        # If the proposals have a certifiable continuation, the QP's optimum costs no more than the regulariser
        # can on that continuation. A plan further from them than this proves that there is none.
        self.near = objective.weights(steps)[objective.proposals :].sum() * (2 * limits[1, 0]) ** 2


class Slot:
    """Its own warm-started solvers, and views of its work array, made once."""

    def __init__(self, axis: AxisQPs, work: Array) -> None:
        self._axis, self._work, self._notes = axis, work, work[NOTES]
        self._gradient = work[GRADIENT, : len(axis.hessians[0])]
        self._level = np.zeros(len(axis.hessians[1]))
        rows = len(axis.rows[0])
        self._room = [(work[which + 1, :rows], work[which + 2, :rows]) for which in (BACKUP, PINNED)]
        self._qps = [WarmQP(*pair) for pair in zip(axis.hessians, axis.rows, strict=True)]
        self._passed = False

    def solve(self, state: Array, may_pass: bool) -> int:
        """Leave the plan to fly in the work array, and return its Status."""
        axis, work = self._axis, self._work
        tried = may_pass and self._passed  # what passed a step ago likely passes again: that saves a solve
        if tried and self._pin(state):
            return _PASSED if self._notes[PINNED_IS_EXACT] else _CORRECTED
        self._passed = False
        if self._optimise(state, axis.limits):
            if may_pass and not tried and plans.distance_from_proposals(work, axis.tracking) <= axis.near:
                corrected = work[PLAN].copy()
                if self._pin(state):
                    return _PASSED if self._notes[PINNED_IS_EXACT] else _CORRECTED
                work[PLAN] = corrected
            return _CORRECTED
        status = verdict(False, False, bool(self._notes[BACKUP_HOLDS]))
        plan = work[BACKUP] if status == Status.BACKUP else axis.recovery.plan(state, axis.limits)
        work[PLAN, : len(plan)] = plan
        return status

    def has_plan(self, state: Array, limits: Array) -> bool:
        axis = self._axis
        self._work[BACKUP] = 0
        coasts = plans.bring_to_rest(axis.dynamics, axis.repairs[0], limits, state, self._work, BACKUP)
        return coasts or self._optimise(state, limits)

    def _optimise(self, state: Array, limits: Array) -> bool:
        axis, answer = self._axis, self._qps[0].solve(self._gradient, *self._room[0])
        return answer is not None and plans.adopt(
            axis.dynamics, axis.moves[0], limits, state, self._work, BACKUP, answer
        )

    def _pin(self, state: Array) -> bool:
        """Look for a certifiable continuation of the proposals."""
        axis, answer = self._axis, self._qps[1].solve(self._level, *self._room[1])
        self._passed = answer is not None and plans.adopt(
            axis.dynamics, axis.moves[1], axis.limits, state, self._work, PINNED, answer
        )
        return self._passed
