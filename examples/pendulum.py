"""A third plant for the nonlinear filter: an inverted pendulum that a reckless controller tries to topple."""

import numpy as np
from scipy.integrate import solve_ivp

from safeflie import NonlinearFilter, Plant


def dynamics(state, torque, rate):
    rate[0] = state[1]
    rate[1] = 9.8 * np.sin(state[0]) - 0.1 * state[1] + torque[0]


pendulum = Plant(
    dynamics,
    states={"angle": (-0.6, 0.6), "speed": (-2, 2)},
    inputs={"torque": (-10, 10)},
    dt=0.05,
    disturbance=(3e-4, 0.011),  # the most that one step can be off: here, by gusts of up to 0.2 rad/s²
)
safety = NonlinearFilter(pendulum)


def real_pendulum(_, state, torque):
    dynamics(state, torque, rate := np.empty(2))
    return rate


state, widest, random = np.zeros(2), 0.0, np.random.default_rng(0)
for _ in range(200):
    certificate = safety.certify(state, [10.0])
    gust = random.uniform(-0.2, 0.2)
    state = solve_ivp(real_pendulum, (0, pendulum.dt), state, args=(certificate.input + gust,)).y[:, -1]
    widest = max(widest, abs(state[0]))
print(f"widest angle {widest:.3f} rad of 0.6; the last step was {certificate.status.name.lower()}")
