"""Leaving the ground, which the filter cannot certify."""

import numpy as np

from safeflie.core.drone.backend import Command, Pose, Telemetry
from safeflie.core.drone.command import to_attitude
from safeflie.core.drone.model import LAST_COMMAND, POSITION
from safeflie.core.records.status import Status
from safeflie.flight.phases.base import Airborne, Motion, Powered
from safeflie.flight.phases.ground import Ramp
from safeflie.flight.recording import Act
from safeflie.flight.supervisor import Fault, Finding

NOT_SETTLED = Fault.NOT_SETTLED, "the drone did not settle within its error bound; the model does not fit it"


class Spool(Powered):
    def enter(self, previous: Motion | None) -> None:
        control, airspace = self.flight.control, self.flight.airspace
        control.filter.set_region(airspace.room)
        control.filter.reset()
        self.ramp = Ramp(control.model, airspace.ground)

    def sense(self, time: float, pose: Pose) -> None:
        self.flight.senses.stand(time, pose, powered=True)

    def own_fault(self, telemetry: Telemetry) -> Finding | None:
        if self.is_done(telemetry):
            return None
        if self.ramp.rises_unseen(telemetry.lift):
            return (
                Fault.NO_LIFT,
                "the drone feels itself rise, but is not seen to: motion capture follows another body, or a "
                "damaged propeller shakes the accelerometer",
            )
        if self.ramp.stalled:
            return (
                Fault.NO_LIFT,
                "the drone did not lift at the most thrust that its model allows for: it is too heavy, a motor or "
                "the battery is weak, or motion capture follows another body",
            )
        return None

    def is_done(self, telemetry: Telemetry) -> bool:
        return self.ramp.lifted(self.flight.senses.pose.position[2])

    def act(self) -> Act:
        """Unshaped: on the floor the drone follows no model."""
        control = self.flight.control
        control.applied[0] = self.ramp.next_acceleration()
        roll, pitch, thrust = to_attitude(
            control.applied[0], np.zeros(3), control.yaws[0], control.model.hover_thrust
        )
        return Act(Command(roll, pitch, 0.0, thrust), Status.UNFILTERED)


class Probe(Airborne):
    filtered = False

    def enter(self, previous: Motion | None) -> None:
        assert isinstance(previous, Spool)
        flight, control, airspace = self.flight, self.flight.control, self.flight.airspace
        position = flight.senses.state[:, POSITION]
        previous.ramp.hand_over(control.estimator, position)
        control.shaper.reset(control.estimator.biases, control.states[:, :, LAST_COMMAND])
        flight.senses.refresh()
        goal = airspace.resting_point(flight.goal, airspace.arena)
        top = np.array([*position[:2], max(goal[2], airspace.ground + 2 * airspace.margins[2] + 0.05)])
        self.move(position + np.array([0, 0, 0.05]), airspace.resting_point(top, airspace.room))

    def own_fault(self, telemetry: Telemetry) -> Finding | None:
        return NOT_SETTLED if self.overdue else None

    def is_done(self, telemetry: Telemetry) -> bool:
        state, airspace = self.flight.senses.state, self.flight.airspace
        clear = state[2, POSITION] > airspace.ground + airspace.margins[2]
        return clear and self.flight.control.filter.can_certify(state, airspace.room)
