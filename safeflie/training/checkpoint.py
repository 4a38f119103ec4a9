"""All that a run needs to go on, in one safetensors file that is replaced whole or not at all."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from safeflie.controllers.network import Layer
from safeflie.controllers.policy import layers_from, tensors_of
from safeflie.core.arrays import Array
from safeflie.core.errors import InputError
from safeflie.core.files.documents import check_size, replace_atomically
from safeflie.training.progress import Progress

FORMAT_VERSION = 1
MAX_BYTES = 1 << 31
ON_DEVICE = "on-device"


@dataclass
class Checkpoint:
    kind: str  # ppo, sac or ON_DEVICE
    rows: list[Progress] = field(default_factory=list)
    learner: dict[str, Array] = field(default_factory=dict)
    kept: list[Layer] = field(default_factory=list)  # the policy for policy.safetensors
    facts: dict[str, Any] = field(default_factory=dict)  # plain data of the run's own

    @property
    def last(self) -> Progress:
        return self.rows[-1] if self.rows else Progress(0, 0, 0, np.nan, np.nan, 0, 0)


def under(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(prefix): value for name, value in arrays.items() if name.startswith(prefix)}


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    tensors = {f"learner.{name}": np.array(values, order="C") for name, values in checkpoint.learner.items()}
    tensors |= tensors_of(checkpoint.kept) | {"rows": np.array(checkpoint.rows, float)}
    described = {"version": FORMAT_VERSION, "kind": checkpoint.kind, "facts": checkpoint.facts}
    with replace_atomically(path) as file:
        file.write(safetensors.numpy.save(tensors, metadata={"safeflie-checkpoint": json.dumps(described)}))


def load_checkpoint(path: Path) -> Checkpoint:
    check_size(path, MAX_BYTES)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            described = json.loads((file.metadata() or {})["safeflie-checkpoint"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        if described["version"] == FORMAT_VERSION:
            kept = {name: values for name, values in tensors.items() if name.startswith("layers.")}
            return Checkpoint(
                described["kind"],
                [Progress(*row) for row in tensors["rows"].tolist()],
                under("learner.", tensors),
                layers_from(kept, str(path), None, None) if kept else [],
                dict(described["facts"]),
            )
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError, OSError, RecursionError) as error:
        raise InputError(f"{path}: not a safeflie checkpoint ({type(error).__name__}: {error})") from None
    raise InputError(
        f"{path}: checkpoint format {described['version']!r} is unknown to this release; upgrade safeflie"
    )
