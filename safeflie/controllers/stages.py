"""A network as a chain of stages: dense and recurrent layers, activations, scalings."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError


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


def widths_of(stages: Sequence[Stage], source: str, inputs: int | None = None) -> list[int]:
    """Of the input, and after each stage. Raises an InputError unless the stages fit together and are finite."""
    first = next((stage for stage in stages if stage.is_layer), None)
    if first is not None and first.tensors[0].ndim == 2:
        inputs = first.tensors[0].shape[1]
    if inputs is None:
        raise InputError(f"{source}: holds no linear layer")
    widths = [inputs]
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
            raise InputError(
                f"{source}: stage {index}, {kind.label}, holds NaN or infinity; take an earlier checkpoint"
            )
        widths.append(outputs)
    return widths
