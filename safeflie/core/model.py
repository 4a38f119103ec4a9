"""The model that the filter plans with, its error bound, and the file that stores both.

Each axis is linear and stands alone. A command reaches the drone after `delay` whole steps, passes a
first-order and a second-order lag, and becomes an acceleration, against which drag acts.
"""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from safeflie.core.airframes import AirframeName
from safeflie.core.arrays import Array
from safeflie.core.config import to_plain
from safeflie.core.errors import InputError
from safeflie.core.files import read_yaml, write_yaml
from safeflie.core.schema import Section, validate

# One axis's state. Two more lag states follow ACCELERATION; earlier commands follow LAST_COMMAND.
POSITION, VELOCITY, ACCELERATION, LAST_COMMAND = 0, 1, 2, 5

FORMAT_VERSION = 1


class Response(Section):
    """From command to motion along one axis."""

    gain: float = Field(ge=0.2, le=3)
    lag: float = Field(ge=0.005, le=1)
    """First-order time constant, s."""
    frequency: float = Field(ge=2, le=2000)
    """Of the second-order lag, rad/s."""
    damping: float = Field(ge=0.02, le=3)
    drag: float = Field(ge=0, le=5)
    """1/s."""


class Observer(Section):
    """How the estimator corrects one axis by its innovation, the measured less the predicted position."""

    position_gain: float = Field(gt=0, le=1)
    velocity_gain: float = Field(gt=0, le=100)
    """1/s."""
    saturation: float = Field(gt=0, le=0.1)
    """The most of an innovation that one step acts on, m. The tube absorbs this much."""
    bias_limit: float = Field(ge=0, le=5)
    """The largest steady acceleration error that is learnt and cancelled, m/s²."""


class Bound(Section):
    """What the promise assumes of one axis."""

    innovation: float = Field(gt=0, le=0.5)
    """m. Checked at every tick."""
    noise: float = Field(ge=0, le=0.1)
    """Of motion capture, m."""
    speed: float = Field(ge=0, le=5)
    """Error of the estimated velocity, m/s."""


class Authority(Section):
    """The commands that the bound was measured under. The filter stays inside them."""

    acceleration: float = Field(gt=0, le=20)
    """m/s²."""
    slew: float = Field(gt=0, le=1e4)
    """m/s³."""


class AxisModel(Section):
    response: Response
    observer: Observer
    bound: Bound
    authority: Authority


class DroneModel(Section):
    format: Literal["safeflie-model"] = "safeflie-model"
    version: int = FORMAT_VERSION
    airframe: AirframeName
    rate: float = Field(ge=25, le=100)
    """Hz. The bound holds at this rate only."""
    delay: int = Field(ge=0, le=20)
    """Whole steps."""
    hover_thrust: float = Field(gt=0.1, le=1.2)
    """Fraction of full scale."""
    overshoot: float = Field(ge=1, le=3)
    """The largest tilt reached, over the largest commanded."""
    speed: float = Field(gt=0, le=20)
    """The speed along each axis that the bound was measured up to, m/s."""
    x: AxisModel
    y: AxisModel
    z: AxisModel
    sources: tuple[str, ...] = ()
    """The flights that it was identified from."""

    @property
    def axes(self) -> tuple[AxisModel, AxisModel, AxisModel]:
        return self.x, self.y, self.z

    @property
    def dt(self) -> float:
        return 1 / self.rate

    @property
    def accelerations(self) -> Array:
        """The limit on each axis's command, m/s²."""
        return np.array([axis.authority.acceleration for axis in self.axes])

    def dynamics(self) -> Array:
        """[A | B] of each axis, (3, n, n + 1)."""
        return np.array([discretise(axis.response, self.dt, self.delay) for axis in self.axes])


def discretise(response: Response, dt: float, delay: int) -> Array:
    """[A | B] of x⁺ = A x + B u, exact for a command held over each step."""
    from scipy.linalg import expm

    w = response.frequency
    flow = np.zeros((6, 6))  # position, velocity, acceleration, jerk / w, lagged command, command
    flow[0, 1], flow[1, 1], flow[1, 2] = 1, -response.drag, 1
    flow[2, 3], flow[3, 2], flow[3, 3], flow[3, 4] = w, -w, -2 * response.damping * w, w
    flow[4, 4], flow[4, 5] = -1 / response.lag, response.gain / response.lag
    held = expm(flow * dt)

    size = LAST_COMMAND + max(delay, 1)
    step = np.zeros((size, size + 1))
    step[:5, :5] = held[:5, :5]
    step[:5, size - 1 if delay else size] = held[:5, 5]
    step[LAST_COMMAND, size] = 1
    for older in range(LAST_COMMAND + 1, size):
        step[older, older - 1] = 1
    return step


def parse_model(data: dict, source: str) -> DroneModel:
    if data.get("format") != "safeflie-model":
        raise InputError(f"{source}: not a safeflie model; `safeflie identify` makes one")
    if data.get("version") != FORMAT_VERSION:
        raise InputError(
            f"{source}: model format {data.get('version')!r} is unknown to this release; upgrade safeflie"
        )
    return validate(DroneModel, data, source)


def load_model(path: Path | str) -> DroneModel:
    return parse_model(read_yaml(Path(path)), str(path))


def save_model(model: DroneModel, path: Path) -> None:
    write_yaml(path, to_plain(model))
