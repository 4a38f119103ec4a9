"""A reward, a reference and a safety filter of your own, for `safeflie train`. See docs/training.md."""

import numpy as np

LOW, HIGH = np.array([-0.95, -0.475, 0.525]), np.array([0.95, 0.0, 0.95])  # the default arena, m
MARGIN = 0.05  # m
GAINS = 2.0, 3.0  # 1/s


def reward(obs):
    """Follow the reference, with little effort."""
    return (
        np.exp(-5 * np.linalg.norm(obs.ref_position - obs.position))
        - 0.01 * obs.last_command @ obs.last_command
    )


class Ellipse:
    """A new size and pace for each episode."""

    def __init__(self, rng):
        self.length, self.pace = rng.uniform(0.3, 0.7), rng.uniform(0.6, 1.2)

    def __call__(self, t):
        return self.length * np.cos(self.pace * t), -0.24 + 0.12 * np.sin(self.pace * t), 0.74


def barrier(obs, proposal):
    """A second-order control barrier function on each wall. It ignores the lags, so it promises nothing."""
    slowest = -GAINS[0] * (obs.position - LOW - MARGIN)
    fastest = GAINS[0] * (HIGH - MARGIN - obs.position)
    if (obs.velocity < slowest - 0.1).any() or (obs.velocity > fastest + 0.1).any():
        return None
    least, most = (
        GAINS[1] * (speed - obs.velocity) - GAINS[0] * obs.velocity for speed in (slowest, fastest)
    )
    return np.clip(proposal, least, most)
