"""Coming down: through the filter, the last centimetres without it, or blind."""

import math

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.controller import Situation
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.backend import NO_POSE, Pose, Telemetry
from safeflie.core.drone.model import LAST_COMMAND, POSITION
from safeflie.core.geometry.region import Region
from safeflie.core.records.status import Status
from safeflie.estimation.estimator import BIAS_TIME
from safeflie.flight import legs
from safeflie.flight.phases.base import QUICK_BIAS_TIME, Airborne, Motion
from safeflie.flight.phases.cruise import NEAR
from safeflie.flight.phases.ground import RESTING, Sinking
from safeflie.flight.probe import steer_gently
from safeflie.flight.supervisor import Fault, Finding

BERTH, HASTE = 0.08, 0.1  # see `Roadmap.landing_route`
DESCENT_PATIENCE = 3.0  # s past the end of its leg

NEAR_FLOOR = 0.06  # m above where the drone stood, under which a drone that has stopped sinking is down
CONTACT_PUSH = -2.0  # m/s² that it must have been told to sink by: more than the floor's cushion holds
PRESSING = 2.0  # m/s³ at which thrust is taken off a drone that will not sink
TOUCHDOWN_PATIENCE = 8.0  # s
LAG = 0.15  # m by which the reference may run ahead; catching up on more would be a dive

BLIND_SPEED = 0.45  # m/s
BLIND_RAMP = 0.8  # s, in which the drone also brakes
BLIND_EXTRA = 0.15  # m that a blind descent goes on for below where the floor should be
# Then the thrust fades, so that a drone that is still in the air, or rides on the floor's cushion, is not dropped.
BLIND_FADE, BLIND_FADE_TIME = 1.5, 2.5  # m/s³ and s
BLIND_BERTH, BLIND_HASTE = 0.25, 0.2


class _Landing(Airborne):
    def way_down(self, region: Region, berth: float, haste: float) -> tuple[Region, Array]:
        """From where the drone can stop to a clear drop: in `region` if it has one, or else in the room."""
        airspace, stop = self.flight.airspace, self.stopping_point()
        for each in region, airspace.room:
            if (way := airspace.roadmap(each).landing_route(stop, airspace.floor, berth, haste)) is not None:
                return each, way
        return airspace.room, stop[None]


class Descent(_Landing):
    bias_time = BIAS_TIME

    def enter(self, previous: Motion | None) -> None:
        flight, safety, airspace = self.flight, self.flight.control.filter, self.flight.airspace
        # A drone that is told to land at speed still brakes inside the arena.
        safety.set_region(airspace.shaft if safety.region is airspace.arena else airspace.room)
        region, way = self.way_down(safety.region, BERTH, HASTE)
        safety.set_region(region)
        self._height = min(airspace.low_hover, way[-1, 2])
        self.move(np.vstack([way, [*way[-1, :2], self._height]]))
        if flight.monitor.uses.bias > 1:
            flight.control.estimator.bias_time = QUICK_BIAS_TIME

    def is_done(self, telemetry: Telemetry) -> bool:
        low = self.flight.senses.state[2, POSITION] < self._height + NEAR
        return self.leg_over and (low or self.time > self.leg.duration + DESCENT_PATIENCE)


