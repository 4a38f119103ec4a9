"""Read a multilayer perceptron out of an ONNX graph. The graph is only read, never run."""

from pathlib import Path
from typing import Any

import numpy as np

from safeflie.controllers.importing.network import Network
from safeflie.core.arrays import Array
from safeflie.core.errors import InputError

_ACTIVATIONS = {
    "Tanh": "tanh",
    "Relu": "relu",
    "Elu": "elu",
    "LeakyRelu": "leaky-relu",
    "Sigmoid": "sigmoid",
    "Silu": "silu",
}
_USUAL_ALPHA = {"Elu": 1.0, "LeakyRelu": 0.01}
_RESHAPING = ("Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Dropout", "Cast")

# An operation on the path from observation to action: its type, its inputs (None for the path), its attributes.
Operation = tuple[str, list[Array | None], dict[str, Any]]


def read_onnx(path: Path) -> Network:
    """The path from the graph's input to its first output. Other outputs, such as a value, are left out."""
    try:
        import onnx
    except ImportError:
        raise InputError("reading ONNX needs its package: pip install onnx") from None
    try:
        operations = _path(onnx, onnx.load(path, format="protobuf").graph)
        return _network(operations)
    except InputError as error:
        raise InputError(f"{path}: {error}; any other policy can fly as FILE.py:NAME") from None
    except Exception as error:  # protobuf and onnx raise many kinds for a broken file
        raise InputError(
            f"{path}: not an ONNX perceptron ({type(error).__name__}: {str(error)[:200]})"
        ) from None


def _path(onnx: Any, graph: Any) -> list[Operation]:
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    makers = {name: node for node in graph.node for name in node.output}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].name == "value":
            constants[node.output[0]] = onnx.numpy_helper.to_array(node.attribute[0].t)
        elif node.op_type == "Identity" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
    if len(inputs := [one.name for one in graph.input if one.name not in constants]) != 1:
        raise InputError(f"the graph has {len(inputs)} inputs, and a policy has one")

    operations: list[Operation] = []
    name = graph.output[0].name
    while name != inputs[0] and len(operations) <= len(graph.node):
        node = makers[name]
        kind, used = node.op_type, list(node.input[:1] if node.op_type in _RESHAPING else node.input)
        flowing = [one for one in used if one and one not in constants]
        gates = [makers[one] for one in flowing if one in makers and makers[one].op_type == "Sigmoid"]
        if kind == "Mul" and len(flowing) == 2 and gates and gates[0].input[0] in flowing:
            kind, flowing = "Silu", [gates[0].input[0]]
        if len(flowing) != 1:
            raise InputError(
                f"its {kind} joins {len(flowing)} branches, and only a plain chain of layers can be read"
            )
        attributes = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
        operations.append(
            (kind, [constants[one].astype(float) if one in constants else None for one in used], attributes)
        )
        name = flowing[0]
    if name != inputs[0]:
        raise InputError("the graph runs in a circle")
    return operations[::-1]


def _network(operations: list[Operation]) -> Network:
    """Scalings by constants are folded into the layers beside them."""
    network = Network(squash="none")
    gain, offset = np.ones(1), np.zeros(1)  # applied since the last layer, activation or clip
    after: list[str] = []  # the activations since the last layer
    for kind, inputs, attributes in operations:
        if kind == "Cast" and attributes["to"] not in (1, 11):  # float and double
            raise InputError("it casts to a type that is not a float")
        if kind in _RESHAPING:
            continue
        if kind in ("Add", "Sub", "Mul", "Div"):
            times, plus = _scaling(kind, inputs)
            gain, offset = times * gain, times * offset + plus
        elif kind in ("Gemm", "MatMul"):
            if network.clip is not None or len(after) != min(len(network.layers), 1):
                raise InputError("each pair of layers needs exactly one activation between them, and no clip")
            if after and network.activation not in (None, after[0]):
                raise InputError(f"it mixes {network.activation} and {after[0]} between its layers")
            network.activation = after.pop() if after else None
            weights, biases = _dense(inputs, attributes)
            network.layers.append((weights * gain, biases + (weights * offset).sum(axis=1)))
            gain, offset = np.ones(1), np.zeros(1)
        elif kind in _ACTIVATIONS and network.layers and network.clip is None and not after:
            if not np.isclose(attributes.get("alpha", _USUAL_ALPHA.get(kind, 0)), _USUAL_ALPHA.get(kind, 0)):
                raise InputError(f"its {kind} has an unusual alpha")
            weights, biases = network.layers[-1]
            network.layers[-1] = weights * gain[:, None], biases * gain + offset
            gain, offset, after = np.ones(1), np.zeros(1), [_ACTIVATIONS[kind]]
        elif kind == "Clip" and network.layers and network.clip is None:
            given = [*inputs[1:], None, None]
            ends = [
                attributes.get(side, far) if end is None else end
                for side, far, end in zip(("min", "max"), (-1e30, 1e30), given, strict=False)
            ]
            network.clip = np.sort([(np.ravel(end) - offset) / gain for end in ends], axis=0)
        else:
            raise InputError(f"its {kind} cannot be read here: only layers, activations and scalings can")
    if not network.layers or after not in ([], ["tanh"]):
        raise InputError("it must end in a linear layer, or in one with tanh")
    network.squash, network.gain, network.offset = "tanh" if after else "none", gain, offset
    network.activation = network.activation or "tanh"  # one layer alone has none
    return network


def _scaling(kind: str, inputs: list[Array | None]) -> tuple[Any, Any]:
    """The operation as x -> times · x + plus."""
    first = inputs[0] is None
    value = np.ravel(inputs[1 if first else 0])  # type: ignore[arg-type]
    if kind == "Div" and not first:
        raise InputError("it divides by the observation")
    if kind in ("Mul", "Div"):
        return (value if kind == "Mul" else 1 / value), 0.0
    return (1.0, value) if kind == "Add" else (1.0, -value) if first else (-1.0, value)


def _dense(inputs: list[Array | None], attributes: dict[str, Any]) -> tuple[Array, Array]:
    if inputs[1] is None or attributes.get("transA"):
        raise InputError("a layer takes its input as a column, and only rows can be read")
    weights = attributes.get("alpha", 1.0) * (inputs[1] if attributes.get("transB") else inputs[1].T)
    biases = np.zeros(len(weights))
    if len(inputs) > 2 and inputs[2] is not None:
        biases += attributes.get("beta", 1.0) * inputs[2].ravel()
    return weights, biases
