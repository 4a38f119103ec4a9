"""What passes between an operator's process and the control process."""

from typing import Any, NamedTuple

from safeflie.core.arrays import Array
from safeflie.core.config.obstacles import ObstacleConfig
from safeflie.core.drone.checks import Check
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError, RunError
from safeflie.core.records.event import Event
from safeflie.core.records.fields import RECORD
from safeflie.flight.requests import Push
from safeflie.flight.supervisor import Signal
from safeflie.runtime.channel import Channel, Latest

RING_ROWS = 4096  # ticks that the window may fall behind by without losing any


class Ready(NamedTuple):
    """The flight is set up, and about to connect."""

    model: DroneModel
    margins: Array  # m, along x, y and z
    task_duration: float  # s
    obstacles: tuple[ObstacleConfig, ...] = ()  # as motion capture has placed them


class Preflight(NamedTuple):
    checks: list[Check]


class Result(NamedTuple):
    summary: dict[str, Any]


class Failure(NamedTuple):
    error: InputError | RunError


News = Ready | Preflight | Event | Result | Failure


class Change(NamedTuple):
    settings: dict[str, Any]


class Interrupt(NamedTuple):
    why: str


class Leave(NamedTuple):
    why: str


Order = Signal | Push | Change | Interrupt | Leave


class Shared:
    """What is too frequent for a pipe."""

    def __init__(self, channel: Channel) -> None:
        self.ticks = channel.ring(RECORD, RING_ROWS)
        self.plan: Latest[Array | None] = channel.latest(None)  # positions, while the filter has a plan
        self.bodies: Latest[tuple[float, Array] | None] = channel.latest(
            None
        )  # the clock, and a lookout's row
        self.heartbeat = channel.latest(0.0)  # when the operator last had a working stop
