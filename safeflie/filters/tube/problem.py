"""The constant matrices of the linear filter's three QPs, one an axis.

A plan is N inputs. Its rows are the inputs, their changes, the positions and the speeds (N each), and then
what must be zero at the end for the drone to be at rest. Each row is linear in the state and the plan.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY, AxisModel, DroneModel, discretise
from safeflie.core.errors import InputError
from safeflie.core.geometry.region import Region
from safeflie.filters.objective import Objective
from safeflie.filters.tube.design import NoTubeError, Tube, design_tube, measurement_margin, predictions

INPUT_ROWS, SLEW_ROWS, POSITION_ROWS, SPEED_ROWS = range(4)


@dataclass(frozen=True)
class Problem:
    model: DroneModel
    tubes: tuple[Tube, ...]
    speed: float  # m/s, the limit along each axis
    from_state: Array  # (3, rows, n)
    from_plan: Array  # (3, rows, N)

    @property
    def steps(self) -> int:
        return self.from_plan.shape[2]

    @property
    def margins(self) -> Array:
        """How far from each wall a plan must end, m."""
        pairs = zip(self.model.axes, self.tubes, strict=True)
        return np.array([tube.width + measurement_margin(axis, self.model.dt) for axis, tube in pairs])

    def limits(self, region: Region, name: str = "region") -> Array:
        """The tightened lower and upper limit of every row, (3, 2, rows)."""
        if region.obstacles:
            raise InputError("the tube filter cannot avoid obstacles")
        limits = np.zeros((3, 2, self.from_plan.shape[1]))
        for axis, (model, tube) in enumerate(zip(self.model.axes, self.tubes, strict=True)):
            low, high = region.bounds[axis]
            if high - low <= 2 * self.margins[axis]:
                raise InputError(
                    f"the {name} is too small for the tube: it spans {high - low:.3f} m along {'xyz'[axis]}, and the "
                    f"filter keeps {self.margins[axis]:.3f} m from each wall, "
                    f"so it needs over {2 * self.margins[axis]:.3f} m"
                )
            half_widths = [
                model.authority.acceleration,
                model.authority.slew * self.model.dt,
                (high - low) / 2 - measurement_margin(model, self.model.dt),
                self.speed - model.bound.speed,
            ]
            left = np.array(half_widths)[:, None] - tube.tightening()
            if left[SPEED_ROWS].min() <= 0:
                raise InputError(
                    f"limits.speed of {self.speed:g} m/s is too low: along {'xyz'[axis]} the model's errors alone "
                    f"take {self.speed - left[SPEED_ROWS].min():.2f} m/s"
                )
            centres = np.array([0, 0, (low + high) / 2, 0])[:, None]
            limits[axis, :, : left.size] = (centres - left).ravel(), (centres + left).ravel()
        return limits

    def rows_for_changes(self, axis: int, pinned: int = 0) -> tuple[Array, Array]:
        """The QP's rows on a change to a plan past its first `pinned` inputs, and which are equalities.

        They are the slew, position, terminal and speed rows. The terminal ones are made orthonormal, since
        a fast lag leaves them nearly dependent.
        """
        _, slew, position, speed, terminal = np.split(
            self.from_plan[axis, :, pinned:], self.steps * np.arange(1, 5)
        )
        _, sizes, directions = np.linalg.svd(terminal, full_matrices=False)
        independent = sizes > 1e-9 * sizes[0]
        rows = np.vstack([slew, position, directions * independent[:, None], speed])
        rows[np.linalg.norm(rows, axis=1) < 1e-10] = 0
        return rows, np.concatenate([np.zeros(2 * self.steps, bool), independent, np.zeros(self.steps, bool)])

    def repair(self, axis: int, pinned: int = 0) -> Array:
        """(N, terminal): the least change to a plan, past its first `pinned` inputs, that ends it at rest."""
        change = -np.linalg.pinv(self.from_plan[axis, 4 * self.steps :, pinned:], rcond=1e-9)
        return np.vstack([np.zeros((pinned, change.shape[1])), change])


@lru_cache(maxsize=48)  # a training run or a study builds the same filter for every flight
def _tube_of(axis: AxisModel, delay: int, dt: float, steps: int) -> Tube:
    return design_tube(discretise(axis.response, dt, delay), axis.observer, axis.authority, dt, steps)


def build_problem(model: DroneModel, speed: float, horizon: float, objective: Objective) -> Problem:
    steps = round(horizon * model.rate)
    dynamics = model.dynamics()
    looks = max(objective.proposals, len(objective.smoothing))
    if looks + dynamics.shape[1] + 2 > steps:
        raise InputError(
            f"filter.lookahead of {looks} leaves no time to stop within filter.horizon ({steps} steps); "
            f"use at most {steps - dynamics.shape[1] - 2}, or a longer horizon"
        )
    tubes, from_state, from_plan = [], [], []
    for name, axis, step in zip("xyz", model.axes, dynamics, strict=True):
        try:
            tubes.append(_tube_of(axis, model.delay, model.dt, steps))
        except NoTubeError as error:
            raise NoTubeError(f"along {name}, {error}") from None
        states = np.concatenate(predictions(step, steps), axis=2)  # in terms of the state and then the plan
        inputs = np.eye(states.shape[2])[len(step) :]
        changes = inputs - states[:-1, LAST_COMMAND]
        rows = np.vstack([inputs, changes, states[1:, POSITION], states[1:, VELOCITY], states[-1, VELOCITY:]])
        from_state.append(rows[:, : len(step)])
        from_plan.append(rows[:, len(step) :])
    return Problem(model, tuple(tubes), min(speed, model.speed), np.array(from_state), np.array(from_plan))
