"""What every phase does, and what the phases in the air share."""

import math
from time import perf_counter

import numpy as np

from safeflie.controllers.observation import Observation
from safeflie.core.arrays import Array
from safeflie.core.controller import Controller, preview_steps
from safeflie.core.drone.airframes import THRUST_CAP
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
QUICK_BIAS_TIME = 0.7  # s; near the ground, where the walls are far, the bias is learnt quickly
GUARDIAN_TIMEOUT = 120.0  # s; no landing takes so long
NOT_SETTLED = Fault.NOT_SETTLED, "the drone did not settle within its error bound; the model does not fit it"


class Motion:
    """A tick calls `sense`, `fault`, `is_done` and `act`, in that order."""

    filtered = False  # its proposals go through the filter
    watched = False  # the monitor runs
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

    def fault(self, telemetry: Telemetry) -> Finding | None:
        return (
            (Fault.GUARDIAN_LOST, "the guardian never reported a landing")
            if self.time > GUARDIAN_TIMEOUT
            else None
        )

    def is_done(self, telemetry: Telemetry) -> bool:
        return telemetry.link_state == LinkState.GUARDIAN_DONE


class Powered(Motion):
    """The motors run, so a drone that tumbles or is not seen is a fault."""

    def fault(self, telemetry: Telemetry) -> Finding | None:
        senses = self.flight.senses
        if senses.screen.tumbling and not self.flight.config.dry_run:
            return Fault.TUMBLE, "the drone has tumbled"
        if (left := None if self.flight.config.dry_run else self.flight.flying_away()) is not None:
            return Fault.LEFT_ROOM, f"the drone is outside the room along {'xyz'[left]}, and moving away"
        if senses.lost:
            return Fault.POSE_LOST, f"no usable pose for {senses.blind:.2f} s: {senses.screen.objection}"
        return None if self.flight.config.dry_run else self.own_fault(telemetry)

    def own_fault(self, telemetry: Telemetry) -> Finding | None:
        return None


class Airborne(Powered):
    """Follows a leg: on the baseline and through the filter, unless a phase says otherwise."""

    filtered = watched = True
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

    def move(self, corners: Array, heading: Heading = ANY_HEADING) -> None:
        self.follow(*legs.move(corners, self.flight.control.filter), heading)

    def stopping_point(self, anywhere: bool = False) -> Array:
        """Where the drone can come to rest: in the region in force, unless `anywhere`."""
        safety, state = self.flight.control.filter, self.flight.senses.state
        position = state[:, POSITION]
        point = legs.stopping_point(position, state[:, VELOCITY], safety.inputs.extent)
        while safety.region.obstacles and not safety.region.is_clear(position, point):
            if np.abs(point - position).max() < 0.01:
                break
            point = (point + position) / 2
        return point if anywhere else self.flight.airspace.roadmap(safety.region).resting_point(point)

    def sense(self, time: float, pose: Pose) -> None:
        senses = self.flight.senses
        if self.flight.config.dry_run:
            senses.carry(time, pose)
        else:
            senses.fly(time, senses.admit(time, pose))

    def act(self) -> Act:
        flight, control, began = self.flight, self.flight.control, perf_counter()
        proposals = self.propose()
        tempered = self.filtered and self.watched and flight.watch.cautious
        status = self.apply(self.temper(proposals) if tempered else proposals)
        if status == Status.PASSED and tempered and (control.applied[0] != proposals[0]).any():
            status = Status.CORRECTED
        status = flight.monitor.qualify(status)
        took, (roll, pitch, yaw_rate, thrust) = perf_counter() - began, control.command()[0].tolist()
        if flight.frame is not None:  # only to put the drone down
            pitch, left = (flight.frame.T @ (pitch, -roll)).tolist()
            roll = -left
        command = Command(roll, pitch, yaw_rate, min(thrust, THRUST_CAP))
        return Act(
            command,
            status,
            self.leg.samples(self.steps)[0],
            proposals,
            took,
            self.leg.headings(self.steps)[0, 0],
            tempered,
        )

    def temper(self, proposals: Array) -> Array:
        """Under caution. The baseline's own legs are gentle, and keep their distance."""
        return proposals

    def propose(self) -> Array:
        return self.ask(self.flight.baseline)

    def ask(self, controller: Controller) -> Array:
        samples, headings = self.leg.samples(self.steps), self.leg.headings(self.steps)
        return self.flight.control.propose(controller, self.time, samples, self.filtered, heading=headings)

    def observation(self) -> Observation:
        """This tick as a user's code sees it."""
        return self.flight.control.observation(
            self.time, self.leg.samples(self.steps), self.leg.headings(self.steps)
        )

    def apply(self, proposals: Array) -> Status:
        control = self.flight.control
        if self.filtered:
            return Status(control.certify(proposals[None])[0])
        return control.bypass(proposals[:1], smoothly=True)
