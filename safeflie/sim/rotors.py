"""The four rotors: how they follow their commands, and their lift near the floor and on a tired battery."""

import math
from typing import Any

from safeflie.core.drone.airframes import MOTOR_THRESHOLD
from safeflie.core.kernels import subroutine
from safeflie.sim.chance import wandered
from safeflie.sim.drone import HALF_HEIGHT, SUBSTEP

FRICTION = 8.0  # 1/s, of a rotor whose motor is off
RADIUS = 0.0231  # m
# Lift grows by GROUND_EFFECT (radius / 4 height)², which is 13 % on the floor and 1 % at 10 cm. An estimate.
GROUND_EFFECT = 3.4
ROTOR_HEIGHT = 0.015  # m above the tracked centre
BATTERY_TIME = 420.0  # s of running motors after which the battery fades no further
WANDER_TIME = 0.08  # s, the time constant of each rotor's thrust in its own wake
FLOOR_WANDER, WAKE = 2.5, 0.1  # times as much at the floor, and the height over which that fades, m
WEAKEST = 0.3  # of a fresh battery's lift


@subroutine
def speed_for(drone: Any, force: float) -> float:
    """The rotor speed that gives `force`, rpm."""
    linear, square = drone.rotor_force[0], drone.rotor_force[1]
    return (math.sqrt(linear * linear + 4 * square * force) - linear) / (2 * square)


@subroutine
def efficiency(drone: Any) -> float:
    """Lift over that of the same commands in free air on a fresh battery."""
    height = max(drone.position[2] - drone.floor, ROTOR_HEIGHT) + ROTOR_HEIGHT
    faded = max(1 - drone.fade * min(drone.run_time, BATTERY_TIME), WEAKEST)
    return faded * (1 + GROUND_EFFECT * (RADIUS / (4 * height)) ** 2)


@subroutine
def spin(drone: Any, commands: tuple[float, float, float, float]) -> None:
    """One substep. A rotor is driven up, but slowed mostly by its own drag."""
    share, running = efficiency(drone), False
    wander, height = drone.thrust_wander, drone.position[2] - drone.floor - HALF_HEIGHT
    if height < 10 * WAKE:
        wander *= 1 + (FLOOR_WANDER - 1) * math.exp(-max(height, 0.0) / WAKE)
    for motor in range(4):
        speed = drone.rotor_speeds[motor]
        if commands[motor] >= MOTOR_THRESHOLD:
            running, wanted = True, speed_for(drone, drone.motor_force * commands[motor])
            rates = drone.spin_up if wanted > speed else drone.spin_down
            speed += min(SUBSTEP * (rates[0] + rates[1] * (wanted + speed)), 1.0) * (wanted - speed)
        else:
            speed -= min(SUBSTEP * (FRICTION + drone.spin_down[1] * speed), 1.0) * speed
        drone.rotor_speeds[motor] = speed
        if wander:
            drone.wander[motor] = wandered(drone, drone.wander[motor], SUBSTEP / WANDER_TIME)
        gain = share * drone.motor_gains[motor] * (1 + wander * drone.wander[motor])
        drone.forces[motor] = gain * max(speed * (drone.rotor_force[0] + drone.rotor_force[1] * speed), 0.0)
    drone.run_time += SUBSTEP * running
