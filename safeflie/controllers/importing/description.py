"""The description that comes with a network: its interface, and what its weights may leave open."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from safeflie.controllers.importing.normaliser import Statistics
from safeflie.controllers.interface import TRIMMED, Activation, Interface
from safeflie.controllers.learning import interface_for
from safeflie.core.config.schema import lower_keys, validate
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.core.files.documents import read_yaml
from safeflie.tasks.user import Rules

GYMNASIUM = "gymnasium"  # in place of a description: the observation and action of our environments
OF_THE_TASK = "task"  # in place of an observation: the task's own
FASTEST = 100  # Hz, of the loop

Described = Path | str | Mapping[str, Any]


class Description(Interface):
    version: Literal[1] = 1
    rate: float = Field(ge=1)
    activation: Activation | None = None
    layers: tuple[str, ...] = ()
    normaliser: str | Statistics | None = None

    @field_validator("rate")
    @classmethod
    def _within_the_loops(cls, rate: float) -> float:
        if rate > FASTEST:
            raise ValueError(
                f"the loop runs at {FASTEST} Hz at most. Say `rate: {FASTEST}` and fly with that rate: a network "
                "that keeps no history or state is then only asked less often"
            )
        return rate

    @field_validator("activation", mode="before")
    @classmethod
    def _any_spelling(cls, value: Any) -> Any:
        return value.strip().lower().replace("_", "-") if isinstance(value, str) else value

    @field_validator("layers", mode="before")
    @classmethod
    def _one_alone(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


def describe(
    described: Described, rate: float, rules: Rules, model: DroneModel
) -> tuple[Description, dict[str, int]]:
    """Also the size of each of the network's inputs, if the observation lists them by name."""
    if isinstance(described, Mapping):
        source, given = "the description", lower_keys(described)
    else:
        source = str(described)
        given = {"observation": GYMNASIUM} if source == GYMNASIUM else lower_keys(read_yaml(Path(source)))
    if not (observation := given.get("observation")):
        raise InputError(
            f"{source}: observation is missing; list what the network sees, as docs/policies.md shows"
        )
    parts = {}
    if isinstance(observation, Mapping):
        parts = {
            name: part if isinstance(part, list | tuple) else [part] for name, part in observation.items()
        }
        given["observation"] = [entry for part in parts.values() for entry in part]
    elif (word := str(observation).strip().lower()) in (GYMNASIUM, OF_THE_TASK):
        if word == OF_THE_TASK and rules.observe is None and rules.terms is None:
            raise InputError(
                "the task has no observation of its own; name one with --set task.type=FILE.py:NAME"
            )
        ours = interface_for(rules, model).model_dump() | {"rate": rate}
        given = (ours if word == GYMNASIUM else {}) | given | {"observation": ours["observation"]}
    description = validate(Description, given, source)
    turns_the_body = description.action != TRIMMED and description.kind in ("attitude", "body-rates")
    if turns_the_body and description.observation and "predict" not in given:
        # It learnt on a bare drone. Behind our radio and shaper, a high gain would ring.
        description = description.model_copy(update={"predict": "dead-time"})
    return description, {
        str(name): validate(Description, given | {"observation": part}, source).inputs
        for name, part in parts.items()
    }
