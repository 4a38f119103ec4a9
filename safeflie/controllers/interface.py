"""What a network from elsewhere observes and what its outputs mean: the description that its owner writes."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from safeflie.controllers import features
from safeflie.core.config.schema import Section
from safeflie.core.controller import PREVIEW
from safeflie.core.errors import nearest

Activation = Literal["tanh", "relu", "elu", "leaky-relu", "silu", "sigmoid"]

OF_THE_REFERENCE = ("ref_position", "ref_velocity", "ref_acceleration", "position_error", "velocity_error")
QUANTITIES = (*features.NAMES, "position", "velocity", "ref_position", "attitude", "last_attitude_command")


def _thrice(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value,) * 3


Three = Annotated[tuple[float, float, float], BeforeValidator(_thrice)]


class Term(Section):
    """Three inputs of the network: (quantity - offset) / scale."""

    name: str
    offset: Three = (0.0, 0.0, 0.0)
    scale: Three = (1.0, 1.0, 1.0)
    ahead: float = Field(0.0, ge=0, le=PREVIEW)
    """Take the reference this many seconds from now."""
    axes: str = Field("xyz", pattern="^[xyz]{1,3}$")
    """Which of the three, in the network's order."""

    @model_validator(mode="before")
    @classmethod
    def _a_name_alone(cls, data: Any) -> Any:
        return {"name": data} if isinstance(data, str) else data

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if (name := name.strip().lower()) not in QUANTITIES:
            raise ValueError(
                f"did you mean '{nearest(name, QUANTITIES)}'? A flight offers {', '.join(QUANTITIES)}"
            )
        return name

    @model_validator(mode="after")
    def _sound(self) -> "Term":
        if not all(self.scale):
            raise ValueError(f"the scale of {self.name} divides, so it cannot be zero")
        if self.ahead and self.name not in OF_THE_REFERENCE:
            raise ValueError(f"{self.name} cannot be taken ahead; only {', '.join(OF_THE_REFERENCE)} can")
        return self


class Interface(Section):
    """From the last layer: squash, then clip, then action = offset + scale · that."""

    observation: tuple[Term, ...] = Field(min_length=1, max_length=200)
    action: Literal["acceleration", "roll-pitch-thrust"]
    """m/s² in the world frame without gravity; or rad, rad and multiples of the drone's weight, facing along x."""
    squash: Literal["none", "tanh"] = "none"
    clip: tuple[Three, Three] | None = None
    """Low and high."""
    action_scale: Three = (1.0, 1.0, 1.0)
    action_offset: Three = (0.0, 0.0, 0.0)

    @property
    def inputs(self) -> int:
        return sum(len(term.axes) for term in self.observation)
