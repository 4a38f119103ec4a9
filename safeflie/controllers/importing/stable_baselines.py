"""The policy in a Stable-Baselines3 zip, as `predict(deterministic=True)` runs it."""

import base64
import io
import json
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from safeflie.controllers.importing.arrays import read_arrays
from safeflie.controllers.importing.pickles import numpy_array, read_pickle
from safeflie.controllers.importing.state_dict import read_state_dict
from safeflie.controllers.importing.weights import ANY_NETWORK, MAX_BYTES, Weights
from safeflie.controllers.stages import Kind, Stage, clipping, scaling
from safeflie.core.errors import InputError

_ACTIVATIONS = {
    "Tanh": "tanh",
    "ReLU": "relu",
    "ELU": "elu",
    "LeakyReLU": "leaky-relu",
    "SiLU": "silu",
    "Sigmoid": "sigmoid",
}
ONE_STEP = 0.07  # our observations a step apart differ by under 0.05, and normalised ones by over 0.09
_LOAD_IT = (
    "load it with Stable-Baselines3, and export it to ONNX as its guide shows, or give safeflie.import_policy "
    "`lambda x: model.predict(x, deterministic=True)[0]`"
)
_ON_POLICY = "lstm_actor", "mlp_extractor.policy_net", "action_net"
_OFF_POLICY = "actor.latent_pi", "actor.mu"


def read_stable_baselines(path: Path) -> Weights:
    """PPO, A2C, SAC, TD3 or DDPG with an MlpPolicy, or sb3-contrib's RecurrentPPO with an MlpLstmPolicy."""
    try:
        with zipfile.ZipFile(path) as archive:
            if max(archive.getinfo(name).file_size for name in ("data", "policy.pth")) > MAX_BYTES:
                raise InputError(f"{path}: unpacks to over the limit of {MAX_BYTES:,} bytes")
            data, weights = json.loads(archive.read("data")), archive.read("policy.pth")
        options = data.get("policy_kwargs") or {}
        low, high = (
            np.array(str(data["action_space"][side]).strip("[]").split(), float) for side in ("low", "high")
        )
        dictionary = "Dict" in str(data.get("observation_space", {}).get(":type:"))
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, AttributeError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path}: not a Stable-Baselines3 model with continuous actions ({error}); {ANY_NETWORK}"
        ) from None
    arrays = read_arrays(path, weights)
    on_policy = "action_net.weight" in arrays
    own_extractor = "features_extractor_class" in options or any(
        "features_extractor" in name for name in arrays
    )
    if own_extractor or dictionary:
        what = "its own features extractor, which is code" if own_extractor else "a Dict for its observation"
        raise InputError(f"{path} has {what}; {_LOAD_IT}")
    name = str(options.get("activation_fn", "Tanh" if on_policy else "ReLU")).rstrip("'>").rpartition(".")[2]
    if name not in _ACTIVATIONS:
        raise InputError(f"{path}: activation {name} is not one of {', '.join(_ACTIVATIONS)}; {_LOAD_IT}")
    parts = [
        part
        for part in (_ON_POLICY if on_policy else _OFF_POLICY)
        if any(key.startswith(part) for key in arrays)
    ]
    stages = read_state_dict(str(path), arrays, parts, _ACTIVATIONS[name]).stages
    if data.get("use_sde") and not on_policy and (most := float(options.get("clip_mean", 2.0))) > 0:
        stages.append(clipping(-most, most))
    if on_policy and str(options.get("squash_output")) != "True":
        stages.append(clipping(low, high))
    else:
        stages += [Stage(Kind.TANH), scaling(0.0, (high - low) / 2, (high + low) / 2)]
    return Weights(stages, _ACTIVATIONS[name], was_normalised=_was_normalised(data, on_policy))


def _was_normalised(data: dict[str, Any], on_policy: bool) -> bool:
    """Behind a VecNormalize it keeps its last observation twice, raw and normalised.

    Without one, an off-policy learner keeps the one before the last in that place, which is much like the last.
    """
    if data.get("_last_original_obs") is None:
        return False
    with suppress(Exception):  # what cannot be compared stays in doubt
        raw, seen = (
            np.ravel(numpy_array(read_pickle(io.BytesIO(base64.b64decode(data[key][":serialized:"])))))  # type: ignore[arg-type]
            for key in ("_last_original_obs", "_last_obs")
        )
        moving = np.abs(raw) + np.abs(seen) > 0
        return (
            on_policy
            or not np.median(np.abs(raw - seen)[moving] / (np.abs(raw) + np.abs(seen))[moving]) < ONE_STEP
        )
    return True
