"""The input set of a drone: what its model was measured under, inside the tilt cone and the thrust ball."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array
from safeflie.core.drone.airframes import GRAVITY, THRUST_CAP
from safeflie.core.drone.model import Authority, DroneModel
from safeflie.core.errors import InputError
from safeflie.core.geometry.input_set import InputSet

LEAST_ACCELERATION = 0.2  # m/s²; with less, nothing can be flown
SIDES = 12  # of the polygon that stands for a circle. Four of them face along x and y
INSCRIBED = math.cos(math.pi / SIDES)  # the share of a circle's radius that it offers in every direction
_CHORD = 0.3  # rad of the thrust ball that one ring of faces spans, at most

_ANGLES = 2 * np.pi * np.arange(SIDES) / SIDES
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).round(15)


class NoClimbError(InputError):
    """The drone is too heavy for its motors."""


def no_climb(hover: float, bias_limit: float) -> NoClimbError:
    return NoClimbError(
        f"no climb authority: hovering takes {hover:.0%} of full thrust, {bias_limit / GRAVITY:.0%} more is kept for "
        f"battery and mass, and the firmware caps it at {THRUST_CAP:.0%}. "
        "Lighten the drone, or fit stronger motors or propellers"
    )


def input_set(model: DroneModel, tilt: float) -> InputSet:
    """For a flight whose `limits.tilt` is `tilt`. It grows with `tilt`."""
    if model.grounded:
        raise InputError(f"this model cannot be flown: {'; '.join(model.grounded)}")
    bias_limits = [axis.observer.bias_limit for axis in model.axes]
    return envelope(
        model.accelerations, model.sideways, bias_limits, model.hover_thrust, tilt / model.overshoot
    )


def restrict(model: DroneModel, tilt: float, slew: float | None) -> DroneModel:
    """The model with its authority cut to a flight's limits. It is never widened: the bound would not hold."""
    axes = {}
    for name, axis, extent in zip("xyz", model.axes, input_set(model, tilt).extent, strict=True):
        authority = Authority(acceleration=extent, slew=min(axis.authority.slew, slew or math.inf))
        axes[name] = axis.model_copy(update={"authority": authority})
    return model.model_copy(update=axes)


def envelope(
    accelerations: ArrayLike, sideways: float | None, bias_limits: Sequence[float], hover: float, tilt: float
) -> InputSet:
    """Within these limits, and such that no bias makes a command tilt past `tilt` or pass the thrust cap."""
    box, bias = np.array(accelerations, float), np.array(bias_limits[:2])
    largest_bias = math.hypot(*bias)
    ball = THRUST_CAP * GRAVITY / (hover * (1 + bias_limits[2] / GRAVITY))
    # Angles from the vertical bound the part of the ball that the other limits leave in reach.
    narrowest = math.asin(min((largest_bias + LEAST_ACCELERATION) / INSCRIBED / ball, 1))
    first = max(narrowest, math.acos(min((GRAVITY + box[2]) / ball, 1)))
    last = math.asin(min((min(math.hypot(*box[:2]), sideways or math.inf) + largest_bias) / ball, 1))
    if (climb := ball * math.cos(narrowest) - GRAVITY) < min(LEAST_ACCELERATION, box[2]):
        raise no_climb(hover, bias_limits[2])
    box[2] = min(box[2], climb)

    rings = [_ring(sideways, 0.0, np.zeros(2))] if sideways else []
    rings.append(_ring(math.tan(tilt) * GRAVITY, math.tan(tilt), bias))
    if first < last:
        for a, b in pairwise(np.linspace(first, last, 1 + math.ceil((last - first) / _CHORD))):
            middle = (a + b) / 2
            level = (ball * math.cos((b - a) / 2) - GRAVITY * math.cos(middle)) / math.sin(middle)
            rings.append(_ring(level, -1 / math.tan(middle), bias))
    normals, offsets = (np.concatenate(parts) for parts in zip(*rings, strict=True))

    with np.errstate(divide="ignore", invalid="ignore"):
        extent = np.minimum(box, (offsets[:, None] / np.abs(normals)).min(axis=0))
    if not (extent >= np.minimum(box, LEAST_ACCELERATION) - 1e-9).all():
        raise InputError(f"limits.tilt leaves {tilt:.2f} rad to command, too little to fly with; raise it")
    cuts = np.abs(normals) @ extent > offsets + 1e-9
    return InputSet(extent, normals[cuts], offsets[cuts])


def _ring(level: float, slope: float, bias: Array) -> tuple[Array, Array]:
    """The faces that keep the sideways command, with any bias, within `level` + `slope` times the vertical one."""
    normals = np.column_stack([_DIRECTIONS, np.full(SIDES, -INSCRIBED * slope)])
    length = math.hypot(1, INSCRIBED * slope)
    return normals / length, (INSCRIBED * level - np.abs(_DIRECTIONS) @ bias) / length
