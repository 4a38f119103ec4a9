"""An ONNX file, or a torch module, as a graph that a policy file can hold."""

import io
import sys
import warnings
from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from safeflie.controllers.function import Function
from safeflie.controllers.graph import NEEDS_PACKAGES, Graph, blank_inputs, open_session, shapes_text
from safeflie.core.errors import InputError

_RESHAPING = ("Identity", "Flatten", "Reshape", "Squeeze", "Unsqueeze", "Cast", "Expand")
_BOUNDING = ("Add", "Sub", "Mul", "Div", "Clip", "Min", "Max")


def read_onnx(path: Path, named: Mapping[str, int], width: int) -> Graph:
    """`named` are the sizes of the inputs that the description names. If none, the first ones take its `width`."""
    onnx = _onnx()
    try:
        data = onnx.load(path, format="protobuf").SerializeToString()  # with any weights that lie beside it
    except Exception as error:  # protobuf and onnx raise many kinds
        raise InputError(
            f"{path}: not a whole ONNX network ({type(error).__name__}: {str(error)[:200]}); export it again, and "
            "keep any .data file beside it"
        ) from None
    blanks = blank_inputs(open_session(data, str(path), optimised=False), str(path))
    sizes = {name: blank.size for name, blank in blanks.items()}
    ends = list(accumulate(sizes.values()))
    if any(sizes.get(name, size) != size for name, size in named.items()) or not (named or width in ends):
        raise InputError(
            f"{path} takes {shapes_text(blanks)}, but the description gives {dict(named) or width} numbers. Mend "
            "`observation`, or export it with fixed shapes, for a batch of one"
        )
    return Graph(data, list(named) or list(sizes)[: ends.index(width) + 1], str(path))


def export(function: Function, source: str) -> Graph:
    """Of a torch module. Raises an InputError if torch cannot trace it."""
    torch = sys.modules["torch"]  # whoever made the module has loaded it
    _onnx()
    arguments, file = function.arguments(np.zeros(function.inputs, np.float32)), io.BytesIO()
    names, state = [f"input{n}" for n in range(len(arguments))], function.at_first
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        try:
            given = (*arguments, *([] if state is None else [state]))
            torch.onnx.export(function.code, given, file, input_names=names, dynamo=False)
        except Exception as error:  # whatever the module or the exporter raises
            raise InputError(f"torch cannot export it: {str(error)[:200]}") from None
    for one in heard:  # a trace keeps only the branch that it took
        if "Converting a tensor" in str(one.message) and not one.filename.startswith(torch.__path__[0]):
            raise InputError(
                f"it turns a tensor into a Python value at {Path(one.filename).name}, line {one.lineno}"
            )
    return Graph(file.getvalue(), names, source)


def operators(graph: Graph) -> list[str]:
    return [node.op_type for node in _onnx().load_from_string(graph.data).graph.node]


def ends_in_tanh(graph: Graph) -> bool:
    """Whether its action comes from a tanh, perhaps scaled or clipped afterwards."""
    whole = _onnx().load_from_string(graph.data).graph
    live = {one.name for one in whole.input} - {one.name for one in whole.initializer}
    squashed: set[str] = set()
    for node in whole.node:
        if flowing := [
            name for name in node.input[: 1 if node.op_type in _RESHAPING else None] if name in live
        ]:
            live.update(node.output)
            if node.op_type == "Tanh" or (
                node.op_type in _RESHAPING + _BOUNDING and squashed.issuperset(flowing)
            ):
                squashed.update(node.output)
    return whole.output[0].name in squashed


def _onnx() -> Any:
    try:
        import onnx
    except ImportError:
        raise InputError(NEEDS_PACKAGES) from None
    return onnx
