"""A multilayer perceptron on the features, evaluated in numba with its whole look-ahead in one call.

PID and LQR are networks of one layer, so every built-in controller takes this path.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from safeflie.controllers.features import fill_features, steps_ahead
from safeflie.core.arrays import Array, Integers
from safeflie.core.drone.dynamics import step_axis
from safeflie.core.drone.model import DroneModel
from safeflie.core.geometry.input_set import InputSet, clip_input
from safeflie.core.kernels import in_place, kernel, subroutine

if TYPE_CHECKING:  # the kernels here would otherwise be compiled anew whenever the geometry changes
    from safeflie.core.controller import Situation

ACTIVATIONS = ("tanh", "relu")
_CACHE_LINE = 64  # bytes; a wide network is a seventh slower when its loads straddle two

Layer = tuple[Array, Array]  # weights (outputs, inputs) and biases (outputs,)


class NetworkController:
    """Hidden layers use `activation`; the last is linear and gives accelerations in m/s². `closing` is a policy's."""

    def __init__(
        self, layers: Sequence[Layer], model: DroneModel, activation: str = "tanh", closing: float = 0.0
    ) -> None:
        self._closing = float(closing)
        self.weights, self._sizes = pack(layers)
        self._activation = ACTIVATIONS.index(activation)
        self._dynamics, self._limits = model.dynamics(), model.accelerations
        self._preview = steps_ahead(model.rate)
        self._no_plan = np.empty((0, *self._dynamics.shape[:2]))

    def reset(self) -> None:
        pass

    def propose(self, situation: "Situation", count: int) -> Array:
        reference, planned = situation.reference, situation.planned
        if len(reference) < count + self._preview:
            raise ValueError(f"{count + self._preview} steps of reference are needed, got {len(reference)}")
        return _look_ahead(
            self.weights,
            self._sizes,
            self._activation,
            self._dynamics,
            self._limits,
            situation.inputs,
            situation.state,
            self._no_plan if planned is None else planned,
            reference,
            self._preview,
            situation.region.bounds,
            self._closing,
            count,
        )


def pack(layers: Sequence[Layer]) -> tuple[Any, Integers]:
    """One float32 array, each layer's weights by input and then its biases, and the layers' widths."""
    flat = np.concatenate([part.ravel() for weights, biases in layers for part in (weights.T, biases)])
    room = np.empty(len(flat) + _CACHE_LINE // 4, np.float32)
    aligned = room[-room.ctypes.data % _CACHE_LINE // 4 :][: len(flat)]
    aligned[:] = flat
    return aligned, np.array([layers[0][0].shape[1], *(len(biases) for _, biases in layers)])


@kernel
def tanh(x: Any) -> Any:
    """Within 4e-7, in a form that vectorises: Lambert's continued fraction for x / 2, then the double angle."""
    f = np.float32
    half = x * f(0.5)
    half = f(4.9) if half > f(4.9) else (f(-4.9) if half < f(-4.9) else half)
    s = half * half
    above = half * (f(135135) + s * (f(17325) + s * (f(378) + s)))
    below = f(135135) + s * (f(62370) + s * (f(3150) + s * f(28)))
    return f(2) * above * below / (above * above + below * below)


@subroutine
def dense(weights: Any, inputs: Any, outputs: Any) -> None:
    width, count = len(outputs), len(inputs)
    biases = weights[count * width :]
    for k in range(width):
        outputs[k] = biases[k]
    for i in range(0, count - count % 4, 4):  # four inputs a pass: a quarter of the stores
        a, b, c, d = inputs[i], inputs[i + 1], inputs[i + 2], inputs[i + 3]
        wa, wb, wc, wd = (
            weights[i * width :],
            weights[(i + 1) * width :],
            weights[(i + 2) * width :],
            weights[(i + 3) * width :],
        )
        for k in range(width):
            outputs[k] += a * wa[k] + b * wb[k] + c * wc[k] + d * wd[k]
    for i in range(count - count % 4, count):
        a, wa = inputs[i], weights[i * width :]
        for k in range(width):
            outputs[k] += a * wa[k]


@in_place
def forward(weights: Any, sizes: Integers, activation: int, values: Any, spare: Any) -> None:
    """Turn the inputs in `values` into the outputs. Both buffers are float32 and as wide as the widest layer."""
    start, given = 0, values
    for layer in range(1, len(sizes)):
        outputs = spare[: sizes[layer]]
        dense(weights[start:], values[: sizes[layer - 1]], outputs)
        start += (sizes[layer - 1] + 1) * sizes[layer]
        if layer < len(sizes) - 1 and activation == 0:
            for k in range(len(outputs)):
                outputs[k] = tanh(outputs[k])
        elif layer < len(sizes) - 1:
            for k in range(len(outputs)):
                outputs[k] = np.float32(0) if outputs[k] < 0 else outputs[k]
        values, spare = spare, values
    for k in range(sizes[-1]):
        given[k] = values[k]


@in_place
def roll(
    dynamics: Array, limits: Array, inputs: InputSet, state: Array, proposal: Any, following: Array
) -> None:
    """Write the model's next state, (3, n), under a proposal clipped to `inputs` and `limits`. It is not `state`."""
    asked = clip_input(inputs, (proposal[0], proposal[1], proposal[2]))
    for axis in range(3):
        step_axis(
            dynamics[axis], state[axis], min(max(asked[axis], -limits[axis]), limits[axis]), following[axis]
        )


@subroutine
def close_in(bounds: Array, closing: float, step: int, preview: int, walls: Array) -> None:
    """Fill `walls` with those that a policy sees at `step` of a look-ahead: `closing` nearer by the features' LEAD."""
    nearer = closing * min(3 * step / preview, 1.0)
    for axis in range(3):
        walls[axis, 0], walls[axis, 1] = bounds[axis, 0] + nearer, bounds[axis, 1] - nearer


@kernel
def _look_ahead(
    weights: Any,
    sizes: Integers,
    activation: int,
    dynamics: Array,
    limits: Array,
    inputs: InputSet,
    state: Array,
    planned: Array,
    reference: Array,
    preview: int,
    bounds: Array,
    closing: float,
    count: int,
) -> Array:
    proposals, walls = np.empty((count, 3)), np.empty((3, 2))
    values, spare = np.empty(sizes.max(), np.float32), np.empty(sizes.max(), np.float32)
    ahead = planned if len(planned) else np.empty((count, *state.shape))
    for j in range(count):
        if j and not len(planned):
            roll(dynamics, limits, inputs, state, proposals[j - 1], ahead[j])
        state = ahead[j] if j else state
        close_in(bounds, closing, j, preview, walls)
        fill_features(state, reference, j, preview, walls, values)
        forward(weights, sizes, activation, values, spare)
        for axis in range(3):
            proposals[j, axis] = values[axis]
    return proposals
