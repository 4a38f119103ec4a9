"""Make the learner that a config asks for: new, from a policy file, or from a checkpoint."""

import numpy as np

from safeflie.controllers import features
from safeflie.controllers.learning import rescale
from safeflie.controllers.network import Layer
from safeflie.controllers.policy import SHIPPED_POLICY, load_policy
from safeflie.core.arrays import Array
from safeflie.core.config import Config
from safeflie.core.errors import InputError
from safeflie.training.checkpoint import Checkpoint
from safeflie.training.networks import torch
from safeflie.training.ppo import Ppo
from safeflie.training.sac import Sac


def make_learner(
    config: Config, limits: Array, checkpoint: Checkpoint, rng: np.random.Generator
) -> Ppo | Sac:
    torch.set_num_threads(1)  # the networks are so small that more threads only wait for each other
    train = config.train
    layers = None if checkpoint.learner else _initial_layers(config)
    hidden = train.hidden if layers is None else [len(biases) for _, biases in layers[:-1]]
    if checkpoint.learner and train.initial_policy is not None:
        hidden = checkpoint.facts["hidden"]
    checkpoint.facts["hidden"] = list(hidden)
    widths = [features.SIZE, *hidden, 3]
    learner = Ppo(widths, train.ppo, rng) if checkpoint.kind == "ppo" else Sac(widths, train.sac, rng)
    if layers is not None:
        learner.actor.mean.load_layers(rescale(layers, limits))
    if checkpoint.learner:
        try:
            learner.load_arrays(checkpoint.learner)
        except (RuntimeError, KeyError, ValueError):
            raise InputError(
                f"the checkpoint's networks are not of the size asked for, train.hidden {list(hidden)}"
            ) from None
    return learner


def _initial_layers(config: Config) -> list[Layer] | None:
    path = config.train.initial_policy
    if path is None:
        return None
    policy = load_policy(SHIPPED_POLICY if str(path) == "policy" else path)
    policy.check_fits(config, str(path.name))
    if policy.info.activation != "tanh" or policy.info.interface is not None:
        raise InputError(f"{path}: training can go on only from a tanh network on safeflie's own observation")
    return policy.layers
