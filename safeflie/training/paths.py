"""The moving obstacles that a batch of training drones share."""

import numpy as np

from safeflie.core.config import Config
from safeflie.core.drone.backend import pose_at
from safeflie.core.followed import Followed
from safeflie.core.geometry.region import Space
from safeflie.tasks.obstacle_paths import ways_of

TAKE_OFF_TIME = 6.0  # s of a flight's log that pass before its task begins, about


class Paths:
    """They are seen as they are, with no noise and no gap."""

    def __init__(self, config: Config) -> None:
        self._followed, self._ways = Followed(config), ways_of(config, cameras=False)
        self.traffic, self._radius = self._followed.traffic, config.resolved_radius
        self._span, self._time = 2 * TAKE_OFF_TIME + (config.task.duration or 30.0), 0.0
        self.advance(0.0)

    def restart(self, rng: np.random.Generator) -> None:
        """At any moment at which a flight might meet them."""
        if self._ways:
            self.traffic.reset()
            self._time = rng.uniform(0, self._span)
            self.advance(0.0)

    def advance(self, dt: float) -> Space:
        if self._ways:
            self._time += dt
            poses = {key: pose_at(self._time, *way(self._time)) for key, way in self._ways.items()}
            self.traffic.update(self._time, self._followed.sightings(self._followed.rows(poses)))
        return self.traffic.space(self._radius)
