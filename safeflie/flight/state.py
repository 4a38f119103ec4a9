"""All that outlasts a phase."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from safeflie.controllers.lqr import make_lqr
from safeflie.controllers.network import advance
from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.config.root import BUILT_IN_BACKENDS, SIMULATOR
from safeflie.core.controller import Controller
from safeflie.core.drone.hand_over import HandOver
from safeflie.core.drone.model import POSITION, DroneModel
from safeflie.core.errors import InputError
from safeflie.core.geometry.region import Region
from safeflie.core.records.fields import Phase
from safeflie.filters.protocol import DroneFilter
from safeflie.flight.airspace import Airspace
from safeflie.flight.control import ControlStep
from safeflie.flight.health import Health
from safeflie.flight.journal import Journal
from safeflie.flight.senses import Senses
from safeflie.flight.supervisor import Fault
from safeflie.tasks.task import Task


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
    health: Health
    journal: Journal
    phase: Phase = Phase.IDLE
    may_unfilter: bool = True  # whether a request may switch the filter off
    goal: Array | None = None  # where the next transit ends; None for wherever the drone can stop
    push: Array | None = None  # m/s², proposed while holding
    push_yaw_rate: float = 0.0  # rad/s, likewise
    steady: float = 0.0  # s for which the innovations have been within their bound
    filtered: Array | None = None  # the proposals that the last step gave the filter
    task_cut_short: bool = False  # a task was left before its end
    asking: bool = False  # the task's controller is running

    @staticmethod
    def on_the_ground(config: Config, safety: DroneFilter, controller: Controller, task: Task) -> "Flight":
        control, journal = ControlStep(safety, config.limits.tilt), Journal()
        # Only a simulator can give the same pose twice in good faith.
        noisy = config.drone != SIMULATOR or (
            config.backend in BUILT_IN_BACKENDS and config.sim.mocap_noise > 0
        )
        return Flight(
            config,
            task,
            controller,
            make_lqr(safety.model),
            control,
            Senses(control, noisy),
            Airspace(safety, config.resolved_room().region),
            Health(config, safety.model.dt, journal),
            journal,
        )

    def prepare_take_off(self) -> None:
        """Raises an InputError if it could not be certified."""
        if not self.senses.ever_saw or self.senses.lost:
            raise InputError("cannot take off: motion capture does not see the drone")
        position = self.senses.state[:, POSITION]
        self.airspace.check_start(position)
        self.airspace.stand_at(position[2], self.control.filter)
        self.goal, self.health = self.task.start, Health(self.config, self.control.model.dt, self.journal)
        self.journal.faults.clear()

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
        )

    def take_over(self, given: HandOver) -> None:
        control = self.control
        self.phase = given.phase
        self.senses.screen.yaw = control.yaws[0] = given.yaw
        control.applied[0], control.estimator.biases[0] = given.applied, given.bias
        control.states[0], control.shaper.states[0] = given.state, given.shaper
        self.airspace.stand_at(given.ground, control.filter)
        control.filter.set_region(self.airspace.room)

    def warm_start(self) -> None:
        """In the idle time after a step, solve for a guess at the next, which then needs few iterations."""
        control, proposals = self.control, self.filtered
        if proposals is not None and len(proposals) == control.filter.lookahead:
            limits = control.filter.inputs.extent
            state = advance(control.estimator.dynamics, limits, self.senses.state, control.applied[0])
            beyond = 2 * proposals[-1:] - proposals[-2:][:1]
            control.filter.rehearse(state[None], np.concatenate([proposals[1:], beyond])[None])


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
