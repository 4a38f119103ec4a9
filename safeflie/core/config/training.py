"""Settings of training."""

from pydantic import Field

from safeflie.core.schema import Section


class TrainConfig(Section):
    steps: int = Field(1_000_000, ge=1)
    """Environment steps to train for."""
