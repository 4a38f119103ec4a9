"""The torch networks that the learners share, and their state as plain arrays."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from safeflie.controllers.network import Layer
from safeflie.controllers.policy import layers_from, tensors_of
from safeflie.controllers.sums import summed
from safeflie.core.arrays import Array
from safeflie.core.errors import RunError
from safeflie.training.checkpoint import under
from safeflie.training.environment import check_installed

check_installed()

import torch  # noqa: E402
from torch import Tensor, nn  # noqa: E402
from torch.optim import Adam  # noqa: E402


def descend(optimiser: Adam, loss: Tensor, rate: float, longest: float | None = None) -> None:
    """One step. A gradient whose norm is over `longest` is scaled down to it."""
    (group,) = optimiser.param_groups
    group["lr"] = rate
    optimiser.zero_grad()
    loss.backward(inputs=group["params"])
    if longest is not None:
        nn.utils.clip_grad_norm_(group["params"], longest, foreach=True)
    optimiser.step()


class Perceptron(nn.Module):
    """Tanh between the layers, none after the last."""

    def __init__(self, widths: Sequence[int], last_gain: float, rng: np.random.Generator) -> None:
        super().__init__()
        gains = [1.0] * (len(widths) - 2) + [last_gain]
        self.weights = nn.ParameterList(
            torch.tensor(rng.normal(0, gain / math.sqrt(inputs), (outputs, inputs)), dtype=torch.float32)
            for (inputs, outputs), gain in zip(pairwise(widths), gains, strict=True)
        )
        self.biases = nn.ParameterList(torch.zeros(width) for width in widths[1:])
        self.pairs = list(zip(self.weights, self.biases, strict=True))
        self.base: list[tuple[Tensor, Tensor]] = []  # of a fixed network that this one is added to

    def forward(self, values: Tensor) -> Tensor:
        return self.own(values) + _through(self.base, values) if self.base else self.own(values)

    def own(self, values: Tensor) -> Tensor:
        return _through(self.pairs, values)

    def build_on(self, layers: Sequence[Layer]) -> None:
        """Learn a correction to this network. It begins at nothing."""
        self.base = [
            (torch.tensor(w, dtype=torch.float32), torch.tensor(b, dtype=torch.float32)) for w, b in layers
        ]
        self.weights[-1].data.zero_()

    def own_layers(self) -> list[Layer]:
        return _arrays(self.pairs)

    def layers(self) -> list[Layer]:
        """With the base, as one network."""
        whole = summed(self.own_layers(), _arrays(self.base)) if self.base else self.own_layers()
        return [(w.astype(np.float32, copy=False), b.astype(np.float32, copy=False)) for w, b in whole]

    @torch.no_grad()
    def load_layers(self, layers: Sequence[Layer]) -> None:
        """Its own, without the base."""
        for own, given in zip(self.pairs, layers, strict=True):
            for parameter, values in zip(own, given, strict=True):
                parameter.copy_(torch.tensor(values))


def _through(pairs: Sequence[tuple[Tensor, Tensor]], values: Tensor) -> Tensor:
    for weights, biases in pairs[:-1]:
        values = torch.tanh(nn.functional.linear(values, weights, biases))
    return nn.functional.linear(values, *pairs[-1])


def _arrays(pairs: Sequence[tuple[Tensor, Tensor]]) -> list[Layer]:
    return [(w.detach().numpy().copy(), b.detach().numpy().copy()) for w, b in pairs]


class Actor(nn.Module):
    """A Gaussian policy. Its mean is the network that flies, so it is not squashed."""

    def __init__(self, widths: Sequence[int], noise: float, rng: np.random.Generator) -> None:
        super().__init__()
        self.mean = Perceptron(widths, 0.01, rng)
        self.log_std = nn.Parameter(torch.full((widths[-1],), math.log(noise)))

    @property
    def std(self) -> Array:
        return np.exp(self.log_std.detach().numpy())


class Learner(nn.Module):
    """A policy, its optimisers, and a state to save."""

    actor: Actor
    optimisers: list[Adam]

    def layers(self) -> list[Layer]:
        """The policy's. Raises a RunError if any of the networks has diverged."""
        if not all(np.isfinite(parameter.detach().numpy()).all() for parameter in self.parameters()):
            raise RunError(
                "the learner diverged to NaN; lower its learning rate, and --resume from the last checkpoint"
            )
        return self.actor.mean.layers()

    def arrays(self) -> dict[str, Array]:
        arrays = {f"network.{name}": value.numpy().copy() for name, value in self.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                arrays |= {f"optimiser{number}.{index}.{name}": state[name].numpy().copy() for name in state}
        return arrays | {
            f"base.{name}": value for name, value in tensors_of(_arrays(self.actor.mean.base)).items()
        }

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        tensors = {name: torch.tensor(values) for name, values in arrays.items()}
        if base := under("base.", arrays):
            self.actor.mean.build_on(layers_from(base, "the checkpoint", None, None))
        self.load_state_dict(under("network.", tensors))
        for number, optimiser in enumerate(self.optimisers):
            indices = range(len(optimiser.param_groups[0]["params"]))
            states = {
                index: state for index in indices if (state := under(f"optimiser{number}.{index}.", tensors))
            }
            optimiser.load_state_dict(optimiser.state_dict() | {"state": states})
