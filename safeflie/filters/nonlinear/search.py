"""Sequential quadratic programming on DAQP: from a guess to a plan that holds on the nonlinear model."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import daqp
import numpy as np

from safeflie.core.arrays import Array
from safeflie.filters.nonlinear.condensing import condense, constraints, predict
from safeflie.filters.nonlinear.cost import Cost, Wish
from safeflie.filters.nonlinear.design import Design
from safeflie.filters.nonlinear.model import Model, quick_jacobians, successors
from safeflie.filters.nonlinear.plans import follow
from safeflie.filters.objective import Objective
from safeflie.filters.qp import SOFT

ITERATIONS = 6  # with DAQP's own limit, this bounds the time that a call can take
BACK_OFF = (5e-3, 2.5e-2)  # from the states' limits, first step to last, for the error of the linearisation
NEAR = 0.6  # limits of which the guess uses less are left out until a solution crosses them
_SETTINGS = {
    "primal_tol": 1e-8,
    "iter_limit": 600,
    "eq_reduction": -1,
    "eps_prox": 0,
    "zero_tol": 1e-16,  # a long look-ahead on an unstable plant spreads the Hessian over many decades
    "rho_soft": 1e-3,
}
_UPPER, _LOWER, _EQUAL = 1, 3, 5  # DAQP's marks for active rows

Quadratic = Callable[[Array, Array, Array], tuple[Array, Array]]


class Plan(NamedTuple):
    points: Array
    centre: Array
    miss: float  # of the tightened limits and the terminal set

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
        self.no_inputs = np.empty((0, width - size))

    def forget(self) -> None:
        self._active[:] = 0

    def shift(self) -> None:
        self._staged[:-1] = self._staged[1:]
        self._staged[0, : self._model.size] = 0

    def follow(self, state: Array, guide: Array, centre: Array, gain: Array, fixed: Array) -> Plan:
        points = np.empty_like(guide)
        return Plan(
            points, centre, follow(self._model, self._design, state, guide, centre, gain, fixed, points)
        )

    def nearest(self, state: Array, start: Plan, wish: Wish, last: Array, fixed: Array) -> Plan | None:
        """The cheapest plan that holds and begins with the `fixed` inputs, or None."""
        design, back_off = self._design, self._back_off
        if start.holds:  # then it stays a solution
            back_off = np.minimum(back_off, design.bounds - np.abs(start.points))
        bounds, guess, centre = design.bounds - back_off, start.points, start.centre
        quadratic = partial(self._cost.quadratic, wish, last)
        for _ in range(ITERATIONS):
            if (step := self._step(guess, centre, bounds, quadratic, fixed)) is None:
                return None
            guess, centre = step
            plan = self.follow(state, guess, centre, design.tracking_gain, fixed)
            if plan.holds:
                return plan
        return None

    def least_violation(self, start: Plan) -> Plan:
        """The plan that comes closest to the limits with moderate inputs. It is not certified."""
        design, guess, centre = self._design, start.points, start.centre
        bounds = design.bounds - self._back_off
        for _ in range(ITERATIONS // 2):
            if (step := self._step(guess, centre, bounds, self._effort, self.no_inputs, soft=True)) is None:
                break
            guess, centre = step
        self.forget()
        return Plan(guess, centre, np.inf)

    def _effort(self, guess: Array, *_: Array) -> tuple[Array, Array]:
        efforts = (guess[:-1] - self._design.rest)[:, self._model.size :].ravel()
        linear = np.concatenate([efforts, np.zeros(self._design.movable.shape[1] + 1)])
        return np.eye(len(linear)), linear

    def _step(
        self,
        guess: Array,
        centre: Array,
        bounds: Array,
        quadratic: Quadratic,
        fixed: Array,
        soft: bool = False,
    ) -> tuple[Array, Array] | None:
        """The next guess and centre, from the model linearised along this one."""
        model, design = self._model, self._design
        after = successors(model, guess[:-1])
        free, forced = condense(quick_jacobians(model, guess, after), guess, after)
        hessian, linear = quadratic(guess, free, forced)
        if not np.isfinite(free[-1].sum() + forced[-1].sum()):
            return None
        watched = np.abs(guess[:-1]) > NEAR
        watched |= self._staged != 0
        out = guess.copy()
        while True:  # ends, because each round watches at least one more limit
            rows, lower, upper, slots = constraints(design, guess, centre, free, forced, bounds, watched)
            sense = self._active[slots]
            if count := fixed.size:
                lower[:count] = upper[:count] = (fixed - guess[: len(fixed), model.size :]).ravel()
                sense[:count] = _EQUAL
            if soft:
                sense[:], sense[len(linear) + 2 * design.movable.shape[1] :] = 0, SOFT
            changes, cost, flag, info = daqp.solve(hessian, linear, rows, upper, lower, sense, **_SETTINGS)
            if flag < 1 or not abs(cost) < np.inf:
                return None
            multipliers = info["lam"]
            self._active[slots] = _UPPER * (multipliers > 0) + _LOWER * (multipliers < 0)
            if not predict(guess, free, forced, changes, bounds, watched, out):
                return out, centre + design.movable @ changes[forced.shape[2] : -1]
