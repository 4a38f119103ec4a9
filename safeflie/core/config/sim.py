"""Settings of the simulated drone and its lab."""

from math import radians
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from safeflie.core.config.schema import Section, Vector
from safeflie.core.drone.firmware import Onboard

DEFAULT_LAB: "LabName" = "good"
CAMERA_DELAY = 0.01  # s, in every lab

LabName = Literal["ideal", "good", "rough"]
Small = Annotated[float, Field(ge=-0.1, le=0.1)]
Angle = Annotated[float, Field(ge=-0.35, le=0.35)]


class Between(NamedTuple):
    """Drawn evenly for each drone."""

    low: float
    high: float


class OneOf(NamedTuple):
    choices: tuple[float, ...]


# Of a vector, a lab gives the length, and each drone draws its direction. `heading` is the yaw of `body_rotation`.
_GOOD: dict[str, Any] = {
    "onboard": "drag",
    "latency": CAMERA_DELAY + 0.0055,
    "jitter": 0.0,
    "radio_spread": 0.0015,
    "stalls": 2.0,
    "mocap_rate": 100.0,
    "mocap_noise": 0.0001,
    "orientation_noise": radians(0.15),
    "orientation_drift": radians(0.2),
    "frame_loss": 0.002,
    "frame_jitter": 0.0005,
    "occlusions": 0.5,
    "marker_steps": 2.0,
    "markers_mass": 0.002,
    "markers_offset": 0.01,
    "body_rotation": radians(1),
    "heading": radians(1),
    "floor_slope": radians(1),
    "mass_offset": 0.001,
    "motor_spread": 0.04,
    "thrust_wander": 0.024,
    "vibration": 1.0,
    "accelerometer_offset": 0.005,
    "gusts": 0.1,
    "draught": 0.1,
}
LABS: dict[str, dict[str, Any]] = {
    "ideal": dict.fromkeys(_GOOD, 0.0)
    | {
        "onboard": "poses",
        "latency": 2 * CAMERA_DELAY,
        "jitter": 0.001,
        "mocap_rate": 100.0,
        "mocap_noise": 0.0003,
    },
    "good": _GOOD,
    "rough": _GOOD
    | {
        "latency": CAMERA_DELAY + 0.0095,
        "radio_spread": 0.0055,
        "stalls": 12.0,
        "mocap_rate": OneOf((60.0, 120.0, 360.0)),
        "mocap_noise": 0.0005,
        "orientation_noise": radians(1),
        "orientation_drift": radians(0.5),
        "frame_loss": 0.02,
        "frame_jitter": 0.001,
        "occlusions": 3.0,
        "marker_steps": 12.0,
        "markers_mass": Between(0.002, 0.006),
        "markers_offset": Between(0.01, 0.02),
        "body_rotation": Between(radians(1), radians(4)),
        "heading": Between(radians(1), radians(5)),
        "floor_slope": Between(radians(1), radians(3)),
        "mass_offset": 0.003,
    },
}


class SimConfig(Section):
    lab: LabName = DEFAULT_LAB
    """What the drone meets; see [simulation](simulation.md). It gives the `sim` keys that are unset their values."""
    drone_seed: int | None = Field(None, ge=0, lt=2**32)
    """Draws what lasts: the drone, its markers, the floor and the cameras' rate. By default `seed` does."""
    motor_lag: float | None = Field(None, ge=0.01, le=0.2)
    """Time constant from command to force in hover, s. By default the airframe's: 0.107 for the cf21-plus."""
    latency: float | None = Field(None, ge=0, le=0.2)
    """From a pose's capture to the motors, s: half in motion capture, half on the radio. A lab's cameras take 0.01."""
    jitter: float | None = Field(None, ge=0, le=0.01)
    """The mean of a random further delay on the radio, s."""
    radio_spread: float | None = Field(None, ge=0, le=0.01)
    """Each command is up to this much earlier or later, s."""
    stalls: float | None = Field(None, ge=0, le=600)
    """Stalls of the radio a minute, each of 20 to 60 ms."""
    loss: float = Field(0.01, ge=0, le=0.5)
    """The share of commands that never arrive."""
    onboard: Onboard | None = None
    """What keeps the drone's own attitude true: positions and its drag parameters, full poses, or positions alone."""
    fade: float = Field(0.005, ge=0, le=1)
    """The share of thrust that the battery loses each minute, for seven minutes."""
    mocap_rate: float | None = Field(None, ge=25, le=500)
    """Hz."""
    mocap_noise: float | None = Field(None, ge=0, le=0.01)
    """Standard deviation on each axis, m."""
    orientation_noise: float | None = Field(None, ge=0, le=0.1)
    """The same about each axis, rad."""
    orientation_drift: float | None = Field(None, ge=0, le=0.1)
    """A further error of the orientation, with a time constant of 0.5 s, rad."""
    frame_loss: float | None = Field(None, ge=0, le=0.5)
    """The share of frames that never arrive."""
    frame_jitter: float | None = Field(None, ge=0, le=0.01)
    """The mean of a random further delay of each frame, s."""
    occlusions: float | None = Field(None, ge=0, le=600)
    """Occlusions a minute, each of 50 to 300 ms."""
    marker_steps: float | None = Field(None, ge=0, le=600)
    """Times a minute that a marker is hidden for 50 to 500 ms, which steps the pose by 2 mm and 3°."""
    markers_mass: float | None = Field(None, ge=0, le=0.02)
    """Of the markers and their deck, kg."""
    markers_offset: tuple[Small, Small, Small] | None = None
    """From the centre of mass to the rigid body's origin: forward, left and up, m."""
    body_rotation: tuple[Angle, Angle, Angle] | None = None
    """The roll, pitch and yaw that the cameras show when the drone is level and faces +x, rad."""
    floor_slope: tuple[Angle, Angle] | None = None
    """By how much the floor rises along x and y, rad."""
    mass_offset: tuple[Small, Small] | None = None
    """From the rotors' centre to the centre of mass: forward and left, m."""
    motor_spread: float | None = Field(None, ge=0, le=0.2)
    """Each motor is stronger or weaker by up to this share."""
    thrust_wander: float | None = Field(None, ge=0, le=0.1)
    """Standard deviation of each rotor's thrust aloft, as a share. It is 2.5 times as much at the floor."""
    vibration: float | None = Field(None, ge=0, le=10)
    """In the accelerometer and the gyro, where 1 is an ordinary drone's."""
    accelerometer_offset: tuple[Small, Small] | None = None
    """Along the drone's x and y, g."""
    gusts: float | None = Field(None, ge=0, le=2)
    """Standard deviation of the wind along x and y, m/s, with a time constant of 1.5 s. Half as much along z."""
    draught: float | None = Field(None, ge=0, le=5)
    """A steady wind from any side, m/s. It adds to `wind`."""
    mass_error: float = Field(0.0, ge=-0.5, le=1)
    """Extra mass that the filter is not told of, as a fraction of the airframe's."""
    wind: Vector = (0.0, 0.0, 0.0)
    """A steady wind that the filter is not told of, m/s."""
    start: Vector | None = None
    """Where the drone stands, m: on an obstacle's top, or else on the floor. By default below the arena's centre."""
    start_yaw: float = Field(0.0, ge=-6.3, le=6.3)
    """Its heading there, rad."""

    def setting(self, key: str) -> Any:
        """The key's own value, or else the lab's."""
        given = getattr(self, key, None)
        return LABS[self.lab][key] if given is None else given

    @property
    def camera_delay(self) -> float:
        """From a pose's capture to its arrival, s."""
        return CAMERA_DELAY if self.latency is None else self.latency / 2
