"""Build the tick for a config, refusing on the ground whatever could not be flown safely."""

from dataclasses import dataclass, field

import numpy as np

from safeflie.controllers.choice import Choice, choose_controller
from safeflie.core.config import Config
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.filters.tube.filter import TubeFilter
from safeflie.flight.state import Flight
from safeflie.flight.tick import Tick
from safeflie.tasks.task import task_for

BLIND_DRIFT = 0.5  # m from the arena's footprint within which a blind descent ends
BRAKING_DELAY = 0.15  # s by which a failsafe may brake later than the filter would have


@dataclass(frozen=True)
class Setup:
    tick: Tick
    model: DroneModel  # as given, before the flight's limits cut its authority
    files: dict[str, bytes]  # what the log keeps so that the flight can be replayed
    notices: list[str]
    later_files: list[tuple[str, bytes]] = field(
        default_factory=list
    )  # added in flight; the log takes them out


def make_filter(config: Config, model: DroneModel, count: int = 1) -> TubeFilter:
    return TubeFilter(model, config.arena.region, config.filter, config.limits, count)


def check_space(config: Config) -> None:
    """Raise an InputError unless the arena fits in the room, with space to brake. It needs no model."""
    arena, room = config.arena, config.resolved_room()
    for axis, name in enumerate("xyz"):
        if arena.min[axis] < room.min[axis] or arena.max[axis] > room.max[axis]:
            raise InputError(
                f"the arena does not fit in the room: along {name} it spans {arena.min[axis]:g} to "
                f"{arena.max[axis]:g} m, and the room {room.min[axis]:g} to {room.max[axis]:g} m"
            )
    if config.on_hardware:
        _check_braking_room(config)


def set_up(config: Config, model: DroneModel, choice: Choice | None = None) -> Setup:
    """`choice` stands in for the controller that the config names."""
    check_space(config)
    arena = config.arena
    task = task_for(config)
    safety = make_filter(config, model)
    choice = choice or choose_controller(config, safety.model, task.rules)
    files, notices = choice.files | task.files, [*choice.notices, *model.caveats]
    outside = -arena.region.clearance(task.reference.sample(np.linspace(0, task.duration, 1009))[:, 0]).min()
    if outside > 0.1:
        notices.append(
            f"the reference leaves the arena by up to {outside:.2f} m, where the drone will not follow it"
        )
    slowest = min(axis.authority.slew for axis in safety.model.axes)
    if config.model is not None and slowest < (config.filter.slew or 0):
        notices.append(
            f"filter.slew is held to the {slowest:g} m/s³ that the model's bound was measured under"
        )
    if config.backend != "sim" and config.model is None:
        notices.append(
            "the drone is not calibrated, so it flies on conservative limits; run `safeflie calibrate`"
        )
    return Setup(Tick(Flight.on_the_ground(config, safety, choice.controller, task)), model, files, notices)


def _check_braking_room(config: Config) -> None:
    arena, room = config.arena, config.resolved_room()
    beside = max(BLIND_DRIFT, BRAKING_DELAY * config.limits.speed)
    gaps = [(f"-{name}", arena.min[axis] - room.min[axis], beside) for axis, name in enumerate("xy")]
    gaps += [(f"+{name}", room.max[axis] - arena.max[axis], beside) for axis, name in enumerate("xy")]
    gaps.append(("+z", room.max[2] - arena.max[2], BRAKING_DELAY * config.limits.speed))
    if short := [
        f"{gap:.2f} m of {needed:.2f} towards {side}" for side, gap, needed in gaps if gap < needed - 1e-9
    ]:
        raise InputError(f"the room leaves too little space to brake around the arena: {', '.join(short)}")
