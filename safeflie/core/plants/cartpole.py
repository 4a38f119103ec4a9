"""The cartpole of the multi-step paper, with its task, its controller and its ten starts."""

import math

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.plants.plant import Plant

CART_MASS = 1.0  # kg
POLE_MASS = 0.1  # kg
HALF_LENGTH = 0.5  # m
GRAVITY = 9.8  # m/s²
STEPS = 150  # an episode of 10 s

_FREQUENCY = 2 * math.pi / 5  # of the reference, rad/s
_GAIN = np.array([[-2.12408, -4.20081, -39.70885, -10.40766]])

STARTS = np.array(
    [
        (-0.50343, -0.06265, 0.13465, -0.03611),
        (0.22438, 0.73691, -0.1149, -0.24136),
        (-1.22267, 0.82539, 0.0528, 0.97395),
        (-1.25265, 1.51035, -0.03635, -0.21904),
        (-1.55237, 1.63296, -0.12647, -0.84486),
        (1.9622, -0.84874, -0.1229, -0.22529),
        (1.50992, 0.85983, -0.13861, -0.08162),
        (1.81152, -1.08538, 0.12476, 0.24569),
        (1.44525, 0.28248, -0.15034, -0.41607),
        (0.15743, 1.72142, -0.11539, -0.33679),
    ]
)


def dynamics(state: Array, force: Array, rate: Array) -> None:
    sin, cos = np.sin(state[2]), np.cos(state[2])
    mass = CART_MASS + POLE_MASS
    push = (force[0] + POLE_MASS * HALF_LENGTH * state[3] ** 2 * sin) / mass
    swing = (GRAVITY * sin - push * cos) / (HALF_LENGTH * (4 / 3 - POLE_MASS * cos**2 / mass))
    rate[0] = state[1]
    rate[1] = push - POLE_MASS * HALF_LENGTH * swing * cos / mass
    rate[2] = state[3]
    rate[3] = swing


CARTPOLE = Plant(
    dynamics,
    states={"x": (-2, 2), "x_dot": (-2, 2), "theta": (-0.16, 0.16), "theta_dot": (-1, 1)},
    inputs={"force": (-10, 10)},
    dt=1 / 15,
    disturbance=(4.9e-4, 5.5e-5, 8.4e-4, 9.7e-4),  # pybullet's largest error within the limits, plus 10 %
)


def reference(time: float) -> Array:
    return np.array([math.sin(_FREQUENCY * time), _FREQUENCY * math.cos(_FREQUENCY * time), 0.0, 0.0])


def controller(state: Array, time: float) -> Array:
    """The paper's LQR, which knows nothing of the limits."""
    return _GAIN @ (reference(time) - state)
