"""Policy files: a network's weights in safetensors, with metadata that says what it was trained for."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import Field, model_validator

from safeflie.controllers import features, general
from safeflie.controllers.described import DescribedController, TaskController
from safeflie.controllers.interface import Activation, Interface
from safeflie.controllers.native import ACTIVATIONS, NetworkController
from safeflie.controllers.network import Layer, Network, perceptron
from safeflie.controllers.stages import BY_LABEL, TENSORS, Stage, widths_of
from safeflie.core.config import Config
from safeflie.core.config.flight import Arena, TaskConfig
from safeflie.core.config.migrations import migrate
from safeflie.core.config.schema import Section, Vector, validate
from safeflie.core.controller import Controller
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.core.files.documents import check_size
from safeflie.tasks.user import Rules

SHIPPED_POLICY = Path(__file__).with_name("general.safetensors")
FORMAT_VERSION = 2  # version 1 has perceptrons only, and three outputs
MAX_BYTES = 1 << 26
DESCRIBED = "described"  # the observation of a policy whose interface spells it out, or leaves it to the task
_IMPORT_IT = "`safeflie import-policy` makes one from it and a short description"


class PolicyInfo(Section):
    version: int = FORMAT_VERSION
    observation: str = features.LAYOUT
    action: str = "acceleration"
    """An acceleration is in the world frame, in m/s², gravity excluded."""
    activation: Activation = "tanh"
    interface: Interface | None = None
    """Unless it takes the features and gives an acceleration."""
    stages: tuple[str, ...] = ()
    """The kind of each, of a network that is stored as stages and not as a perceptron's layers."""
    rate: float = Field(gt=0)
    limits: Vector
    """On acceleration, in training."""
    arena: Arena | None = None
    task: TaskConfig | None = None
    """None for a policy trained on random references."""

    @model_validator(mode="after")
    def _consistent(self) -> "PolicyInfo":
        if self.interface is None and (self.action != "acceleration" or self.activation not in ACTIVATIONS):
            raise ValueError(f"a policy with {self.activation} and {self.action} needs an interface")
        if self.stages and (self.interface is None or set(self.stages) - set(BY_LABEL)):
            raise ValueError(f"stages need an interface, and must be of {', '.join(BY_LABEL)}")
        return self


@dataclass(frozen=True)
class Policy:
    layers: list[Layer]  # of a perceptron
    info: PolicyInfo
    stages: list[Stage] = field(default_factory=list)  # of any other network, which has no layers

    @property
    def network(self) -> list[Stage]:
        return self.stages or perceptron(self.layers, self.info.activation)

    def controller(self, model: DroneModel, rules: Rules | None = None) -> Controller:
        """`rules` are those of the task that it will fly."""
        interface = self.info.interface
        if self.info.observation == general.LAYOUT:
            return general.GeneralController(self.layers, model)
        if interface is None:
            return NetworkController(self.layers, model, self.info.activation)
        if interface.observation:
            return DescribedController(Network(self.network), interface, model)
        if rules is None or rules.observe is None:
            raise InputError(
                "the policy sees what its task's own observation(obs) returns, and this task has none; "
                "name that task with --set task.type=FILE.py:NAME"
            )
        return TaskController(Network(self.network), interface, model, rules.observe)

    def to_bytes(self) -> bytes:
        tensors = tensors_of(self.layers) | {
            f"stages.{index}.{part}": np.ascontiguousarray(tensor, np.float32)
            for index, stage in enumerate(self.stages)
            for part, tensor in enumerate(stage.tensors)
        }
        labels = tuple(stage.kind.label for stage in self.stages)
        info = self.info.model_copy(update={"version": FORMAT_VERSION, "stages": labels})
        return safetensors.numpy.save(tensors, metadata={"safeflie": info.model_dump_json()})

    def check_fits(self, config: Config, source: str) -> list[str]:
        """Refuse a flight that the policy cannot fly, and return what to tell of one that it was not trained for."""
        info = self.info
        if info.rate != config.rate:
            raise InputError(
                f"{source} was trained at {info.rate:g} Hz, but the loop runs at {config.rate:g} Hz; "
                f"set rate to {info.rate:g}, train a policy at {config.rate:g} Hz, or use --controller pid"
            )
        notices = []
        if info.arena is not None and info.arena != config.arena:
            notices.append(
                f"{source} was trained in another arena, {list(info.arena.min)} to {list(info.arena.max)}"
            )
        timing = {"duration", "ramp"}
        if info.task is not None and info.task.model_dump(exclude=timing) != config.task.model_dump(
            exclude=timing
        ):
            trained = info.task.model_dump(mode="json", exclude=timing, exclude_none=True)
            notices.append(f"{source} was trained on another reference, {json.dumps(trained)}")
        return [f"{notice}: it may track poorly, though the filter keeps it safe" for notice in notices]


