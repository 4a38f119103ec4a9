"""The accelerometer and the gyro as the firmware logs them, and as late as the radio brings them."""

import math
from typing import Any

import numpy as np

from safeflie.core.arrays import Records
from safeflie.core.drone.airframes import GRAVITY
from safeflie.core.drone.backend import Triple
from safeflie.core.geometry.rotations import rotate
from safeflie.core.kernels import subroutine
from safeflie.sim.chance import shake
from safeflie.sim.drone import DELAY_SLOTS, HALF_HEIGHT, SUBSTEP
from safeflie.sim.radio import is_stalled

ACCELEROMETER, GYRO = 0, 3  # where each begins in a drone's `imu`
# RMS in g and in deg/s, after the filters. The rotors shake the drone by about 0.6 g and 10°/s at some 400 Hz, which
# a substep cannot carry. That grows with the square of their speed, and the filters' gain falls with it.
STILL, SHAKEN = (0.001, 0.11), (0.0034, 0.4)
RATTLE = 0.04  # g RMS; NanoBench's drone shows up to this much on the floor, with its motors running
FULL_SCALE = 24.0  # g


def _butterworth(cutoff: float) -> tuple[float, float, float]:
    warp = math.tan(math.pi * cutoff * SUBSTEP)
    norm = 1 + math.sqrt(2) * warp + warp**2
    return warp**2 / norm, 2 * (warp**2 - 1) / norm, (1 - math.sqrt(2) * warp + warp**2) / norm


FILTERS = _butterworth(30.0), _butterworth(80.0)  # Hz, of the second order; sensors_bmi088_bmp3xx.c
AT_REST = 1 / (4 * FILTERS[0][0])  # what the accelerometer's filter holds after a long while at 1 g


def settle_imu(drones: Records) -> None:
    """As the first drone's is after a long while at rest."""
    x, y, z, w = drones["orientation"][0].tolist()
    gravity = np.add(rotate(x, y, z, -w, 0.0, 0.0, 1.0), (*drones["accelerometer_offset"][0], 0))
    drones["imu_memory"][0, :3] = AT_REST * gravity[:, None]
    drones["imu"][0, :3] = drones["imu_heard"][0, :3] = drones["imu_line"][0, :, :3] = gravity


@subroutine
def sense(drone: Any, channel: int, value: float) -> float:
    """One substep of one of the six channels. Returns what it reads."""
    sensor = channel // 3
    forward, back, further = FILTERS[sensor]
    older, oldest = drone.imu_memory[channel, 0], drone.imu_memory[channel, 1]
    newest = value - back * older - further * oldest
    drone.imu_memory[channel, 0], drone.imu_memory[channel, 1] = newest, older
    reading = forward * (newest + 2 * older + oldest)
    if drone.vibration:
        reading += drone.vibration * (SHAKEN if drone.forces[0] > 1e-3 else STILL)[sensor] * shake(drone)
    drone.imu[channel] = reading
    return float(reading)


@subroutine
def feel(drone: Any, acceleration: Triple) -> None:
    """One substep of the accelerometer, from the true acceleration in the world frame, and of the downlink."""
    x, y, z, w = drone.orientation[0], drone.orientation[1], drone.orientation[2], drone.orientation[3]
    felt = rotate(x, y, z, -w, acceleration[0], acceleration[1], acceleration[2] + GRAVITY)
    standing = drone.position[2] - drone.floor < HALF_HEIGHT + 0.002
    rattle = standing * drone.vibration * RATTLE * min(4 * drone.forces[0] / (drone.mass * GRAVITY), 1.0)
    for axis in range(3):
        offset = drone.accelerometer_offset[axis] if axis < 2 else 0.0
        sense(drone, ACCELEROMETER + axis, min(max(felt[axis] / GRAVITY + offset, -FULL_SCALE), FULL_SCALE))
        drone.imu[ACCELEROMETER + axis] += rattle * shake(drone)
    slot, sent = drone.substep % DELAY_SLOTS, (drone.substep - round(drone.radio_delay)) % DELAY_SLOTS
    for channel in range(6):
        drone.imu_line[slot, channel] = drone.imu[channel]
    if not is_stalled(drone) and drone.substep * SUBSTEP >= drone.mute_until:
        drone.heard = drone.substep
        for channel in range(6):
            drone.imu_heard[channel] = drone.imu_line[sent, channel]
