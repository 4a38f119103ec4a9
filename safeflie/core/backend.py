"""What stands between the tick and a drone, simulated or real.

SI units and radians; x forward, y left, z up. Positive roll accelerates to -y, positive pitch to +x.
"""

from math import nan
from typing import NamedTuple, Protocol

Triple = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]  # x, y, z, w

NOWHERE: Triple = (nan, nan, nan)


class Command(NamedTuple):
    roll: float
    pitch: float
    yaw_rate: float
    thrust: float  # fraction of full scale; 0 stops the motors


MOTORS_OFF = Command(0.0, 0.0, 0.0, 0.0)


class Pose(NamedTuple):
    time: float  # when it arrived, on the loop's clock; a repeated time marks a repeated pose
    position: Triple
    orientation: Quaternion


NO_POSE = Pose(nan, NOWHERE, (nan, nan, nan, nan))


class Telemetry(NamedTuple):
    """What the drone and its link report. NaN where a backend does not know."""

    battery: float = nan  # V
    firmware_state: float = nan  # the firmware's supervisor.info bits
    link_latency: float = nan  # s, round trip
    link_age: float = nan  # s since the drone was last heard


class Truth(NamedTuple):
    """The simulator's own state. It goes to the log and the metrics, never to the controller."""

    position: Triple = NOWHERE
    velocity: Triple = NOWHERE
    tilt: float = nan


class Reading(NamedTuple):
    pose: Pose
    telemetry: Telemetry = Telemetry()
    truth: Truth = Truth()


class Backend(Protocol):
    """A connected drone. `read`, `send` and `stop` never block."""

    def read(self, time: float) -> Reading:
        """The newest pose and telemetry at `time`, in seconds. A simulator first advances to `time`."""

    def send(self, command: Command) -> None:
        """Replace the drone's setpoint."""

    def stop(self) -> None:
        """Cut the motors now, and keep them off."""

    def close(self) -> None:
        """Release the drone. Called on the ground."""
