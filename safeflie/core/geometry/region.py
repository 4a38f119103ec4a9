"""Where the drone may be, as half-spaces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Region:
    """The points p with normals @ p <= offsets."""

    normals: Array  # (walls, 3), unit length, pointing out
    offsets: Array  # (walls,), m

    @staticmethod
    def box(low: ArrayLike, high: ArrayLike) -> "Region":
        offsets = np.concatenate([np.asarray(high, float), -np.asarray(low, float)])
        if offsets.shape != (6,) or not np.isfinite(offsets).all():
            raise InputError("a box needs two corners of three finite numbers each")
        return Region(np.vstack([np.eye(3), -np.eye(3)]), offsets)

    def clearance(self, points: ArrayLike) -> Array:
        """Distance from each point to the nearest wall; negative outside."""
        return np.min(self.offsets - np.asarray(points) @ self.normals.T, axis=-1)

    @cached_property
    def bounds(self) -> Array:
        """(3, 2): low and high on each axis, for the filter, which solves each axis on its own."""
        faces = [[self.offsets[self.normals[:, axis] == sign] for sign in (-1, 1)] for axis in range(3)]
        counts = [len(face) for pair in faces for face in pair]
        if sum(counts) != len(self.offsets) or not all(counts):
            raise InputError("the filter needs walls that face along x, y or z, on all six sides")
        return np.array([[-low.min(), high.min()] for low, high in faces])
