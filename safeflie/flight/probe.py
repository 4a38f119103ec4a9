"""The probe after lift-off: a nudge forwards and one to the left, and what the answers say of the frames.

Two witnesses are fitted to the model's answer: how the drone tilted, and how it moved. Each gives a 2 x 2 map from
what was commanded to what was seen, in the drone's own axes. In a sound lab that is the identity.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import toeplitz

from safeflie.core.arrays import Array
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.backend import Pose
from safeflie.core.drone.model import ACCELERATION, POSITION, DroneModel
from safeflie.core.geometry.rotations import rotate, wrap

NUDGE_TIME = 0.4  # s, one period of a sine
STARTS = 0.0, 0.3  # s, of the nudges forwards and to the left
DURATION = 0.96  # s, by which the second has been answered
DELAYS = -0.04, -0.02, 0.0, 0.02, 0.04, 0.06, 0.08  # s by which the drone may be later than its model
MOST_TURN = math.radians(20)  # less is left to the monitor, since the drone still flies true enough to land
LEAST_GAIN = 0.3  # under it a witness has no direction worth naming
WEAK_GAIN = 0.5  # a sound drone moves at least 0.8 as far as its model
UNEXPLAINED = 0.25  # the share of a witness's variance past which something else has moved the drone
TILT_NOISE = 0.1  # m/s², as 0.01 rad
STEERING = 0.4  # m/s² sideways


def steer_gently(proposal: Array) -> None:
    """Until the frames are known to be right, since in a wrong one feedback pushes the wrong way."""
    proposal[:2] *= STEERING / max(math.hypot(*proposal[:2]), STEERING)


class Witness(NamedTuple):
    map: Array  # (2, 2)
    error: float  # the standard error of its entries
    disturbed: bool

    @property
    def gain(self) -> float:
        """In its weakest direction."""
        return float(np.linalg.svd(self.map, compute_uv=False)[1])

    @property
    def clear(self) -> bool:
        return not self.disturbed and self.gain > max(LEAST_GAIN, 4 * self.error)

    @property
    def frame(self) -> Array:
        """The nearest rotation or reflection."""
        left, _, right = np.linalg.svd(self.map)
        frame: Array = left @ right
        return frame

    @property
    def wrong(self) -> bool:
        return self.clear and not _alike(self.frame, np.eye(2), MOST_TURN + 2 * self.error / self.gain)


class Verdict(NamedTuple):
    problem: str = ""  # empty if the drone did as it was told
    frame: Array | None = None  # what becomes of a sideways command, if that is known and wrong
    disturbed: bool = False  # the probe could not tell


class Nudges:
    """`size` is in m/s², and `yaw` is the drone's heading."""

    def __init__(self, model: DroneModel, size: float, yaw: float) -> None:
        self._model, self._size, self._steps = model, size, round(DURATION / model.dt)
        self._to_world = np.array([[math.cos(yaw), -math.sin(yaw)], [math.sin(yaw), math.cos(yaw)]])
        self._commands = np.zeros((self._steps, 2))
        self._positions, self._leans = np.full((2, self._steps, 2), np.nan)

    def over(self, step: int) -> bool:
        return step >= self._steps

    def nudge(self, step: int) -> Array:
        """The sideways acceleration to add at this step, in the world frame."""
        shares = [(step * self._model.dt - start) / NUDGE_TIME for start in STARTS]
        nudge: Array = self._to_world @ [
            self._size * math.sin(2 * math.pi * min(max(s, 0), 1)) for s in shares
        ]
        return nudge

    def note(self, step: int, pose: Pose, command: Array) -> None:
        """The step's accepted pose, and the sideways acceleration that was then asked of the attitude."""
        self._positions[step] = pose.position[:2]
        self._leans[step] = rotate(*pose.orientation, 0, 0, GRAVITY)[:2]
        self._commands[step:] = command  # a missed step holds it

    def verdict(self, dynamics: Array, reversed_pitch: str) -> Verdict:
        """`dynamics` are the model's along x. `reversed_pitch` says what a pitch against its command means here."""
        answer, state = np.zeros((self._steps + 4, len(dynamics))), dynamics[:, -1]
        for step in range(1, len(answer)):
            answer[step], state = state, dynamics[:, :-1] @ state
        noise = max(axis.bound.noise for axis in self._model.axes) / 3
        motion = self._fit(answer[:, POSITION], self._positions, 3, noise)
        tilt = self._fit(answer[:, ACCELERATION], self._leans, 2, TILT_NOISE)

        agree = motion.clear and tilt.clear and _alike(motion.frame, tilt.frame, 2 * MOST_TURN)
        if tilt.wrong and (agree or not motion.clear):
            return Verdict(self._name(tilt.frame, reversed_pitch), tilt.frame)
        if motion.wrong and not agree:
            return Verdict(self._name(motion.frame, ""), motion.frame)
        if tilt.wrong:
            return Verdict(
                "the drone moves as it is told, but motion capture shows it tilting another way: its orientations "
                "and its positions are in different frames"
            )
        # A few poses understate their error. A drone that leans as told has z up, so it gets the benefit of more doubt.
        if not motion.disturbed and motion.gain + (4 if tilt.clear else 2) * motion.error < WEAK_GAIN:
            return Verdict("the drone is not seen to move sideways as it is told: it is held, or z is not up")
        return Verdict(disturbed=motion.disturbed)

    def _fit(self, answer: Array, seen: Array, trends: int, noise: float) -> Witness:
        """Least squares, beside `trends` powers of time that stand for where it began and for a steady push."""
        valid, dt = np.isfinite(seen[:, 0]), self._model.dt
        if valid.sum() < self._steps / 3:
            return Witness(np.zeros((2, 2)), math.inf, True)
        padded = np.vstack([self._commands @ self._to_world, np.zeros((4, 2))])
        expected = toeplitz(answer, np.zeros(len(answer))) @ padded
        shifts = (
            np.arange(self._steps)[valid] - np.unique(np.round(np.divide(DELAYS, dt))).astype(int)[:, None]
        )
        trend, _ = np.linalg.qr(np.vander(np.flatnonzero(valid) * dt, trends))
        detrend = np.eye(len(trend)) - trend @ trend.T
        inputs, outputs = detrend @ expected[shifts.clip(0)], detrend @ seen[valid] @ self._to_world
        inverses = np.linalg.pinv(inputs)  # one for each delay
        misses = np.mean((inputs @ inverses @ outputs - outputs) ** 2, axis=(1, 2))
        inverse, miss = inverses[misses.argmin()], float(misses.min())
        error = math.sqrt(miss) * float(np.linalg.norm(inverse, axis=1).max())
        return Witness(
            (inverse @ outputs).T, error, miss > noise**2 + UNEXPLAINED * float(np.mean(outputs**2))
        )

    def _name(self, frame: Array, reversed_pitch: str) -> str:
        if np.linalg.det(frame) > 0:
            turn = -_angle(frame)
            return (
                f"the heading is off by {math.degrees(turn):+.0f}°. "
                "Define its rigid body with the nose along +x, "
                f"or add {turn:.2f} to the yaw of `mocap.rotation`"
            )
        world = self._to_world @ frame @ self._to_world.T
        mirrors = {
            "x is mirrored": [[-1, 0], [0, 1]],
            "y is mirrored": [[1, 0], [0, -1]],
            "x and y are swapped": [[0, 1], [1, 0]],
            "x and y are swapped, and both reversed": [[0, -1], [-1, 0]],
        }
        # Mirrored orientations turn the commands the wrong way too, and then the drone's own axes show the mirror.
        seen = world if not reversed_pitch else frame
        if reversed_pitch and _alike(frame, np.diag([-1, 1]), MOST_TURN):
            return reversed_pitch
        name = max(mirrors, key=lambda name: float(np.sum(seen * mirrors[name])))
        return f"{name} in motion capture, which must stream right-handed axes with z up"


def _angle(frame: Array) -> float:
    return math.atan2(frame[1, 0], frame[0, 0])


def _alike(one: Array, other: Array, tolerance: float) -> bool:
    """Of two rotations or reflections."""
    same_hand = np.linalg.det(one) * np.linalg.det(other) > 0
    return bool(same_hand and abs(wrap(_angle(one) - _angle(other))) < tolerance)
