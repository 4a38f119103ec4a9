"""Read a chain of stages out of an ONNX graph. The graph is only read, never run."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from safeflie.controllers.importing.network import Network
from safeflie.controllers.stages import GATES, Kind, Stage, clipping, scaling
from safeflie.core.arrays import Array
from safeflie.core.errors import InputError

_ACTIVATIONS = {
    "Tanh": Kind.TANH,
    "Relu": Kind.RELU,
    "Elu": Kind.ELU,
    "LeakyRelu": Kind.LEAKY_RELU,
    "Sigmoid": Kind.SIGMOID,
    "Silu": Kind.SILU,
}
_USUAL_ALPHA = {"Elu": 1.0, "LeakyRelu": 0.01}
_RECURRENT = {"GRU": (Kind.GRU, [1, 0, 2]), "LSTM": (Kind.LSTM, [0, 2, 3, 1])}  # with where torch's gates lie
_RESHAPING = ("Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Dropout", "Cast", "Expand")
_PICKING = ("Transpose", "Gather", "Slice")  # harmless on one vector, if they keep it whole
_ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Pow": np.power}
_FOLDED: dict[str, Any] = {
    **_ARITHMETIC,
    "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal,
    "Neg": np.negative,
    "Identity": np.asarray,
}
_SHAPE_ONLY = ("Shape", "Size")


class Operation(NamedTuple):
    """On the path from the observation to the action."""

    kind: str
    inputs: list[Array | None]  # None for the path itself
    attributes: dict[str, Any]


def read_onnx(path: Path) -> Network:
    """The path from the observation to the first output. Other outputs, such as a value, are left out."""
    try:
        import onnx
    except ImportError:
        raise InputError("reading ONNX needs its package: pip install onnx") from None
    try:
        with np.errstate(all="ignore"):
            stages = [
                stage
                for one in _Graph(onnx, onnx.load(path, format="protobuf")).path()
                for stage in _stages(one)
            ]
    except InputError as error:
        raise InputError(f"{path}: {error}; any policy can fly as FILE.py:NAME") from None
    except Exception as error:  # protobuf and onnx raise many kinds for a broken file
        raise InputError(
            f"{path}: not an ONNX network ({type(error).__name__}: {str(error)[:200]})"
        ) from None
    return Network(
        stages, next((stage.kind.label for stage in stages[:-1] if stage.kind in _ACTIVATIONS.values()), None)
    )


class _Graph:
    def __init__(self, onnx: Any, model: Any) -> None:
        self._onnx, self._graph = onnx, model.graph
        self._makers = {name: node for node in model.graph.node for name in node.output}
        self._constants = {
            tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer
        }
        self._inputs = [one for one in model.graph.input if one.name not in self._constants]
        self._live = {one.name for one in self._inputs}  # what depends on an input's values
        for node in model.graph.node:
            given = [self._constants.get(name) for name in node.input]
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self._constants[node.output[0]] = onnx.numpy_helper.to_array(node.attribute[0].t)
            elif given and all(value is not None for value in given):
                self._fold(node, given)
            elif node.op_type not in _SHAPE_ONLY and self._live & set(node.input):
                self._live |= set(node.output)
        for one in self._inputs:  # one drone, one step
            for dimension in one.type.tensor_type.shape.dim:
                dimension.dim_value = dimension.dim_value or 1
        inferred = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
        self._shapes = {
            one.name: [dimension.dim_value or 1 for dimension in one.type.tensor_type.shape.dim]
            for one in (*inferred.input, *inferred.value_info, *inferred.output)
        }

    def _fold(self, node: Any, given: list[Any]) -> None:
        """An exporter may leave a normaliser's sqrt(variance + epsilon) for the runtime to work out."""
        if node.op_type in _FOLDED and math.prod(np.broadcast_shapes(*(one.shape for one in given))) <= max(
            one.size for one in given
        ):
            self._constants[node.output[0]] = np.asarray(_FOLDED[node.op_type](*given))
        elif node.op_type == "Cast" and node.attribute[0].name == "to" and node.attribute[0].i in (1, 11):
            self._constants[node.output[0]] = given[0]

    def path(self) -> list[Operation]:
        operations: list[Operation] = []
        name = self._graph.output[0].name
        while name in self._makers and len(operations) <= len(self._graph.node):
            operation, name = self._step_back(self._makers[name], name)
            operations.append(operation)
        if name not in [one.name for one in self._inputs]:
            raise InputError("its first output does not come from an input")
        recurrent = any(one.kind in _RECURRENT for one in operations)
        if any(one.kind in (*_PICKING, *_RECURRENT) for one in operations) and not self._is_vector(name):
            raise InputError(
                f"it takes a sequence, of shape {self._shapes[name]}; export it for one step at a time"
            )
        if len(self._inputs) > 1 and not recurrent:
            raise InputError(
                f"the graph has {len(self._inputs)} inputs, and only a recurrent policy has more than one"
            )
        return operations[::-1]

    def _is_vector(self, name: str) -> bool:
        return sum(size > 1 for size in self._shapes.get(name, [])) <= 1

    def _step_back(self, node: Any, made: str) -> tuple[Operation, str]:
        kind, used = node.op_type, list(node.input)
        attributes = {one.name: self._onnx.helper.get_attribute_value(one) for one in node.attribute}
        if kind.startswith("Random") or any(self._is_random(name) for name in used):
            raise InputError("it draws its action at random; export it with deterministic=True")
        if kind in _RECURRENT:
            states = used[5 : 5 + (2 if kind == "LSTM" else 1)]
            if not states or not self._live.issuperset(states):
                raise InputError(
                    f"its {kind} starts afresh at every call; export it with its state as an input"
                )
            if made not in node.output[:2] or any(used[4:5] + used[7:]):
                raise InputError(f"its {kind} has peepholes or sequence lengths, or gives out its cells")
            used = used[:4]
        elif kind in _PICKING and not self._keeps_all(node):
            raise InputError(
                f"its {kind} picks some of its values, and only a chain of whole layers can be read"
            )
        elif kind in (*_RESHAPING, *_PICKING):
            used = used[:1]
        flowing = [name for name in used if name and name not in self._constants]
        gates = [self._makers[name] for name in flowing if name in self._makers]
        gates = [gate for gate in gates if gate.op_type == "Sigmoid" and gate.input[0] in flowing]
        if kind == "Mul" and len(flowing) == 2 and gates:
            kind, flowing = "Silu", [gates[0].input[0]]
        if len(flowing) != 1:
            cell = (
                " (a GRUCell or LSTMCell is exported so: give its state dict)"
                if len(self._inputs) > 1
                else ""
            )
            raise InputError(
                f"its {kind} joins {len(flowing)} branches{cell}, and only a chain of layers can be read"
            )
        inputs = [self._constants[name].astype(float) if name in self._constants else None for name in used]
        return Operation(kind, inputs, attributes), flowing[0]

    def _is_random(self, name: str, depth: int = 3) -> bool:
        node = self._makers.get(name)
        return node is not None and (
            node.op_type.startswith("Random")
            or (depth > 0 and any(self._is_random(one, depth - 1) for one in node.input))
        )

    def _keeps_all(self, node: Any) -> bool:
        before, after = (math.prod(self._shapes.get(name, [0])) for name in (node.input[0], node.output[0]))
        others = [self._constants.get(name, np.zeros(2)) for name in node.input[1:]]
        if node.op_type == "Gather":
            return before == after and others[0].size == 1
        return node.op_type == "Transpose" or (
            before == after and all((steps == 1).all() for steps in others[3:])
        )


