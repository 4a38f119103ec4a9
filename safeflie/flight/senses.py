"""From each tick's pose to the estimate: of a drone that stands, is carried, or flies."""

import math

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.backend import NO_POSE, Pose
from safeflie.core.drone.model import POSITION, VELOCITY
from safeflie.core.geometry.rotations import tilt_of, yaw_of
from safeflie.estimation.pose_gate import PoseScreen
from safeflie.flight.control import ControlStep

POSE_TIMEOUT = 0.15  # s without an accepted pose
FRAME_AGE = 0.045  # s, a little over a frame of the slowest cameras
TRACK_TIME = 0.075  # s for which the gate may refuse an unbroken track
TRACK_ACCELERATION, TRACK_SLACK = 20.0, 0.015  # m/s² and m; a track that bends by more has jumped
HOP, HOP_SPEED = 0.06, 1.0  # m that a hopping drone can move in a tick, and m/s while it is not seen
SUNK, BOUNCE = 0.01, 0.02  # m by which the estimate is under a pose, and that pose is at most off the last
HAND_SMOOTHING = 0.1  # s, of the velocity in a dry run


class Senses:
    """Call `stand`, `carry` or `fly` once a tick."""

    def __init__(self, control: ControlStep, noisy: bool) -> None:
        self.screen = PoseScreen(noisy)
        self.pose = NO_POSE  # the measured one, if this tick accepted it
        self.state: Array = control.states[0].copy()  # (3, n), the estimate that this tick acts on
        self.tilt = math.nan  # of that pose
        self.ever_saw = False
        self._height = math.nan  # m, as last accepted
        self._track: list[Pose] = []  # the last three that were admitted in the air
        self._unbroken = True  # since the estimator last accepted one
        self._control, self._estimator, self._dt = control, control.estimator, control.model.dt

    @property
    def blind(self) -> float:
        """Seconds since a pose was accepted."""
        return int(self._estimator.missed[0]) * self._dt

    @property
    def lost(self) -> bool:
        return self.blind > POSE_TIMEOUT

    def sees(self, time: float) -> bool:
        """Whether the newest pose was believed, and is recent. Slow cameras need not have one for every tick."""
        return self.screen.believed and time - self.screen.newest < FRAME_AGE

    def stand(self, time: float, pose: Pose, powered: bool = False) -> None:
        fresh = self.screen.admits(time, pose, powered, self.blind)
        if fresh and powered:  # the estimator's gate is of no use to a drone that follows no model
            fresh = math.dist(pose.position, self.state[:, POSITION]) < HOP + HOP_SPEED * self.blind
        missed = 0 if fresh else self._estimator.missed[0] + 1
        self._estimator.reset(pose.position if fresh else self.state[:, POSITION])
        self._estimator.missed[0] = missed
        self._keep(pose)
        self._control.face(self.screen.yaw)

    def carry(self, time: float, pose: Pose) -> None:
        """In a dry run the commands move nothing, so the model must not either."""
        fresh, state = self.screen.admits(time, pose, False, self.blind), self._control.states[0]
        moved = pose.position - self.state[:, POSITION] if fresh else np.zeros(3)
        state[:, POSITION] = self.state[:, POSITION] + moved
        state[:, VELOCITY] = (
            self.state[:, VELOCITY] * (1 - self._dt / HAND_SMOOTHING) + moved / HAND_SMOOTHING
        )
        self._estimator.missed[0] = 0 if fresh else self._estimator.missed[0] + 1
        self._control.observe_attitude(np.array([pose.orientation]), np.array([time - pose.time]))
        self._keep(pose)

    def admit(self, time: float, pose: Pose) -> Pose:
        """The pose if it is fit for `fly`, and otherwise NO_POSE."""
        return pose if self.screen.admits(time, pose, True, self.blind) else NO_POSE

    def respect_floor(self, admitted: Pose) -> None:
        """Before `fly`: the model knows no floor, and would sink on until the gate refused every pose."""
        vertical, height = self._control.states[0, 2], admitted.position[2]
        if height - vertical[POSITION] > SUNK and abs(height - self._height) < BOUNCE:
            vertical[POSITION], vertical[VELOCITY] = height, 0.0

    def fly(self, time: float, admitted: Pose) -> None:
        yaws = np.array([yaw_of(*admitted.orientation)])
        self._control.observe(
            np.array([admitted.position]),
            np.array([time - admitted.time]),
            yaws,
            np.array([admitted.orientation]),
        )
        self._follow_track(time, admitted)
        self._keep(admitted)

    def _follow_track(self, time: float, pose: Pose) -> None:
        """A hard push can carry the drone out of the estimator's gate. Poses that never jumped are still its own."""
        if pose is NO_POSE:
            return
        track = self._track = [*self._track[-2:], pose]
        if not self._estimator.missed[0]:
            self._unbroken = True
            return
        if len(track) < 3:
            return
        earliest, before, now = np.array([each.position for each in track])
        first, second = np.diff([each.time for each in track])
        bend = np.abs(now - before - (before - earliest) * second / first).max()
        self._unbroken &= bool(bend < TRACK_SLACK + TRACK_ACCELERATION * second * (first + second) / 2)
        if self._unbroken and self.blind >= TRACK_TIME:
            state, velocity = self._control.states[0], (now - earliest) / (first + second)
            self._estimator.innovations[0] = now - state[:, POSITION]
            state[:, POSITION], state[:, VELOCITY] = now + (time - pose.time) * velocity, velocity
            self._estimator.missed[0] = 0

    def refresh(self) -> None:
        """After the estimate was set from outside."""
        self.state = self._control.states[0].copy()

    def _keep(self, pose: Pose) -> None:
        self.refresh()
        self.pose = NO_POSE if self._estimator.missed[0] else pose
        self.tilt = tilt_of(*self.pose.orientation)
        if self.pose is not NO_POSE:
            self.ever_saw, self._height = True, pose.position[2]
            self.screen.accept(pose)
            self._control.yaws[0] = self.screen.yaw
