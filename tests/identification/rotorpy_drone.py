"""RotorPy's Crazyflie as a backend: its rigid body, rotors, aerodynamics and attitude controller.

The floor is ours: RotorPy's own holds a drone down until it has gathered 0.2 m/s.
"""

from collections import deque

import numpy as np
from rotorpy.vehicles.crazyflie_params import quad_params
from rotorpy.vehicles.multirotor import Multirotor
from scipy.spatial.transform import Rotation

from safeflie import Pose, Reading, Truth

STEP, FULL_THRUST, NOISE = 0.005, 0.48, 0.0003  # s, N and m
DELAY = 2  # steps, in motion capture and again on the radio


class RotorPy:
    simulated = True

    def __init__(self, config):
        self.heading = config.sim.start_yaw
        self.state = {
            "x": np.array([*config.arena.centre[:2], 0.0]),
            "q": Rotation.from_euler("z", self.heading).as_quat(),
            **{name: np.zeros(3) for name in ("v", "w", "wind")},
            "rotor_speeds": np.zeros(4),
        }
        self.drone = Multirotor(quad_params, self.state, "cmd_ctatt")
        self.rng, self.epoch, self.steps = np.random.default_rng(config.seed), None, 0
        self.command, self.stopped = (0.0, 0.0, 0.0, 0.0), False
        self.on_air, self.seen = deque([self.command] * DELAY), deque([self.state] * (DELAY + 1), DELAY + 1)

    def read(self, time):
        self.epoch = time if self.epoch is None else self.epoch
        while self.steps < round((time - self.epoch) / STEP):
            self.on_air.append(self.command)
            roll, pitch, yaw_rate, thrust = self.on_air.popleft()
            self.heading += yaw_rate * STEP
            # As on a Crazyflie, roll and pitch count from the heading that it has, not the one that it seeks.
            x, y, z, w = self.state["q"]
            yaw = np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
            tilted = Rotation.from_euler("ZYX", [yaw, pitch, roll])
            wanted = (tilted * Rotation.from_rotvec([0, 0, self.heading - yaw])).as_quat()
            self.state = self.drone.step(
                self.state, {"cmd_q": wanted, "cmd_thrust": FULL_THRUST * thrust}, STEP
            )
            if self.state["x"][2] <= 0:
                self.state["x"][2], self.state["v"][:], self.state["w"][:] = 0, 0, 0
            self.seen.append(self.state)
            self.steps += 1
        seen, now = self.seen[0], self.state
        tilt = np.arccos(np.clip(Rotation.from_quat(now["q"]).as_matrix()[2, 2], -1, 1))
        pose = Pose(time, tuple(seen["x"] + NOISE * self.rng.standard_normal(3)), tuple(seen["q"]))
        return Reading(pose, truth=Truth(tuple(now["x"]), tuple(now["v"]), float(tilt)))

    def send(self, command):
        self.command = (0.0, 0.0, 0.0, 0.0) if self.stopped else command

    def stop(self):
        self.stopped = True
        self.send(None)

    def close(self):
        pass
