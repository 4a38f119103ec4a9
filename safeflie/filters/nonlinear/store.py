"""Designs of the nonlinear filter, cached on disk."""

import hashlib
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from safeflie.core.arrays import Array
from safeflie.core.files.documents import replace_atomically
from safeflie.core.files.places import cache_folder
from safeflie.core.plants.plant import Plant
from safeflie.filters.nonlinear.design import Design
from safeflie.filters.nonlinear.model import Model, successors


def load_design(plant: Plant, model: Model) -> Design:
    """From the cache if this very plant was seen before, otherwise synthesised, which takes seconds."""
    path = cache_folder() / "tubes" / f"{_fingerprint(plant, model)}.safetensors"
    try:
        stored = load_file(path)
        if stored.pop("checksum").tobytes() == _checksum(stored):
            return Design._make(
                stored[name] if stored[name].ndim else float(stored[name]) for name in Design._fields
            )
    except (OSError, SafetensorError, KeyError):
        pass  # missing or damaged: make it again
    from safeflie.filters.nonlinear.synthesis import synthesise  # cvxpy is slow to import

    design = synthesise(plant, model)
    arrays = {name: np.array(value, float, order="C") for name, value in design._asdict().items()}
    try:
        with replace_atomically(path) as file:
            file.write(save({**arrays, "checksum": np.frombuffer(_checksum(arrays), np.uint8)}))
    except OSError:
        pass  # a read-only cache only costs time
    return Design._make(array if array.ndim else float(array) for array in arrays.values())


def _checksum(arrays: dict[str, Array]) -> bytes:
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in Design._fields)).digest()


def _fingerprint(plant: Plant, model: Model) -> str:
    """Of what the dynamics compute rather than of their source, so that a changed constant is noticed too.

    The source of the synthesis stands for the version of the format.
    """
    probes = np.random.default_rng(0).uniform(-1, 1, (256, len(model.half)))
    parts = (successors(model, probes), plant.limits, plant.rest_point, plant.disturbance, plant.horizon)
    sources = (Path(__file__).with_name(f"{name}.py") for name in ("design", "synthesis", "ellipsoids"))
    digest = hashlib.sha256(b"".join(np.array(part, float).tobytes() for part in parts))
    digest.update(b"".join(source.read_bytes() for source in sources))
    return digest.hexdigest()[:24]
