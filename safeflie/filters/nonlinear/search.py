"""Sequential quadratic programming on DAQP: from a guess to a plan that holds on the nonlinear model."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.filters import qp
from safeflie.filters.nonlinear.condensing import backed_off, constraints, linearise, predict, remember
from safeflie.filters.nonlinear.cost import Cost, Wish
from safeflie.filters.nonlinear.design import Design
from safeflie.filters.nonlinear.model import Model
from safeflie.filters.nonlinear.plans import follow
from safeflie.filters.objective import Objective

ITERATIONS = 6  # with DAQP's own limit, this bounds the time that a call can take
FIXED_ITERATIONS = 2  # for a proposal as it stands; a corrected plan is in hand by then
BACK_OFF = (5e-3, 2.5e-2)  # from the states' limits, first step to last, for the error of the linearisation

Quadratic = Callable[[Array, Array, Array], tuple[Array, Array]]


class Plan(NamedTuple):
    points: Array
    centre: Array
    miss: float  # of the tightened limits and the terminal set; infinite for a guess that was not flown

    @property
    def holds(self) -> bool:
        return self.miss <= 0


class Search:
    """Remembers which limits were active, to start the next program from them."""

    def __init__(self, model: Model, design: Design, objective: Objective, damping: float) -> None:
        self._model, self._design = model, design
        size, steps = model.size, len(design.bounds) - 1
        width, movable = len(model.half), design.movable.shape[1]
        self._cost = Cost(objective, steps, width - size, movable + 1, damping)
        self._back_off = np.zeros_like(design.bounds)
        self._back_off[1:, :size] = np.linspace(*BACK_OFF, steps)[:, None]
        self._back_off[1:, size:] = BACK_OFF[0]
        self._active = np.zeros(steps * width + 3 * movable + 1 + 2 * size, np.intc)
        self._staged = self._active[: steps * width].reshape(steps, width)
        # A long look-ahead on an unstable plant spreads the Hessian over many decades.
        self._solver = qp.new_solver(
            primal_tol=1e-8, zero_tol=1e-16, iter_limit=600, eq_reduction=-1, eps_prox=0
        )
        self.no_inputs = np.empty((0, width - size))

    def forget(self) -> None:
        self._active[:] = 0

    def shift(self) -> None:
        self._staged[:-1] = self._staged[1:]

    def follow(self, state: Array, guide: Array, centre: Array, gain: Array, fixed: Array) -> Plan:
        points = np.empty_like(guide)
        return Plan(
            points, centre, follow(self._model, self._design, state, guide, centre, gain, fixed, points)
        )

    def nearest(self, state: Array, start: Plan, wish: Wish, last: Array, fixed: Array) -> Plan | None:
        """The cheapest plan that holds and begins with the `fixed` inputs, or None."""
        design, guess, centre = self._design, start.points, start.centre
        bounds = backed_off(design.bounds, self._back_off, guess, start.holds)
        quadratic, flown = partial(self._cost.quadratic, wish, last), start.miss < np.inf
        for _ in range(FIXED_ITERATIONS if fixed.size else ITERATIONS):
            if (step := self._step(guess, centre, bounds, quadratic, fixed, flown)) is None:
                return None
            (guess, centre), flown = step, False
            plan = self.follow(state, guess, centre, design.tracking_gain, fixed)
            if plan.holds:
                return plan
        return None

    def _step(
        self,
        guess: Array,
        centre: Array,
        bounds: Array,
        quadratic: Quadratic,
        fixed: Array,
        flown: bool,
    ) -> tuple[Array, Array] | None:
        """The next guess and centre, from the model linearised along this one."""
        design, active, out = self._design, self._active, guess.copy()
        free, forced, watched = linearise(self._model, guess, flown, active)
        hessian, linear = quadratic(guess, free, forced)
        while True:  # ends, because each round watches at least one more limit
            rows, lower, upper, marks, slots = constraints(
                design, guess, centre, free, forced, bounds, watched, fixed, active
            )
            found, changes, multipliers = qp.solve(self._solver, hessian, linear, rows, lower, upper, marks)
            if not found:
                return None
            remember(active, slots, multipliers)
            if not predict(guess, free, forced, changes, bounds, watched, out):
                return out, centre + design.movable.dot(changes[forced.shape[2] : -1])
