"""What one axis's bound costs the pilot."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from safeflie.core.drone.model import LAST_COMMAND, VELOCITY, DroneModel
from safeflie.filters.tube.design import Tube, design_tube, measurement_margin, predictions


class Cost(NamedTuple):
    margin: float = np.nan  # m kept from each wall by the end of a plan, but for `mocap.accuracy`
    acceleration: float = np.nan  # m/s² left by then, once the tube has its share
    covered_speed: float = np.nan  # m/s: what the flights covered, less the errors
    stopping_speed: float = np.nan  # m/s from which a plan can still stop within the horizon

    @property
    def speed(self) -> float:
        return min(self.covered_speed, self.stopping_speed)


def cost_of(model: DroneModel, index: int, horizon: float) -> Cost:
    axis, dynamics, steps = model.axes[index], model.dynamics()[index], round(horizon * model.rate)
    return cost_with(model, index, design_tube(dynamics, axis.observer, axis.authority, model.dt, steps))


def cost_with(model: DroneModel, index: int, tube: Tube) -> Cost:
    axis, dynamics, steps = model.axes[index], model.dynamics()[index], len(tube.feedback)
    inputs, slews, _, speeds = tube.tightening()
    left = axis.authority.acceleration - inputs

    # The variables are the speed of a cruise, and the plan that brings it to rest.
    free, forced = predictions(dynamics, steps)
    cruise = np.full(len(dynamics), axis.response.drag / axis.response.gain)  # the state at a steady 1 m/s
    cruise[:LAST_COMMAND] = 0, 1, axis.response.drag, 0, axis.response.drag
    changes = np.diff(np.diag([cruise[LAST_COMMAND], *np.ones(steps)]), axis=0)
    stopping = linprog(
        -np.eye(steps + 1)[0],
        A_ub=np.vstack([changes, -changes]),
        b_ub=np.tile(axis.authority.slew * model.dt - slews, 2),
        A_eq=np.column_stack([free[-1, VELOCITY:] @ cruise, forced[-1, VELOCITY:]]),
        b_eq=np.zeros(len(dynamics) - VELOCITY),
        bounds=[(0, 100), *zip(-left, left, strict=True)],
    )
    return Cost(
        margin=tube.width + measurement_margin(axis, model.dt),
        acceleration=float(left[-1]),
        covered_speed=float(model.speeds[index] - axis.bound.speed - speeds[-1]),
        stopping_speed=float(stopping.x[0]) if stopping.status == 0 else 0.0,
    )
