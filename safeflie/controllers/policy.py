"""Policy files: a network's weights in safetensors, with metadata that says what it was trained for."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import Field, model_validator

from safeflie.controllers import features
from safeflie.controllers.imported import ImportedController
from safeflie.controllers.interface import Activation, Interface
from safeflie.controllers.network import ACTIVATIONS, Layer, NetworkController
from safeflie.core.config import Config
from safeflie.core.config.flight import Arena, TaskConfig
from safeflie.core.config.migrations import migrate
from safeflie.core.config.schema import Section, Vector, validate
from safeflie.core.controller import Controller
from safeflie.core.drone.model import DroneModel
from safeflie.core.errors import InputError
from safeflie.core.files.documents import check_size

SHIPPED_POLICY = Path(__file__).with_name("figure_eight.safetensors")
FORMAT_VERSION = 1
MAX_BYTES = 1 << 26
DESCRIBED = "described"  # the observation of an imported policy, which its interface spells out
_IMPORT_IT = "`safeflie import-policy` makes one from it and a short description"


class PolicyInfo(Section):
    version: int = FORMAT_VERSION
    observation: str = features.LAYOUT
    action: Literal["acceleration", "roll-pitch-thrust"] = "acceleration"
    """An acceleration is in the world frame, in m/s², gravity excluded."""
    activation: Activation = "tanh"
    interface: Interface | None = None
    """Of an imported policy."""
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
        return self


@dataclass(frozen=True)
class Policy:
    layers: list[Layer]
    info: PolicyInfo

    def controller(self, model: DroneModel) -> Controller:
        if self.info.interface is None:
            return NetworkController(self.layers, model, self.info.activation)
        return ImportedController(self.layers, self.info.activation, self.info.interface, model)

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(
            tensors_of(self.layers), metadata={"safeflie": self.info.model_dump_json()}
        )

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
    if described.get("version") != FORMAT_VERSION:
        raise InputError(
            f"{path}: policy format {described.get('version')!r} is unknown to this release; upgrade safeflie"
        )
    info = validate(PolicyInfo, migrate(described, described.keys() & {"arena", "task"}), str(path))
    if info.observation != (features.LAYOUT if info.interface is None else DESCRIBED):
        raise InputError(
            f"{path} was made for observation layout '{info.observation}'; flights give '{features.LAYOUT}'"
        )
    inputs = features.SIZE if info.interface is None else info.interface.inputs
    return Policy(layers_from(tensors, str(path), inputs), info)


def tensors_of(layers: list[Layer]) -> dict[str, np.ndarray]:
    return {
        f"layers.{index}.{name}": np.ascontiguousarray(part, np.float32)
        for index, layer in enumerate(layers)
        for name, part in zip(("weight", "bias"), layer, strict=True)
    }


def layers_from(tensors: dict[str, np.ndarray], path: str, inputs: int = features.SIZE) -> list[Layer]:
    layers, width = [], inputs
    for index in range(max(1, (len(tensors) + 1) // 2)):
        weights, biases = tensors.get(f"layers.{index}.weight"), tensors.get(f"layers.{index}.bias")
        if weights is None or biases is None:
            raise InputError(f"{path}: layers.{index}.weight or layers.{index}.bias is missing")
        if biases.ndim != 1 or weights.shape != (len(biases), width):
            raise InputError(
                f"{path}: layer {index} has shape {weights.shape}, but it is given {width} inputs"
            )
        if not (np.isfinite(weights).all() and np.isfinite(biases).all()):
            raise InputError(f"{path}: layer {index} holds NaN or infinity")
        layers.append((weights, biases))
        width = len(biases)
    if width != 3:
        raise InputError(f"{path}: the network has {width} outputs; an action has 3")
    return layers
