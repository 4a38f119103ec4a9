"""A backend of your own: the whole flight, from take-off to landing, on a point mass with two lags."""

import numpy as np
from scipy.spatial.transform import Rotation

import safeflie
from safeflie.app.flying import prepare
from safeflie.core.backend import MOTORS_OFF, Pose, Reading
from safeflie.flight.clocks import lockstep
from safeflie.flight.loop import run_loop
from safeflie.flight.missions import FlyTask


class PointMass:
    def __init__(self):
        self.time, self.command = 0.0, MOTORS_OFF
        self.position, self.velocity, self.lagged = np.array([0, -0.25, 0.0]), np.zeros(3), np.zeros(3)
        self.noise = np.random.default_rng(0)

    def read(self, time):
        dt, self.time = time - self.time, time
        seen = self.position + self.noise.normal(0, 2e-4, 3)  # one step late, as motion capture is
        wanted = np.array([self.command.roll, self.command.pitch, self.command.thrust])
        self.lagged += dt / np.array([0.17, 0.17, 0.08]) * (wanted - self.lagged)
        attitude = Rotation.from_euler("xy", self.lagged[:2])
        self.velocity += dt * (
            attitude.apply([0, 0, 15.1 * self.lagged[2]]) - [0, 0, 9.81] - 0.45 * self.velocity
        )
        self.position += dt * self.velocity
        if self.position[2] < 0:
            self.position[2], self.velocity[:] = 0, 0
        return Reading(Pose(time, tuple(seen), tuple(attitude.as_quat())))

    def send(self, command):
        self.command = command

    def stop(self):
        self.command = MOTORS_OFF

    def close(self):
        pass


tick = prepare(safeflie.load_config(settings=["controller=lqr", "task.duration=5"])).tick
run_loop(
    tick,
    PointMass(),
    FlyTask(),
    lockstep(tick.model.dt),
    on_event=[lambda event: print(event.name, event.text)],
)
