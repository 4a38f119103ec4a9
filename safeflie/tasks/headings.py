"""Headings: where the nose should point at each time."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from safeflie.core.arrays import Array
from safeflie.tasks.references import Reference

SLOWEST = 0.05  # m/s; a slower path has no direction worth facing


class Heading(Protocol):
    def sample(self, times: Array) -> Array:
        """(times, 2): the yaw and its rate. A yaw of NaN leaves the nose where it is."""


@dataclass(frozen=True)
class Fixed:
    yaw: float

    def sample(self, times: Array) -> Array:
        return np.full((len(times), 2), (self.yaw, 0.0))


ANY_HEADING = Fixed(np.nan)


@dataclass(frozen=True)
class Forward:
    """Along the reference's horizontal velocity."""

    reference: Reference

    def sample(self, times: Array) -> Array:
        _, (vx, vy), (ax, ay) = self.reference.sample(times)[:, :, :2].transpose(1, 2, 0)
        squared = vx * vx + vy * vy
        moving = squared > SLOWEST**2
        rates = (vx * ay - vy * ax) / np.where(moving, squared, np.inf)
        return np.column_stack([np.where(moving, np.arctan2(vy, vx), np.nan), rates])


@dataclass(frozen=True)
class _Position:
    path: Reference

    def sample(self, times: Array) -> Array:
        return np.ascontiguousarray(self.path.sample(times)[:, :, :3])


@dataclass(frozen=True)
class _Yaw:
    path: Reference

    def sample(self, times: Array) -> Array:
        return np.ascontiguousarray(self.path.sample(times)[:, :2, 3])


def split(path: Reference) -> tuple[Reference, Heading]:
    """The two parts of a path whose samples may have yaw as a fourth coordinate."""
    if path.sample(np.zeros(1)).shape[2] == 3:
        return path, ANY_HEADING
    return _Position(path), _Yaw(path)
