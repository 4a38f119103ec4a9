"""A task: the reference that the chosen controller follows, and for how long."""

from dataclasses import dataclass

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.config.flight import MAX_DURATION, Box, TaskConfig
from safeflie.core.errors import InputError
from safeflie.tasks.references import Reference, Sinusoid
from safeflie.tasks.waypoints import load_waypoints

DEFAULT_DURATION = 30.0  # s
FIGURE_EIGHT_CENTRE = (0.0, -0.25, 0.75)


@dataclass(frozen=True)
class Task:
    reference: Reference
    duration: float  # s
    ramp: float = 0.0  # s over which the reference blends in from where the drone hovers

    @property
    def start(self) -> Array:
        position: Array = self.reference.sample(np.zeros(1))[0, 0]
        return position


def make_task(task: TaskConfig, arena: Box) -> Task:
    if task.waypoints is None:
        return Task(_shape(task, arena), task.duration or DEFAULT_DURATION, task.ramp)
    reference, end = load_waypoints(task.waypoints)
    if task.duration is None and end > MAX_DURATION:
        raise InputError(
            f"{task.waypoints}: the waypoints take {end:.0f} s, over the limit of {MAX_DURATION:.0f}"
        )
    return Task(reference, task.duration or end + 1, task.ramp)


def _shape(task: TaskConfig, arena: Box) -> Sinusoid:
    centre = task.centre or (FIGURE_EIGHT_CENTRE if task.type == "figure-eight" else arena.centre)
    w = 2 * np.pi / (task.period or (7.5 if task.type == "planar-eight" else 5.0))
    if task.type == "figure-eight":
        return Sinusoid(centre, np.multiply(task.size or (1, 0.25, 0.25), (1, -1, 1)), (w, 2 * w, 2 * w))
    if task.type == "planar-eight":
        return Sinusoid(centre, task.size or (1, 1, 0), (2 * w, w, w))
    if task.type == "circle":
        radius = 0.35 * min(np.subtract(arena.max, arena.min)[:2])
        return Sinusoid(centre, task.size or (radius, radius, 0), w, (np.pi / 2, 0, 0))
    return Sinusoid(centre)
