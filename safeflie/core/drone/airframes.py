"""The four Crazyflie airframes, and the firmware's map from thrust command to force.

Thrust figures and PID gains are those of crazyflie-firmware 2026.08; mass, inertia, drag and
rotors are from the drone-models project.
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
class Rotor:
    """Each pair holds the coefficients of the speed, in rpm, and of its square."""

    force: tuple[float, float]  # N
    spin_up: tuple[float, float]  # rpm/s, for the commanded less the present value of each
    spin_down: tuple[float, float]
    inertia: float  # kg m²

    def lag(self, force: float) -> float:
        """The time constant of small changes about `force`, s."""
        linear, square = self.force
        speed = ((linear**2 + 4 * square * force) ** 0.5 - linear) / (2 * square)
        return 2 / sum(first + 2 * second * speed for first, second in (self.spin_up, self.spin_down))


@dataclass(frozen=True)
class Airframe:
    mass: float  # kg
    motor_force: float  # N, one motor at full scale
    torque_per_force: float  # m, yaw
    drag: tuple[float, float]  # N s/m, along body x and y, and along body z
    rotor: Rotor
    arm: float = 0.046  # m, centre to motor
    inertia: tuple[float, float, float] = (16.8e-6, 16.8e-6, 29.8e-6)  # kg m²
    rate_gains: tuple[float, float, float] = (250.0, 500.0, 2.5)  # roll and pitch rate PID
    brushless: bool = False

    @property
    def hover_thrust(self) -> float:
        """The thrust command that carries the nominal mass."""
        return self.mass * GRAVITY / (4 * self.motor_force)

    @property
    def stock_gains(self) -> dict[str, float]:
        """The parameters of the firmware's attitude controller, as released. A drone can store others."""
        loops: dict[str, dict[str, tuple[float, ...]]] = {
            "pid_attitude": {"roll": (6, 3, 0), "pitch": (6, 3, 0), "yaw": (6, 1, 0.35)},
            "pid_rate": {"roll": self.rate_gains, "pitch": self.rate_gains, "yaw": (120, 16.7, 0)},
        }
        gains = {
            f"{loop}.{axis}_k{term}": gain
            for loop, axes in loops.items()
            for axis, terms in axes.items()
            for term, gain in zip(("p", "i", "d", "ff"), (*terms, 0), strict=True)
        }
        filters = {"pid_attitude.attFiltEn": 0, "pid_attitude.attFiltCut": 15, "pid_rate.rateFiltEn": 0}
        return gains | filters | {f"pid_rate.om{axis}FiltCut": 30 for axis in "xyz"}

    @property
    def motor_lag(self) -> float:
        """In hover, s."""
        return self.rotor.lag(self.mass * GRAVITY / 4)


AIRFRAMES: dict[str, Airframe] = {
    "cf2-legacy": Airframe(
        0.0319,
        0.12,
        0.007351,
        (0.01472, 0.01278),
        Rotor((-5.3822e-7, 2.4583e-10), (7.3556, 0.0), (0.0, 2.4444e-4), 34.52e-9),
    ),
    "cf21-plus": Airframe(
        0.0318,
        0.12,
        0.006993,
        (0.01351, 0.01677),
        Rotor((-3.6200e-7, 1.6061e-10), (5.1726, 8.1477e-5), (0.0, 2.0953e-4), 26.97e-9),
    ),
    "cf21-thrust-upgrade": Airframe(
        0.0379,
        0.18,
        0.005165,
        (0.01557, 0.02192),
        Rotor((-7.1672e-7, 2.9401e-10), (11.3748, 0.0), (0.0, 3.7868e-4), 38.93e-9),
    ),
    "cf21-brushless": Airframe(
        0.04338,
        0.20,
        0.005693,
        (0.02149, 0.02360),
        Rotor((-3.1334e-7, 4.4074e-10), (13.996, 1.1093e-4), (5.9332, 3.1951e-4), 38.93e-9),
        arm=0.050,
        inertia=(25e-6, 28e-6, 49e-6),
        rate_gains=(200.0, 400.0, 2.5),
        brushless=True,
    ),
}
