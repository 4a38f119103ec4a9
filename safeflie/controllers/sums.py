"""The sum of two tanh perceptrons as one, so that a policy and a correction to it fly and are stored as any other."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from safeflie.controllers.network import Layer

CARRIED = 1e-3  # a value this much smaller passes a tanh all but unchanged


def summed(first: Sequence[Layer], second: Sequence[Layer]) -> list[Layer]:
    """Both take the same inputs, and give as many outputs."""
    depth = max(len(first), len(second))
    layers: list[Layer] = []
    for index, ((a, p), (b, q)) in enumerate(
        zip(_deepened(first, depth), _deepened(second, depth), strict=True)
    ):
        if index == depth - 1:
            layers.append((np.hstack([a, b]) if index else a + b, p + q))
        else:
            layers.append((block_diag(a, b) if index else np.vstack([a, b]), np.concatenate([p, q])))
    return layers


def _deepened(layers: Sequence[Layer], depth: int) -> list[Layer]:
    """The same network with `depth` layers."""
    if len(layers) == depth:
        return list(layers)
    weights, biases = layers[-1]
    eye, zeros = np.eye(len(biases)), np.zeros(len(biases))
    through = [(eye, zeros)] * (depth - len(layers) - 1)
    return [*layers[:-1], (CARRIED * weights, CARRIED * biases), *through, (eye / CARRIED, zeros)]
