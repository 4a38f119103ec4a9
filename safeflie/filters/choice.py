"""From a config to its filter."""

from safeflie.core.config import Config
from safeflie.core.drone.model import DroneModel
from safeflie.filters.protocol import DroneFilter
from safeflie.filters.tube.filter import TubeFilter


def make_filter(
    config: Config, model: DroneModel, count: int = 1, lookahead: int | None = None
) -> DroneFilter:
    """The task's filter, in the arena. `lookahead` stands in for the config's, as in training."""
    settings = config.filter if lookahead is None else config.filter.looking(lookahead)
    return TubeFilter(model, config.free_space(), settings, config.limits, count)
