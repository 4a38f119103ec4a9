"""Flights among obstacles that move, judged by geometry that shares no code with the product."""

import numpy as np

from safeflie.core.records.fields import RECORD, Phase, columns
from safeflie.flight.missions import FlyTask
from tests.flight.wrong_lab import WrongLab, fly_wrong

HALL = {"arena": {"min": [-2, -2, 0.3], "max": [2, 2, 1.8]}}
RIM = 0.07


class Script:
    """The path of one obstacle. `plan(script, seconds into the task)` may read `script.drone`, the true position."""

    def __init__(self, plan, start, speed, shape=None):
        self.plan, self.speed, self.shape = plan, speed, shape or {"type": "sphere", "radius": 0.15}
        self.place, self.drone, self.began = np.array(start, float), None, np.inf
        self.time, self.places = 0.0, {}

    def __call__(self, time):
        if time > self.began:
            step = self.plan(self, time - self.began) - self.place
            most = self.speed * (time - self.time)
            self.place = self.place + step * min(1, most / (np.linalg.norm(step) + 1e-12))
        self.time, self.places[round(time, 6)] = time, self.place
        return self.place

    def config(self, **changes):
        return self.shape | {"centre": {"path": self}, "speed": self.speed} | changes

    def meeting(self, records):
        """At each tick: the gap to the drone's rim, and the drone's speed towards the obstacle."""
        offsets = np.array([self.places[round(t, 6)] for t in records["t"]]) - columns(records, "true_")
        offsets[:, 2] *= self.shape["type"] == "sphere"
        distances = np.linalg.norm(offsets, axis=1)
        towards = (offsets * columns(records, "true_v")).sum(axis=1) / distances
        return distances - self.shape["radius"] - RIM, towards


def fly_among(model, scripts, begins=Phase.TASK, backend=WrongLab, listed=None, **settings):
    """The scripts set off when the phase `begins` does."""

    class Mission(FlyTask):
        def step(self, tick, row):
            for script in scripts:
                script.drone = row.view(RECORD)[0]
                script.drone = np.array([script.drone[f"true_{axis}"] for axis in "xyz"])
                if tick.phase == begins:
                    script.began = min(script.began, tick.t)
            return super().step(tick, row)

    obstacles = listed or [script.config() for script in scripts]
    return fly_wrong(model, mission=Mission(), backend=backend, **HALL | {"obstacles": obstacles} | settings)
