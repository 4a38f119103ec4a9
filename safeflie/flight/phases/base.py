"""What every phase does, and what the phases in the air share."""

import math
from time import perf_counter

from safeflie.core.arrays import Array
from safeflie.core.controller import preview_steps
from safeflie.core.drone.backend import MOTORS_OFF, Command, LinkState, Pose, Telemetry
from safeflie.core.drone.model import POSITION, VELOCITY
from safeflie.core.records.status import Status
from safeflie.flight import legs
from safeflie.flight.recording import Act
from safeflie.flight.state import Flight
from safeflie.flight.supervisor import Fault, Finding
from safeflie.tasks.headings import ANY_HEADING, Heading
from safeflie.tasks.references import Reference

SETTLE_TIMEOUT = 15.0  # s past the end of a move


class Motion:
    """A tick calls `sense`, `fault`, `is_done` and `act`, in that order."""

    filtered = False
    bias_time = math.inf  # s; near the ground the bias is frozen, since contact would wind it up

    def __init__(self, flight: Flight, previous: "Motion | None") -> None:
        self.flight = flight
        self.steps = 0  # periods since it began
        flight.control.estimator.bias_time = self.bias_time
        self.enter(previous)

    @property
    def time(self) -> float:
        return self.steps * self.flight.control.model.dt

    def enter(self, previous: "Motion | None") -> None:
        """Set the filter's region and the reference."""

    def leave(self) -> None:
        """Called before the next phase is entered."""

    def sense(self, time: float, pose: Pose) -> None:
        self.flight.senses.stand(time, pose)

    def fault(self, telemetry: Telemetry) -> Finding | None:
        return None

    def is_done(self, telemetry: Telemetry) -> bool:
        return False

    def act(self) -> Act:
        self.flight.control.applied[:] = 0
        return Act(MOTORS_OFF, Status.UNFILTERED)


class Passive(Motion):
    """On the ground, motors off."""


class Relieved(Motion):
    """The guardian flies, and this tick watches."""

    def is_done(self, telemetry: Telemetry) -> bool:
        return telemetry.link_state == LinkState.GUARDIAN_DONE


class Powered(Motion):
    """The motors run, so a drone that tumbles or is not seen is a fault."""

    def fault(self, telemetry: Telemetry) -> Finding | None:
        senses = self.flight.senses
        if senses.screen.tumbling and not self.flight.config.dry_run:
            return Fault.TUMBLE, "the drone has tumbled"
        if senses.lost:
            return Fault.POSE_LOST, f"no usable pose for {senses.blind:.2f} s: {senses.screen.objection}"
        return None if self.flight.config.dry_run else self.own_fault(telemetry)

    def own_fault(self, telemetry: Telemetry) -> Finding | None:
        return None


class Airborne(Powered):
    """Follows a leg: on the baseline and through the filter, unless a phase says otherwise."""

    filtered = True
    leg: legs.Leg

    @property
    def leg_over(self) -> bool:
        return self.time >= self.leg.duration - 1e-9

    @property
    def overdue(self) -> bool:
        return self.time > self.leg.duration + SETTLE_TIMEOUT

    def follow(self, reference: Reference, duration: float, heading: Heading = ANY_HEADING) -> None:
        model = self.flight.control.model
        self.leg = legs.Leg(reference, duration, heading, model.dt, 50 + preview_steps(model.rate))

    def move(self, start: Array, end: Array, heading: Heading = ANY_HEADING) -> None:
        safety = self.flight.control.filter
        self.follow(*legs.move(start, end, safety.inputs.extent, safety.speed_limits.min()), heading)

    def stopping_point(self) -> Array:
        """Where the drone can come to rest, in the region in force."""
        safety, state = self.flight.control.filter, self.flight.senses.state
        point = legs.stopping_point(state[:, POSITION], state[:, VELOCITY], safety.inputs.extent)
        return self.flight.airspace.resting_point(point, safety.region)

    def sense(self, time: float, pose: Pose) -> None:
        senses = self.flight.senses
        if self.flight.config.dry_run:
            senses.carry(time, pose)
        else:
            senses.fly(time, senses.admit(time, pose))

    def act(self) -> Act:
        control, began = self.flight.control, perf_counter()
        proposals = self.propose()
        status = self.apply(proposals)
        took, command = perf_counter() - began, Command(*control.command()[0].tolist())
        return Act(
            command,
            status,
            self.leg.samples(self.steps)[0],
            proposals,
            took,
            self.leg.headings(self.steps)[0, 0],
        )

    def propose(self) -> Array:
        return self.flight.control.propose(
            self.flight.baseline,
            self.time,
            self.leg.samples(self.steps),
            self.filtered,
            heading=self.leg.headings(self.steps),
        )

    def apply(self, proposals: Array) -> Status:
        control = self.flight.control
        if self.filtered:
            return Status(control.certify(proposals[None])[0])
        return control.bypass(proposals[:1], smoothly=True)