def load_policy(path: Path) -> Policy:
    """`path` may also be the folder of the run that trained it."""
    if path.is_dir():
        path /= "policy.safetensors"
    check_size(path, MAX_BYTES)
    if path.suffix.lower() in (".onnx", ".zip", ".pt", ".pth"):
        raise InputError(f"{path} is not a policy file yet; {_IMPORT_IT}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            described = json.loads(metadata.get("safeflie", "null"))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
    except (safetensors.SafetensorError, ValueError, TypeError, OSError, RecursionError) as error:
        raise InputError(f"{path}: not a safetensors policy ({error})") from None
    if "safeflie-checkpoint" in metadata:
        raise InputError(f"{path} is a checkpoint; its policy is {path.with_name('policy.safetensors')}")
    if not isinstance(described, dict):
        raise InputError(
            f"{path}: has no safeflie metadata, so its observation and action are unknown; {_IMPORT_IT}"
        )
    if described.get("version") not in (1, FORMAT_VERSION):
        raise InputError(
            f"{path}: policy format {described.get('version')!r} is unknown to this release; upgrade safeflie"
        )
    described.pop("closing", None)  # until 0.4.0, a look-ahead could see the walls nearer than they are
    info = validate(PolicyInfo, migrate(described, described.keys() & {"arena", "task"}), str(path))
    if info.observation == general.LAYOUT and info.interface is None:
        return Policy(layers_from(tensors, str(path), general.INPUTS, 1), info)
    if info.observation != (features.LAYOUT if info.interface is None else DESCRIBED):
        raise InputError(
            f"{path} was made for observation layout '{info.observation}'; flights give '{features.LAYOUT}'"
        )
    if info.interface is None:
        return Policy(layers_from(tensors, str(path)), info)
    if info.stages:
        policy = Policy([], info, _stages_from(tensors, info.stages, str(path)))
    else:
        policy = Policy(layers_from(tensors, str(path), None, None), info)
    check_widths(policy.network, info.interface, str(path))
    return policy


def check_widths(stages: list[Stage], interface: Interface, source: str) -> None:
    inputs, *_, outputs = widths_of(stages, source)
    described, named = interface.inputs or inputs, interface.output_names
    if inputs != described:
        raise InputError(f"{source} has {inputs} inputs; the description gives {described}")
    if outputs != len(named):
        raise InputError(
            f"{source} has {outputs} outputs, but {len(named)} are described ({', '.join(named)}); "
            "say what each is under `outputs:`"
        )


def _stages_from(tensors: dict[str, np.ndarray], labels: tuple[str, ...], path: str) -> list[Stage]:
    try:
        return [
            Stage(kind, tuple(tensors[f"stages.{index}.{part}"] for part in range(TENSORS.get(kind, 0))))
            for index, kind in enumerate(BY_LABEL[label] for label in labels)
        ]
    except KeyError as error:
        raise InputError(f"{path}: {error.args[0]} is missing") from None


def tensors_of(layers: list[Layer]) -> dict[str, np.ndarray]:
    return {
        f"layers.{index}.{name}": np.ascontiguousarray(part, np.float32)
        for index, layer in enumerate(layers)
        for name, part in zip(("weight", "bias"), layer, strict=True)
    }


def layers_from(
    tensors: dict[str, np.ndarray], path: str, inputs: int | None = features.SIZE, outputs: int | None = 3
) -> list[Layer]:
    """None allows any number of inputs or outputs."""
    layers, width = [], inputs
    for index in range(max(1, (len(tensors) + 1) // 2)):
        weights, biases = tensors.get(f"layers.{index}.weight"), tensors.get(f"layers.{index}.bias")
        if weights is None or biases is None:
            raise InputError(f"{path}: layers.{index}.weight or layers.{index}.bias is missing")
        width = width or weights.size // max(biases.size, 1)
        if biases.ndim != 1 or weights.shape != (len(biases), width):
            raise InputError(
                f"{path}: layer {index} has shape {weights.shape}, but it is given {width} inputs"
            )
        if not (np.isfinite(weights).all() and np.isfinite(biases).all()):
            raise InputError(f"{path}: layer {index} holds NaN or infinity")
        layers.append((weights, biases))
        width = len(biases)
    if outputs not in (None, width):
        raise InputError(f"{path}: the network has {width} outputs; its action has {outputs}")
    return layers
