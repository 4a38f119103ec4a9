"""What a mission or the operator may ask of the tick between its steps, beside a plain Signal."""

import json
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.config import Config
from safeflie.core.controller import Controller
from safeflie.filters.protocol import DroneFilter
from safeflie.flight.supervisor import Signal
from safeflie.tasks.task import Task

CHANGED_BY_USE = ("controller", "filter", "pid")


class GoTo(NamedTuple):
    """Fly to the nearest point of the arena on the baseline, and hold there."""

    point: ArrayLike


class Push(NamedTuple):
    """While holding, propose this acceleration on its non-zero axes, as a hand shoving the drone would."""

    acceleration: ArrayLike
    yaw_rate: float = 0.0  # rad/s


class Use(NamedTuple):
    """While holding or on the ground, change the controller, or the objective of a filter on the same model."""

    config: Config
    filter: DroneFilter
    controller: Controller


class Assign(NamedTuple):
    """While holding or on the ground, set what the next START flies."""

    task: Task
    controller: Controller
    episode: str = ""  # the log's file that holds both as an Episode, without which a replay lacks them


Request = Signal | GoTo | Push | Use | Assign


def logged(request: Request) -> tuple[str, str]:
    """The name and text of its event."""
    match request:
        case GoTo(point):
            return "go_to", json.dumps(np.asarray(point, float).tolist())
        case Push(acceleration, yaw_rate):
            return "push", json.dumps(np.append(acceleration, [yaw_rate] if yaw_rate else []).tolist())
        case Use():
            return "use", request.config.model_dump_json(include=set(CHANGED_BY_USE))
        case Assign():
            return "assign", request.episode
    return request.name.lower(), ""


def from_log(name: str, text: str) -> Request:
    """The inverse of `logged`, for the requests that their events describe whole."""
    if name == "go_to":
        return GoTo(np.reshape(json.loads(text), 3))
    if name == "push":
        x, y, z, *yaw_rate = map(float, json.loads(text))
        return Push(np.array([x, y, z]), *yaw_rate)
    return Signal[name.upper()]
