"""Flights in pybullet, in a lab where something is wrong that the flight is not told of."""

import math
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from safeflie.controllers.choice import Choice
from safeflie.core.config import load_config
from safeflie.core.drone.backend import NO_POSE, Pose, Telemetry
from safeflie.core.records.fields import RECORD, Phase, columns
from safeflie.flight import clocks
from safeflie.flight.loop import run_loop
from safeflie.flight.missions import FlyTask
from safeflie.flight.setup import set_up
from safeflie.identification.simulator.model import model_for
from safeflie.identification.uncalibrated import uncalibrated_model
from safeflie.sim.backend import SimBackend
from tests.flight.truth import cut_height, is_down

LONGEST = 90.0  # s; a flight that lasts longer counts as endless
AXES = {
    "x mirrored": np.diag([-1, 1, 1]),
    "y mirrored": np.diag([1, -1, 1]),
    "swapped": np.eye(3)[[1, 0, 2]],
    "z mirrored": np.diag([1, 1, -1]),
    "y up": np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]),
}


@dataclass
class Wrongs:
    heading: float = 0.0  # rad by which the rigid body is defined off
    axes: str = ""  # of AXES, about the start
    orientations_too: bool = False  # in those axes, or only the positions
    reversed_pitch: bool = False
    other_body: bool = False  # that stands where the drone stood
    imu: bool = True  # the backend passes on the accelerometer and the gyro
    swaps: tuple[float, ...] = ()  # s after the strike at which one pose is 1 cm off
    # These strike so long after a phase begins.
    strike: tuple[Phase, float] = (Phase.SPOOL, 0.0)
    gust: tuple[float, float, float] = (0.0, 0.0, 0.0)  # m/s
    gust_time: float = math.inf
    gust_frequency: float = 0.0  # Hz
    fade: float = 0.0  # share of the thrust lost each second, down to 0.8
    noise: float = 0.0  # m
    blind: float = 0.0  # s without poses
    struck: float = field(default=math.inf, init=False)


class WrongLab(SimBackend):
    def __init__(self, config, wrongs):
        super().__init__(config)
        self._wrongs, self._noise = wrongs, np.random.default_rng(config.seed)
        self._wind = self.world.drones["wind"][0].copy()
        self._first, self._since = None, -math.inf

    def read(self, time):
        wrongs = self._wrongs
        self._since = since = time - wrongs.struck
        if since >= 0:
            swing = math.cos(2 * math.pi * wrongs.gust_frequency * since) * (since < wrongs.gust_time)
            self.world.drones["wind"][0] = np.add(self._wind, np.multiply(wrongs.gust, swing))
        reading = super().read(time)
        if not wrongs.imu:
            reading = reading._replace(telemetry=Telemetry())
        if math.isnan(reading.pose.time) or 0 <= since < wrongs.blind:
            return reading._replace(pose=NO_POSE)
        self._first = self._first or reading.pose
        position, orientation = reading.pose.position, reading.pose.orientation
        if wrongs.other_body:
            position, orientation = (
                self._first.position + self._noise.normal(0, 3e-4, 3),
                self._first.orientation,
            )
        if wrongs.heading:
            orientation = (
                Rotation.from_quat(orientation) * Rotation.from_euler("z", wrongs.heading)
            ).as_quat()
        if wrongs.axes:
            axes = AXES[wrongs.axes]
            position = self._first.position + axes @ np.subtract(position, self._first.position)
            if wrongs.orientations_too:
                orientation = (*np.linalg.det(axes) * axes @ orientation[:3], orientation[3])
        if since >= 0 and wrongs.noise:
            position = position + self._noise.normal(0, wrongs.noise, 3)
        if any(abs(since - swap) < 1e-3 for swap in wrongs.swaps):
            position = np.add(position, (0.006, -0.008, 0))
        pose = Pose(reading.pose.time, tuple(map(float, position)), tuple(map(float, orientation)))
        return reading._replace(pose=pose)

    def send(self, command):
        wrongs = self._wrongs
        left = max(1 - wrongs.fade * max(self._since, 0), 0.8)
        pitch = -command.pitch if wrongs.reversed_pitch else command.pitch
        super().send(command._replace(pitch=pitch, thrust=left * command.thrust))


@dataclass
class Flown:
    config: object
    records: np.ndarray
    faults: dict[str, str]  # name: why
    notices: dict[str, str]
    after: np.ndarray  # true positions in the half second after the motors stopped

    @property
    def positions(self):
        return np.vstack([columns(self.records, "true_"), self.after])

    @property
    def cut_height(self):
        return cut_height(self.config, self.records)

    @property
    def is_down(self):
        return is_down(self.config, self.records)

    def during(self, *phases):
        return self.records[np.isin(self.records["phase"], phases)]


@cache
def model_in(lab, calibrated=True):
    return (model_for if calibrated else uncalibrated_model)(load_config(sim={"lab": lab}))


def fly_wrong(model, wrongs=None, pilot=None, backend=WrongLab, mission=None, **settings):
    """On `model`, whatever the settings. Write the dots in keys as double underscores."""
    settings = {key.replace("__", "."): value for key, value in settings.items()}
    config, wrongs = load_config(**{"controller": "lqr", "task.duration": 1, **settings}), wrongs or Wrongs()
    tick, rows, events = set_up(config, model, pilot and Choice(pilot)).tick, [], []

    def watch(row):
        rows.append(row)
        if wrongs.struck == math.inf and tick.phase == wrongs.strike[0]:
            wrongs.struck = tick.t + wrongs.strike[1]
        assert tick.t < LONGEST + config.task.duration, f"it never ends, in {tick.phase.name}"

    with closing(backend(config, wrongs)) as lab:
        run_loop(tick, lab, mission or FlyTask(), clocks.lockstep(model.dt), [watch], [events.append])
        after = [lab.read(tick.t + 0.05 * step).truth.position for step in range(1, 11)]
    faults, notices = (
        {each.name: each.text for each in events if each.kind == kind} for kind in ("fault", "notice")
    )
    return Flown(config, np.array(rows).view(RECORD)[:, 0], faults, notices, np.array(after))
