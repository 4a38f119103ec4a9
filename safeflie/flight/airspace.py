"""The free space of each part of a flight, and the points in it where the drone can rest."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError
from safeflie.core.geometry.region import Region
from safeflie.filters.protocol import DroneFilter

BLIND_DEPTH = 5.0  # m; blind, the filter keeps the walls but must let the drone through the floor


class Airspace:
    def __init__(self, safety: DroneFilter, room: Region) -> None:
        self.arena, self.margins = safety.region, safety.margins
        self.room = room  # from the height at which the drone stood
        self.shaft = self.arena  # the arena, continued down to that height
        self.ground = 0.0  # m, that height
        self.floor = 0.0  # m; it lies lower if the drone took off from a table
        self.bottomless: dict[Region, Region] = {}
        self._whole_room = room

    def resting_point(self, point: Array, region: Region) -> Array:
        """The nearest point at which the filter lets the drone rest."""
        low, high = region.bounds.T
        spare = np.minimum(self.margins + 0.02, (high - low) / 2)
        return np.clip(point, low + spare, high - spare)

    def check_start(self, position: Array) -> None:
        """Raise an InputError if no take-off from here could be certified."""
        low, high = self._whole_room.bounds.T
        clearance = np.minimum(position - low, high - position) - self.margins
        clearance[2] = min(high[2] - position[2] - 3 * self.margins[2] - 0.05, position[2] - low[2] + 0.3)
        if clearance.min() < 0:
            axis = int(clearance.argmin())
            raise InputError(
                f"the start cannot be certified: the drone stands at {'xyz'[axis]} = {position[axis]:.3f} m, the room "
                f"spans {low[axis]:g} to {high[axis]:g} m there, and the filter keeps "
                f"{self.margins[axis]:.3f} m from its walls"
            )

    def stand_at(self, ground: float, safety: DroneFilter) -> None:
        """Prepare every region that a flight from this height may need."""
        lowest = self._whole_room.bounds[2, 0]
        self.ground, self.floor = ground, min(ground, lowest)
        bottom = min(max(lowest, ground), self.arena.bounds[2, 0])
        self.room, self.shaft = self._whole_room.with_floor(bottom), self.arena.with_floor(bottom)
        self.bottomless = {
            region: region.with_floor(self.floor - BLIND_DEPTH)
            for region in (self.arena, self.shaft, self.room)
        }
        safety.check_region(self.room, "room")
        for region in self.shaft, *self.bottomless.values():
            safety.check_region(region)
