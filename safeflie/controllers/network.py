"""The evaluator of chains of layers, in numba. Built-in controllers, policies and training all run it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from safeflie.controllers.stages import BY_LABEL, GATES, Kind, Stage, widths_of
from safeflie.core.arrays import Array, Records
from safeflie.core.kernels import in_place, kernel, subroutine

_CACHE_LINE = 64  # bytes; a wide network is a seventh slower when its loads straddle two
_STEP = np.dtype([(name, "i8") for name in ("kind", "inputs", "outputs", "weights", "memory")])

Layer = tuple[Array, Array]  # weights (outputs, inputs) and biases (outputs,)


def perceptron(layers: Sequence[Layer], activation: str = "tanh") -> list[Stage]:
    """The last layer is linear."""
    between = Stage(BY_LABEL[activation])
    return [stage for layer in layers for stage in (Stage(Kind.DENSE, layer), between)][:-1]


class Evaluator(Protocol):
    """A network of any kind. It keeps no state: that of its recurrent layers is handed in and out."""

    inputs: int
    outputs: int
    at_first: Any  # the first state, or None

    def step(self, inputs: Array, hidden: Any) -> tuple[Array, Any]:
        """The outputs and the next state, from a row of inputs. Both rows are float32, and `hidden` is left alone."""


class Series:
    """A network between stages that treat each value alone."""

    def __init__(self, before: Sequence[Stage], core: Evaluator, after: Sequence[Stage]) -> None:
        self.inputs, self.outputs, self.at_first = core.inputs, core.outputs, core.at_first
        self._core, self._before, self._after = (
            core,
            Network(before, core.inputs),
            Network(after, core.outputs),
        )

    def step(self, inputs: Array, hidden: Any) -> tuple[Array, Any]:
        if self._before.stages:
            inputs = self._before.step(inputs, None)[0]
        outputs, hidden = self._core.step(inputs, hidden)
        if self._after.stages and len(outputs) == self.outputs:
            outputs = self._after.step(outputs, None)[0]
        return outputs, hidden


class Program(NamedTuple):
    """Stages as `run` takes them."""

    steps: Records
    weights: Any  # float32: each layer's by input, and then its biases
    width: int  # that a buffer needs


class Network:
    """A chain of stages. One without a layer must be told its `inputs`."""

    def __init__(self, stages: Sequence[Stage], inputs: int | None = None) -> None:
        self.stages, widths = list(stages), widths_of(stages, "the network", inputs)
        self.inputs, self.outputs = widths[0], widths[-1]
        steps, parts, start, memory, widest = np.zeros(len(stages), _STEP), [], 0, 0, max(widths)
        for index, (kind, tensors) in enumerate(stages):
            inputs, outputs = widths[index : index + 2]
            steps[index] = kind, inputs, outputs, start, memory
            for tensor in tensors:
                each = kind in (Kind.SCALE, Kind.CLIP)
                parts.append(np.broadcast_to(tensor, inputs) if each else tensor.T.ravel())
                start += len(parts[-1])
            if kind in GATES:
                memory += outputs * (2 if kind == Kind.LSTM else 1)
                widest = max(widest, 2 * GATES[kind] * outputs)
        room = np.empty(start + _CACHE_LINE // 4, np.float32)
        weights = room[-room.ctypes.data % _CACHE_LINE // 4 :][:start]
        weights[:] = np.concatenate([[], *parts])
        self.program = Program(steps, weights, widest)
        # None spares a network without recurrent layers their compilation.
        self.at_first: Any = np.zeros(memory, np.float32) if memory else None

    @staticmethod
    def of(layers: Sequence[Layer], activation: str = "tanh") -> "Network":
        return Network(perceptron(layers, activation))

    def __call__(self, inputs: Array) -> Array:
        """The outputs, float32, for each row of `inputs` as a first step."""
        rows = np.ascontiguousarray(inputs, np.float32).reshape(-1, self.inputs)
        hidden = None if self.at_first is None else np.tile(self.at_first, (len(rows), 1))
        return _run_rows(self.program, hidden, rows).reshape(*np.shape(inputs)[:-1], self.outputs)

    def step(self, inputs: Array, hidden: Any) -> tuple[Array, Any]:
        rows = None if hidden is None else hidden[None].copy()
        return _run_rows(self.program, rows, inputs[None])[0], None if rows is None else rows[0]


@kernel
def _run_rows(program: Program, hidden: Any, rows: Any) -> Any:
    values, spare = np.empty(program.width, np.float32), np.empty(program.width, np.float32)
    out = np.empty((len(rows), program.steps[-1].outputs), np.float32)
    for row in range(len(rows)):
        for k in range(rows.shape[1]):
            values[k] = rows[row, k]
        if hidden is None:
            run(program, None, values, spare)
        else:
            run(program, hidden[row], values, spare)
        for k in range(out.shape[1]):
            out[row, k] = values[k]
    return out


@in_place
def run(program: Program, hidden: Any, values: Any, spare: Any) -> None:
    """Turn the inputs in `values` into the outputs, and advance `hidden`. Both buffers are float32, `width` long."""
    given = values
    for step in program.steps:
        weights, inputs = program.weights[step.weights :], values[: step.inputs]
        if step.kind == Kind.DENSE.value:
            dense(weights, inputs, spare[: step.outputs])
            values, spare = spare, values
        elif step.kind > Kind.LSTM.value:
            _each(step.kind, weights, inputs)
        elif hidden is not None:
            _recur(step.kind == Kind.LSTM.value, weights, inputs, hidden[step.memory :], step.outputs, spare)
            for k in range(step.outputs):
                values[k] = hidden[step.memory + k]
    for k in range(program.steps[-1].outputs):
        given[k] = values[k]


@subroutine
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


@subroutine
def _sigmoid(x: Any) -> Any:
    return np.float32(0.5) * (np.float32(1) + tanh(np.float32(0.5) * x))


@subroutine
def _recur(lstm: bool, weights: Any, inputs: Any, memory: Any, size: int, spare: Any) -> None:
    """One step of torch's GRU or LSTM. `memory` holds the output, and then an LSTM's cells."""
    rows = size * (4 if lstm else 3)
    new, old = spare[:rows], spare[rows : 2 * rows]
    dense(weights, inputs, new)
    dense(weights[(len(inputs) + 1) * rows :], memory[:size], old)
    for k in range(2 * size):
        new[k] = _sigmoid(new[k] + old[k])
    first, second, third, third_old = new, new[size:], new[2 * size :], old[2 * size :]
    if lstm:
        cells, fourth, fourth_old = memory[size:], new[3 * size :], old[3 * size :]
        for k in range(size):
            cells[k] = second[k] * cells[k] + first[k] * tanh(third[k] + third_old[k])
        for k in range(size):
            memory[k] = _sigmoid(fourth[k] + fourth_old[k]) * tanh(cells[k])
    else:
        for k in range(size):
            candidate = tanh(third[k] + first[k] * third_old[k])
            memory[k] = candidate + second[k] * (memory[k] - candidate)


@subroutine
def _each(kind: int, weights: Any, x: Any) -> None:
    """A stage that treats each value alone, in place. NaN stays NaN."""
    size, zero = len(x), np.float32(0)
    if kind == Kind.TANH.value:
        for k in range(size):
            x[k] = tanh(x[k])
    elif kind == Kind.SCALE.value:
        for k in range(size):
            x[k] -= weights[k]  # in a loop of its own, so that it is not reordered
        for k in range(size):
            x[k] = x[k] * weights[size + k] + weights[2 * size + k]
    elif kind == Kind.CLIP.value:
        for k in range(size):
            low, high = weights[k], weights[size + k]
            x[k] = low if x[k] < low else (high if x[k] > high else x[k])
    elif kind == Kind.RELU.value or kind == Kind.LEAKY_RELU.value:
        slope = zero if kind == Kind.RELU.value else np.float32(0.01)
        for k in range(size):
            x[k] = slope * x[k] if x[k] < zero else x[k]
    elif kind == Kind.ELU.value:
        for k in range(size):
            half = tanh(np.float32(0.5) * x[k])  # expm1 by way of tanh, which vectorises
            x[k] = np.float32(2) * half / (np.float32(1) - half) if x[k] < zero else x[k]
    else:
        for k in range(size):
            x[k] = _sigmoid(x[k]) * (x[k] if kind == Kind.SILU.value else np.float32(1))
