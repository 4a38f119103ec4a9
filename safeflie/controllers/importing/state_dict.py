"""The policy in a state dict: linear and recurrent layers, each of which feeds the next."""

import re
from collections.abc import Sequence

import numpy as np

from safeflie.controllers.importing.arrays import in_natural_order
from safeflie.controllers.importing.weights import ANY_NETWORK, Weights
from safeflie.controllers.stages import BY_LABEL, GATES, Kind, Stage
from safeflie.core.arrays import Array
from safeflie.core.errors import InputError

_EXPLORATION = re.compile(r"log_?std|(^|\.)(std|sigma|std_param)$")
_OF_TRAINING = re.compile(r"(^|[._])optim", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(^|[._])(mean|mu|var|variance|std|sigma)s?$|normali[sz]|obs_?(norm|rms|scale|offset|shift)"
)
_NOT_THE_ACTORS = re.compile(r"critic|privileged|value|reward|ret(urn)?_|teacher")
_KERNEL = re.compile(r"(^|[./])kernel([./]value)?$")
_RECURRENT = re.compile(r"(.*)weight_ih(_l\d+)?")


def read_state_dict(
    path: str, arrays: dict[str, Array], prefixes: Sequence[str], activation: str | None, width: int = 0
) -> Weights:
    """The layers under `prefixes`, or if there are none, all of them. `activation` follows each inner linear one.

    `width` is that of the observation.
    """
    arrays = {name: array for name, array in arrays.items() if not _OF_TRAINING.search(name)}
    if flax := any(_KERNEL.search(name) for name in arrays):
        arrays = _as_torch_has_them(arrays)
    # A checkpoint also holds whatever else its author kept, which is no part of any module.
    modules = {name.rpartition(".")[0] for name in arrays if "weight" in name.rpartition(".")[2]}
    tops = {module.partition(".")[0] for module in modules}
    names = [
        name
        for name in arrays
        if not _EXPLORATION.search(name)
        and ("" in tops or name.partition(".")[0] in tops or ".running_" in name)
    ]
    known = ", ".join(dict.fromkeys(name.rpartition(".")[0] or name for name in names))[:500]
    advice = f"list the policy's own under `layers:` in the description; the file has {known or 'no layers'}"
    if prefixes:
        groups = [[name for name in names if f".{prefix.strip('.')}." in f".{name}"] for prefix in prefixes]
        if not all(groups):
            raise InputError(f"{path}: has no layer under '{prefixes[groups.index([])]}'; {advice}")
        exact = [[name for name in names if name.startswith(f"{prefix.strip('.')}.")] for prefix in prefixes]
        names = [name for best, group in zip(exact, groups, strict=True) for name in best or group]
    if flax and len(prefixes) < 2:
        names = _in_order_of_use(names, arrays, width)
    layers, others = _layers(path, {name: arrays[name] for name in names}, advice)
    inputs = layers[0].tensors[0].shape[1]
    statistics = _statistics(arrays, inputs)
    if others := [name for name in others if name not in statistics and not name.endswith("count")]:
        raise InputError(
            f"{path}: {others[0]} is no part of a linear layer, a GRU or an LSTM, and only those can be read. If "
            f"the policy needs it, {ANY_NETWORK}; if not, {advice}"
        )
    if activation is None and any(layer.kind == Kind.DENSE for layer in layers[:-1]):
        raise InputError(
            f"{path} does not say what lies between its layers; give `activation:` in the description"
        )
    stages = []
    for layer in layers:
        stages.append(layer)
        if layer.kind == Kind.DENSE and layer is not layers[-1]:
            stages.append(Stage(BY_LABEL[str(activation)]))
    return Weights(
        stages,
        statistics={name: arrays[name].ravel() for name in statistics if not _NOT_THE_ACTORS.search(name)},
    )


def _as_torch_has_them(arrays: dict[str, Array]) -> dict[str, Array]:
    """Flax calls weights a kernel, and keeps them by input."""
    renamed = {}
    for name in in_natural_order(arrays):
        plain = name.replace("/", ".").removesuffix(".value")
        renamed[_KERNEL.sub(r"\1weight", plain)] = arrays[name].T if _KERNEL.search(name) else arrays[name]
    return renamed


def _in_order_of_use(names: list[str], arrays: dict[str, Array], width: int) -> list[str]:
    """Flax numbers layers as they are made, so in Dense(3)(tanh(Dense(16)(x))) the last one comes first."""
    shapes = [arrays[name].shape for name in names if name.endswith("weight") and arrays[name].ndim == 2]

    def fit(shapes: list[tuple[int, ...]]) -> bool:
        return [inputs for _, inputs in shapes] == [width, *(outputs for outputs, _ in shapes[:-1])]

    return names[::-1] if fit(shapes[::-1]) and not fit(shapes) else names


def _statistics(arrays: dict[str, Array], inputs: int) -> list[str]:
    """Those that may be a normaliser's, of the whole input or of each frame in it."""
    fitting = [name for name, array in arrays.items() if array.size > 2 and inputs % array.size == 0]
    named = [name for name in fitting if _STATISTIC.search(name) and not name.endswith(("weight", "bias"))]
    sure = [name for name in named if not _EXPLORATION.search(name)]
    owners = {name.rpartition(".")[0] for name in sure}
    return [
        name for name in named if name.rpartition(".")[0] in owners and "log" not in name.rpartition(".")[2]
    ]


def _layers(path: str, arrays: dict[str, Array], advice: str) -> tuple[list[Stage], list[str]]:
    """Also the names that belong to none."""
    layers: list[Stage] = []
    used: set[str] = set()
    width = None
    for name, values in arrays.items():
        if (recurrent := _RECURRENT.fullmatch(name)) and values.ndim == 2:
            start, end = recurrent[1], recurrent[2] or ""
            parts = [f"{start}{part}{end}" for part in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")]
            outputs = arrays[parts[2]].shape[-1] if parts[2] in arrays else 0
            kind = next((kind for kind, gates in GATES.items() if gates * outputs == len(values)), None)
            if kind is None:
                raise InputError(
                    f"{path}: {name} is of a recurrent layer that is neither a plain GRU nor an LSTM; {ANY_NETWORK}"
                )
        elif name.endswith("weight") and values.ndim == 2:
            kind, parts, outputs = Kind.DENSE, [name, f"{name[:-6]}bias"], len(values)
        else:
            continue
        if width not in (None, values.shape[1]):
            raise InputError(
                f"{path}: {name} does not fit the layer before it. If the policy is no plain chain, "
                f"{ANY_NETWORK}; if it is, {advice}"
            )
        layers.append(Stage(kind, tuple(arrays.get(part, np.zeros(len(values))) for part in parts)))
        used, width = used | set(parts), outputs
    if not layers:
        raise InputError(f"{path}: holds no linear layer as torch or Flax names one; {ANY_NETWORK}")
    return layers, [name for name in arrays if name not in used]
