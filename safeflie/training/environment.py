"""The three modifications of training, written once for any learner, plant and safety filter.

Filtered actions, the correction penalty and the safe reset are those of Pizarro Bejarano, Brunke and
Schoellig, "Safety Filtering While Training" (RA-L 2025). The violation penalty is the baseline they compare with.
"""

import shlex
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from safeflie.controllers.network import Layer, Network
from safeflie.core.arrays import Array
from safeflie.core.config.training import TrainConfig
from safeflie.core.errors import InputError

MAX_START_TRIES = 10_000

Start = TypeVar("Start")


def check_installed() -> None:
    if not (find_spec("torch") and find_spec("tensorboard")):
        command = f"{shlex.quote(sys.executable)} -m pip install torch tensorboard"
        raise InputError(f"training needs torch, which flying does not. Add it with: {command}")


class Outcome(NamedTuple):
    """One step of each plant of a batch."""

    rewards: Array  # what is learnt from, before any penalty
    scores: Array  # what is reported: summed over an episode, its return
    violated: Any  # a limit is broken
    terminated: Any  # the episode cannot go on
    truncated: Any  # its time is up


class Plants(Protocol):
    """A batch of plants with a safety filter that is offered but not imposed.

    Observations and actions are scaled to be about one in size. Learners do not clip actions: the plants do.
    """

    count: int
    observation_size: int
    action_size: int

    def sample_start(self, rng: np.random.Generator) -> Any:
        """A draw from the start set, in whatever form `can_certify` and `start` take."""

    def can_certify(self, start: Any) -> bool: ...

    def start(self, index: int, start: Any) -> None:
        """Begin an episode of one plant."""

    def observe(self) -> Array:
        """(count, observation_size), a new array."""

    def certify(self, actions: Array) -> tuple[Array, Array]:
        """The certified actions, and each correction's length as a fraction of the input's range."""

    def step(self, actions: Array) -> Outcome: ...


@dataclass(frozen=True)
class Modifications:
    filter_actions: bool = True
    correction_penalty: float = 1.0  # α
    safe_reset: bool = True
    violation_penalty: float = 0.0  # β

    @staticmethod
    def from_config(train: TrainConfig) -> "Modifications":
        return Modifications(
            train.filter_actions, train.correction_penalty, train.safe_reset, train.violation_penalty
        )


def penalised(rewards: Any, corrections: Any, alpha: float, violated: Any = False, beta: float = 0.0) -> Any:
    return rewards - alpha * corrections**2 - beta * violated


def certified_start(sample: Callable[[], Start], can_certify: Callable[[Start], bool]) -> tuple[Start, int]:
    """The first start drawn that the filter can certify, and how many were rejected before it."""
    for rejected in range(MAX_START_TRIES):
        if can_certify(start := sample()):
            return start, rejected
    raise InputError(
        f"the filter could certify none of {MAX_START_TRIES:,} starts; draw them from inside its limits "
        "(train.start), or check that the reference passes through the arena"
    )


class Transition(NamedTuple):
    observations: Array  # what each action led to, before any reset
    rewards: Array  # with the penalties
    terminated: Any
    truncated: Any
    corrections: Array
    violated: Any


class Rollout(NamedTuple):
    """Each is (steps, plants, ...), in float32 but for the flags."""

    seen: Array
    actions: Array
    reached: Array  # what each action led to, before any reset
    rewards: Array
    terminated: Any
    truncated: Any


class Experience(Protocol):
    """Where a learner's steps come from."""

    count: int
    action_size: int

    def roll_out(self, layers: Sequence[Layer], noise: Array) -> Rollout:
        """Act by a tanh network plus `noise`, (steps, plants, actions)."""


@dataclass
class Tally:
    """What has happened since it was last taken."""

    steps: int = 0
    violations: int = 0
    resets: int = 0
    rejected_starts: int = 0
    correction_sum: float = 0.0
    returns: list[float] = field(default_factory=list)  # of the episodes that ended

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )


class SafeEnvironment:
    """Plants under the modifications. An episode that ends is reset at once; `observations` is what to act on."""

    def __init__(self, plants: Plants, modifications: Modifications, rng: np.random.Generator) -> None:
        self.plants, self.modifications, self.rng = plants, modifications, rng
        self.count, self.action_size = plants.count, plants.action_size
        self.tally = Tally()
        self._returns = np.zeros(plants.count)
        self.reset()

    def reset(self) -> None:
        for index in range(self.plants.count):
            self._restart(index)
        self.observations = self.plants.observe()

    def step(self, actions: Array, restarting: Any = None) -> Transition:
        """`restarting` marks the plants to reset afterwards, in place of those whose episodes end."""
        plants, chosen, tally = self.plants, self.modifications, self.tally
        corrections: Array = np.zeros(plants.count)
        if chosen.filter_actions or chosen.correction_penalty:
            certified, corrections = plants.certify(actions)
            actions = certified if chosen.filter_actions else actions
        rewards, scores, violated, terminated, truncated = plants.step(actions)
        rewards = penalised(
            rewards, corrections, chosen.correction_penalty, violated, chosen.violation_penalty
        )
        self.observations = reached = plants.observe()

        self._returns += scores
        tally.steps += plants.count
        tally.violations += int(np.count_nonzero(violated))
        tally.correction_sum += float(corrections.sum())
        if ended := np.flatnonzero(terminated | truncated if restarting is None else restarting).tolist():
            tally.returns += self._returns[ended].tolist()
            for index in ended:
                self._restart(index)
            self.observations = plants.observe()
        return Transition(reached, rewards, terminated, truncated, corrections, violated)

    def roll_out(self, layers: Sequence[Layer], noise: Array) -> Rollout:
        seen, reached = np.empty((2, *noise.shape[:2], self.plants.observation_size), np.float32)
        rewards = np.empty(noise.shape[:2], np.float32)
        terminated, truncated = np.empty((2, *noise.shape[:2]), bool)
        actions, network = noise.astype(np.float32), Network.of(layers)
        for k in range(len(noise)):
            seen[k] = self.observations
            actions[k] += network(seen[k])
            reached[k], rewards[k], terminated[k], truncated[k], *_ = self.step(actions[k].astype(float))
        return Rollout(seen, actions, reached, rewards, terminated, truncated)

    def take_tally(self) -> Tally:
        tally, self.tally = self.tally, Tally()
        return tally

    def _restart(self, index: int) -> None:
        plants = self.plants
        accept = plants.can_certify if self.modifications.safe_reset else lambda _: True
        start, rejected = certified_start(lambda: plants.sample_start(self.rng), accept)
        plants.start(index, start)
        self._returns[index] = 0
        self.tally.resets += 1
        self.tally.rejected_starts += rejected
