"""A whole task in one file, for `train`, `fly` and the window: --set task.type=examples/my_task.py:Sway."""

import numpy as np


def turning_circle(t):
    """A reference alone: x, y, z and the yaw."""
    return np.cos(t), np.sin(t), 1.0, t


class Sway:
    """Sway along x, by body rates. Each episode, and each flight's seed, draws its own width."""

    duration = 10.0
    action = "body-rates"

    def __init__(self, rng):
        self.width = rng.uniform(0.2, 0.6)

    def reference(self, t):
        return self.width * np.sin(1.2 * t), -0.24, 0.74

    def observation(self, obs):
        errors = (obs.reference([0, 0.3, 0.6]) - obs.position) / 0.2
        return np.concatenate([errors.ravel(), obs.velocity / 0.5, obs.attitude[:2] / 0.15, obs.body_rates])

    def reward(self, obs):
        return np.exp(-np.linalg.norm(obs.ref_position - obs.position) / 0.1)

    def done(self, obs):
        return np.linalg.norm(obs.ref_position - obs.position) > 0.8
