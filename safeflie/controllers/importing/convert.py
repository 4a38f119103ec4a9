"""From a weights file and its description to a policy."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, field_validator

from safeflie.controllers.choice import at_a_hover
from safeflie.controllers.importing.network import MAX_BYTES, Network
from safeflie.controllers.importing.normaliser import Statistics, find_normaliser
from safeflie.controllers.importing.onnx_graph import read_onnx
from safeflie.controllers.importing.stable_baselines import read_stable_baselines
from safeflie.controllers.importing.state_dict import read_state_dict
from safeflie.controllers.importing.torch_files import read_arrays
from safeflie.controllers.interface import TRIMMED, Activation, Interface
from safeflie.controllers.learning import FEATURES, interface_for, unscale
from safeflie.controllers.native import ACTIVATIONS
from safeflie.controllers.network import Layer, perceptron
from safeflie.controllers.policy import DESCRIBED, Policy, PolicyInfo, check_widths
from safeflie.controllers.stages import Kind, Stage, widths_of
from safeflie.core.config import Config
from safeflie.core.config.schema import lower_keys, validate
from safeflie.core.controller import ControllerError
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.core.files.documents import check_size, read_yaml
from safeflie.tasks.task import task_for
from safeflie.tasks.user import Rules

GYMNASIUM = "gymnasium"  # in place of a description: the observation and action of our environments
OF_THE_TASK = "task"  # in place of an observation: the task's own
NUDGE = 0.05  # m


class Description(Interface):
    """An interface, and what a weights file may leave open."""

    version: Literal[1] = 1
    rate: float = Field(ge=25, le=100)
    activation: Activation | None = None
    layers: tuple[str, ...] = ()
    normaliser: str | Statistics | None = None

    @field_validator("activation", mode="before")
    @classmethod
    def _any_spelling(cls, value: Any) -> Any:
        return value.strip().lower().replace("_", "-") if isinstance(value, str) else value

    @field_validator("layers", mode="before")
    @classmethod
    def _one_alone(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


class Imported(NamedTuple):
    policy: Policy
    doubts: list[str]  # what looks wrong with it
    normaliser: str  # the one that was applied


def import_policy(weights: Path, described: Path | str, config: Config, model: DroneModel) -> Imported:
    """`config` gives the task of the environments that it met, and `model` their limits."""
    rules = task_for(config).rules
    description = _describe(described, config, rules, model)
    network, source = _read(weights, description), str(weights)
    inputs = widths_of(network.stages, source)[0]
    normaliser = find_normaliser(weights, network, description.normaliser, Path(described).parent)
    stages = [*(normaliser.stages(inputs) if normaliser else ()), *network.stages]
    settings = description.model_dump(include=set(Interface.model_fields))
    if normaliser and normaliser.mean.size < inputs:  # frames were stacked after it, and so were the zeros
        settings["blank"] = np.resize(normaliser.mean, inputs).tolist()
    if network.stages[-1].kind == Kind.TANH:
        settings["squash"] = "none"  # the file has it already
    elif description.squash == "tanh" and _shapes(network):
        raise InputError(f"{weights} shapes its outputs itself; leave `squash` out of the description")
    interface = validate(Interface, settings, str(described))
    check_widths(stages, interface, source)

    info: dict[str, Any] = {"rate": description.rate, "limits": tuple(model.accelerations)}
    activation = network.activation or description.activation or "tanh"
    if layers := _native_layers(stages, activation, interface, model):
        info["activation"] = activation
        policy = Policy(unscale(layers, model.accelerations), validate(PolicyInfo, info, source))
    else:
        info |= {
            "observation": DESCRIBED,
            "action": interface.action,
            "interface": interface,
            "activation": activation,
        }
        policy = Policy([], validate(PolicyInfo, info, source), stages)
    return Imported(
        policy, _doubts(policy, config, rules, model), normaliser.origin if normaliser else "none"
    )


def _describe(described: Path | str, config: Config, rules: Rules, model: DroneModel) -> Description:
    given = {"observation": GYMNASIUM} if described == GYMNASIUM else read_yaml(Path(described))
    given = lower_keys(given)
    if given.get("observation") in ([], None):
        raise InputError(f"{described}: observation is missing")
    if (observation := str(given["observation"]).strip().lower()) in (GYMNASIUM, OF_THE_TASK):
        if observation == OF_THE_TASK and rules.observe is None and rules.terms is None:
            raise InputError(
                "the task has no observation of its own; name one with --set task.type=FILE.py:NAME"
            )
        ours = interface_for(rules, model).model_dump() | {"rate": config.rate}
        given = (ours if observation == GYMNASIUM else {}) | given | {"observation": ours["observation"]}
    description = validate(Description, given, str(described))
    if (
        description.action not in ("acceleration", TRIMMED)
        and description.observation
        and "predict" not in given
    ):
        # It learnt on a bare drone. Behind our radio and shaper, a high gain would ring.
        return description.model_copy(update={"predict": "dead-time"})
    return description


def _read(path: Path, description: Description) -> Network:
    check_size(path, MAX_BYTES)
    if (kind := path.suffix.lower()) not in (".onnx", ".zip"):
        return read_state_dict(path, read_arrays(path), description.layers, description.activation)
    if description.layers:
        raise InputError(f"{path} names its own layers; `layers` is for a state dict")
    network = read_onnx(path) if kind == ".onnx" else read_stable_baselines(path)
    if description.activation and network.activation not in (None, description.activation):
        raise InputError(
            f"{path} uses {network.activation}, but the description says {description.activation}"
        )
    return network


def _shapes(network: Network) -> bool:
    """Whether a tanh or a clip follows its last layer."""
    last = max(index for index, stage in enumerate(network.stages) if stage.is_layer)
    return any(stage.kind != Kind.SCALE for stage in network.stages[last + 1 :])


def _native_layers(
    stages: list[Stage], activation: str, interface: Interface, model: DroneModel
) -> list[Layer]:
    """The layers, if it is a perceptron as our own learners make, and so can be trained further."""
    if stages[-1].kind == Kind.CLIP and all((np.abs(end) == 1).all() for end in stages[-1].tensors):
        stages = stages[:-1]  # the filter clips to the same limits
    layers = [(stage.tensors[0], stage.tensors[1]) for stage in stages if stage.kind == Kind.DENSE]
    plain = [stage.kind for stage in stages] == [stage.kind for stage in perceptron(layers, activation)]
    ours = interface == interface_for(FEATURES, model)
    return layers if plain and ours and activation in ACTIVATIONS else []


def _doubts(policy: Policy, config: Config, rules: Rules, model: DroneModel) -> list[str]:
    """A wrong unit, order or sign in the description usually shows at a hover."""
    controller = policy.controller(model, rules)

    def ask(offset: Any) -> Any:
        controller.reset()
        try:
            return controller.propose(at_a_hover(config, model, offset), 1)[0, :3]
        except ControllerError as error:
            raise InputError(str(error)) from None

    doubts = []
    if not (np.abs(hover := ask(0.0)) <= model.accelerations).all():
        doubts.append(
            f"at a hover it asks for {hover.round(1).tolist()} m/s², past the limits: check the action's units"
        )
    pulls = [ask(-nudge)[axis] - ask(nudge)[axis] for axis, nudge in enumerate(NUDGE * np.eye(3))]
    if wrong := [axis for axis, pull in zip("xyz", pulls, strict=True) if not pull > 0]:
        doubts.append(
            f"it does not pull towards the reference along {', '.join(wrong)}: check the order and the signs"
        )
    return doubts
