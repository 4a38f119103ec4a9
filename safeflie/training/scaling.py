"""Between the SI units of a flight and the numbers of about one that learners work in."""

import numpy as np

from safeflie.controllers.features import CENTRES, SCALES
from safeflie.core.arrays import Array


def scale_features(features: Array) -> Array:
    return (features - CENTRES) / SCALES


def correction_size(proposals: Array, certified: Array, limits: Array) -> Array:
    """As a fraction of the input's range, with the proposal first clipped to it."""
    clipped = np.minimum(np.maximum(proposals, -limits), limits)
    return np.sqrt(np.square((clipped - certified) / (2 * limits)).sum(axis=-1))
