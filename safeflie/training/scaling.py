"""Between the SI units of a flight and the numbers of about one that learners work in."""

from collections.abc import Sequence

import numpy as np

from safeflie.controllers.features import CENTRES, SCALES
from safeflie.controllers.network import Layer
from safeflie.core.arrays import Array


def scale_features(features: Array) -> Array:
    return (features - CENTRES) / SCALES


def correction_size(proposals: Array, certified: Array, limits: Array) -> Array:
    """As a fraction of the input's range, with the proposal first clipped to it."""
    clipped = np.minimum(np.maximum(proposals, -limits), limits)
    return np.sqrt(np.square((clipped - certified) / (2 * limits)).sum(axis=-1))


def unscale(layers: Sequence[Layer], limits: Array) -> list[Layer]:
    """A learner's network as one from features to accelerations."""
    return _fold(layers, 1 / SCALES, -CENTRES / SCALES, limits)


def rescale(layers: Sequence[Layer], limits: Array) -> list[Layer]:
    """The inverse of `unscale`."""
    return _fold(layers, SCALES, CENTRES, 1 / limits)


def _fold(layers: Sequence[Layer], gain: Array, offset: Array, output_gain: Array) -> list[Layer]:
    """The network x -> output_gain · layers(gain · x + offset)."""
    folded = list(layers)
    weights, biases = folded[0]
    folded[0] = weights * gain, biases + weights @ offset
    weights, biases = folded[-1]
    folded[-1] = output_gain[:, None] * weights, output_gain * biases
    return folded
