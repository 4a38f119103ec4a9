"""All that outlasts a phase."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from safeflie.controllers.lqr import make_lqr
from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.config.consent import Consent
from safeflie.core.config.root import BUILT_IN_BACKENDS, SIMULATOR
from safeflie.core.controller import Controller
from safeflie.core.drone.backend import NO_POSE
from safeflie.core.drone.hand_over import HandOver
from safeflie.core.drone.model import POSITION, VELOCITY, DroneModel
from safeflie.core.errors import InputError
from safeflie.core.geometry.region import Region
from safeflie.core.records.fields import Phase
from safeflie.estimation.monitor import Monitor
from safeflie.estimation.pose_gate import LEANING
from safeflie.filters.protocol import DroneFilter
from safeflie.flight.airspace import Airspace
from safeflie.flight.control import ControlStep
from safeflie.flight.health import Health
from safeflie.flight.journal import Journal
from safeflie.flight.senses import Senses
from safeflie.flight.supervisor import CERTIFIED, Fault
from safeflie.flight.watch import Watch
from safeflie.tasks.task import Task

MOST_VERTICAL_BIAS = 7.5  # m/s²
AWAY_SPEED, AWAY_TICKS = 0.1, 2  # m/s, on so many ticks in a row


@dataclass
class Flight:
    """The tick and its phases change it. Everyone else only reads it, and makes requests."""

    config: Config
    task: Task
    controller: Controller  # flies the task
    baseline: Controller  # flies everything else
    control: ControlStep
    senses: Senses
    airspace: Airspace
    monitor: Monitor
    watch: Watch
    health: Health
    journal: Journal
    phase: Phase = Phase.IDLE
    consent: Consent = field(default=Consent(unfiltered=True))  # a replay has no operator to withhold it
    goal: Array | None = None  # where the next transit ends; None for wherever the drone can stop
    push: Array | None = None  # m/s², proposed while holding
    push_yaw_rate: float = 0.0  # rad/s, likewise
    stood: Array = field(default_factory=lambda: np.zeros(3))  # m, before the last take-off
    probed: bool = False  # the probe has given its verdict on the frames
    frame: Array | None = None  # (2, 2), what becomes of a sideways command, if the probe found that wrong
    asked_at: float = 0.0  # s, of the last request
    outside: int = 0  # ticks in a row on which the drone was seen outside the room, moving away
    flown: bool = False  # it has left the idle phase
    task_cut_short: bool = False  # a task was left before its end
    asking: bool = False  # the task's controller is running

    @staticmethod
    def on_the_ground(config: Config, safety: DroneFilter, controller: Controller, task: Task) -> "Flight":
        control, journal = ControlStep(safety, config.limits.tilt), Journal()
        monitor = Monitor(safety.model, config.limits.speed, config.limits.tilt)
        # A drone far from its model's weight must learn its trim to land. The monitor tells on it.
        control.estimator.settings.bias_limits[2] = MOST_VERTICAL_BIAS
        # Only a simulator can give the same pose twice in good faith.
        noisy = config.drone != SIMULATOR or (
            config.backend in BUILT_IN_BACKENDS and config.sim.mocap_noise != 0
        )
        return Flight(
            config,
            task,
            controller,
            make_lqr(safety.model),
            control,
            Senses(control, noisy),
            Airspace(safety, config.room_space()),
            monitor,
            Watch(monitor, control, journal),
            Health(config, safety.model.dt, journal),
            journal,
        )

    def prepare_take_off(self) -> None:
        """Raises an InputError if it could not be certified."""
        if not self.senses.ever_saw or self.senses.lost:
            raise InputError("cannot take off: motion capture does not see the drone")
        if self.senses.tilt > LEANING:
            raise InputError(
                f"cannot take off: motion capture shows the drone tilted by {math.degrees(self.senses.tilt):.0f}°; "
                "stand it upright, and check `mocap.up` and `mocap.rotation`"
            )
        position = self.senses.state[:, POSITION]
        self.airspace.check_start(position)
        self.airspace.stand_at(position[2], self.control.filter)
        self.airspace.check_way(position, self.task.start)
        self.monitor.reset()
        self.flown, self.probed = True, False
        self.watch, self.frame = Watch(self.monitor, self.control, self.journal), None
        self.goal, self.health = self.task.start, Health(self.config, self.control.model.dt, self.journal)
        self.journal.faults.clear()

    def check_assumptions(self, time: float, on_time: bool) -> None:
        senses, control = self.senses, self.control
        self.monitor.update(
            control.estimator,
            control.filter.region,
            senses.pose.position,
            time - senses.pose.time,
            senses.tilt,
            seen=senses.sees(time),
            on_time=on_time,
        )
        if self.phase in CERTIFIED:
            self.monitor.start()

    def flying_away(self) -> int | None:
        """Once a tick: the axis along which the drone is outside the room's own walls and moving away, if it is."""
        if self.senses.pose is NO_POSE:
            return None
        velocity = self.senses.state[:, VELOCITY].tolist()
        for axis, (at, low, high) in enumerate(
            zip(self.senses.pose.position, *self.airspace.walls, strict=True)
        ):
            if (at > high and velocity[axis] > AWAY_SPEED) or (
                at < low and velocity[axis] < -AWAY_SPEED and axis < 2
            ):
                self.outside += 1
                return axis if self.outside >= AWAY_TICKS else None
        self.outside = 0
        return None

    def hand_over(self, time: float) -> HandOver:
        """All that the guardian needs, after the step at `time`."""
        control = self.control
        return HandOver(
            time=time,
            phase=self.phase,
            ground=self.airspace.ground,
            yaw=control.yaws[0],
            applied=control.applied[0],
            bias=control.estimator.biases[0],
            shaper=control.shaper.states[0],
            state=control.states[0],
            stood=self.stood,
            probed=self.probed,
            frame=self.frame,
        )

    def take_over(self, given: HandOver) -> None:
        control = self.control
        self.phase, self.stood, self.probed, self.frame = given.phase, given.stood, given.probed, given.frame
        self.senses.screen.yaw = control.yaws[0] = given.yaw
        control.applied[0], control.estimator.biases[0] = given.applied, given.bias
        control.states[0], control.shaper.states[0] = given.state, given.shaper
        self.airspace.stand_at(given.ground, control.filter)
        control.filter.set_region(self.airspace.room)


class FlightView:
    """What a mission most often reads."""

    flight: Flight

    @property
    def t(self) -> float:
        """Seconds since the first tick."""
        return self.flight.journal.t

    @property
    def phase(self) -> Phase:
        return self.flight.phase

    @property
    def faults(self) -> Sequence[Fault]:
        return self.flight.journal.faults

    @property
    def state(self) -> Array:
        """(3, n), the estimate that the last step acted on."""
        return self.flight.senses.state

    @property
    def config(self) -> Config:
        return self.flight.config

    @property
    def model(self) -> DroneModel:
        """With its authority cut to the flight's limits."""
        return self.flight.control.model

    @property
    def filter(self) -> DroneFilter:
        return self.flight.control.filter

    @property
    def arena(self) -> Region:
        return self.flight.airspace.arena

    @property
    def task(self) -> Task:
        return self.flight.task

    @property
    def controller(self) -> Controller:
        return self.flight.controller
