"""The record that holds one simulated Crazyflie: its constants, its state and what is in transit."""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Records
from safeflie.core.config.sim import SimConfig
from safeflie.core.drone.airframes import Airframe

SUBSTEP = 0.002  # s; the firmware's attitude loop runs at 500 Hz
DELAY_SLOTS = 96  # substeps that a delay line can hold
HALF_HEIGHT = 0.015  # m from the feet to the tracked centre


class Aiding(IntEnum):
    """What is being forwarded to the drone's own estimator."""

    NOTHING = 0
    POSITIONS = 1
    POSES = 2


DRONE = np.dtype(
    [
        # Constants. A batch may give each drone its own.
        ("mass", "f8"),
        ("inertia", "f8", 3),
        ("lever", "f8"),  # m from a motor to the roll and pitch axes
        ("motor_force", "f8"),
        ("torque_per_force", "f8"),
        ("drag", "f8", 2),
        ("rate_gains", "f8", 3),
        ("rotor_force", "f8", 2),  # these four as in Rotor
        ("spin_up", "f8", 2),
        ("spin_down", "f8", 2),
        ("rotor_inertia", "f8"),
        ("fade", "f8"),  # share of the lift lost in a second
        ("floor", "f8"),  # m
        ("wind", "f8", 3),
        ("radio_delay", "i8"),  # substeps
        ("jitter", "f8"),  # s
        ("loss", "f8"),
        ("mocap_delay", "i8"),  # substeps
        ("mocap_period", "f8"),  # s
        ("mocap_noise", "f8"),  # m
        # The rigid body, in the world frame but for the body rates.
        ("position", "f8", 3),
        ("orientation", "f8", 4),
        ("velocity", "f8", 3),
        ("rates", "f8", 3),
        ("forces", "f8", 4),  # N, motors M1 to M4
        ("rotor_speeds", "f8", 4),  # rpm
        ("run_time", "f8"),  # s that the motors have run
        # The onboard estimator: what it is told, how wrong that is, and how wrong it has become.
        ("aiding", "u1"),
        ("knows_drag", "u1"),
        ("told_offset", "f8", 2),  # m
        ("told_lean", "f8", 2),  # rad, of the thrust axis towards x and y
        ("position_error", "f8", 2),
        ("velocity_error", "f8", 2),
        ("lean_error", "f8", 2),
        ("heading_error", "f8"),
        ("attitude_error", "f8", 2),  # rad by which the onboard roll and pitch read high
        # The firmware, in its own degrees.
        ("setpoint", "f8", 4),  # a Command
        ("heading_target", "f8"),
        ("last_yaw", "f8"),
        ("angle_integral", "f8", 3),
        ("rate_integral", "f8", 3),
        ("gyro", "f8", 3),  # after the low-pass filter
        ("gyro_memory", "f8", (3, 2)),
        # Delay lines, indexed by the substep of arrival.
        ("substep", "i8"),
        ("random", "u8"),  # the state of the radio's generator
        ("last_arrival", "i8"),
        ("radio_line", "f8", (DELAY_SLOTS, 4)),
        ("radio_due", "u1", DELAY_SLOTS),
        ("mocap_line", "f8", (DELAY_SLOTS, 7)),
        ("mocap_due", "u1", DELAY_SLOTS),
        ("past_angles", "f8", (DELAY_SLOTS, 2)),  # roll and pitch
        ("next_frame", "f8"),  # s
        ("pose", "f8", 7),  # the newest to arrive: position and quaternion, without noise
        ("pose_time", "f8"),  # s
    ],
    align=True,
)


def make_drones(airframe: Airframe, sim: SimConfig, count: int = 1, seed: int = 0) -> Records:
    """Level drones at the origin with their motors off."""
    drones = np.zeros(count, DRONE)
    drones["mass"] = airframe.mass * (1 + sim.mass_error)
    drones["lever"] = airframe.arm / np.sqrt(2)
    for name in ("inertia", "motor_force", "torque_per_force", "drag", "rate_gains"):
        drones[name] = getattr(airframe, name)
    rotor = airframe.rotor
    drones["rotor_force"], drones["rotor_inertia"] = rotor.force, rotor.inertia
    drones["wind"], drones["fade"], drones["floor"] = sim.wind, sim.fade / 60, -np.inf
    drones["jitter"], drones["loss"] = sim.jitter, sim.loss
    drones["random"] = np.random.SeedSequence(seed).generate_state(count, np.uint64)
    drones["aiding"] = Aiding.POSES if sim.onboard == "poses" else Aiding.POSITIONS
    drones["knows_drag"] = sim.onboard == "drag"
    drones["mocap_period"] = 1 / sim.mocap_rate
    drones["mocap_noise"] = sim.mocap_noise
    drones["orientation"][:, 3] = 1
    drones["pose_time"] = np.nan
    set_lags(drones, airframe, sim.motor_lag or airframe.motor_lag, sim.latency)
    return drones


def set_lags(drones: Records, airframe: Airframe, motor_lag: ArrayLike, latency: ArrayLike) -> None:
    """Set the motors' time constant and the delay from pose to motors, in seconds."""
    quicker = airframe.motor_lag / np.reshape(motor_lag, (-1, 1))
    drones["spin_up"], drones["spin_down"] = (
        quicker * airframe.rotor.spin_up,
        quicker * airframe.rotor.spin_down,
    )
    substeps = np.rint(np.asarray(latency) / SUBSTEP).astype(int)
    drones["mocap_delay"] = substeps // 2
    drones["radio_delay"] = substeps - substeps // 2
