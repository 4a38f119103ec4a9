"""Read a torch state dict, or the policy in a Stable-Baselines3 zip. Nothing in either is unpickled as code."""

import io
import json
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from safeflie.controllers.importing.network import MAX_BYTES, Network
from safeflie.controllers.network import Layer
from safeflie.core.arrays import Array
from safeflie.core.errors import InputError

MAX_NESTING = 4
_SB3_ACTIVATIONS = {
    "Tanh": "tanh",
    "ReLU": "relu",
    "ELU": "elu",
    "LeakyReLU": "leaky-relu",
    "SiLU": "silu",
    "Sigmoid": "sigmoid",
}


def read_state_dict(path: Path, prefixes: Sequence[str]) -> Network:
    if path.suffix.lower() != ".safetensors":
        return Network(_chain(path, _load(path, path), prefixes))
    try:
        tensors = safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{path}: not a safetensors file ({error})") from None
    # The format keeps no order, so layer 10 is put after layer 2 by its number.
    names = sorted(tensors, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(6), name))
    return Network(_chain(path, {name: tensors[name] for name in names}, prefixes))


def read_stable_baselines(path: Path) -> Network:
    """PPO, A2C, SAC, TD3 or DDPG with an MlpPolicy, as `predict(deterministic=True)` runs it."""
    try:
        with zipfile.ZipFile(path) as archive:
            if max(archive.getinfo(name).file_size for name in ("data", "policy.pth")) > MAX_BYTES:
                raise InputError(f"{path}: unpacks to over the limit of {MAX_BYTES:,} bytes")
            data, weights = json.loads(archive.read("data")), archive.read("policy.pth")
        options = data.get("policy_kwargs") or {}
        low, high = (
            np.array(str(data["action_space"][side]).strip("[]").split(), float) for side in ("low", "high")
        )
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, AttributeError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: not a Stable-Baselines3 model with continuous actions ({error})") from None
    tensors = _load(path, io.BytesIO(weights))
    on_policy = "action_net.weight" in tensors
    if "features_extractor_class" in options or any(
        "features_extractor" in name or "lstm" in name for name in tensors
    ):
        raise InputError(
            f"{path}: only a plain MlpPolicy can be read; export this one to ONNX, or fly it as FILE.py:NAME"
        )
    if data.get("use_sde") and not on_policy:
        raise InputError(f"{path}: SAC with use_sde cannot be read; fly it as FILE.py:NAME")
    kind = str(options.get("activation_fn", "Tanh" if on_policy else "ReLU")).rstrip("'>").rpartition(".")[2]
    if kind not in _SB3_ACTIVATIONS:
        raise InputError(f"{path}: activation {kind} is not one of {', '.join(_SB3_ACTIVATIONS)}")
    parts = ("mlp_extractor.policy_net", "action_net") if on_policy else ("actor.latent_pi", "actor.mu")
    layers = _chain(path, tensors, [part for part in parts if any(name.startswith(part) for name in tensors)])
    if on_policy and str(options.get("squash_output")) != "True":
        return Network(layers, _SB3_ACTIVATIONS[kind], "none", np.array([low, high]))
    return Network(layers, _SB3_ACTIVATIONS[kind], "tanh", None, (high - low) / 2, (high + low) / 2)


def _load(path: Path, source: Path | io.BytesIO) -> dict[str, Array]:
    try:
        import torch
    except ImportError:
        raise InputError(f"{path}: reading it needs torch: pip install torch") from None

    def leaves(value: Any, name: str, depth: int) -> Iterator[tuple[str, Array]]:
        if isinstance(value, torch.Tensor):
            yield name, value.detach().double().numpy()
        elif isinstance(value, Mapping) and depth < MAX_NESTING:
            for key, item in value.items():
                yield from leaves(item, f"{name}.{key}" if name else str(key), depth + 1)

    try:
        return dict(leaves(torch.load(source, map_location="cpu", weights_only=True), "", 0))
    except Exception as error:  # torch raises many kinds for a file that it will not read
        raise InputError(
            f"{path}: not plain torch weights ({type(error).__name__}). A whole pickled module is never loaded, since "
            "it could run code: save it with torch.save(module.state_dict(), FILE)"
        ) from None


def _chain(path: Path, tensors: dict[str, Array], prefixes: Sequence[str]) -> list[Layer]:
    """The linear layers under `prefixes`, or if there are none, all of them. Each must feed the next."""
    names = [name for name in tensors if not re.search("log_?std", name)]
    known = ", ".join(dict.fromkeys(name.rpartition(".")[0] or name for name in names))[:500]
    advice = f"list the policy's own under `layers:` in the description; the file has {known or 'no tensors'}"
    if prefixes:
        groups = [
            [name for name in names if name.startswith(prefix.rstrip(".") + ".")] for prefix in prefixes
        ]
        if not all(groups):
            raise InputError(f"{path}: has no layer under '{prefixes[groups.index([])]}'; {advice}")
        names = [name for group in groups for name in group]
    layers: list[Layer] = []
    for name in names:
        values = tensors[name]
        if name.endswith("bias") and name[:-4] + "weight" in names:
            continue
        if not name.endswith("weight") or values.ndim != 2:
            raise InputError(
                f"{path}: {name} is no part of a linear layer, and only those can be read; {advice}"
            )
        if layers and values.shape[1] != len(layers[-1][1]):
            raise InputError(f"{path}: {name} does not fit the layer before it; {advice}")
        layers.append((values, tensors.get(name[:-6] + "bias", np.zeros(len(values)))))
    if not layers:
        raise InputError(f"{path}: holds no linear layer")
    return layers
