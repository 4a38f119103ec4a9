"""The accelerations that may be commanded: a box, with its corners cut off by slanted faces."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from safeflie.core.arrays import Array
from safeflie.core.geometry.solids import Point
from safeflie.core.kernels import in_place, subroutine

ROUNDING = 1e-9  # m/s² past a face that still count as on it


class InputSet(NamedTuple):
    """The u with |u| ≤ extent on each axis and normals @ u ≤ offsets. Kernels take it as it is."""

    extent: Array  # (3,), m/s²; it is reached both ways along each axis
    normals: Array  # (faces, 3), of unit length; the upright faces come first
    offsets: Array  # (faces,), m/s², positive

    @staticmethod
    def box(extent: ArrayLike) -> "InputSet":
        return InputSet(np.array(extent, float), np.zeros((0, 3)), np.zeros(0))

    def usage(self, inputs: ArrayLike) -> Array:
        """For each of (..., 3) inputs, the share of the way to the boundary: over 1 is outside."""
        inputs = np.asarray(inputs, float)
        shares = np.concatenate(
            [np.abs(inputs) / self.extent, inputs @ self.normals.T / self.offsets], axis=-1
        )
        usage: Array = shares.max(axis=-1)
        return usage

    def contains(self, inputs: ArrayLike, tolerance: float = 1e-5) -> NDArray[np.bool_]:
        return self.usage(inputs) <= 1 + tolerance

    def clip(self, inputs: ArrayLike) -> Array:
        """A copy of (..., 3) inputs, each as `clip_input` leaves it."""
        clipped = np.array(inputs, float, order="C")
        _clip_all(self, clipped.reshape(-1, 3))
        return clipped

    @property
    def sideways(self) -> float:
        """What it offers in every level direction, m/s²."""
        level = np.maximum(np.hypot(self.normals[:, 0], self.normals[:, 1]), 1e-12)
        return float(min(*self.extent[:2], *(self.offsets / level)))


@subroutine
def contains_input(inputs: InputSet, u: Point, tolerance: float) -> bool:
    """`tolerance` is in m/s². False for NaN."""
    inside = True
    for axis in range(3):
        inside &= abs(u[axis]) <= inputs.extent[axis] + tolerance
    for face in range(len(inputs.offsets)):
        normal = inputs.normals[face]
        inside &= normal[0] * u[0] + normal[1] * u[1] + normal[2] * u[2] <= inputs.offsets[face] + tolerance
    return inside


@subroutine
def clip_input(inputs: InputSet, u: Point) -> Point:
    """An input of the set comes back bit for bit. Any other is clipped on each axis, and then shortened."""
    x = min(max(u[0], -inputs.extent[0]), inputs.extent[0])
    y = min(max(u[1], -inputs.extent[1]), inputs.extent[1])
    z = min(max(u[2], -inputs.extent[2]), inputs.extent[2])
    return clip_to_faces(inputs.normals, inputs.offsets, (x, y, z))


@subroutine
def clip_to_faces(normals: Array, offsets: Array, u: Point) -> Point:
    """Upright faces shorten the sideways part alone, so that a hard turn costs no height."""
    x, y, z = u
    for face in range(len(offsets)):
        reach = normals[face, 0] * x + normals[face, 1] * y + normals[face, 2] * z
        if reach > offsets[face] + ROUNDING:
            share = offsets[face] / reach
            x, y, z = share * x, share * y, share * z if normals[face, 2] else z
    return x, y, z


@in_place
def _clip_all(inputs: InputSet, rows: Array) -> None:
    for i in range(len(rows)):
        rows[i, 0], rows[i, 1], rows[i, 2] = clip_input(inputs, (rows[i, 0], rows[i, 1], rows[i, 2]))
