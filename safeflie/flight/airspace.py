"""The free space of each part of a flight, and the ways through it."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError
from safeflie.core.geometry.region import Region
from safeflie.filters.protocol import DroneFilter
from safeflie.flight.route import SPARE, Roadmap

LOW_HOVER = 0.1  # m above the ground; lower down it cushions the drone in ways that no bound covers
BLIND_DEPTH = 5.0  # m; blind, the filter keeps the walls but must let the drone through the floor
FLOOR_DOUBT = 0.15  # m; a drone that stood higher than this above the room's floor stood on something


class Airspace:
    """Everything slow happens when it is made, so that a take-off and the guardian's landing can begin at once."""

    def __init__(self, safety: DroneFilter, room: Region) -> None:
        self.arena, self.margins = safety.region, safety.margins
        self._whole_room, self._obstacle_margins = room, safety.obstacle_margins + SPARE
        radius = room.drone_radius
        self.walls = (
            room.bounds.T + np.array([[-radius], [radius]])
        ).tolist()  # the room's own, low and high
        lowest = min(room.bounds[2, 0], self.arena.bounds[2, 0])
        safety.check_region(room, "room")
        self._arena_map = Roadmap(self.arena, safety)
        self._shaft_map = Roadmap(self.arena.with_floor(lowest), safety)
        self._room_map = Roadmap(room, safety)
        if self.arena.obstacles and not len(self._arena_map.nodes):
            raise InputError(
                f"the obstacles leave no room in the arena: the drone needs its radius of {room.drone_radius:g} m and "
                f"{self._obstacle_margins.max():.3f} m more from each"
            )
        self.stand_at(lowest, safety)

    def stand_at(self, ground: float, safety: DroneFilter) -> None:
        """Prepare every region that a flight from this height may need."""
        lowest = self._whole_room.bounds[2, 0]
        self.ground = ground  # m, the height at which the drone stood
        self.floor = min(ground, lowest)  # m; it lies lower if that was on a table
        self.resting_height = min(ground, self.floor + FLOOR_DOUBT)  # m, at most, of a drone on the floor
        self.low_hover = ground + max(LOW_HOVER, self.margins[2] + SPARE + 0.01)  # m; the filter ends here
        bottom = min(max(lowest, ground), self.arena.bounds[2, 0])
        self.room = self._whole_room.with_floor(bottom)
        self.shaft = self.arena.with_floor(bottom)  # the arena, continued down to the ground
        self.bottomless = {
            region: region.with_floor(self.floor - BLIND_DEPTH)
            for region in (self.arena, self.shaft, self.room)
        }
        safety.check_region(self.room, "room")
        for region in self.shaft, *self.bottomless.values():
            safety.check_region(region)

    def roadmap(self, region: Region) -> Roadmap:
        """Of `arena`, `shaft` or `room`."""
        return {self.arena: self._arena_map, self.shaft: self._shaft_map}.get(region, self._room_map)

    def check_start(self, position: Array) -> None:
        """Raise an InputError if no take-off from here could be certified."""
        room = self._whole_room
        low, high = room.bounds.T
        clearance = np.minimum(position - low, high - position) - self.margins
        headroom = max(3 * self.margins[2] + 0.05, LOW_HOVER + self.margins[2] + SPARE)
        clearance[2] = min(high[2] - position[2] - headroom, position[2] - low[2] + 0.3)
        if clearance.min() < 0:
            axis = int(clearance.argmin())
            raise InputError(
                f"the start cannot be certified: the drone stands at {'xyz'[axis]} = {position[axis]:.3f} m, the room "
                f"leaves it {low[axis]:g} to {high[axis]:g} m there, and the filter keeps "
                f"{self.margins[axis]:.3f} m from its walls"
            )
        for height in np.linspace(0, max(LOW_HOVER, self.margins[2] + SPARE + 0.01), 5):
            self.check_free(
                np.add(position, (0, 0, height)), "the drone cannot take off from where it stands"
            )

    def check_free(self, point: Array, refusal: str) -> None:
        """Raise an InputError that begins with `refusal` if an obstacle leaves the drone no room at `point`."""
        if not self._room_map.is_free(point):
            obstacle, clearance = self._whole_room.nearest_obstacle(point)
            radius = self._whole_room.drone_radius
            raise InputError(
                f"{refusal}: {_words(point)} is {clearance + radius:.3f} m from {obstacle.name}, and the drone "
                f"needs its radius of {radius:g} m and up to {np.linalg.norm(self._obstacle_margins):.3f} m more"
            )

    def check_way(self, position: Array, goal: Array) -> None:
        """After `stand_at`: raise an InputError if the obstacles bar the way from the start to `goal`."""
        end = self._arena_map.resting_point(goal)
        if self._room_map.route(np.array([*position[:2], self.low_hover]), end) is None:
            raise InputError(
                f"the obstacles leave no way from {_words(position)} to the task's start at {_words(end)}: it would "
                f"have to be {2 * (self.room.drone_radius + self._obstacle_margins.max()):.2f} m wide"
            )

    def top_of_climb(self, start: Array, goal: Array) -> Array:
        """Straight above `start`, at the goal's height if nothing is in the way."""
        height = max(
            self._arena_map.resting_point(goal)[2], self.ground + 2 * self.margins[2] + 0.05, self.low_hover
        )
        top = np.array([*start[:2], min(height, self.room.bounds[2, 1] - self.margins[2] - SPARE)])
        return top if self.room.is_clear(start, top, self._obstacle_margins) else start


def _words(point: Array) -> str:
    return "({:.2f}, {:.2f}, {:.2f})".format(*point)
