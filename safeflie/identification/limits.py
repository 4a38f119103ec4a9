"""How hard a drone is asked to fly: what its tilt and thrust allow, and the gentler limits to fall back on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.airframes import GRAVITY, THRUST_CAP
from safeflie.core.drone.envelope import LEAST_ACCELERATION, no_climb
from safeflie.core.drone.model import Authority, DroneModel
from safeflie.core.errors import InputError

OVERSHOOT = 1.04  # of the tilt, behind the shaper
YAW_RATE = 1.2  # rad/s
VERTICAL_PER_TILT = 4.0  # m/s² for each radian of the tilt limit
SINKING = 2.0  # m/s²; sinking this hard, the drone still has all of its sideways limit
CLIMB_LEFT = 0.5  # m/s² that it has left at its sideways limit, most of which the tube needs
GOOD_CLIMB = 2.0  # m/s²; with less, a tube for moving air leaves too little to stop a climb with
SLEW, SLEW_PER_ACCELERATION = 25.0, 5.0  # m/s³, or if that is more, 1/s times the sideways limit
_GENTLER_SLEWS = 0.68, 0.48  # shares
_GENTLER = (6.5, 25), (5.0, 25), (5.0, 17), (3.5, 25), (3.5, 17), (3.5, 12), (2.4, 12), (2.4, 8), (1.5, 5)


class Envelope(NamedTuple):
    sideways: float  # m/s², in any level direction
    vertical: float  # m/s²
    slew: float  # m/s³, along x and along y

    @staticmethod
    def of(model: DroneModel) -> "Envelope":
        return Envelope(
            model.x.authority.acceleration, model.z.authority.acceleration, model.x.authority.slew
        )

    @property
    def vertical_slew(self) -> float:
        """Thrust has no resonance."""
        return min(1.5 * self.slew, max(self.slew, SLEW))

    @property
    def authorities(self) -> tuple[Authority, Authority, Authority]:
        level = Authority(acceleration=self.sideways, slew=self.slew)
        return level, level, Authority(acceleration=self.vertical, slew=self.vertical_slew)

    @property
    def good_margin(self) -> float:
        """m. With more, gentler limits are tried."""
        return max(0.06, 0.016 * self.sideways)


def most_lift(hover: float, bias_limits: Sequence[float]) -> float:
    """The thrust cap as an acceleration of the heaviest drone that the bias allows for, m/s²."""
    return GRAVITY * THRUST_CAP / (hover * (1 + bias_limits[2] / GRAVITY))


def thrust_reserve(hover: float, least: float, most: float, climb: float = GOOD_CLIMB) -> float:
    """The share of thrust to keep for another mass or battery. A drone that is short of `climb` keeps less."""
    return min(max(THRUST_CAP / hover * GRAVITY / (GRAVITY + climb) - 1, least), max(most, least))


def widest_envelope(
    tilt: float, hover: float, bias_limits: Sequence[float], slew: float | None = None
) -> Envelope:
    """For a tilt limit, rad. `slew` is a user's own choice."""
    lift, trim = most_lift(hover, bias_limits), math.hypot(*bias_limits[:2])
    vertical = min(VERTICAL_PER_TILT * tilt, math.sqrt(max(lift**2 - trim**2, 0)) - GRAVITY)
    if vertical < LEAST_ACCELERATION <= VERTICAL_PER_TILT * tilt:
        raise no_climb(hover, bias_limits[2])
    by_tilt = (GRAVITY - min(VERTICAL_PER_TILT * tilt, SINKING)) * math.tan(tilt / OVERSHOOT)
    sideways = min(by_tilt, math.sqrt(lift**2 - (GRAVITY + min(CLIMB_LEFT, vertical / 2)) ** 2)) - trim
    if min(sideways, vertical) < LEAST_ACCELERATION:
        raise InputError(f"limits.tilt of {tilt:.2f} rad is too little to fly with; raise it")
    sideways, vertical = (math.floor(100 * limit) / 100 for limit in (sideways, vertical))
    return Envelope(sideways, vertical, slew or round(max(SLEW, SLEW_PER_ACCELERATION * sideways)))


def gentler(widest: Envelope) -> list[Envelope]:
    """`widest` and what to try after it. The steps are the same for all, so a wider limit never ends lower."""
    steps = [(widest.sideways, float(round(share * widest.slew))) for share in _GENTLER_SLEWS]
    steps += [(min(sideways, widest.sideways), min(slew, widest.slew)) for sideways, slew in _GENTLER]
    # Under 12 m/s³ the drone cannot use more acceleration, so such steps come last.
    steps.sort(key=lambda step: (step[1] < 12, -step[0], -step[1]))
    lower = (Envelope(sideways, min(widest.vertical, sideways), float(slew)) for sideways, slew in steps)
    return list(dict.fromkeys([widest, *lower]))


def clip_to_envelope(wanted: Array, envelope: Envelope, tilt: float, lift: float, trim: float) -> Array:
    """Rows of accelerations within the disc, the tilt cone and the thrust ball, which hold any input set."""
    vertical = wanted[:, 2].clip(-envelope.vertical, envelope.vertical)
    length = np.hypot(wanted[:, 0], wanted[:, 1]) + 1e-12
    allowed = np.minimum(envelope.sideways, (GRAVITY + vertical) * math.tan(tilt) - trim).clip(0, length)
    vertical = np.minimum(vertical, np.sqrt(lift**2 - (allowed + trim) ** 2) - GRAVITY)
    return np.column_stack([wanted[:, :2] * (allowed / length)[:, None], vertical])
