"""Faults that build up over time, or that the drone and its link report."""

from collections.abc import Iterator

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.core.drone.backend import LinkState, Telemetry
from safeflie.core.drone.dynamics import step_axis
from safeflie.core.drone.firmware import FirmwareState
from safeflie.core.drone.model import LAST_COMMAND, POSITION, VELOCITY
from safeflie.core.geometry.region import Region
from safeflie.core.kernels import kernel
from safeflie.flight.control import ControlStep
from safeflie.flight.journal import Journal
from safeflie.flight.supervisor import Fault, Finding

RADIO_SILENCE = 0.35  # s
RADIO_GONE = 1.5  # s; by now the firmware's watchdog has cut the motors
BATTERY_TIME = 1.0  # s below a level, since voltage dips with every burst of thrust
BATTERY_WARNING = 0.1  # V above the level that lands the drone
WALL_GUARD = 0.15  # m

_MOTORS_CUT = int(FirmwareState.LOCKED | FirmwareState.CRASHED | FirmwareState.TUMBLED)


def landing_voltage(config: Config) -> float:
    """By default the level that the firmware calls low."""
    return config.battery.landing or (3.35 if AIRFRAMES[config.airframe].brushless else 3.2)


class Health:
    """Of one flight."""

    def __init__(self, config: Config, dt: float, journal: Journal) -> None:
        self._dt, self._journal, self._warned = dt, journal, False
        self._landing = landing_voltage(config)
        self._low_for = self._weak_for = 0.0

    def faults(self, telemetry: Telemetry, aloft: bool) -> Iterator[Finding]:
        silence, volts = telemetry.link_age, telemetry.battery
        if telemetry.link_state == LinkState.STOPPED:
            yield Fault.EMERGENCY_STOP, "emergency stop"
        if aloft and silence > RADIO_SILENCE:
            yield Fault.RADIO_LOST, f"the radio link is lost: nothing heard for {silence:.2f} s"
        if silence > RADIO_GONE:
            yield Fault.RADIO_GONE, f"the drone has not answered for {silence:.1f} s"
        if not aloft:
            return
        if telemetry.link_state in (LinkState.GUARDIAN_FLYING, LinkState.GUARDIAN_DONE):
            yield Fault.LOOP_SILENT, "the control loop fell silent, and the guardian took over"
        if volts > 0:
            self._low_for = self._low_for + self._dt if volts < self._landing else 0.0
            self._weak_for = self._weak_for + self._dt if volts < self._landing + BATTERY_WARNING else 0.0
            if self._weak_for > BATTERY_TIME and not self._warned:
                self._warned = True
                self._journal.note("notice", "battery", f"the battery is getting low: {volts:.2f} V")
            if self._low_for > BATTERY_TIME:
                yield Fault.LOW_BATTERY, f"low battery: {volts:.2f} V in flight, under {self._landing:.2f} V"
        if telemetry.firmware_state >= 0 and (cut := int(telemetry.firmware_state) & _MOTORS_CUT):
            names = " and ".join(str(flag.name).lower() for flag in FirmwareState if flag & cut)
            yield Fault.FIRMWARE_STOP, f"the firmware cut the motors: it is {names}"


def wall_ahead(control: ControlStep, room: Region) -> int | None:
    """The axis on which full braking, begun a step from now, ends within WALL_GUARD of a wall."""
    model = control.model
    slews = np.array([axis.authority.slew * model.dt for axis in model.axes])
    axis = _wall_ahead(
        control.estimator.dynamics, control.states[0], room.bounds, control.filter.inputs.extent, slews
    )
    return None if axis < 0 else axis


@kernel
def _wall_ahead(dynamics: Array, state: Array, walls: Array, accelerations: Array, slews: Array) -> int:
    now, then = np.empty(state.shape[1]), np.empty(state.shape[1])
    for axis in range(3):
        for side in range(2):
            outward = 2.0 * side - 1
            for row in range(len(now)):
                now[row] = state[axis, row]
            command = outward * accelerations[axis]  # the controller may ask for anything in that step
            for step in range(500):
                step_axis(dynamics[axis], now, command, then)
                now, then = then, now
                if outward * (now[POSITION] - walls[axis, side]) > -WALL_GUARD:
                    return axis
                if step > 10 and outward * now[VELOCITY] < 0 and outward * command < 0:
                    break
                command = outward * max(outward * now[LAST_COMMAND] - slews[axis], -accelerations[axis])
    return -1
