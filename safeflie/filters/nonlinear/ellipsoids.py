"""The semidefinite programs behind the tube and the terminal set.

Each finds an ellipsoid {x: xᵀ X⁻¹ x ≤ 1} and a gain K = Y X⁻¹ with |(A + B K) x| ≤ rate |x| in its norm, at
every Jacobian [A | B] given. The answers are candidates: `synthesis` measures what they achieve.
"""

import warnings
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from safeflie.core.arrays import Array


class Ellipsoid(NamedTuple):
    axes: Array  # X = axes axesᵀ
    gain: Array

    @property
    def metric(self) -> Array:
        return np.linalg.inv(self.axes)

    @property
    def points(self) -> Array:
        """Maps the unit ball to the ellipsoid's states, each followed by its input."""
        return np.vstack([self.axes, self.gain @ self.axes])

    @property
    def reach(self) -> Array:
        return np.linalg.norm(self.points, axis=1)

    def rates(self, slopes: Array) -> Array:
        closed = self.metric @ slopes @ self.points
        return np.sqrt(np.linalg.eigvalsh(closed.transpose(0, 2, 1) @ closed)[:, -1])


def largest(slopes: Array, rate: float, room: Array, guess: Array) -> Ellipsoid | None:
    """The one of most volume that reaches no further than `room`."""
    shape, product, squared_reach, rows = _contracting(slopes, rate, guess)
    return _solve(cp.Maximize(cp.log_det(shape)), [*rows, squared_reach <= room**2], shape, product, guess)


def thinnest(slopes: Array, rate: float, disturbance: Array, guess: Array) -> Ellipsoid | None:
    """The one of least reach that holds the box ±disturbance."""
    shape, product, squared_reach, rows = _contracting(slopes, rate, guess)
    shares, box = cp.Variable(len(disturbance)), np.linalg.inv(guess) * disturbance
    rows += [cp.bmat([[cp.diag(shares), box.T], [box, shape]]) >> 0, cp.sum(shares) <= 1]  # S-procedure
    return _solve(cp.Minimize(cp.sum(squared_reach) / np.sum(guess**2)), rows, shape, product, guess)


def _contracting(slopes: Array, rate: float, guess: Array) -> tuple[Any, Any, Any, list[Any]]:
    """X and Y in coordinates where the `guess` of the axes is the unit ball, which keeps the solver accurate."""
    size, inputs = len(guess), slopes.shape[2] - len(guess)
    shape, product = cp.Variable((size, size), symmetric=True), cp.Variable((inputs, size))
    effort = cp.Variable((inputs, inputs), symmetric=True)  # bounds K X Kᵀ
    rows = [cp.bmat([[effort, product], [product.T, shape]]) >> 0]
    for slope in np.linalg.inv(guess) @ slopes:
        after = slope[:, :size] @ guess @ shape + slope[:, size:] @ product
        rows.append(cp.bmat([[rate * shape, after.T], [after, rate * shape]]) >> 0)
    squared_reach = cp.hstack(
        [cp.vec(cp.diag(part), order="C") for part in (guess @ shape @ guess.T, effort)]
    )
    return shape, product, squared_reach, rows


def _solve(goal: Any, rows: list[Any], shape: Any, product: Any, guess: Array) -> Ellipsoid | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # an inaccurate answer is still a candidate
            cp.Problem(goal, rows).solve(
                solver=cp.CLARABEL, tol_gap_rel=1e-3, tol_gap_abs=1e-4, tol_feas=1e-5, max_threads=1
            )
        if shape.value is None:
            return None
        gain = product.value @ np.linalg.inv(guess @ shape.value)
        return Ellipsoid(guess @ np.linalg.cholesky(shape.value), gain)
    except (cp.SolverError, np.linalg.LinAlgError):
        return None
