"""Asking a controller about the steps to come, in the two ways that the multi-step objective can be read."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from safeflie.core.arrays import Array
from safeflie.core.plants.plant import Plant
from safeflie.filters.nonlinear.model import Model, successors
from safeflie.filters.nonlinear.units import scale_inputs, scale_state

Controller = Callable[[Array, float], ArrayLike]  # state and time to input, without side effects

_NUDGE = 1e-3  # of a state's limit, to see how a controller responds; wide enough for single precision


def along_rollout(
    plant: Plant, model: Model, state: Array, controller: Controller, time: float, count: int
) -> Array:
    """The controller's next proposals, were it left to itself on the model."""
    size, asked = plant.size, np.empty((count, len(plant.inputs)))
    asked[0] = controller(state.copy(), time)
    if count > 1:
        middle, half, point = model.middle[:size], model.half[:size], np.empty((1, len(model.half)))
        point[0, :size] = scale_state(state, plant.limits)[0]
        for j in range(1, count):
            point[:, size:] = scale_inputs(asked[j - 1 : j], plant.limits)[0]
            point[:, :size] = ahead = successors(model, point)
            asked[j] = controller(middle + half * ahead[0], time + j * plant.dt)
    return asked


def along_path(
    plant: Plant, model: Model, state: Array, path: Array, controller: Controller, time: float
) -> tuple[Array, Array]:
    """The proposals at `state` and then along the scaled `path`, and in scaled units how each changes with the state.

    Without those gains, a stabilising controller's answers fight the plan and corrections grow several times over.
    """
    size, count = plant.size, len(path)
    near = model.middle[:size] + model.half[:size] * (path[:, None] + _NUDGE * np.eye(size + 1, size, -1))
    answers = np.empty((count, size + 1, len(plant.inputs)))
    answers[0] = controller(state.copy(), time)
    for j in range(1, count):
        later, row = time + j * plant.dt, answers[j]
        for k, at in enumerate(near[j]):
            row[k] = controller(at, later)
    scaled = scale_inputs(answers.reshape(-1, len(plant.inputs)), plant.limits)[0].reshape(answers.shape)
    return answers[:, 0].copy(), (scaled[:, 1:] - scaled[:, :1]).transpose(0, 2, 1) / _NUDGE
