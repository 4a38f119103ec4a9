"""Settings of the simulated drone and its lab."""

from pydantic import Field

from safeflie.core.config.schema import Section, Vector
from safeflie.core.drone.firmware import Onboard


class SimConfig(Section):
    motor_lag: float | None = Field(None, ge=0.01, le=0.2)
    """Time constant from command to force in hover, s. By default the airframe's: 0.107 for the cf21-plus."""
    latency: float = Field(0.02, ge=0, le=0.2)
    """From a pose's capture to the motors, s: half in motion capture, half on the radio."""
    jitter: float = Field(0.001, ge=0, le=0.01)
    """The mean of a random further delay on the radio, s."""
    loss: float = Field(0.01, ge=0, le=0.5)
    """The share of commands that never arrive."""
    onboard: Onboard = "poses"
    """What keeps the drone's own attitude true: full poses, positions and its drag parameters, or positions alone."""
    fade: float = Field(0.005, ge=0, le=1)
    """The share of thrust that the battery loses each minute, for seven minutes."""
    mocap_rate: float = Field(100.0, ge=25, le=500)
    """Hz."""
    mocap_noise: float = Field(0.0003, ge=0, le=0.01)
    """Standard deviation on each axis, m."""
    mass_error: float = Field(0.0, ge=-0.5, le=1)
    """Extra mass that the filter is not told of, as a fraction of the airframe's."""
    wind: Vector = (0.0, 0.0, 0.0)
    """A steady wind that the filter is not told of, m/s."""
    start: Vector | None = None
    """Where the drone stands, m; z is the floor's height. By default below the arena's centre."""
    start_yaw: float = Field(0.0, ge=-6.3, le=6.3)
    """Its heading there, rad."""
