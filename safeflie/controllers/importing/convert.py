"""From a weights file and its description to a policy."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, field_validator

from safeflie.controllers import features
from safeflie.controllers.importing.network import MAX_BYTES, Network
from safeflie.controllers.importing.onnx_graph import read_onnx
from safeflie.controllers.importing.torch_weights import read_stable_baselines, read_state_dict
from safeflie.controllers.interface import Activation, Interface, Term, Three
from safeflie.controllers.policy import DESCRIBED, Policy, PolicyInfo, layers_from, tensors_of
from safeflie.core.config import Config
from safeflie.core.config.schema import Section, validate
from safeflie.core.controller import Situation
from safeflie.core.drone.model import POSITION, DroneModel
from safeflie.core.errors import InputError
from safeflie.core.files.documents import check_size, read_yaml
from safeflie.filters.tube.authority import restrict
from safeflie.identification.simulator.model import model_for
from safeflie.tasks.references import Sinusoid
from safeflie.training.scaling import unscale

GYMNASIUM = "gymnasium"  # in place of a description: the observation and action of our environments
NUDGE = 0.05  # m


class Description(Section):
    version: Literal[1] = 1
    rate: float = Field(ge=25, le=100)
    observation: tuple[Term, ...] = Field(min_length=1, max_length=200)
    action: Literal["acceleration", "roll-pitch-thrust"]
    action_scale: Three = (1.0, 1.0, 1.0)
    action_offset: Three = (0.0, 0.0, 0.0)
    # What a bare state dict does not say.
    activation: Activation | None = None
    squash: Literal["none", "tanh"] | None = None
    clip: tuple[Three, Three] | None = None
    layers: tuple[str, ...] = ()

    @field_validator("activation", "squash", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.strip().lower().replace("_", "-") if isinstance(value, str) else value

    @field_validator("layers", mode="before")
    @classmethod
    def _one_alone(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


def import_policy(weights: Path, described: Path | str, config: Config) -> tuple[Policy, list[str]]:
    """The policy, and what looks wrong with it. `config` gives the limits of the environments that it met."""
    model = restrict(model_for(config), config.limits.tilt, config.filter.slew)
    ours = {
        "rate": config.rate,
        "observation": [
            {
                "name": name,
                "offset": float(features.CENTRES[3 * row]),
                "scale": float(features.SCALES[3 * row]),
            }
            for row, name in enumerate(features.NAMES)
        ],
        "action": "acceleration",
        "action_scale": model.accelerations.tolist(),
    }
    given = {"observation": GYMNASIUM} if described == GYMNASIUM else read_yaml(Path(described))
    given = {str(key).strip().lower(): value for key, value in given.items()}
    if on_ours := str(given.get("observation")).lower() == GYMNASIUM:
        given = ours | given | {"observation": ours["observation"]}
    description = validate(Description, given, str(described))
    network = _read(weights, description)
    interface = _interface(weights, network, description)
    layers = layers_from(tensors_of(network.layers), str(weights), interface.inputs)

    info = {"rate": description.rate, "limits": tuple(model.accelerations), "activation": network.activation}
    if on_ours and _is_native(interface, network, model):  # it then flies faster, and can be trained further
        policy = Policy(unscale(layers, model.accelerations), validate(PolicyInfo, info, str(weights)))
    else:
        info |= {"observation": DESCRIBED, "action": interface.action, "interface": interface}
        policy = Policy(layers, validate(PolicyInfo, info, str(weights)))
    return policy, _doubts(policy, config, model)


def _read(path: Path, description: Description) -> Network:
    check_size(path, MAX_BYTES)
    kind = path.suffix.lower()
    if kind in (".onnx", ".zip"):
        if description.layers:
            raise InputError(f"{path} names its own layers; `layers` is for a state dict")
        network = read_onnx(path) if kind == ".onnx" else read_stable_baselines(path)
    else:
        network = read_state_dict(path, description.layers)
    if (
        description.activation
        and network.activation not in (None, description.activation)
        and len(network.layers) > 1
    ):
        raise InputError(
            f"{path} uses {network.activation}, but the description says {description.activation}"
        )
    network.activation = (
        network.activation or description.activation or ("tanh" if len(network.layers) == 1 else None)
    )
    if network.activation is None:
        raise InputError(
            f"{path} does not say what lies between its layers; give `activation:` in the description"
        )
    return network


def _interface(path: Path, network: Network, description: Description) -> Interface:
    inputs, outputs = network.layers[0][0].shape[1], len(network.layers[-1][0])
    described = sum(len(term.axes) for term in description.observation)
    if (inputs, outputs) != (described, 3):
        raise InputError(
            f"{path} has {inputs} inputs and {outputs} outputs; the description gives {described} inputs and 3 outputs"
        )
    scaled = np.any(network.gain != 1) or np.any(network.offset != 0)
    shaped = scaled or network.clip is not None
    if (description.squash not in (None, network.squash) and (shaped or network.squash == "tanh")) or (
        description.clip and shaped
    ):
        raise InputError(
            f"{path} shapes its outputs itself; leave `squash` and `clip` out of the description"
        )
    clip = description.clip if network.clip is None else np.broadcast_to(network.clip, (2, 3)).tolist()
    interface = {
        "observation": description.observation,
        "action": description.action,
        "squash": description.squash or network.squash or "none",
        "clip": clip,
        "action_scale": (description.action_scale * network.gain).tolist(),
        "action_offset": (description.action_offset + description.action_scale * network.offset).tolist(),
    }
    return validate(Interface, interface, str(path))


def _is_native(interface: Interface, network: Network, model: DroneModel) -> bool:
    return (
        network.activation in ("tanh", "relu")
        and (interface.action, interface.squash, interface.action_offset)
        == ("acceleration", "none", (0, 0, 0))
        and interface.clip in (None, ((-1, -1, -1), (1, 1, 1)))  # the filter clips to the same limits
        and np.array_equal(interface.action_scale, model.accelerations)
    )


def _doubts(policy: Policy, config: Config, model: DroneModel) -> list[str]:
    """A wrong unit, order or sign in the description usually shows at a hover."""
    controller = policy.controller(model)
    reference = Sinusoid(config.arena.centre).sample(np.zeros(1 + features.preview_steps(model.rate)))

    def ask(offset: Any) -> Any:
        state = np.zeros(model.dynamics().shape[:2])
        state[:, POSITION] = np.add(config.arena.centre, offset)
        return controller.propose(Situation(0.0, state, reference, config.arena.region.bounds), 1)[0]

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
