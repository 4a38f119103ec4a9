"""The firmware's attitude controller and mixer (crazyflie-firmware 2026.08), one 500 Hz step."""

import math
from typing import Any

from safeflie.core.drone.airframes import FULL_SCALE, THRUST_CAP
from safeflie.core.geometry.rotations import roll_pitch_of, wrap
from safeflie.core.kernels import in_place, subroutine
from safeflie.sim.drone import DELAY_SLOTS, SUBSTEP
from safeflie.sim.imu import GYRO, sense

THRUST_DEADBAND = 1000 / FULL_SCALE
YAW_RATE_GAINS = 120.0, 16.7


@subroutine
def _clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@subroutine
def _angle_pid(drone: Any, axis: int, error: float, ki: float, limit: float) -> float:
    drone.angle_integral[axis] = _clip(drone.angle_integral[axis] + error * SUBSTEP, limit)
    return 6.0 * error + ki * drone.angle_integral[axis]


@subroutine
def _rate_pid(drone: Any, axis: int, wanted: float, kp: float, ki: float, kd: float, limit: float) -> float:
    previous = drone.imu[GYRO + axis]
    rate = sense(drone, GYRO + axis, math.degrees(drone.rates[axis]))
    error, change = wanted - rate, (rate - previous) / SUBSTEP
    drone.rate_integral[axis] = _clip(drone.rate_integral[axis] + error * SUBSTEP, limit)
    return _clip(kp * error + ki * drone.rate_integral[axis] - kd * change, 32767.0) / FULL_SCALE


@in_place
def motor_commands(drone: Any, yaw: float) -> tuple[float, float, float, float]:
    """Commands for M1 to M4, as fractions of full scale."""
    x, y, z, w = drone.orientation[0], drone.orientation[1], drone.orientation[2], drone.orientation[3]
    roll, pitch = roll_pitch_of(x, y, z, w)
    slot = drone.substep % DELAY_SLOTS
    drone.past_angles[slot, 0], drone.past_angles[slot, 1] = roll, pitch
    turning = math.degrees(wrap(yaw - drone.last_yaw)) / SUBSTEP
    drone.last_yaw = yaw
    drone.heading_target += drone.setpoint[2] * SUBSTEP

    roll_error = math.degrees(drone.setpoint[0] - roll - drone.attitude_error[0])
    pitch_error = math.degrees(drone.setpoint[1] - pitch - drone.attitude_error[1])
    yaw_error = math.degrees(wrap(drone.heading_target - yaw))
    kp, ki, kd = drone.rate_gains[0], drone.rate_gains[1], drone.rate_gains[2]
    right = _rate_pid(drone, 0, _angle_pid(drone, 0, roll_error, 3.0, 20.0), kp, ki, kd, 33.3) / 2
    nose_down = _rate_pid(drone, 1, _angle_pid(drone, 1, pitch_error, 3.0, 20.0), kp, ki, kd, 33.3) / 2
    yaw_rate = _angle_pid(drone, 2, yaw_error, 1.0, 360.0) - 0.35 * turning
    spin = _rate_pid(drone, 2, yaw_rate, YAW_RATE_GAINS[0], YAW_RATE_GAINS[1], 0.0, 166.7)

    if not drone.setpoint[3] >= THRUST_DEADBAND:  # no thrust also means no attitude control
        for axis in range(3):
            drone.angle_integral[axis] = drone.rate_integral[axis] = 0.0
        drone.heading_target = yaw
        return 0.0, 0.0, 0.0, 0.0
    thrust = min(drone.setpoint[3], THRUST_CAP)
    m1, m2 = thrust - right - nose_down - spin, thrust - right + nose_down + spin
    m3, m4 = thrust + right + nose_down - spin, thrust + right - nose_down + spin
    excess = max(m1, m2, m3, m4, 1.0) - 1.0
    return m1 - excess, m2 - excess, m3 - excess, m4 - excess
