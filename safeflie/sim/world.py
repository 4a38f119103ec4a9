"""One drone, a floor and the obstacles in pybullet."""

import math
import os
from collections.abc import Iterable, Sequence
from types import ModuleType

import numpy as np

from safeflie.core.arrays import Records
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.backend import Quaternion, Triple
from safeflie.core.geometry.obstacles import Obstacle
from safeflie.core.geometry.rotations import rotate
from safeflie.core.kernels import in_place, typed_for
from safeflie.sim.drone import HALF_HEIGHT, SUBSTEP
from safeflie.sim.forces import wrench
from safeflie.sim.imu import feel, settle_imu
from safeflie.sim.lab import end_substep
from safeflie.sim.obstacles import add_obstacle, placing

REACH = 0.03  # m above or below the start at which an obstacle's top is stood on


def _import_pybullet() -> ModuleType:
    """Import it without the build stamp that it prints from C."""
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            import pybullet
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    module: ModuleType = pybullet
    return module


bullet = _import_pybullet()


class World:
    """`drones` is one record from `make_drones`, kept up to date.

    The drone stands at `start`: on an obstacle whose top is there, above a floor at the height `floor`, or else on a
    floor through `start`.
    """

    def __init__(
        self,
        drones: Records,
        start: Triple,
        yaw: float = 0.0,
        obstacles: Iterable[Obstacle] = (),
        floor: float = 0.0,
    ) -> None:
        self.drones = drones
        self.substep = 0
        self._movers: list[int] = []
        self._client = client = bullet.connect(bullet.DIRECT)
        bullet.setGravity(0, 0, -GRAVITY, client)
        bullet.setTimeStep(SUBSTEP, client)
        for obstacle in obstacles:
            add_obstacle(bullet, client, obstacle)
        x, y, z = start
        self._pad, _, _, top, up = bullet.rayTest(
            (x, y, z + REACH), (x, y, z - REACH), physicsClientId=client
        )[0]
        if self._pad < 0 or up[2] < 0.99 or top[2] < floor + 1e-3:
            self._pad, floor = -1, z
        self._origin, self._rise = (x, y, floor), np.tan(drones["floor_slope"][0]).tolist()
        sloping = _standing(self._rise, yaw)
        plane = bullet.createCollisionShape(bullet.GEOM_PLANE, physicsClientId=client)
        bullet.createMultiBody(0, plane, -1, self._origin, sloping, physicsClientId=client)

        feet, orientation = (start, sloping) if self._pad < 0 else (top, _standing((0, 0), yaw))
        lever, position = drones["lever"][0], np.add(feet, rotate(*orientation, 0, 0, HALF_HEIGHT)).tolist()
        shape = bullet.createCollisionShape(
            bullet.GEOM_BOX, halfExtents=(lever, lever, HALF_HEIGHT), physicsClientId=client
        )
        self._body = bullet.createMultiBody(
            drones["mass"][0], shape, -1, position, orientation, physicsClientId=client
        )
        bullet.changeDynamics(
            self._body,
            -1,
            linearDamping=0,
            angularDamping=0,
            lateralFriction=1.0,
            localInertiaDiagonal=drones["inertia"][0].tolist(),
            physicsClientId=client,
        )
        self._wrench, self._take = (
            typed_for(_world_wrench, drones),
            typed_for(_take_state, drones, (0.0,) * 13),
        )
        drones["position"], drones["orientation"] = position, orientation
        drones["floor"], drones["last_yaw"] = feet[2], yaw
        settle_imu(drones)

    def advance(self, time: float) -> None:
        """Fly on to `time` seconds after the world was made."""
        body, client, drones = self._body, self._client, self.drones
        until = round(time / SUBSTEP)
        for _ in range(until - self.substep):
            force, torque, position = self._wrench(drones)
            bullet.applyExternalForce(body, -1, force, position, bullet.WORLD_FRAME, client)
            bullet.applyExternalTorque(body, -1, torque, bullet.WORLD_FRAME, client)
            bullet.stepSimulation(client)
            position, orientation = bullet.getBasePositionAndOrientation(body, client)
            velocity, rates = bullet.getBaseVelocity(body, client)
            self._take(drones, position + orientation + velocity + rates)
        self.substep = max(until, self.substep)
        if self._pad >= 0 or any(self._rise):
            drones["floor"] = self._ground(*drones["position"][0].tolist())

    def _ground(self, x: float, y: float, z: float) -> float:
        """The height of the floor below this point, or of the pad that the drone started from."""
        floor = (
            self._origin[2] + self._rise[0] * (x - self._origin[0]) + self._rise[1] * (y - self._origin[1])
        )
        if self._pad >= 0:
            body, _, _, top, _ = bullet.rayTest((x, y, z), (x, y, floor), physicsClientId=self._client)[0]
            if body == self._pad:
                return float(top[2])
        return float(floor)

    def move(self, solids: Records) -> None:
        """Put the moving obstacles' solids here. They are the same ones at each call."""
        self._movers = self._movers or add_obstacle(bullet, self._client, Obstacle("", solids))
        for body, solid in zip(self._movers, solids, strict=True):
            bullet.resetBasePositionAndOrientation(body, *placing(bullet, solid), self._client)

    def kick(self, velocity: Triple = (0, 0, 0), rates: Triple = (0, 0, 0)) -> None:
        """Add to the drone's velocity and world-frame spin, as a collision would."""
        now = bullet.getBaseVelocity(self._body, self._client)
        added = [
            [a + b for a, b in zip(*pair, strict=True)] for pair in zip(now, (velocity, rates), strict=True)
        ]
        bullet.resetBaseVelocity(self._body, *added, self._client)

    def close(self) -> None:
        if bullet.isConnected(self._client):
            bullet.disconnect(self._client)


def _standing(rise: Sequence[float], yaw: float) -> Quaternion:
    """The attitude of a drone with this heading, on a plane that rises so much for each metre of x and of y."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    pitch = -math.atan(cos * rise[0] + sin * rise[1])
    roll = math.atan((cos * rise[1] - sin * rise[0]) * math.cos(pitch))
    orientation: Quaternion = bullet.getQuaternionFromEuler((roll, pitch, yaw))
    return orientation


@in_place
def _world_wrench(drones: Records) -> tuple[Triple, Triple, Triple]:
    drone = drones[0]
    force, (a, b, c) = wrench(drone)
    x, y, z, w = drone.orientation
    return force, rotate(x, y, z, w, a, b, c), (drone.position[0], drone.position[1], drone.position[2])


@in_place
def _take_state(drones: Records, state: tuple[float, ...]) -> None:
    drone = drones[0]
    rates = rotate(state[3], state[4], state[5], -state[6], state[10], state[11], state[12])
    before = drone.velocity
    change = (
        (state[7] - before[0]) / SUBSTEP,
        (state[8] - before[1]) / SUBSTEP,
        (state[9] - before[2]) / SUBSTEP,
    )
    for i in range(3):
        drone.position[i], drone.velocity[i], drone.rates[i] = state[i], state[7 + i], rates[i]
    for i in range(4):
        drone.orientation[i] = state[3 + i]
    end_substep(drone)
    feel(drone, change)
