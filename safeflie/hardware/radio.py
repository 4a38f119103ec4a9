"""What the link process needs of a way to the drone, and the units that both ways share."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from safeflie.core.drone.airframes import FULL_SCALE, THRUST_CAP
from safeflie.core.drone.backend import Command, Triple
from safeflie.core.drone.checks import Check
from safeflie.core.errors import RunError

MAX_ANGLE = 60.0  # degrees; the firmware limits no angle

# What gives packet 3:0 the meaning that we rely on: the PID controller, with roll and pitch as angles
# and yaw as a rate. These last until a restart, so another program may have changed them.
FLIGHT_MODE = {
    "stabilizer.estimator": 2,
    "stabilizer.controller": 1,
    "flightmode.stabModeRoll": 1,
    "flightmode.stabModePitch": 1,
    "flightmode.stabModeYaw": 0,
    "flightmode.althold": 0,
    "flightmode.poshold": 0,
    "flightmode.posSet": 0,
}


@dataclass
class Report:
    """The drone's latest word. The library's own thread keeps it up to date."""

    battery: float = math.nan  # V
    state: float = math.nan  # supervisor.info
    latency: float = math.nan  # s, round trip
    lift: float = math.nan  # g
    heard: float = -math.inf  # when
    attitude: Triple = (math.nan, math.nan, math.nan)  # when, and the onboard roll and pitch in our signs


class Radio(Protocol):
    """Sends may block, so one thread makes them all; `prepare` alone runs beside it, on the ground."""

    report: Report
    has_watchdog: bool

    def free(self) -> bool:
        """Whether a send would leave at once rather than wait in a queue."""

    def send_setpoint(self, command: Command) -> None: ...

    def send_position(self, position: Triple) -> None: ...

    def send_stop(self) -> None: ...

    def ping(self) -> None: ...

    def feed_watchdog(self) -> None: ...

    def request_arming(self, arm: bool) -> None: ...

    def checks(self) -> list[Check]:
        """What preflight should know of this path."""

    def prepare(self, position: Triple, yaw: float) -> None:
        """Make the firmware ready to take off from this pose, or raise a RunError."""

    def close(self) -> None: ...


def legacy_setpoint(command: Command) -> tuple[float, float, float, int]:
    """Roll and pitch in degrees, clockwise yaw rate in degrees a second, and thrust in counts."""
    if not all(map(math.isfinite, command)):
        raise ValueError(
            f"not a command: {command}"
        )  # cflib would send NaN angles; NaN thrust kills Crazyswarm2
    roll, pitch = (min(max(math.degrees(angle), -MAX_ANGLE), MAX_ANGLE) for angle in command[:2])
    return (
        roll,
        pitch,
        -math.degrees(command.yaw_rate),
        round(min(max(command.thrust, 0), THRUST_CAP) * FULL_SCALE),
    )


def wait_until(holds: Callable[[], object], timeout: float, failure: str) -> None:
    deadline = time.monotonic() + timeout
    while not holds():
        if time.monotonic() > deadline:
            raise RunError(failure)
        time.sleep(0.01)
