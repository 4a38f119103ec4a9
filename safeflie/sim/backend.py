"""The pybullet drone as a Backend."""

import numpy as np

from safeflie.core.arrays import Array, Records
from safeflie.core.config import Config
from safeflie.core.drone.airframes import AIRFRAMES, GRAVITY
from safeflie.core.drone.backend import MOTORS_OFF, NO_POSE, Command, Pose, Reading, Telemetry, Triple, Truth
from safeflie.core.geometry.rotations import tilt_of, yaw_of
from safeflie.core.kernels import in_place, kernel
from safeflie.sim.drone import HALF_HEIGHT, make_drones
from safeflie.sim.lab import measure, send_setpoints
from safeflie.sim.world import World

START_BERTH = 0.15  # m


def start_of(config: Config) -> Triple:
    """Where the simulated drone stands: by default, as nearly below the arena's centre as the obstacles allow."""
    if config.sim.start:
        return config.sim.start
    centre = np.array([*config.arena.centre[:2], config.resolved_room().min[2]])
    if config.obstacles:
        room, steps = config.room_space(placed_only=True), np.arange(-40, 41) * 0.05
        offsets = np.stack(np.meshgrid(steps, steps, [0]), axis=-1).reshape(-1, 3)
        for spot in centre + offsets[np.argsort(np.linalg.norm(offsets, axis=1), kind="stable")]:
            above = np.add(spot, (0, 0, START_BERTH))
            if room.clearance(above) > START_BERTH - 1e-9 and room.is_clear(spot, above, START_BERTH):
                centre = spot
                break
    return float(centre[0]), float(centre[1]), float(centre[2])


def make_world(config: Config) -> World:
    return World(
        make_drones(AIRFRAMES[config.airframe], config.sim, seed=config.seed),
        start_of(config),
        config.sim.start_yaw,
        config.free_space(placed_only=True).obstacles,
    )


class SimBackend:
    """Deterministic for a seed. Its time is whatever the loop says, so it serves lockstep and real time."""

    def __init__(self, config: Config) -> None:
        self.world = make_world(config)
        self._rng = np.random.default_rng(config.seed)
        self._epoch: float | None = None
        self._pose = NO_POSE
        self._stopped = False

    def read(self, time: float) -> Reading:
        if self._epoch is None:
            self._epoch = time
        self.world.advance(time - self._epoch)
        arrived, position, orientation, *truth = _look(self.world.drones, self._rng.standard_normal((1, 3)))
        if arrived >= 0 and self._epoch + arrived != self._pose.time:
            self._pose = Pose(self._epoch + arrived, position, orientation)
        return Reading(self._pose, Telemetry(link_age=0.0, lift=_lift(self.world.drones)), Truth(*truth))

    def send(self, command: Command) -> None:
        send_setpoints(self.world.drones, np.array([MOTORS_OFF if self._stopped else command], float))

    def stop(self) -> None:
        self._stopped = True
        self.send(MOTORS_OFF)

    def close(self) -> None:
        self.world.close()


@in_place
def _lift(drones: Records) -> float:
    """What the accelerometer reads along the thrust axis, as cflib passes it on, g. The floor bears the rest."""
    drone, forces = drones[0], drones[0].forces
    load = float((forces[0] + forces[1] + forces[2] + forces[3]) / (drone.mass * GRAVITY))
    return load if drone.position[2] - drone.floor > HALF_HEIGHT + 0.001 else max(load, 1.0)


@kernel
def _look(drones: Records, noise: Array) -> tuple:
    drone = drones[0]
    seen, _, times = measure(drones, noise)
    x, y, z, w = drone.orientation
    return (
        times[0],
        (seen[0, 0], seen[0, 1], seen[0, 2]),
        (drone.pose[3], drone.pose[4], drone.pose[5], drone.pose[6]),
        (drone.position[0], drone.position[1], drone.position[2]),
        (drone.velocity[0], drone.velocity[1], drone.velocity[2]),
        tilt_of(x, y, z, w),
        yaw_of(x, y, z, w),
    )
