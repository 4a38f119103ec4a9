"""SAC's memory: each step with the discounted sum of the rewards that followed it."""

from collections import defaultdict, deque
from collections.abc import Mapping

import numpy as np

from safeflie.core.arrays import Array


class ReplayBuffer:
    def __init__(
        self, capacity: int, observation_size: int, action_size: int, returns: int, discount: float
    ) -> None:
        # A row: observation, action, summed reward, the observation reached, and the discount on its value.
        self._cuts = np.cumsum([observation_size, action_size, 1, observation_size])
        self._rows = np.zeros((capacity, self._cuts[-1] + 1), np.float32)
        self._written = 0
        self._returns, self._discount = returns, discount
        self._waiting: dict[int, deque[tuple[Array, Array, float]]] = defaultdict(deque)

    @property
    def size(self) -> int:
        return min(self._written, len(self._rows))

    def add(
        self,
        plant: int,
        seen: Array,
        action: Array,
        reward: float,
        reached: Array,
        terminated: bool,
        ended: bool,
    ) -> None:
        """One step of one plant. A plant's steps come in order, and `ended` closes its episode."""
        waiting = self._waiting[plant]
        waiting.append((seen, action, float(reward)))
        while waiting and (ended or len(waiting) == self._returns):
            total = sum(self._discount**k * step[2] for k, step in enumerate(waiting))
            onward = 0.0 if terminated else self._discount ** len(waiting)
            first, chosen, _ = waiting.popleft()
            self._rows[self._written % len(self._rows)] = np.concatenate(
                [first, chosen, [total], reached, [onward]]
            )
            self._written += 1

    def forget_waiting(self, plant: int) -> None:
        """Close an episode that broke off, and drop its last few steps."""
        self._waiting[plant].clear()

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array, Array, Array]:
        rows = self._rows[rng.integers(self.size, size=count)]
        a, b, c, d = self._cuts
        return rows[:, :a], rows[:, a:b], rows[:, b], rows[:, c:d], rows[:, d]

    def arrays(self) -> dict[str, Array]:
        return {"replay": np.roll(self._rows[: self.size], -self._written, axis=0)}  # oldest first

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        kept = arrays["replay"][-len(self._rows) :]
        self._rows[: len(kept)], self._written = kept, len(kept)
