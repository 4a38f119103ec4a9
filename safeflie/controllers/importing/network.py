"""A network as a weights file gives it."""

from dataclasses import dataclass, field

from safeflie.controllers.stages import Stage
from safeflie.core.arrays import Array

MAX_BYTES = 1 << 28


@dataclass
class Network:
    stages: list[Stage]
    activation: str | None = None  # between its layers, if the file says
    statistics: dict[str, Array] = field(default_factory=dict)  # in no stage, and perhaps a normaliser's
    was_normalised: bool = False  # the file shows that it had a normaliser, which it does not hold
