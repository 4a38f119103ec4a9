"""A network as a weights file gives it."""

from dataclasses import dataclass, field

import numpy as np

from safeflie.controllers.network import Layer
from safeflie.core.arrays import Array

MAX_BYTES = 1 << 28


@dataclass
class Network:
    """After the last layer come the squash, the clip, and output = offset + gain · that. None means unknown."""

    layers: list[Layer] = field(default_factory=list)
    activation: str | None = None
    squash: str | None = None
    clip: Array | None = None  # low and high, (2, outputs)
    gain: Array = field(default_factory=lambda: np.ones(1))
    offset: Array = field(default_factory=lambda: np.zeros(1))
