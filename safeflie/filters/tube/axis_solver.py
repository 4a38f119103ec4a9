"""The solving that one axis of one drone needs when its proposals are not plainly safe."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.records.status import Status
from safeflie.filters.certificate import verdict
from safeflie.filters.objective import Objective
from safeflie.filters.qp import WarmQP
from safeflie.filters.tube import plans
from safeflie.filters.tube.plans import BACKUP, BACKUP_HOLDS, GRADIENT, NOTES, PINNED, PINNED_IS_EXACT, PLAN
from safeflie.filters.tube.problem import Problem
from safeflie.filters.tube.recovery import Recovery

_PASSED, _CORRECTED = int(Status.PASSED), int(Status.CORRECTED)


class AxisQPs:
    """What all drones share on one axis. Pairs are for moving from the backup, and from the pinned plan."""

    def __init__(self, problem: Problem, objective: Objective, axis: int, limits: Array) -> None:
        pins, steps = (0, objective.proposals), problem.steps
        self.dynamics, self.limits, self.tracking = problem.model.dynamics()[axis], limits, objective.tracking
        self.steps = steps
        self.repairs = np.ascontiguousarray([problem.repair(axis, pin).T for pin in pins])
        self.rows = [problem.rows_for_changes(axis, pin) for pin in pins]
        self.hessians = [objective.hessian(steps), np.eye(steps - pins[1])]
        self.recovery = Recovery(problem, axis)
        # If the proposals have a certifiable continuation, the QP's optimum costs no more than the regulariser
        # can on that continuation. A plan further from them than this proves that there is none.
        self.near = objective.weights(steps)[objective.proposals :].sum() * (2 * limits[1, 0]) ** 2


class _Search:
    """One of a slot's two QPs, for the best change to the plan work[which]."""

    def __init__(self, axis: AxisQPs, work: Array, which: int) -> None:
        self._axis, self._work, self._which = axis, work, which
        self._hessian, (self._rows, self._equal) = axis.hessians[which == PINNED], axis.rows[which == PINNED]
        size = len(self._hessian)
        self._gradient = np.zeros(size) if which == PINNED else work[GRADIENT, :size]
        self._room = work[which + 1 : which + 3, axis.steps - size :]
        # The speed rows seldom bind, so they are left out until an answer breaks one.
        self._lean = self._make(len(self._rows) - axis.steps)
        self._full: tuple[WarmQP, Array, Array] | None = None

    def _make(self, rows: int) -> tuple[WarmQP, Array, Array]:
        lower, upper = self._room[:, : len(self._hessian) + rows]
        return WarmQP(self._hessian, self._rows[:rows], bounded=True, equal=self._equal[:rows]), lower, upper

    def run(self, state: Array, limits: Array) -> bool:
        """Whether it left a plan that holds in work[PLAN]."""
        axis, attempt, retried = self._axis, self._lean, False
        while (change := attempt[0].solve(self._gradient, attempt[1], attempt[2])) is not None:
            if plans.adopt(axis.dynamics, limits, axis.steps, state, self._work, self._which, change):
                return True
            if attempt is self._full:
                attempt[0].forget()
                if retried:
                    break
                retried = True  # a long chain of warm starts gathers rounding errors
            attempt = self._full = self._full or self._make(len(self._rows))
        return False


class Slot:
    """Its own warm-started solvers, on its own work array."""

    def __init__(self, axis: AxisQPs, work: Array) -> None:
        self._axis, self._work, self._notes = axis, work, work[NOTES]
        self._optimise, self._continue = _Search(axis, work, BACKUP).run, _Search(axis, work, PINNED).run

    def solve(self, state: Array, may_pass: bool) -> int:
        """Leave the plan to fly in the work array, and return its Status."""
        axis, work = self._axis, self._work
        if self._optimise(state, axis.limits):
            if may_pass and plans.distance_from_proposals(work, axis.tracking) <= axis.near:
                corrected = work[PLAN].copy()
                if self._continue(state, axis.limits):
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
