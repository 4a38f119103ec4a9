"""Simulated drones that the filter is told nothing about: calibrate one, identify it, and ram the walls with it."""

from typing import NamedTuple

import numpy as np

from safeflie.app.session.flying import fly, prepare
from safeflie.controllers.choice import Choice
from safeflie.core.config import load_config, override
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.core.records.fields import RECORD, columns
from safeflie.flight.setup import set_up
from safeflie.identification.calibration.mission import Calibration, calibration_config
from safeflie.identification.from_files import identify_files
from safeflie.identification.simulator.model import model_for
from tests.rough import task_of

ARENA = {"min": [-1, -1, 0.5], "max": [1, 1, 1.5]}
KEYS = "mass_error", "latency", "motor_lag", "mocap_noise"
LEAST, MOST = (-0.1, 0.01, 0.05, 0.0), (0.1, 0.06, 0.13, 0.001)
CORNERS = MOST, (-0.1, 0.01, 0.05, 0.001)


def unknown_drone(index):
    """The four airframes in turn: the first eight at two corners of the range, and the rest anywhere in it."""
    values = CORNERS[index // 4] if index < 8 else np.random.default_rng(1000 + index).uniform(LEAST, MOST)
    sim = dict(zip(KEYS, map(float, values), strict=True))
    return load_config(airframe=list(AIRFRAMES)[index % 4], seed=index, arena=ARENA, sim=sim)


def calibrate(config, log):
    setup = prepare(calibration_config(config))
    return fly(setup, log, Calibration(setup))


class Rammer:
    """Full throttle at each wall and then at corners; then it shakes the drone through its resonance."""

    DIRECTIONS = (
        *(sign * axis for axis in np.eye(3) for sign in (1, -1)),
        (1, 1, 1),
        (-1, -1, -1),
        (1, -1, 1),
    )
    EACH, SHAKING = 4.0, 20.0  # s
    RAMMING = EACH * len(DIRECTIONS)

    def reset(self):
        pass

    def propose(self, situation, count):
        if (shaken := situation.time - self.RAMMING) < 0:
            direction = self.DIRECTIONS[int(situation.time // self.EACH)]
        else:
            sideways = np.sin(2 * np.pi * (3 + 0.1 * shaken) * shaken)  # 3 to 7 Hz
            direction = np.sign([sideways, sideways, np.sin(1.5 * shaken)])
        return np.tile(20.0 * np.array(direction), (count, 1))


class Trial(NamedTuple):
    calibration: dict
    identified: dict
    rammed: dict | None = None
    gap: float = np.nan  # m, from the wall that it came least near to
    speed: float = np.nan  # m/s, the most along an axis


def trial(index, folder):
    config, log, model = unknown_drone(index), folder / f"{index}.mcap", folder / f"{index}.yaml"
    calibration = calibrate(config, log)
    identified = identify_files([log], model)
    if not identified["flyable"]:
        return Trial(calibration, identified)
    task = {"type": "hover", "duration": Rammer.RAMMING + Rammer.SHAKING}
    config, rows = override(config, {"model": model, "task": task, "seed": 100 + index}), []
    rammed = fly(set_up(config, model_for(config), Choice(Rammer())), on_row=[rows.append])
    records = task_of(np.array(rows).view(RECORD)[:, 0])
    records = records[records["task_t"] < Rammer.RAMMING]
    positions = columns(records, "true_")
    gap = max(*(positions.min(axis=0) - ARENA["min"]), *(ARENA["max"] - positions.max(axis=0)))
    return Trial(calibration, identified, rammed, gap, np.abs(columns(records, "true_v")).max())
