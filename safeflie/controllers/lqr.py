"""LQR on the tracking error. Its gains follow the model, so it is also the baseline that takes off and lands."""

from functools import lru_cache

import numpy as np
from scipy.linalg import solve_continuous_are

from safeflie.controllers.features import linear_law
from safeflie.controllers.feedforward import feedforward, total_lags
from safeflie.controllers.native import NetworkController
from safeflie.core.arrays import Array
from safeflie.core.drone.model import DroneModel

# Bryson's rule: these errors in position (m) and velocity (m/s) cost as much as a command of 1 m/s².
TOLERATED = (0.1, 0.5)


def lqr_gains(gain: float, drag: float, lag: float) -> Array:
    """On position, velocity and acceleration, with all of an axis's lags lumped into one."""
    a = np.array([[0, 1, 0], [0, -drag, 1], [0, 0, -1 / lag]])
    b = np.array([[0], [0], [gain / lag]])
    q = np.diag([TOLERATED[0] ** -2, TOLERATED[1] ** -2, 0])
    gains: Array = (b.T @ solve_continuous_are(a, b, q, np.eye(1)))[0]
    return gains


@lru_cache(maxsize=8)  # a flight may ask for it in the air
def lqr_law(model: DroneModel) -> Array:
    """(3, features): the accelerations that each feature asks for."""
    responses = [axis.response for axis in model.axes]
    kp, kd, ka = np.transpose(
        [lqr_gains(r.gain, r.drag, lag) for r, lag in zip(responses, total_lags(model), strict=True)]
    )
    return linear_law(**feedforward(model)) + linear_law(
        position_error=kp,
        velocity_error=kd,
        acceleration=-ka,
        ref_acceleration=ka,
        ref_velocity=ka * [r.drag for r in responses],
    )


def make_lqr(model: DroneModel) -> NetworkController:
    return NetworkController([(lqr_law(model), np.zeros(3))], model)
