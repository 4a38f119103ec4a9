"""What the guardian needs to land a drone that another tick was flying."""

from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.shaper import STATE_SIZE
from safeflie.core.records.fields import Phase

_FIXED = np.dtype(
    [
        ("time", "f8"),
        ("phase", "i8"),
        ("ground", "f8"),
        ("yaw", "f8"),
        ("applied", "f8", 3),
        ("bias", "f8", 3),
        ("shaper", "f8", STATE_SIZE),
    ]
)


class HandOver(NamedTuple):
    time: float  # s, the deadline of the last tick
    phase: Phase
    ground: float  # m, the height at which it stood
    yaw: float  # rad
    applied: Array  # (3,), m/s², which the drone holds until it is told otherwise
    bias: Array  # (3,), m/s²
    shaper: Array  # the shaper's state
    state: Array  # (3, n), the estimate

    def to_bytes(self) -> bytes:
        *fixed, state = self
        return np.array(tuple(fixed), _FIXED).tobytes() + state.tobytes()

    @staticmethod
    def from_bytes(data: bytes) -> "HandOver":
        time, phase, ground, yaw, applied, bias, shaper = np.frombuffer(data, _FIXED, 1)[0].tolist()
        state = np.frombuffer(data, offset=_FIXED.itemsize).reshape(3, -1)
        return HandOver(time, Phase(phase), ground, yaw, applied, bias, shaper, state)
