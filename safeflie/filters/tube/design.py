"""The tube of one axis: how a disturbance to the estimate is cancelled, and the room that this takes.

docs/guarantee.md derives it.
"""

from dataclasses import dataclass

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config.hardware import MocapConfig
from safeflie.core.drone.model import POSITION, VELOCITY, Authority, AxisModel, Observer
from safeflie.core.errors import InputError

FEEDBACK_SHARE = 0.6  # of the acceleration and slew limits, at most, goes to cancelling disturbances
# m of tube width that 1 m/s² of authority is worth. Authority spent on feedback is missing from the later
# steps of every plan, which then brake early: the narrowest tube does not track best.
AUTHORITY_PRICE = 0.018
# The tube is built for a disturbance a little larger than the estimator's, so the next QP always has an interior.
DISTURBANCE_ALLOWANCE = 1.02
TOLERANCE = 1e-6  # by which a plan may miss a row; part of the margin
USUAL_ACCURACY = MocapConfig().accuracy  # m, of the positions, where no config says otherwise


class NoTubeError(InputError):
    """The model's errors are too large for its authority."""


@dataclass(frozen=True)
class Tube:
    feedback: Array  # (N,) inputs that bring a full disturbance to zero in N steps
    response: Array  # (N + 1, n) the states on the way, from the disturbance to zero

    @property
    def width(self) -> float:
        """The tightening of position at the end of the horizon, m."""
        return float(np.abs(self.response[:, POSITION]).sum())

    def tightening(self) -> Array:
        """(4, N): of input and slew at steps 0..N-1, and of position and velocity at steps 1..N."""
        sizes = np.abs(
            [self.feedback, np.diff(self.feedback, prepend=0), *self.response[:-1, [POSITION, VELOCITY]].T]
        )
        total = np.cumsum(sizes, axis=1)
        total[:2] -= sizes[:2]
        return total


def predictions(dynamics: Array, steps: int) -> tuple[Array, Array]:
    """x_j = free[j] @ x_0 + forced[j] @ inputs, for j = 0..steps."""
    size = len(dynamics)
    both = np.zeros((steps + 1, size, size + steps))
    both[0, :, :size] = np.eye(size)
    for j in range(steps):
        both[j + 1] = dynamics[:, :size] @ both[j]
        both[j + 1, :, size + j] += dynamics[:, size]
    return both[:, :, :size], both[:, :, size:]


def design_tube(dynamics: Array, observer: Observer, authority: Authority, dt: float, steps: int) -> Tube:
    """The feedback that cancels a disturbance for the least width and authority: one linear program."""
    from scipy.optimize import linprog

    disturbance = np.zeros(len(dynamics))
    disturbance[[POSITION, VELOCITY]] = observer.position_gain, observer.velocity_gain
    size = DISTURBANCE_ALLOWANCE * observer.saturation * observer.velocity_gain / dt
    disturbance *= dt / observer.velocity_gain  # solved for one worth 1 m/s², to keep the numbers near 1
    free, forced = predictions(dynamics, steps)
    drift = free @ disturbance

    # Variables: the feedback m, then bounds on |m|, |Δm| and |position|.
    eye = np.eye(steps)
    signals = np.vstack([eye, eye - np.eye(steps, k=-1), forced[:-1, POSITION] / dt])
    offsets = np.concatenate([np.zeros(2 * steps), drift[:-1, POSITION] / dt])
    sums = np.kron(np.eye(4)[1:], np.ones(steps))
    budgets = FEEDBACK_SHARE * np.array([authority.acceleration, authority.slew * dt]) / size
    result = linprog(
        sums[2] + AUTHORITY_PRICE / dt * (sums[0] + sums[1]),
        A_ub=np.vstack([np.hstack([sign * signals, -np.eye(3 * steps)]) for sign in (1, -1)] + [sums[:2]]),
        b_ub=np.concatenate([-offsets, offsets, budgets]),
        A_eq=np.hstack([forced[-1], np.zeros((len(disturbance), 3 * steps))]) / dt,
        b_eq=-drift[-1] / dt,
        bounds=(None, None),
    )
    if result.status != 0:
        raise NoTubeError(
            f"no tube exists: errors worth {size:.2f} m/s² cannot be cancelled within {steps * dt:.2f} s using "
            f"{FEEDBACK_SHARE:.0%} of {authority.acceleration:.2f} m/s² and {authority.slew:.3g} m/s³"
        )
    feedback = result.x[:steps]
    feedback -= np.linalg.lstsq(forced[-1], drift[-1] + forced[-1] @ feedback, rcond=None)[
        0
    ]  # end exactly at zero
    return Tube(size * feedback, size * (drift + forced @ feedback))


def measurement_margin(axis: AxisModel, dt: float) -> float:
    """How far the true position can be from the estimate, between samples too, m."""
    between_samples = 2 * axis.authority.acceleration * dt**2 / 8
    return axis.bound.innovation + axis.bound.noise + between_samples + TOLERANCE
