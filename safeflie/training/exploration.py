"""Exploration noise that persists, so that it gets past the slew limit and the drone's lags."""

import math

import numpy as np

from safeflie.core.arrays import Array


class PersistentNoise:
    """Standard normal at every step, and correlated by `persistence` with the step before."""

    def __init__(self, shape: tuple[int, ...], persistence: float, rng: np.random.Generator) -> None:
        self._persistence, self._rng = persistence, rng
        self._value = rng.standard_normal(shape)

    def draw(self) -> Array:
        fresh = math.sqrt(1 - self._persistence**2) * self._rng.standard_normal(self._value.shape)
        self._value = self._persistence * self._value + fresh
        return self._value
