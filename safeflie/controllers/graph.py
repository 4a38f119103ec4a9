"""An ONNX graph, run by onnxruntime for one drone and one step."""

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from safeflie.core.arrays import Array
from safeflie.core.errors import InputError

NEEDS_PACKAGES = "ONNX needs two packages: pip install onnx onnxruntime"
_TYPES = {"float": "float32", "double": "float64"}  # NumPy's names, where they differ
_MOST_NUMBERS = 1 << 20  # in one input


class Graph:
    """The observation is dealt out to the inputs in `observed`, and the first output is the action.

    Every other input is recurrent state. It starts at zero, and a later output of its shape renews it.
    """

    def __init__(self, data: bytes, observed: Sequence[str], source: str, optimised: bool = True) -> None:
        self.data, self.observed, self._source = data, tuple(observed), source
        self._session = open_session(data, source, optimised)
        blanks = blank_inputs(self._session, source)
        if unknown := [name for name in observed if name not in blanks]:
            raise InputError(f"{source} has no input '{unknown[0]}'; its inputs are {shapes_text(blanks)}")
        ends = np.cumsum([0, *(blanks[name].size for name in observed)]).tolist()
        self._parts = [
            (name, slice(start, end), blanks[name].shape, blanks[name].dtype)
            for name, start, end in zip(observed, ends, ends[1:], strict=False)
        ]
        names = [one.name for one in self._session.get_outputs()]
        try:
            first, *others = map(np.asarray, self._session.run(names, blanks))
            self.inputs, self.outputs = ends[-1], first.astype(np.float32).size
        except Exception as error:  # onnxruntime's errors share no class
            raise InputError(
                f"{source} does not run on inputs of {shapes_text(blanks)} ({str(error)[:200]}); export it with "
                "fixed shapes, for a batch of one"
            ) from None
        self._states = [name for name in blanks if name not in observed]
        self._wanted = [names[0], *self._renewing(blanks, dict(zip(names[1:], others, strict=True)))]
        self.at_first: Any = [blanks[name] for name in self._states] or None

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.data, self.observed, self._source)

    def step(self, inputs: Array, hidden: Any) -> tuple[Array, Any]:
        feed = {
            name: inputs[part].reshape(shape).astype(kind, copy=False)
            for name, part, shape, kind in self._parts
        }
        if hidden is not None:
            feed.update(zip(self._states, hidden, strict=True))
        try:
            outputs, *hidden = self._session.run(self._wanted, feed)
        except Exception as error:
            raise InputError(f"{self._source} failed: {str(error)[:300]}") from None
        return outputs.ravel().astype(np.float32, copy=False), hidden or None

    def _renewing(self, blanks: dict[str, Array], outputs: dict[str, Array]) -> list[str]:
        """The output for each state. They are paired from the end, since a value or a spread comes before them."""
        chosen: list[str] = []
        for state in reversed(self._states):
            like = blanks[state].shape, blanks[state].dtype
            fitting = [name for name, one in outputs.items() if (one.shape, one.dtype) == like]
            if not (free := [name for name in fitting if name not in chosen]):
                raise InputError(
                    f"{self._source}: its input '{state}' is not observed, and no output renews it as a state. Say "
                    f"what each input takes, as in `observation: {{{self.observed[0]}: [...], {state}: [...]}}`"
                )
            chosen.insert(0, free[-1])
        return chosen


def open_session(data: bytes, source: str, optimised: bool = True) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise InputError(f"{source}: {NEEDS_PACKAGES}") from None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a pool would spin on the cores that the loop and the radio need
    options.log_severity_level = 4  # its errors come as exceptions too
    # A policy file holds all its weights. One from a stranger's log must not name other files to read.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        return onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(
            f"{source}: not a graph that onnxruntime can run ({str(error)[:200]}). Export it again, or give the "
            "network itself to safeflie.import_policy"
        ) from None


def blank_inputs(session: Any, source: str) -> dict[str, Array]:
    """Zeros for each input, in order. A size that the graph leaves open, as a batch's, is one."""
    blanks = {}
    for one in session.get_inputs():
        kind = one.type.removeprefix("tensor(").removesuffix(")")
        shape = [size if isinstance(size, int) and size > 0 else 1 for size in one.shape]
        if (
            not kind.startswith(("float", "double", "int", "uint", "bool"))
            or math.prod(shape) > _MOST_NUMBERS
        ):
            raise InputError(
                f"{source}: its input '{one.name}' is a {one.type} of {shape}; export it with inputs of at most "
                f"{_MOST_NUMBERS:,} numbers"
            )
        blanks[one.name] = np.zeros(shape, _TYPES.get(kind, kind))
    return blanks


def shapes_text(blanks: dict[str, Array]) -> str:
    return ", ".join(f"{name} {list(blank.shape)}" for name, blank in blanks.items())[:400]
