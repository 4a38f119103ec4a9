"""Flies a network from the features to accelerations, with its whole look-ahead in one compiled call.

PID and LQR are networks of one layer, so every built-in controller takes this path. It needs none of the kernels
of a described interface, which a first flight would otherwise have to compile.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from safeflie.controllers.features import fill_features, steps_ahead
from safeflie.controllers.look_ahead import Course, View, begin_course, look_ahead, view_of
from safeflie.controllers.network import Layer, Network, Program, run
from safeflie.core.arrays import Array
from safeflie.core.controller import YAW_RATE, Situation
from safeflie.core.drone.attitude import motion_of
from safeflie.core.drone.model import DroneModel
from safeflie.core.kernels import kernel, subroutine

ACTIVATIONS = ("tanh", "relu")  # that a policy on the features may have


class NetworkController:
    """Hidden layers use `activation`; the last is linear and gives accelerations in m/s²."""

    def __init__(self, layers: Sequence[Layer], model: DroneModel, activation: str = "tanh") -> None:
        self.network = Network.of(layers, activation)
        self._motion, self._preview = motion_of(model), steps_ahead(model.rate)

    def reset(self) -> None:
        pass

    def propose(self, situation: Situation, count: int) -> Array:
        if (given := len(situation.reference)) < count + self._preview:
            raise ValueError(f"{count + self._preview} steps of reference are needed, got {given}")
        view = view_of(situation, self._motion)
        return _propose(self.network.program, self._preview, view, count)[:, :YAW_RATE].copy()


@kernel
def _propose(program: Program, preview: int, view: View, count: int) -> Array:
    asked = program, preview, np.empty(program.width, np.float32), np.empty(program.width, np.float32)
    course = begin_course(view, count)
    _ask(asked, view, course, np.int64(0))  # typed, or it would be compiled again for the literal
    look_ahead(_ask, asked, view, course)
    return course.proposals


@subroutine
def _ask(asked: Any, view: View, course: Course, step: Any) -> None:
    program, preview, values, spare = asked
    fill_features(course.states[step], view.reference, step, preview, view.space.bounds, values)
    run(program, None, values, spare)
    for axis in range(3):
        course.proposals[step, axis] = values[axis]
