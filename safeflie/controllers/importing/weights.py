"""A chain of layers, as a file of weights gives it."""

from dataclasses import dataclass, field

from safeflie.controllers.stages import Stage
from safeflie.core.arrays import Array

MAX_BYTES = 1 << 28
ANY_NETWORK = (
    "build the network in Python and give it to safeflie.import_policy, or to import-policy as FILE.py:NAME, or "
    "export it to ONNX"
)


@dataclass
class Weights:
    stages: list[Stage]
    activation: str | None = None  # between its layers, if the file says
    statistics: dict[str, Array] = field(default_factory=dict)  # in no stage, and perhaps a normaliser's
    was_normalised: bool = False  # the file shows that it had a normaliser, which it does not hold
