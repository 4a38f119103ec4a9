"""The four Crazyflie airframes, and the firmware's map from thrust command to force.

Thrust figures and PID gains are those of crazyflie-firmware 2026.08; mass, inertia and drag are
from the drone-models project.
"""

from dataclasses import dataclass
from typing import Literal

GRAVITY = 9.81  # m/s²

# A thrust command is a fraction of the firmware's full scale, and force is linear in it.
FULL_SCALE = 65535
THRUST_CAP = 60000 / FULL_SCALE  # the firmware caps a commanded thrust here
MOTOR_THRESHOLD = 7000 / FULL_SCALE  # a motor gives no force below this

AirframeName = Literal["cf2-legacy", "cf21-plus", "cf21-thrust-upgrade", "cf21-brushless"]


@dataclass(frozen=True)
class Airframe:
    mass: float  # kg
    motor_force: float  # N, one motor at full scale
    torque_per_force: float  # m, yaw
    drag: tuple[float, float]  # N s/m, along body x and y, and along body z
    arm: float = 0.046  # m, centre to motor
    inertia: tuple[float, float, float] = (16.8e-6, 16.8e-6, 29.8e-6)  # kg m²
    rate_gains: tuple[float, float, float] = (250.0, 500.0, 2.5)  # roll and pitch rate PID
    brushless: bool = False

    @property
    def hover_thrust(self) -> float:
        """The thrust command that carries the nominal mass."""
        return self.mass * GRAVITY / (4 * self.motor_force)


AIRFRAMES: dict[str, Airframe] = {
    "cf2-legacy": Airframe(0.0319, 0.12, 0.007351, (0.01472, 0.01278)),
    "cf21-plus": Airframe(0.0318, 0.12, 0.006993, (0.01351, 0.01677)),
    "cf21-thrust-upgrade": Airframe(0.0379, 0.18, 0.005165, (0.01557, 0.02192)),
    "cf21-brushless": Airframe(
        0.04338,
        0.20,
        0.005693,
        (0.02149, 0.02360),
        arm=0.050,
        inertia=(25e-6, 28e-6, 49e-6),
        rate_gains=(200.0, 400.0, 2.5),
        brushless=True,
    ),
}
