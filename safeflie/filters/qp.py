"""A DAQP workspace that is set up once and warm-started from its last active set."""

import daqp
import numpy as np

from safeflie.core.arrays import Array

_EQUALITY = 5  # DAQP's mark for a row that is always active
_INFEASIBLE = -1  # its exit flag


class WarmQP:
    """Minimise ½ xᵀ H x + fᵀ x subject to lower ≤ A x ≤ upper.

    The answer is only a suggestion: callers check it against their own rows before they certify it.
    """

    def __init__(
        self,
        hessian: Array,
        rows: Array,
        bounded: bool = False,
        equal: Array | None = None,
        **settings: float,
    ) -> None:
        """If `bounded`, lower and upper begin with bounds on x itself. `equal` marks the rows where they meet."""
        marks = np.zeros(len(rows)) if equal is None else _EQUALITY * equal
        self._sense = np.concatenate([np.zeros(len(hessian) * bounded), marks]).astype(np.intc)
        self._matrices = np.ascontiguousarray(hessian), np.ascontiguousarray(rows)  # DAQP points into them
        wide = 1.0 * (self._sense == 0)
        self._model = daqp.Model()
        self._model.setup(
            self._matrices[0], np.zeros(len(hessian)), self._matrices[1], wide, -wide, self._sense.copy()
        )
        # The iteration limit bounds the time that a solve can take.
        self._model.settings = {"primal_tol": 1e-8, "iter_limit": 1000, "eq_reduction": -1, **settings}

    def solve(self, linear: Array, lower: Array, upper: Array) -> Array | None:
        """The minimiser, or None. A numerical failure leaves nothing behind for the next call."""
        if self._model.update(None, linear, None, upper, lower) >= 0:
            solution, cost, flag, _ = self._model.solve()
            if flag > 0 and cost == cost:
                answer: Array = solution
                return answer
            if flag == _INFEASIBLE:  # a sound active set, and a good start for the next problem
                return None
        self.forget()
        return None

    def forget(self) -> None:
        """Start the next solve from no active set, and from a fresh factorisation."""
        self._model.update(sense=self._sense.copy())
