"""From a config to its filter."""

from importlib import import_module

from safeflie.core.config import Config
from safeflie.core.config.flight import FilterConfig
from safeflie.core.drone.model import DroneModel
from safeflie.core.files.user_code import is_user_code
from safeflie.filters.protocol import DroneFilter, MakeFilter
from safeflie.filters.user import UserFilter


def make_filter(config: Config, model: DroneModel, count: int = 1) -> DroneFilter:
    """A flight's, in the arena."""
    return _make(config, config.filter, model, count)


def training_filter(config: Config, model: DroneModel, count: int, looks_ahead: bool = False) -> DroneFilter:
    """The flight's, at M = 1 unless the learner `looks_ahead`. One that `train.filter` names stands in its place."""
    settings = config.filter.looking(
        config.train.lookahead or (config.filter.lookahead if looks_ahead else 1)
    )
    if is_user_code(config.train.filter):
        settings = settings.model_copy(update={"type": config.train.filter, "backstop": False})
    return _make(config, settings, model, count)


def _make(config: Config, settings: FilterConfig, model: DroneModel, count: int) -> DroneFilter:
    if settings.is_users:
        # One step, so that the backstop changes an answer only when it must.
        behind = FilterConfig(objective="one-step", slew=settings.slew, horizon=settings.horizon)
        return UserFilter(settings.type, _make(config, behind, model, count), settings.backstop)
    make: MakeFilter = import_module(f"{__package__}.{settings.type}").FILTER
    return make(model, config.free_space(), settings, config.limits, count, config.mocap.accuracy)
