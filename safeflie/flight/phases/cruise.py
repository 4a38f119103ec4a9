"""The certified phases between take-off and landing."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.backend import Telemetry
from safeflie.core.drone.model import POSITION, VELOCITY
from safeflie.core.records.status import Status
from safeflie.estimation.estimator import BIAS_TIME
from safeflie.flight import legs
from safeflie.flight.health import wall_ahead
from safeflie.flight.phases.base import Airborne, Motion
from safeflie.flight.phases.take_off import NOT_SETTLED
from safeflie.flight.supervisor import Fault, Finding
from safeflie.tasks.references import Ramped

ARRIVED = 0.05, 0.1  # m and m/s
STEADY_TIME = 0.5  # s within the bound before the arena's limits take over
QUICK_BIAS_TIME = 0.7  # s; on the way up, where the walls are far, the bias is learnt quickly
_MODEL_ERROR = (
    Fault.MODEL_ERROR,
    "the model error is past its bound, and stays so; calibrate, or stop the draught",
)


class Climb(Airborne):
    bias_time = QUICK_BIAS_TIME

    def enter(self, previous: Motion | None) -> None:
        assert isinstance(previous, Airborne)
        self.leg, self.steps = previous.leg, previous.steps

    def own_fault(self, telemetry: Telemetry) -> Finding | None:
        return NOT_SETTLED if self.overdue else None

    def is_done(self, telemetry: Telemetry) -> bool:
        return self.leg_over


class Transit(Airborne):
    bias_time = BIAS_TIME

    def enter(self, previous: Motion | None) -> None:
        flight, airspace = self.flight, self.flight.airspace
        stop = self.stopping_point()
        self.end = airspace.resting_point(stop if flight.goal is None else flight.goal, airspace.arena)
        flight.goal = None
        self.move(stop, self.end)

    def own_fault(self, telemetry: Telemetry) -> Finding | None:
        return NOT_SETTLED if self.overdue else None

    def is_done(self, telemetry: Telemetry) -> bool:
        flight, state = self.flight, self.flight.senses.state
        distance, speed = np.abs([state[:, POSITION] - self.end, state[:, VELOCITY]]).max(axis=1)
        arrived = (
            self.leg_over and distance < ARRIVED[0] and speed < ARRIVED[1] and flight.steady >= STEADY_TIME
        )
        return arrived and flight.control.filter.can_certify(state, flight.airspace.arena)


class Hold(Airborne):
    bias_time = BIAS_TIME

    def enter(self, previous: Motion | None) -> None:
        self.flight.control.filter.set_region(self.flight.airspace.arena)
        self.point = previous.end if isinstance(previous, Transit) else self.stopping_point()
        self.flight.goal = None
        self.follow(*legs.hover(self.point))

    def own_fault(self, telemetry: Telemetry) -> Finding | None:
        return _MODEL_ERROR if self.flight.health.error_persists(self.flight.steady == 0) else None

    def propose(self) -> Array:
        proposals, push = super().propose(), self.flight.push
        if self.flight.push_yaw_rate:
            self.flight.control.yaw_rates[0] = self.flight.push_yaw_rate
        return proposals if push is None else np.where(push, push, proposals)


class FlyingTask(Airborne):
    bias_time = BIAS_TIME

    def enter(self, previous: Motion | None) -> None:
        assert isinstance(previous, Hold)
        task = self.flight.task
        self.filtered, self._starting = self.flight.config.filter.enabled, True
        self.follow(Ramped(task.reference, previous.point, task.ramp), task.duration, task.heading)
        self.steps = -1  # asked for between ticks, so the next one is its first

    def leave(self) -> None:
        self.flight.task_cut_short |= not self.leg_over
        if not self.filtered:  # the drone may be anywhere
            self.flight.control.filter.set_region(self.flight.airspace.room)

    def own_fault(self, telemetry: Telemetry) -> Finding | None:
        flight = self.flight
        if self.filtered:
            return _MODEL_ERROR if flight.health.error_persists(flight.steady == 0) else None
        if flight.config.on_hardware:  # a simulated room has no walls to hit
            axis = wall_ahead(flight.control, flight.airspace.room)
            if axis is not None:
                return Fault.NEAR_WALL, f"the drone is nearing the room's limit along {'xyz'[axis]}"
        return None

    def is_done(self, telemetry: Telemetry) -> bool:
        return self.leg_over

    def propose(self) -> Array:
        """Raises a ControllerError."""
        flight = self.flight
        try:
            flight.asking = True
            if self._starting:
                self._starting = False
                flight.controller.reset()
            return flight.control.propose(
                flight.controller,
                self.time,
                self.leg.samples(self.steps),
                self.filtered,
                heading=self.leg.headings(self.steps),
            )
        finally:
            flight.asking = False

    def apply(self, proposals: Array) -> Status:
        return super().apply(proposals) if self.filtered else self.flight.control.bypass(proposals[:1])
