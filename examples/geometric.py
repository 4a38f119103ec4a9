"""A geometric controller that returns body rates: --controller examples/geometric.py:track.

Lee, Leok and McClamroch's attitude error, with the drag and the rates that the reference implies fed forward.
"""

import numpy as np

import safeflie

GRAVITY = 9.81
POSITION_GAIN, VELOCITY_GAIN = np.array([8.0, 8.0, 10.0]), np.array([4.0, 4.0, 5.0])
ATTITUDE_GAIN = np.array([10.0, 10.0, 3.0])
DRAG = 0.42  # 1/s


def cross(a, b):
    """Much quicker than NumPy's, which counts when the filter asks ten times a period."""
    return np.array([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def track(obs):
    force = POSITION_GAIN * (obs.ref_position - obs.position) + VELOCITY_GAIN * (
        obs.ref_velocity - obs.velocity
    )
    force += obs.ref_acceleration + DRAG * obs.ref_velocity + [0, 0, GRAVITY]
    up = force / np.linalg.norm(force)
    left = cross(up, [np.cos(obs.ref_yaw), np.sin(obs.ref_yaw), 0])
    left /= np.linalg.norm(left)
    wanted, rotation = np.column_stack([cross(left, up), left, up]), obs.rotation

    skew = (wanted.T @ rotation - rotation.T @ wanted) / 2
    error = np.array([skew[2, 1], skew[0, 2], skew[1, 0]])
    now, soon, later, last = obs.reference([0, 0.1, 0.2, 0.3])
    jerk = (last - 3 * later + 3 * soon - now) / 0.1**3 + DRAG * obs.ref_acceleration
    turning = cross(up, jerk) / np.linalg.norm(force) + obs.ref_yaw_rate * up
    x, y, z = rotation.T @ turning - ATTITUDE_GAIN * error
    return safeflie.BodyRates(x, y, z, thrust=force @ rotation[:, 2] / GRAVITY)
