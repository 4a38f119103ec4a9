"""The rigid bodies of obstacles, as the virtual drone's cameras stream them."""

from safeflie.core.config import Config
from safeflie.core.drone.backend import pose_at
from safeflie.sim.cameras import Sighting
from safeflie.sim.movers import Movers
from safeflie.sim.virtual.drone import VirtualDrone
from safeflie.tasks.obstacle_paths import Way, way_of


class Props:
    """One with a path too sets off along it when the drone first lifts. The others stand in a row beside the arena."""

    def __init__(self, config: Config, drone: VirtualDrone) -> None:
        (x, _, _), (_, y, z) = config.arena.max, config.arena.min
        self._drone, self._ways = drone, dict[str, Way]()
        for number, each in enumerate(config.obstacles, 1):
            if each.body and each.path:
                self._ways[each.body] = way_of(each, number)
            elif each.body and each.body not in self._ways:
                place = (x + 0.3, y + 0.3 * len(self._ways), z), 0.0
                self._ways[each.body] = lambda time, place=place: place  # type: ignore[misc]
        self.names = list(self._ways)
        self._movers = Movers(config, drone.world.drones, drone.world.move)

    def move(self) -> None:
        if self._ways:
            time = self._drone.time
            since = max(time - self._drone.script.epoch, 0.0)
            self._movers.place({name: pose_at(time, *way(since)) for name, way in self._ways.items()})

    def seen(self, arrival: float) -> list[Sighting]:
        return [pose[1:] for pose in self._movers.seen(arrival).values()]
