"""A DAQP workspace that is set up once and warm-started from its last active set."""

import daqp
import numpy as np

from safeflie.core.arrays import Array

SOFT = 8  # DAQP's mark for a row that may be violated at a quadratic cost


class WarmQP:
    """Minimise ½ xᵀ H x + fᵀ x subject to lower ≤ A x ≤ upper.

    The answer is only a suggestion: callers check it against their own rows before they certify it.
    """

    def __init__(self, hessian: Array, rows: Array, soft: Array | None = None, **settings: float) -> None:
        self._hessian, self._rows = np.ascontiguousarray(hessian), np.ascontiguousarray(rows)
        self._sense = (
            np.zeros(len(rows), np.intc) if soft is None else np.where(soft, SOFT, 0).astype(np.intc)
        )
        # The iteration limit bounds the time that a solve can take.
        self._settings = {"primal_tol": 1e-8, "iter_limit": 1000, "eq_reduction": -1, **settings}
        self._cold_start()

    def _cold_start(self) -> None:
        wide = np.ones(len(self._rows))
        self._model = daqp.Model()
        self._model.setup(
            self._hessian, np.zeros(len(self._hessian)), self._rows, wide, -wide, self._sense.copy()
        )
        self._model.settings = self._settings

    def solve(self, linear: Array, lower: Array, upper: Array) -> Array | None:
        """The minimiser, or None. A failure leaves nothing behind for the next call."""
        if self._model.update(None, linear, None, upper, lower) >= 0:
            solution, cost, flag, _ = self._model.solve()
            if flag > 0 and cost == cost:
                answer: Array = solution
                return answer
        self._model.update(None, linear, None, upper, lower, self._sense.copy())
        return None
