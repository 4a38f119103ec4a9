"""The lab round a drone: moving air, passing mishaps, and motion capture that is late, sampled and askew."""

import math
from typing import Any

import numpy as np

from safeflie.core.arrays import Array, Records
from safeflie.core.drone.backend import Quaternion
from safeflie.core.geometry.rotations import rotate, yaw_of
from safeflie.core.kernels import kernel, subroutine
from safeflie.sim.chance import LAB, normal, uniform, wandered
from safeflie.sim.drone import ARRIVAL, DUE, FRAME_SLOTS, SHOWN, SUBSTEP, TRUE
from safeflie.sim.forwarding import take_pose
from safeflie.sim.radio import gets_through

GUST_TIME, DRIFT_TIME = 1.5, 0.5  # s, time constants
STALL, OCCLUSION, HIDDEN = (0.02, 0.06), (0.05, 0.3), (0.05, 0.5)  # s, the shortest and the longest
STEP_SHIFT, STEP_TURN = 0.002, math.radians(3)  # m and rad, while a marker is hidden
RELAY_PERIOD = 0.015  # s at least between the poses that a tick of 50 Hz forwards


@subroutine
def end_substep(drone: Any) -> None:
    """Advance the drone's clock and its air, capture a frame if one is due, and deliver those that arrive."""
    drone.substep += 1
    now = drone.substep * SUBSTEP
    if drone.gusts:
        for axis in range(3):
            drone.gust[axis] = wandered(drone, drone.gust[axis], SUBSTEP / GUST_TIME)
    if now + 1e-9 >= drone.next_frame:
        _draw_mishaps(drone, now)
        if not (drone.frame_loss and uniform(drone, LAB) < drone.frame_loss):
            _capture(drone, now)
        drone.next_frame += 1 / drone.mocap_rate
    while drone.delivered < drone.captured:
        frame = drone.frames[drone.delivered % FRAME_SLOTS]
        if frame[ARRIVAL] > now + 1e-9:
            break
        drone.delivered += 1
        drone.pose_time = frame[DUE]
        seen = not math.isnan(frame[SHOWN])
        for field in range(7 if seen else 3):
            drone.pose[field] = frame[SHOWN + field]
        if seen and drone.relays and now - drone.position_told >= RELAY_PERIOD and gets_through(drone):
            take_pose(drone, drone.pose, frame)


@subroutine
def _until(drone: Any, until: float, now: float, a_minute: float, lasting: tuple[float, float]) -> float:
    """When a mishap ends. Once a frame, one that is over may begin again."""
    if a_minute and now >= until and uniform(drone, LAB) < a_minute / 60 / drone.mocap_rate:
        return now + lasting[0] + (lasting[1] - lasting[0]) * uniform(drone, LAB)
    return until


@subroutine
def _draw_mishaps(drone: Any, now: float) -> None:
    drone.stalled_until = _until(drone, drone.stalled_until, now, drone.stalls, STALL)
    drone.occluded_until = _until(drone, drone.occluded_until, now, drone.occlusions, OCCLUSION)
    before = drone.hidden_until
    drone.hidden_until = _until(drone, before, now, drone.marker_steps, HIDDEN)
    if drone.hidden_until != before:
        for row in range(2):
            x, y, z = normal(drone), normal(drone), normal(drone)
            scale = (STEP_TURN if row else STEP_SHIFT) / math.sqrt(x * x + y * y + z * z)
            drone.step[row, 0], drone.step[row, 1], drone.step[row, 2] = scale * x, scale * y, scale * z


@subroutine
def turned(orientation: Quaternion, a: float, b: float, c: float) -> Quaternion:
    """Turned about its own axes by the rotation vector (a, b, c), of well under a radian."""
    x, y, z, w = orientation
    half = 0.5 + (a * a + b * b + c * c) / 24  # tan(angle / 2) / angle
    a, b, c = half * a, half * b, half * c
    x, y, z, w = (
        x + w * a + y * c - z * b,
        y + w * b + z * a - x * c,
        z + w * c + x * b - y * a,
        w - x * a - y * b - z * c,
    )
    length = math.sqrt(x * x + y * y + z * z + w * w)
    return x / length, y / length, z / length, w / length


@subroutine
def _capture(drone: Any, now: float) -> None:
    """The frame is of its own instant, which lies inside the substep that has just ended."""
    instant, previous = drone.next_frame, drone.frames[(drone.captured - 1) % FRAME_SLOTS, ARRIVAL]
    frame, back = drone.frames[drone.captured % FRAME_SLOTS], min(instant - now, 0.0)
    drone.captured += 1
    frame[DUE] = instant + drone.mocap_delay * SUBSTEP
    late = -math.log(uniform(drone, LAB)) * drone.frame_jitter if drone.frame_jitter else 0.0
    frame[ARRIVAL] = max(frame[DUE] + late, previous)

    own, rates, mount = drone.orientation, drone.rates, drone.body_rotation
    true = turned((own[0], own[1], own[2], own[3]), back * rates[0], back * rates[1], back * rates[2])
    hidden, offset, step = 1.0 * (now < drone.hidden_until), drone.markers_offset, drone.step
    x, y, z = (
        offset[0] + hidden * step[0, 0],
        offset[1] + hidden * step[0, 1],
        offset[2] + hidden * step[0, 2],
    )
    arm = rotate(true[0], true[1], true[2], true[3], x, y, z)
    for axis in range(3):
        frame[TRUE + axis] = drone.position[axis] + back * drone.velocity[axis]
        frame[SHOWN + axis] = math.nan if now < drone.occluded_until else frame[TRUE + axis] + arm[axis]
        error = hidden * step[1, axis]
        if drone.orientation_noise or drone.orientation_drift:
            drone.drift[axis] = wandered(drone, drone.drift[axis], 1 / (drone.mocap_rate * DRIFT_TIME))
            error += drone.orientation_noise * normal(drone) + drone.orientation_drift * drone.drift[axis]
        frame[SHOWN + 3 + axis] = error
    shown = turned(true, frame[SHOWN + 3], frame[SHOWN + 4], frame[SHOWN + 5])
    shown = turned(turned(turned(shown, 0.0, 0.0, mount[2]), 0.0, mount[1], 0.0), mount[0], 0.0, 0.0)
    for part in range(4):
        frame[TRUE + 3 + part], frame[SHOWN + 3 + part] = true[part], shown[part]


@kernel
def measure(drones: Records, noise: Array) -> tuple[Array, Array, Array]:
    """Each drone's newest position, NaN if it is occluded, the yaw last seen, and its time on the cameras' grid.

    `noise` is standard normal, (drones, 3).
    """
    positions, yaws, times = np.empty((len(drones), 3)), np.empty(len(drones)), np.empty(len(drones))
    for i in range(len(drones)):
        drone = drones[i]
        for axis in range(3):
            positions[i, axis] = drone.pose[axis] + drone.mocap_noise * noise[i, axis]
        yaws[i] = yaw_of(drone.pose[3], drone.pose[4], drone.pose[5], drone.pose[6])
        times[i] = drone.pose_time
    return positions, yaws, times
