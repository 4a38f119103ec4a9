"""Tells the simulator's onboard filter what the drone is really sent, and how wrong that is."""

import math
from collections import deque
from typing import Any, NamedTuple

from safeflie.core.drone.backend import Quaternion, Triple
from safeflie.core.geometry.rotations import rotate, wrap, yaw_of
from safeflie.sim.drone import Aiding

HELD = 0.06  # s for which a packet goes on correcting the filter
HEADING_GAIN = 0.12  # of a packet
RUINED = 1.5  # rad of lean; stands for NaN, which the physics could not carry
UNSOUND_HEADING = math.radians(80)  # past it, quaternions upset the filter of 2025.09 and before


class _Shown(NamedTuple):
    seen: Triple  # with the cameras' noise, which tells it from the other frames
    position: Triple
    orientation: Quaternion


class Forwarding:
    """`body` is the simulator's record of the drone."""

    def __init__(self, body: Any, sound_poses: bool) -> None:
        self._body, self._sound_poses = body, sound_poses
        self._shown: deque[_Shown] = deque(maxlen=30)
        self.reset(heading=0.0)

    def reset(self, heading: float) -> None:
        """Restart the filter, believing in this heading."""
        body = self._body
        body["position_error"] = body["velocity_error"] = body["lean_error"] = 0
        body["heading_error"] = wrap(heading - yaw_of(*body["orientation"]))
        self._position_time = self._orientation_time = -math.inf
        self._ruined = False

    def remember(self, seen: Triple, position: Triple, orientation: Quaternion) -> None:
        """A frame that motion capture has just shown. The simulator itself allows for its age."""
        self._shown.append(_Shown(seen, position, orientation))

    def take(self, now: float, position: Triple, orientation: Quaternion | None) -> None:
        body = self._body
        if not math.isfinite(sum(position) + sum(orientation or ())) or (
            orientation and not any(orientation)
        ):
            self._ruined = True
        if self._ruined or not self._shown:
            return
        truth = min(reversed(self._shown), key=lambda frame: math.dist(frame.seen, position))
        body["told_offset"] = position[0] - truth.position[0], position[1] - truth.position[1]
        self._position_time = now
        if orientation:
            told, true = rotate(*orientation, 0, 0, 1), rotate(*truth.orientation, 0, 0, 1)
            body["told_lean"] = told[0] - true[0], told[1] - true[1]
            turned = yaw_of(*orientation) - yaw_of(*truth.orientation)
            body["heading_error"] += HEADING_GAIN * wrap(turned - body["heading_error"])
            self._orientation_time = now
            self._ruined = not self._sound_poses and abs(yaw_of(*orientation)) > UNSOUND_HEADING

    def update(self, now: float) -> None:
        poses, positions = now - self._orientation_time < HELD, now - self._position_time < HELD
        self._body["aiding"] = Aiding.POSES if poses else Aiding.POSITIONS if positions else Aiding.NOTHING
        if self._ruined:
            self._body["aiding"], self._body["lean_error"] = Aiding.NOTHING, (RUINED, 0)
