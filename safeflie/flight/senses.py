"""From each tick's pose to the estimate: of a drone that stands, is carried, or flies."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.backend import NO_POSE, Pose
from safeflie.core.drone.model import POSITION, VELOCITY
from safeflie.core.geometry.rotations import yaw_of
from safeflie.estimation.pose_gate import PoseScreen
from safeflie.flight.control import ControlStep

POSE_TIMEOUT = 0.15  # s without an accepted pose
HAND_SMOOTHING = 0.1  # s, of the velocity in a dry run


class Senses:
    """Call `stand`, `carry` or `fly` once a tick."""

    def __init__(self, control: ControlStep, noisy: bool) -> None:
        self.screen = PoseScreen(noisy)
        self.pose = NO_POSE  # the measured one, if this tick accepted it
        self.state: Array = control.states[0].copy()  # (3, n), the estimate that this tick acts on
        self.ever_saw = False
        self._control, self._estimator, self._dt = control, control.estimator, control.model.dt

    @property
    def blind(self) -> float:
        """Seconds since a pose was accepted."""
        return int(self._estimator.missed[0]) * self._dt

    @property
    def lost(self) -> bool:
        return self.blind > POSE_TIMEOUT

    def stand(self, time: float, pose: Pose, powered: bool = False) -> None:
        fresh = self.screen.admits(time, pose, powered, self.blind)
        missed = 0 if fresh else self._estimator.missed[0] + 1
        self._estimator.reset(pose.position if fresh else self.state[:, POSITION])
        self._estimator.missed[0] = missed
        self._keep(pose)
        self._control.attitude.reset(self.screen.yaw)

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

    def fly(self, time: float, admitted: Pose) -> None:
        yaws = np.array([yaw_of(*admitted.orientation)])
        self._control.observe(
            np.array([admitted.position]),
            np.array([time - admitted.time]),
            yaws,
            np.array([admitted.orientation]),
        )
        self._keep(admitted)

    def refresh(self) -> None:
        """After the estimate was set from outside."""
        self.state = self._control.states[0].copy()

    def _keep(self, pose: Pose) -> None:
        self.refresh()
        self.pose = NO_POSE if self._estimator.missed[0] else pose
        if self.pose is not NO_POSE:
            self.ever_saw = True
            self.screen.accept(pose)
            self._control.yaws[0] = self.screen.yaw
