"""Leaving the ground, which the filter cannot certify, and checking on the way that the frames are right."""

import math

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.backend import Command, Pose, Telemetry
from safeflie.core.drone.model import LAST_COMMAND, POSITION
from safeflie.core.records.status import Status
from safeflie.flight.phases.base import NOT_SETTLED, Airborne, Motion, Powered
from safeflie.flight.phases.ground import Ramp, Taps
from safeflie.flight.probe import Nudges, steer_gently
from safeflie.flight.recording import Act
from safeflie.flight.supervisor import Fault, Finding

SLID, SUNK = 0.07, 0.015  # m sideways and downwards that a drone on the floor cannot go
NUDGE, NUDGE_SHARE = 1.2, 0.65  # m/s², and at most this share of the sideways limit
TRIES = 3  # of the probe, in a wind

_UNSEEN = (
    "the drone feels itself rise, but is not seen to: motion capture follows another body, or a damaged "
    "propeller shakes the accelerometer"
)
_STALLED = (
    "the drone did not lift at the most thrust that its model allows for: it is too heavy, a motor or the battery "
    "is weak, or motion capture follows another body"
)


class Spool(Powered):
    """Taps, and then a ramp. Both go out unshaped, since on the floor the drone follows no model."""

    def enter(self, previous: Motion | None) -> None:
        control, airspace = self.flight.control, self.flight.airspace
        control.filter.set_region(airspace.room)
        control.filter.reset()
        self.flight.stood = self.flight.senses.state[:, POSITION]
        self._taps = Taps(control.model)
        self.ramp: Ramp | None = None

    def sense(self, time: float, pose: Pose) -> None:
        self.flight.senses.stand(time, pose, powered=True)

    def own_fault(self, telemetry: Telemetry) -> Finding | None:
        taps, position = self._taps, self.flight.senses.pose.position
        x, y, z = position - self.flight.stood
        noise = self.flight.control.model.z.bound.noise
        sunk = z < -SUNK - 2 * noise
        if sunk or math.hypot(x, y) > SLID + 2 * noise:
            way = "downwards" if sunk else f"along {'x' if abs(x) > abs(y) else 'y'}"
            return (
                Fault.WRONG_FRAME,
                f"told to rise, the drone is seen to go {way}: z is not up (see `mocap.up`), or a draught slides it",
            )
        if self.ramp is not None:
            return (Fault.NO_LIFT, _STALLED) if self.ramp.stalled else None
        taps.note(position[2], telemetry.lift)
        if taps.felt_unseen or taps.exhausted:
            return Fault.NO_LIFT, _UNSEEN if taps.felt_unseen else _STALLED
        if taps.seen and taps.resting and (z < 0.005 + noise or self.time > 6):
            self.ramp = Ramp(self.flight.control.model, self.flight.airspace.ground, taps.lightest)
        return None

    def is_done(self, telemetry: Telemetry) -> bool:
        return self.ramp is not None and self.ramp.lifted(self.flight.senses.pose.position[2])

    def act(self) -> Act:
        control, thrust = self.flight.control, (self.ramp or self._taps).next_thrust()
        control.applied[0] = 0, 0, GRAVITY * (thrust - 1)
        return Act(Command(0.0, 0.0, 0.0, thrust * control.model.hover_thrust), Status.UNFILTERED)


class Probe(Airborne):
    """Rises clear of the floor, and nudges the drone sideways."""

    filtered = False
    bias_time = 0.35  # s; the hover thrust at lift-off is only a guess, and the cushion is soon gone

    def enter(self, previous: Motion | None) -> None:
        assert isinstance(previous, Spool) and previous.ramp is not None
        flight, control = self.flight, self.flight.control
        position = flight.senses.state[:, POSITION]
        previous.ramp.hand_over(control.estimator, position)
        control.shaper.reset(control.estimator.biases, control.states[:, :, LAST_COMMAND])
        flight.senses.refresh()
        self.move(np.array([np.add(position, (0, 0, 0.03)), [*position[:2], flight.airspace.low_hover]]))
        self._size = min(NUDGE, NUDGE_SHARE * control.filter.inputs.sideways)
        self._tries = 0
        self._nudges: Nudges | None = None
        self._try()

    def _try(self) -> None:
        control = self.flight.control
        self._nudges, self._first = Nudges(control.model, self._size, control.yaws[0]), self.steps
        self._tries += 1

    def sense(self, time: float, pose: Pose) -> None:
        admitted = self.flight.senses.admit(time, pose)
        if admitted.position[2] < self.flight.airspace.ground + 0.01:
            self.flight.senses.respect_floor(admitted)
        self.flight.senses.fly(time, admitted)
        if self._nudges is not None and self._tries == 1:  # in a wrong frame it would be learnt the wrong way
            self.flight.control.estimator.biases[0, :2] = 0

    def own_fault(self, telemetry: Telemetry) -> Finding | None:
        flight = self.flight
        if self._nudges is None or not self._nudges.over(self.steps - self._first):
            return NOT_SETTLED if self.overdue else None
        verdict = self._nudges.verdict(flight.control.estimator.dynamics[0], _reversed_pitch(flight.config))
        self._nudges, flight.probed = None, True
        if verdict.problem:
            flight.frame = verdict.frame
            flight.control.estimator.biases[0, :2] = 0
            return Fault.WRONG_FRAME, verdict.problem
        if verdict.disturbed and self._tries == TRIES:
            return (
                Fault.NOT_SETTLED,
                "the drone is pushed about too much to tell whether it moves as it is told",
            )
        if verdict.disturbed:
            self._try()
        return None

    def is_done(self, telemetry: Telemetry) -> bool:
        flight, state = self.flight, self.flight.senses.state
        ready = self._nudges is None and flight.monitor.uses.bias <= 1
        clear = state[2, POSITION] > flight.airspace.ground + flight.airspace.margins[2]
        return ready and clear and flight.control.filter.can_certify(state, flight.airspace.room)

    def propose(self) -> Array:
        proposals = super().propose().copy()
        if self._nudges is not None:
            steer_gently(proposals[0])
            proposals[0, :2] += self._nudges.nudge(self.steps - self._first)
        return proposals

    def apply(self, proposals: Array) -> Status:
        control = self.flight.control
        status = control.bypass(proposals[:1], smoothly=self._nudges is None)
        if self._nudges is not None:
            asked = control.applied[0, :2] - control.estimator.biases[0, :2]
            self._nudges.note(self.steps - self._first, self.flight.senses.pose, asked)
        return status


def _reversed_pitch(config: Config) -> str:
    if config.crazyswarm2.backend is None:
        return "the drone pitches against its command: x is mirrored in motion capture, or the backend reverses pitch"
    return (
        f"the drone pitches against its command: the Crazyswarm2 server does not run the {config.crazyswarm2.backend} "
        "backend that `crazyswarm2.backend` names"
    )
