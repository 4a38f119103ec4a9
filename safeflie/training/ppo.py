"""Proximal policy optimisation (Schulman et al. 2017), on any plant."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from safeflie.controllers.network import Layer
from safeflie.core.arrays import Array
from safeflie.core.config.training import PpoConfig
from safeflie.training.backprop import act, activations, gradients
from safeflie.training.environment import Experience, Rollout
from safeflie.training.networks import Actor, Adam, Learner, Perceptron, nn, torch

MAX_GRADIENT, MAX_LOG_RATIO = 1.0, 10.0
RESCALING = 0.3  # how quickly the critic's units follow the returns, an update
WIDE = 8e6  # weights times the batch, from which the critic is worth a thread of its own


class Batch(NamedTuple):
    """A row for each step."""

    seen: Array
    actions: Array  # less the output of any fixed network that the actor builds on
    log_probabilities: Array  # of those, when they were taken
    gains: Array  # the advantages, standardised
    targets: Array  # the returns, in the critic's units


class Ppo(Learner):
    def __init__(self, widths: Sequence[int], settings: PpoConfig, rng: np.random.Generator) -> None:
        """`widths` runs from the observation's size to the action's."""
        super().__init__()
        self.settings, self._rng = settings, rng
        self.actor = Actor(widths, settings.noise, rng)
        self.critic = Perceptron([*widths[:-1], 1], 0.1, rng)
        self.units = nn.Buffer(torch.tensor([0.0, 1.0]))  # value = units[0] + units[1] · critic
        self._optimiser = Adam(self.parameters(), settings.learning_rate, eps=1e-6)
        self.optimisers = [self._optimiser]
        self._threads = ThreadpoolController().select(user_api="blas")

    def advance(self, environment: Experience, progress: float) -> None:
        """One rollout and one update. `progress` runs from 0 to 1 over the run."""
        settings = self.settings
        ceiling = (1 - progress) * math.log(settings.noise) + progress * math.log(settings.final_noise)
        self.actor.log_std.data.clamp_(max=ceiling)
        draws = self._rng.standard_normal(
            (settings.rollout, environment.count, environment.action_size), np.float32
        )
        noise = draws * self.actor.std
        with self._threads.limit(limits=1):  # idle ones spin, on the core of the second process
            self._learn(environment.roll_out(self.actor.mean.layers(), noise), draws, noise, progress)

    def _learn(self, rollout: Rollout, draws: Array, noise: Array, progress: float) -> None:
        seen, _, reached, rewards, terminated, truncated = rollout
        settings = self.settings
        values = self._values(seen)
        following = np.concatenate([values[1:], self._values(reached[-1:])])
        following[truncated] = self._values(reached[truncated])
        ended = terminated | truncated
        gains = advantages(rewards, values, following * ~terminated, ended, settings.discount, settings.gae)
        log_probabilities = -0.5 * np.square(draws).sum(axis=-1) - np.log(self.actor.std).sum()
        # Under less noise the same step changes an action's probability more, so steps shrink with it.
        shrunk = float(self.actor.std.mean()) / settings.noise
        self._optimiser.rate = settings.learning_rate * shrunk * max(1 - progress, 0.02)
        returns = gains + values
        self._follow_units(returns)
        middle, size = self.units.numpy()
        own = act(self.actor.mean.live_layers(), seen) + noise
        batch = (
            seen,
            own,
            log_probabilities,
            (gains - gains.mean()) / (gains.std() + 1e-8),
            (returns - middle) / size,
        )
        self._update(Batch(*(part.reshape(-1, *part.shape[2:]) for part in batch)))

    def _values(self, observations: Array) -> Array:
        middle, size = self.units.numpy()
        values: Array = middle + size * act(self.critic.live_layers(), observations)[..., 0]
        return values

    def _follow_units(self, returns: Array) -> None:
        """Keep the critic's targets near one in size without changing its values (PopArt, van Hasselt et al. 2016)."""
        units, (weights, biases) = self.units.numpy(), self.critic.live_layers()[-1]
        middle, size = units
        units += RESCALING * (np.array([returns.mean(), returns.std() + 1e-4]) - units)
        weights *= size / units[1]
        biases[:] = (size * biases + middle - units[0]) / units[1]

    def _update(self, steps: Batch) -> None:
        settings, count = self.settings, len(steps.seen)
        log_std = self.actor.log_std.detach().numpy()
        actor, critic = self.actor.mean.live_layers(), self.critic.live_layers()
        wide = sum(weights.size for weights, _ in critic) * min(settings.batch, count) > WIDE
        with ThreadPoolExecutor(1) as beside:
            for _ in range(settings.epochs):
                for chosen in np.split(
                    self._rng.permutation(count), range(settings.batch, count, settings.batch)
                ):
                    batch = Batch(*(part.take(chosen, axis=0) for part in steps))
                    judging = beside.submit(critic_gradient, critic, batch) if wide else None
                    found = actor_gradient(log_std, actor, batch, settings.clip)
                    found += judging.result() if judging else critic_gradient(critic, batch)
                    self._optimiser.step(list(map(torch.from_numpy, found)), MAX_GRADIENT)


def critic_gradient(critic: Sequence[Layer], batch: Batch) -> list[Array]:
    """Of half the mean squared error."""
    judged = activations(critic, batch.seen)
    return gradients(critic, judged, (judged[-1] - batch.targets[:, None]) / len(batch.seen))


def actor_gradient(log_std: Array, actor: Sequence[Layer], batch: Batch, clip: float) -> list[Array]:
    """Of minus the clipped objective, in the order of an Actor's parameters."""
    acted, std = activations(actor, batch.seen), np.exp(log_std)
    draws = (batch.actions - acted[-1]) / std
    squares = np.square(draws)
    change = -0.5 * squares.sum(axis=1) - log_std.sum() - batch.log_probabilities
    ratio = np.exp(np.minimum(change, MAX_LOG_RATIO))
    free = np.where(batch.gains > 0, ratio < 1 + clip, ratio > 1 - clip) & (change < MAX_LOG_RATIO)
    slopes = -ratio * batch.gains * free / len(ratio)  # of the loss, by each log probability
    return [slopes @ (squares - 1), *gradients(actor, acted, slopes[:, None] * draws / std)]


def advantages(
    rewards: Array, values: Array, following: Array, ended: Array, discount: float, gae: float
) -> Array:
    """Generalised advantage estimates, (steps, plants). `following` is the value of where each step led."""
    gains = rewards + discount * following - values
    for step in reversed(range(len(gains) - 1)):
        gains[step] += discount * gae * np.where(ended[step], 0, gains[step + 1])
    return gains
