"""What a reference needs, beside what the drone has."""

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.drone.airframes import GRAVITY, THRUST_CAP
from safeflie.core.drone.model import DroneModel
from safeflie.filters.protocol import DroneFilter
from safeflie.tasks.task import Task

SAMPLES = 20_000  # at most, one a step
SLACK = 1.05  # a reference may need this much of a limit, and is still followed closely
STRAY = 0.1  # m
_SLOWER = "slow the task with `task.period` or `task.time_scale`"


def shortfalls(config: Config, model: DroneModel, safety: DroneFilter, task: Task) -> list[str]:
    """Each limit that keeps the drone from following `task`, with the setting that lifts it.

    `model` is as given, and `safety.model` is what the flight's limits leave of it.
    """
    times = np.linspace(0, task.duration, min(round(task.duration * model.rate), SAMPLES) + 2)
    position, velocity, acceleration = task.reference.sample(times).transpose(1, 0, 2)
    gain, drag = np.array([(axis.response.gain, axis.response.drag) for axis in model.axes]).T
    commands = (acceleration + drag * velocity) / gain
    found = (
        _space(safety, position),
        _acceleration(config, model, safety, commands),
        _speed(config, safety, np.abs(velocity).max(axis=0)),
        # Brief jolts, as at a waypoint, cost little.
        _slew(config, safety, np.quantile(np.abs(np.gradient(commands, times, axis=0)), 0.9, axis=0)),
    )
    return [text for text in found if text]


def _space(safety: DroneFilter, positions: Array) -> str:
    region = safety.region
    if (outside := -region.among((), 0).clearance(positions).min()) > STRAY:
        return f"the reference leaves the arena by up to {outside:.2f} m, where the drone will not follow it"
    low, high = region.bounds.T
    inside = np.clip(positions, low, high)
    if region.obstacles and (clearances := region.clearance(inside)).min() < 0:
        obstacle, clearance = region.nearest_obstacle(inside[clearances.argmin()])
        return (
            f"the reference takes the drone {-clearance:.2f} m into {obstacle.name}, where it will not follow"
        )
    return ""


def _acceleration(config: Config, model: DroneModel, safety: DroneFilter, commands: Array) -> str:
    level = np.multiply(commands, (1, 1, 0))
    if safety.inputs.usage(level).max() > SLACK:  # then that is what to mend first
        commands = level
    usage = safety.inputs.usage(commands)
    if usage.max() <= SLACK:
        return ""
    worst = commands[usage.argmax()]
    needed = float(np.linalg.norm(worst))
    text = f"the reference needs {needed:.1f} m/s², and the drone has {needed / usage.max():.1f} in that direction"
    thrust = model.hover_thrust * np.linalg.norm(np.add(worst, (0, 0, GRAVITY))) / GRAVITY
    if thrust * (1 + model.z.observer.bias_limit / GRAVITY) > THRUST_CAP:
        return f"{text}. The thrust of a {model.airframe} binds, which no setting lifts: {_SLOWER}"
    if abs(worst[2]) / safety.inputs.extent[2] >= usage.max() - 1e-9:
        return f"{text}. The vertical range, which grows with `limits.tilt`, binds: raise that, or {_SLOWER}"
    sideways = np.hypot(*worst[:2]) + max(model.x.observer.bias_limit, model.y.observer.bias_limit)
    tilt = np.ceil(20 * model.overshoot * np.arctan2(sideways, GRAVITY - safety.inputs.extent[2])) / 20
    if (config.model is None and not config.on_hardware) or safety.model.accelerations[
        0
    ] < model.accelerations[0]:
        return f"{text}. The tilt limit binds: raise `limits.tilt` to about {max(tilt, config.limits.tilt + 0.05):.2f}"
    wider = f" with `limits.tilt` at about {tilt:.2f}" if tilt > config.limits.tilt else " in a larger arena"
    return f"{text}. The range that its model was measured over binds: run `safeflie calibrate`{wider}"


def _speed(config: Config, safety: DroneFilter, speeds: Array) -> str:
    axis = int((speeds / safety.speeds).argmax())
    needed, had = speeds[axis], safety.speeds[axis]
    if needed <= SLACK * had:
        return ""
    text = f"the reference needs {needed:.1f} m/s along {'xyz'[axis]}, and the drone has {had:.1f}"
    lost = safety.speed_limits[axis] - had
    if safety.speed_limits[axis] < min(config.limits.speed, needed + lost) and config.model is not None:
        return f"{text}. The speed that its model was measured up to binds: run `safeflie calibrate` in a larger arena"
    if needed + min(lost, 0.5) > config.limits.speed:
        return f"{text}. The speed limit binds: raise `limits.speed` to about {needed + min(lost, 0.5) + 0.1:.1f}"
    return f"{text}. Every plan must come to rest in time: raise `filter.horizon`, or `limits.tilt` to brake harder"


def _slew(config: Config, safety: DroneFilter, slews: Array) -> str:
    limits = np.array([axis.authority.slew for axis in safety.model.axes])
    axis = int((slews / limits).argmax())
    if slews[axis] <= SLACK * limits[axis]:
        return ""
    advice = "raise `filter.slew`" if (config.filter.slew or np.inf) <= limits[axis] else _SLOWER
    return (
        f"the reference changes its acceleration by {slews[axis]:.0f} m/s³ along {'xyz'[axis]}, and the slew limit "
        f"of {limits[axis]:g} binds: {advice}"
    )
