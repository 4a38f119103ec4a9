"""Acceleration limits whose every corner, with bias and overshoot, respects the tilt and thrust limits."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.drone.airframes import GRAVITY, THRUST_CAP
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError

LEAST_ACCELERATION = 0.2  # m/s²; with less, nothing can be flown


class NoClimbError(InputError):
    """The drone is too heavy for its motors."""


def corner_demand(accelerations: Array, bias_limits: Sequence[float], hover: float) -> tuple[float, float]:
    """The largest commanded tilt and thrust over all corners of the limits and of the bias."""
    sideways = math.hypot(accelerations[0] + bias_limits[0], accelerations[1] + bias_limits[1])
    thrust = (
        hover * (1 + bias_limits[2] / GRAVITY) * math.hypot(sideways, GRAVITY + accelerations[2]) / GRAVITY
    )
    return math.atan2(sideways, GRAVITY - accelerations[2]), thrust


def fit_accelerations(wanted: Array, bias_limits: Sequence[float], hover: float, tilt: float) -> Array:
    """`wanted`, cut down until no corner commands more than `tilt` or the firmware's thrust cap."""
    limits = _scaled_until(
        wanted, (1, 1, 0), lambda trial: corner_demand(trial, bias_limits, hover)[0] <= tilt
    )
    if limits is None:
        raise InputError(f"limits.tilt leaves {tilt:.2f} rad to command, too little to fly with; raise it")
    limits = _scaled_until(
        limits, (1, 1, 1), lambda trial: corner_demand(trial, bias_limits, hover)[1] <= THRUST_CAP
    )
    if limits is None:
        raise NoClimbError(
            f"no climb authority: hovering takes {hover:.0%} of full thrust, {bias_limits[2] / GRAVITY:.0%} more "
            f"is kept for battery and mass, and the firmware caps it at {THRUST_CAP:.0%}. "
            "Lighten the drone, or fit stronger motors or propellers"
        )
    return limits


def _scaled_until(limits: Array, axes: tuple[int, ...], fits: Callable[[Array], bool]) -> Array | None:
    """The largest limits that fit, shrunk on the marked axes alike. None if that leaves too little to fly."""
    for cut in np.linspace(0, 1, 201):
        scaled: Array = limits * (1 - cut * np.array(axes))
        if ((scaled < LEAST_ACCELERATION) & (limits >= LEAST_ACCELERATION)).any() or cut == 1:
            break
        if fits(scaled):
            return scaled
    return None


def refuse_grounded(model: DroneModel) -> None:
    if model.grounded:
        raise InputError(f"this model cannot be flown: {'; '.join(model.grounded)}")
