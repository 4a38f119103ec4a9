"""A simulator of your own: a point mass with two lags.

safeflie fly --backend examples/my_backend.py:PointMass
"""

import numpy as np
from scipy.spatial.transform import Rotation

from safeflie import Pose, Reading, Telemetry

GRAVITY = 9.81


class PointMass:
    simulated = True

    def __init__(self, config):
        self.time, self.wanted, self.stopped = None, np.zeros(3), False
        self.position = np.array([*config.arena.centre[:2], 0.0])
        self.velocity, self.lagged = np.zeros(3), np.zeros(3)
        self.attitude, self.noise = Rotation.identity(), np.random.default_rng(config.seed)

    def read(self, time):
        dt, self.time = 0.02 if self.time is None else min(time - self.time, 0.05), time
        seen = self.position + self.noise.normal(0, 2e-4, 3)  # one step late, as motion capture is
        self.lagged += dt / np.array([0.17, 0.17, 0.08]) * (self.wanted - self.lagged)
        before, self.attitude = self.attitude, Rotation.from_euler("xy", self.lagged[:2])
        force = self.attitude.apply([0, 0, 15.1 * self.lagged[2]]) - 0.45 * self.velocity
        self.velocity += dt * (force - [0, 0, GRAVITY])
        self.position += dt * self.velocity
        if self.position[2] < 0:  # the floor carries it
            self.position[2], self.velocity[:], force = 0, 0, np.array([0, 0, GRAVITY])
        x, y, lift = self.attitude.inv().apply(force) / GRAVITY
        p, q, r = (before.inv() * self.attitude).as_rotvec() / dt
        felt = Telemetry(acc_x=x, acc_y=y, lift=lift, gyro_x=p, gyro_y=q, gyro_z=r)
        return Reading(Pose(time, tuple(seen), tuple(self.attitude.as_quat())), felt)

    def send(self, command):
        self.wanted = np.array([command.roll, command.pitch, 0.0 if self.stopped else command.thrust])

    def stop(self):
        self.wanted[2], self.stopped = 0.0, True

    def close(self):
        pass
