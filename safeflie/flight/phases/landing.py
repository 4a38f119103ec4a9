"""Coming down: through the filter, the last centimetres without it, or blind."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.controller import Situation
from safeflie.core.drone.backend import NO_POSE, Pose, Telemetry
from safeflie.core.drone.model import LAST_COMMAND, POSITION
from safeflie.core.records.status import Status
from safeflie.estimation.estimator import BIAS_TIME
from safeflie.flight import legs
from safeflie.flight.phases.base import Airborne, Motion
from safeflie.flight.phases.cruise import ARRIVED
from safeflie.flight.phases.ground import Contact, respect_floor

BLIND_SPEED = 0.45  # m/s
BLIND_RAMP = 0.8  # s, in which the drone also brakes
BLIND_EXTRA = 0.35  # m that a blind descent goes on for below where the floor should be


class Descent(Airborne):
    bias_time = BIAS_TIME

    def enter(self, previous: Motion | None) -> None:
        safety, airspace = self.flight.control.filter, self.flight.airspace
        # A drone that is told to land at speed still brakes inside the arena.
        safety.set_region(airspace.shaft if safety.region is airspace.arena else airspace.room)
        stop = self.stopping_point()
        self._end = airspace.resting_point(np.array([*stop[:2], airspace.ground]), airspace.room)
        self.move(stop, self._end)

    def is_done(self, telemetry: Telemetry) -> bool:
        low = self.flight.senses.state[2, POSITION] < self._end[2] + ARRIVED[0]
        return self.leg_over and (low or self.time > self.leg.duration + 3)


class Touchdown(Airborne):
    filtered = False

    def enter(self, previous: Motion | None) -> None:
        self._contact = Contact(self.flight.control.model.dt)
        self.follow(*legs.sink(self.flight.senses.state[:, POSITION]))

    def sense(self, time: float, pose: Pose) -> None:
        admitted = self.flight.senses.admit(time, pose)
        respect_floor(self.flight.control.states[0, 2], admitted.position[2])
        self.flight.senses.fly(time, admitted)

    def is_done(self, telemetry: Telemetry) -> bool:
        senses = self.flight.senses
        return self._contact.made(senses.pose.position[2], senses.state[2, LAST_COMMAND])


class Blind(Airborne):
    def enter(self, previous: Motion | None) -> None:
        safety, airspace = self.flight.control.filter, self.flight.airspace
        safety.set_region(airspace.bottomless[safety.region])
        stop, self._bottom = self.stopping_point(), airspace.floor - BLIND_EXTRA
        self.follow(legs.sink(stop, BLIND_SPEED, BLIND_RAMP)[0], (stop[2] - self._bottom) / BLIND_SPEED)

    def sense(self, time: float, pose: Pose) -> None:
        """It is for good: whatever comes back may be another body. A tumble is still believed."""
        self.flight.senses.admit(time, pose)
        self.flight.senses.fly(time, NO_POSE)

    def is_done(self, telemetry: Telemetry) -> bool:
        return self.flight.senses.state[2, POSITION] < self._bottom or self.overdue

    def propose(self) -> Array:
        """Only the rate of descent matters: catching up with the reference would double it at the floor."""
        safety, state, samples = (
            self.flight.control.filter,
            self.flight.senses.state.copy(),
            self.leg.samples(self.steps),
        )
        state[2, POSITION] = samples[0, 0, 2]
        situation = Situation(self.time, state, samples, safety.region)
        return self.flight.baseline.propose(situation, safety.lookahead)

    def apply(self, proposals: Array) -> Status:
        super().apply(proposals)
        return Status.RECOVERING  # the plan holds for the model alone, which is no certificate
