"""Any imported network as a chain of stages, evaluated in numba: dense and recurrent layers, activations, scalings."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from safeflie.controllers.network import Layer, dense, tanh
from safeflie.core.arrays import Array, Records
from safeflie.core.errors import InputError
from safeflie.core.kernels import kernel


class Kind(IntEnum):
    DENSE = 0  # weights (outputs, inputs), biases
    GRU = 1  # weights and biases on the input, then on the state, with the gates in torch's order
    LSTM = 2  # the same
    SCALE = 3  # subtracted first, multiplied by, added last; each one number or one for each value
    CLIP = 4  # low, high
    TANH = 5
    RELU = 6
    ELU = 7
    LEAKY_RELU = 8
    SILU = 9
    SIGMOID = 10

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", "-")


BY_LABEL = {kind.label: kind for kind in Kind}
GATES = {Kind.GRU: 3, Kind.LSTM: 4}
TENSORS = {Kind.DENSE: 2, Kind.GRU: 4, Kind.LSTM: 4, Kind.SCALE: 3, Kind.CLIP: 2}
_STEP = np.dtype([(name, "i8") for name in ("kind", "inputs", "outputs", "weights", "memory")])


class Stage(NamedTuple):
    kind: Kind
    tensors: tuple[Array, ...] = ()

    @property
    def is_layer(self) -> bool:
        return self.kind in (Kind.DENSE, *GATES)


def scaling(subtract: Any = 0.0, times: Any = 1.0, add: Any = 0.0) -> Stage:
    return Stage(Kind.SCALE, tuple(np.ravel(part).astype(float) for part in (subtract, times, add)))


def clipping(low: Any, high: Any) -> Stage:
    return Stage(Kind.CLIP, tuple(np.clip(np.ravel(end).astype(float), -1e30, 1e30) for end in (low, high)))


def perceptron(layers: Sequence[Layer], activation: str) -> list[Stage]:
    return [stage for layer in layers for stage in (Stage(Kind.DENSE, layer), Stage(BY_LABEL[activation]))][
        :-1
    ]


def widths_of(stages: Sequence[Stage], source: str) -> list[int]:
    """Of the input, and after each stage. Raises an InputError unless the stages fit together and are finite."""
    first = next((stage for stage in stages if stage.is_layer), None)
    if first is None or first.tensors[0].ndim != 2:
        raise InputError(f"{source}: holds no linear layer")
    widths = [first.tensors[0].shape[1]]
    for index, (kind, tensors) in enumerate(stages):
        inputs = outputs = widths[-1]
        shapes = [tensor.shape for tensor in tensors]
        wanted: list[tuple[int, ...]] = [(1,) if shape == (1,) else (inputs,) for shape in shapes]
        if kind == Kind.DENSE:
            wanted = [(outputs := tensors[1].size, inputs), (outputs,)]
        elif kind in GATES:
            rows = GATES[kind] * (outputs := tensors[1].size // GATES[kind])
            wanted = [(rows, inputs), (rows,), (rows, outputs), (rows,)]
        if shapes != wanted or not inputs * outputs:
            raise InputError(
                f"{source}: stage {index}, {kind.label}, has shapes {shapes}, but is given {inputs} inputs"
            )
        if not all((np.abs(tensor) < 1e38).all() for tensor in tensors):
            raise InputError(f"{source}: stage {index}, {kind.label}, holds NaN or infinity")
        widths.append(outputs)
    return widths


class Program(NamedTuple):
    """Stages as `run` takes them."""

    steps: Records
    weights: Any  # float32
    width: int  # that a buffer needs
    memory: int  # the recurrent layers' state, in numbers


def compile_stages(stages: Sequence[Stage]) -> Program:
    widths = widths_of(stages, "the network")
    steps, parts, start, memory, widest = np.zeros(len(stages), _STEP), [], 0, 0, max(widths)
    for index, (kind, tensors) in enumerate(stages):
        inputs, outputs = widths[index : index + 2]
        steps[index] = kind, inputs, outputs, start, memory
        for tensor in tensors:
            parts.append(
                np.broadcast_to(tensor, inputs) if kind in (Kind.SCALE, Kind.CLIP) else tensor.T.ravel()
            )
            start += len(parts[-1])
        if kind in GATES:
            memory += outputs * (2 if kind == Kind.LSTM else 1)
            widest = max(widest, 2 * GATES[kind] * outputs)
    weights = np.concatenate(parts).astype(np.float32)
    steps.flags.writeable = weights.flags.writeable = False
    return Program(steps, weights, widest, memory)


@kernel
def run(program: Program, memory: Any, values: Any, spare: Any) -> Any:
    """The outputs for the inputs in `values`, advancing `memory`. All are float32, and both buffers `width` long."""
    for step in program.steps:
        weights, inputs = program.weights[step.weights :], values[: step.inputs]
        if step.kind == Kind.DENSE.value:
            dense(weights, inputs, spare[: step.outputs])
            values, spare = spare, values
        elif step.kind == Kind.GRU.value or step.kind == Kind.LSTM.value:
            _recur(step.kind == Kind.LSTM.value, weights, inputs, memory[step.memory :], step.outputs, spare)
            for k in range(step.outputs):
                values[k] = memory[step.memory + k]
        else:
            _each(step.kind, weights, inputs)
    return values


@kernel
def _sigmoid(x: Any) -> Any:
    return np.float32(0.5) * (np.float32(1) + tanh(np.float32(0.5) * x))


@kernel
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


@kernel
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