class Touchdown(Airborne):
    """Sinks until the drone stands. One that will not sink has thrust taken off until it does."""

    filtered = False

    def enter(self, previous: Motion | None) -> None:
        flight = self.flight
        self._sinking, self._pressed = Sinking(flight.control.model), 0.0  # m/s² taken off since it stalled
        start = flight.senses.state[:, POSITION].copy()
        if flight.frame is not None:  # it has been steering the wrong way
            start[:2] = flight.stood[:2]
        self.follow(legs.sink(start)[0], max(start[2] - flight.airspace.floor, 0) / legs.TOUCHDOWN_SPEED)

    @property
    def overdue(self) -> bool:
        return self.time > self.leg.duration + TOUCHDOWN_PATIENCE

    @property
    def _near_floor(self) -> bool:
        return bool(self.flight.senses.state[2, POSITION] < self.flight.airspace.resting_height + NEAR_FLOOR)

    def sense(self, time: float, pose: Pose) -> None:
        senses, estimator = self.flight.senses, self.flight.control.estimator
        admitted = senses.admit(time, pose)
        if self._near_floor or self._sinking.stalled:
            senses.respect_floor(admitted)
        estimator.bias_time = math.inf if self._near_floor or self._pressed else QUICK_BIAS_TIME
        senses.fly(time, admitted)
        self._sinking.note(senses.pose.position[2])
        if self._sinking.stalled or self.overdue:
            estimator.biases[0, 2] += PRESSING * estimator.dt
            self._pressed += PRESSING * estimator.dt
        else:
            self._pressed = 0.0

    def own_fault(self, telemetry: Telemetry) -> Finding | None:
        return (
            (Fault.TIMED_OUT, "the drone is not seen to touch down, so its thrust fades")
            if self.overdue
            else None
        )

    def is_done(self, telemetry: Telemetry) -> bool:
        command, bias = self.flight.senses.state[2, LAST_COMMAND], self.flight.control.estimator.biases[0, 2]
        if self._near_floor and self._sinking.still and command - self._pressed <= CONTACT_PUSH:
            return True
        # No drone flies on so little, so this one rests on something, however high that is.
        weights = (1 + command / GRAVITY) * (1 - bias / GRAVITY)
        return bool(weights < RESTING and (self._sinking.still or self.overdue))

    def propose(self) -> Array:
        samples = self.leg.samples(self.steps).copy()
        samples[:, 0, 2] += max(self.flight.senses.state[2, POSITION] - LAG - samples[0, 0, 2], 0)
        proposals = self.flight.control.propose(self.flight.baseline, self.time, samples, self.filtered)
        if not self.flight.probed:
            steer_gently(proposals[0])
            self.flight.control.estimator.biases[0, :2] = 0
        return proposals


class Blind(_Landing):
    """Brakes and sinks on the model and the learnt trim."""

    watched = False

    def enter(self, previous: Motion | None) -> None:
        safety, airspace = self.flight.control.filter, self.flight.airspace
        region, way = self.way_down(safety.region, BLIND_BERTH, BLIND_HASTE)
        if not region.obstacles:  # it will drift, so it keeps its distance from the walls instead
            way[0, :2] = airspace.roadmap(region).resting_point(way[0], BLIND_BERTH)[:2]
        safety.set_region(airspace.bottomless[region])
        self._bottom, self._faded = airspace.floor - BLIND_EXTRA, 0.0  # m and s
        self.follow(*legs.sink_after(way, self._bottom, BLIND_SPEED, BLIND_RAMP, safety))

    def sense(self, time: float, pose: Pose) -> None:
        """It is for good: whatever comes back may be another body. A tumble is still believed."""
        self.flight.senses.admit(time, pose)
        self.flight.senses.fly(time, NO_POSE)
        if self._faded or self.flight.senses.state[2, POSITION] < self._bottom or self.overdue:
            estimator = self.flight.control.estimator
            estimator.biases[0, 2] += BLIND_FADE * estimator.dt
            self._faded += estimator.dt

    def is_done(self, telemetry: Telemetry) -> bool:
        return self._faded >= BLIND_FADE_TIME

    def propose(self) -> Array:
        """Only the rate of descent matters: catching up with the reference would double it at the floor."""
        safety = self.flight.control.filter
        state = self.flight.senses.state.copy()
        samples = self.leg.samples(self.steps)
        if samples[0, 1, 2] < 0:
            state[2, POSITION] = min(state[2, POSITION], samples[0, 0, 2])
        situation = Situation(self.time, state, samples, safety.region)
        return self.flight.baseline.propose(situation, safety.lookahead)

    def apply(self, proposals: Array) -> Status:
        super().apply(proposals)
        return Status.RECOVERING  # the plan holds for the model alone, which is no certificate
