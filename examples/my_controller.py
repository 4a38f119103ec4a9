"""Controllers of your own: `safeflie fly --controller examples/my_controller.py:track`."""

import numpy as np


def track(obs):
    """A function of the observation alone. It returns (ax, ay, az) in m/s², gravity excluded."""
    return (
        obs.ref_acceleration + 10 * (obs.ref_position - obs.position) + 5 * (obs.ref_velocity - obs.velocity)
    )


def ram(obs):
    """Full throttle at one corner after another. The filter keeps it inside."""
    return 20 * np.sign(np.sin(obs.t * np.array([0.5, 0.8, 1.1]) + 0.1))


class Integrating:
    """A controller that keeps state. The filter looks ahead with a copy of it."""

    def reset(self):
        self.integral = np.zeros(3)

    def __call__(self, obs):
        self.integral = np.clip(self.integral + 0.01 * (obs.ref_position - obs.position), -0.3, 0.3)
        return track(obs) + self.integral
