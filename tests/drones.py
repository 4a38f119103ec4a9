"""Drones that the filter is told nothing about: calibrate one, and then fly the figure-eight, ram and shake it."""

from typing import NamedTuple

import numpy as np

from safeflie.app.session.calibrating import calibrate
from safeflie.app.session.flying import fly
from safeflie.controllers.choice import Choice
from safeflie.core.config import load_config, override
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.core.records.fields import RECORD, columns
from safeflie.flight.setup import set_up
from safeflie.identification.simulator.model import model_for
from tests.rough import task_of

ARENA = {"min": [-1, -1, 0.5], "max": [1, 1, 1.5]}
KEYS = "mass_error", "latency", "motor_lag", "mocap_noise"
LEAST, MOST = (-0.1, 0.01, 0.05, 0.0), (0.1, 0.06, 0.13, 0.001)
DRIFTS = {"sim.motor_lag": 1.25 * 0.107}, {"sim.latency": 0.04}, {"sim.fade": 0.08}
CORNERS = MOST, (-0.1, 0.01, 0.05, 0.001)


def unknown_drone(index):
    """The four airframes in turn: the first eight at two corners of the range, and the rest anywhere in it."""
    values = CORNERS[index // 4] if index < 8 else np.random.default_rng(1000 + index).uniform(LEAST, MOST)
    sim = dict(zip(KEYS, map(float, values), strict=True))
    sim["markers_mass"] = 0.0  # the range of mass includes theirs
    return load_config(airframe=list(AIRFRAMES)[index % 4], seed=index, arena=ARENA, sim=sim)


class Rammer:
    """Full throttle at each wall and then at corners. Then it leans on a corner and shakes through the resonance."""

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
            return np.tile(20.0 * np.array(self.DIRECTIONS[int(situation.time // self.EACH)]), (count, 1))
        phase = 2 * np.pi * (3 + 0.1 * shaken) * shaken  # 3 to 7 Hz
        waves = np.sign(np.sin([phase, phase, phase + 2.2 if shaken % 10 < 5 else 1.5 * shaken]))
        return np.tile(np.array([4, 3, -0.5]) + 6 * waves, (count, 1))


class Trial(NamedTuple):
    calibration: dict
    eight: dict | None = None
    rammed: dict | None = None
    gap: float = np.nan  # m, from the wall that it came least near to
    speed: float = np.nan  # m/s, the most along an axis

    @property
    def identified(self):
        return self.calibration["identified"]

    def check(self):
        assert self.rammed is not None, describe(self)
        assert self.calibration["violations"] == 0
        for flown in self.eight, self.rammed:
            assert flown["outcome"] == "completed", flown["faults"]
            assert flown["violations"] == 0 and flown["bound_use"] < 1


def ram(config):
    """The summary, and the records of the ramming."""
    task, rows = {"type": "hover", "duration": Rammer.RAMMING + Rammer.SHAKING}, []
    config = override(config, {"task": task})
    summary = fly(set_up(config, model_for(config), Choice(Rammer())), on_row=[rows.append])
    records = task_of(np.array(rows).view(RECORD)[:, 0])
    return summary, records[records["task_t"] < Rammer.RAMMING]


def check_drifts(model, seed):
    """The default drone has changed since it was calibrated. It may break its bound, and then lands, but no limit."""
    for drift in DRIFTS:
        summary, _ = ram(
            load_config(model=model, controller="lqr", seed=seed, **{"sim.drone_seed": 0}, **drift)
        )
        print(
            drift,
            summary["outcome"],
            summary["faults"],
            f"{summary['bound_use']:.0%}",
            summary["min_clearance"],
        )
        assert summary["violations"] == 0 and summary["task_steps"] > 0


def trial(config, folder):
    """As in docs/first-flight.md. The figure-eight is flown by the LQR in the default arena."""
    calibration = calibrate(config, folder / "drone.yaml", folder / "calibration.mcap")
    if not (calibration["identified"] or {}).get("proved"):
        return Trial(calibration)
    config = override(
        config, {"model": folder / "drone.yaml", "controller": "lqr", "seed": 100 + config.seed}
    )
    eight = fly(config.model_copy(update={"arena": load_config().arena, "room": config.resolved_room()}))
    rammed, records = ram(config)
    positions = columns(records, "true_")
    gap = max(*(positions.min(axis=0) - config.arena.min), *(config.arena.max - positions.max(axis=0)))
    return Trial(calibration, eight, rammed, gap, np.abs(columns(records, "true_v")).max())


def describe(result):
    found, calibration = result.identified, result.calibration
    if result.rammed is None:
        return f"not proved: {calibration['faults']} {found and found['reasons']}"
    seconds = sum(each["flight_seconds"] for each in calibration["flights"])
    flights = calibration, result.eight, result.rammed
    return (
        f"{found['acceleration'][0]:.1f} m/s², {found['slew'][0]:.0f} m/s³, {found['speed'][0]:.2f} m/s, "
        f"margins {100 * found['margin'][0]:.1f} and {100 * found['margin'][2]:.1f} cm; "
        f"{len(calibration['flights'])} flights of {seconds:.0f} s; "
        f"violations {[each['violations'] for each in flights]}, "
        f"bound used {[round(each['bound_use'], 2) for each in flights]}; "
        f"RMSE {100 * result.eight['rmse']:.1f} cm, gap {100 * result.gap:.1f} cm, top speed {result.speed:.2f} m/s"
        + "".join(
            f"; {fault}" for each in (*calibration["flights"], *flights[1:]) for fault in each["faults"]
        )
    )