def _stages(operation: Operation) -> list[Stage]:
    kind, inputs, attributes = operation
    if kind == "Cast" and attributes["to"] not in (1, 11):  # float and double
        raise InputError("it casts to a type that is not a float")
    if kind in (*_RESHAPING, *_PICKING):
        return []
    if kind in ("Add", "Sub", "Mul", "Div"):
        return [_scaling(kind, inputs)]
    if kind in ("Gemm", "MatMul"):
        return [_dense(inputs, attributes)]
    if kind in _RECURRENT:
        return [_recurrent(operation)]
    if kind in _ACTIVATIONS:
        if not np.isclose(attributes.get("alpha", _USUAL_ALPHA.get(kind, 0)), _USUAL_ALPHA.get(kind, 0)):
            raise InputError(f"its {kind} has an unusual alpha")
        return [Stage(_ACTIVATIONS[kind])]
    if kind == "Clip":
        low, high, *_ = *inputs[1:], None, None
        return [
            clipping(
                attributes.get("min", -np.inf) if low is None else low,
                attributes.get("max", np.inf) if high is None else high,
            )
        ]
    if kind in ("Min", "Max"):
        ends = [end for end in inputs if end is not None]
        return [clipping(-np.inf, end) if kind == "Min" else clipping(end, np.inf) for end in ends]
    if kind == "Neg":
        return [scaling(times=-1.0)]
    raise InputError(
        f"its {kind} cannot be read: only linear layers, GRUs, LSTMs, activations, scalings and clips can"
    )


def _scaling(kind: str, inputs: list[Any]) -> Stage:
    first = inputs[0] is None
    value = inputs[1 if first else 0]
    if kind == "Div" and not first:
        raise InputError("it divides by the observation")
    if kind in ("Mul", "Div"):
        return scaling(times=value if kind == "Mul" else 1 / value)
    return scaling(add=value) if kind == "Add" else scaling(value, 1.0 if first else -1.0)


def _dense(inputs: list[Array | None], attributes: dict[str, Any]) -> Stage:
    if inputs[1] is None or attributes.get("transA"):
        raise InputError("a layer takes its input as a column, and only rows can be read")
    weights = attributes.get("alpha", 1.0) * (inputs[1] if attributes.get("transB") else inputs[1].T)
    biases = np.zeros(len(weights))
    if len(inputs) > 2 and inputs[2] is not None:
        biases += attributes.get("beta", 1.0) * inputs[2].ravel()
    return Stage(Kind.DENSE, (weights, biases))


def _recurrent(operation: Operation) -> Stage:
    (kind, order), attributes = _RECURRENT[operation.kind], operation.attributes
    weights, own, biases, *_ = *operation.inputs[1:], None
    plain = attributes.get("direction", b"forward") == b"forward" and not attributes.get("input_forget")
    if not plain or attributes.keys() & {"activations", "clip"} or weights is None or own is None:
        raise InputError(f"its {operation.kind} is not a plain forward one")
    if kind == Kind.GRU and not attributes.get("linear_before_reset"):
        raise InputError("its GRU resets before the linear layer, unlike torch's")
    halves = np.zeros((2, own.shape[1])) if biases is None else biases.reshape(2, -1)
    parts = weights[0], halves[0], own[0], halves[1]
    return Stage(
        kind, tuple(np.concatenate([np.split(part, GATES[kind])[gate] for gate in order]) for part in parts)
    )
