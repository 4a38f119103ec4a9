"""How one view of the scene maps metres to pixels. No Qt."""

import itertools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from safeflie.core.arrays import Array

View = Literal["3-D", "Top", "Side"]
ANGLES = {"3-D": (0.45, 0.4), "Top": (0.0, math.pi / 2), "Side": (0.0, 0.0)}  # azimuth and elevation, rad
_CORNERS = np.array(list(itertools.product((0, 1), repeat=3)))
_EDGE_ON = 0.15  # a level plane that is foreshortened further than this cannot be pointed into


def corners_of(box: Array) -> Array:
    """(8, 3), of a box given as (3, 2)."""
    return box[np.arange(3), _CORNERS]


@dataclass(frozen=True)
class Camera:
    view: View
    extent: Array  # (3, 2), the box that it frames
    axes: Array  # (3, 2), the directions that are right and down on the screen
    scale: float  # pixels to the metre
    origin: Array  # (2,), pixels

    @staticmethod
    def framing(
        view: View, extent: Array, angles: tuple[float, float], zoom: float, centre: Array, size: Array
    ) -> "Camera":
        """At a `zoom` of 1, `extent` fills `size` pixels round `centre`."""
        (sin_a, sin_e), (cos_a, cos_e) = np.sin(angles), np.cos(angles)
        axes = np.array([[cos_a, sin_a, 0], [sin_a * sin_e, -cos_a * sin_e, -cos_e]]).T
        seen = corners_of(extent) @ axes
        scale = zoom * float(np.min(np.maximum(size, 20) / np.ptp(seen, axis=0)))
        return Camera(view, extent, axes, scale, centre - scale * seen.mean(0))

    @property
    def towards_eye(self) -> Array:
        direction: Array = np.cross(self.axes[:, 1], self.axes[:, 0])
        return direction

    def project(self, points: Array) -> Array:
        return points @ (self.scale * self.axes) + self.origin

    def shift_for(self, pixels: Array) -> Array:
        """The move, in metres, that follows the mouse by `pixels`: level, but upright in the side view."""
        free, shift = [0, 2] if self.view == "Side" else [0, 1], np.zeros(3)
        shift[free] = np.linalg.lstsq(self.axes[free].T, pixels / self.scale, _EDGE_ON)[0]
        return shift
