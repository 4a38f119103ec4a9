"""What the guardian needs to land a drone that another tick was flying."""

from typing import NamedTuple

from safeflie.core.arrays import Array
from safeflie.core.records.fields import Phase


class HandOver(NamedTuple):
    time: float  # s, the deadline of the last tick
    phase: Phase
    ground: float  # m, the height at which it stood
    yaw: float  # rad
    applied: Array  # (3,), m/s², which the drone holds until it is told otherwise
    bias: Array  # (3,), m/s²
    shaper: Array  # the shaper's state
    state: Array  # (3, n), the estimate
    stood: Array  # (3,), m, before the take-off
    probed: bool  # the probe has given its verdict on the frames
    frame: Array | None  # (2, 2), what becomes of a sideways command, if the probe found that wrong
