"""An imported policy proposes what its source computes, for every kind of source."""

import json
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import safetensors.torch
import stable_baselines3
import torch
import yaml
from scipy.spatial.transform import Rotation
from torch import nn

import safeflie.training.gym  # noqa: F401 (registers the environments)
from safeflie.controllers.features import SIZE, fill_features
from safeflie.controllers.importing.convert import import_policy
from safeflie.controllers.policy import load_policy
from safeflie.core.config import Config
from safeflie.core.controller import Situation
from safeflie.core.errors import InputError
from safeflie.training.scaling import scale_features

RNG = np.random.default_rng(0)
SITUATION = Situation(
    0.0, RNG.normal(0, 0.3, (3, 6)), RNG.normal(0, 0.3, (45, 3, 3)), Config().arena.region.bounds
)
ERRORS = np.concatenate([SITUATION.reference[0, 0] - SITUATION.state[:, 0], SITUATION.state[:, 1]])
SIMPLE = {"rate": 50, "observation": ["position_error", "velocity"], "action": "acceleration"}


@pytest.fixture
def proposal(model, tmp_path):
    def propose(weights, description):
        described = tmp_path / "description.yaml"
        described.write_text(yaml.safe_dump(description))
        policy, _ = import_policy(
            tmp_path / weights, description if description == "gymnasium" else described, Config()
        )
        (tmp_path / "policy.safetensors").write_bytes(policy.to_bytes())
        return load_policy(tmp_path / "policy.safetensors").controller(model).propose(SITUATION, 10)[0]

    return propose


def perceptron(activation=nn.Tanh, inputs=6, hidden=2):
    torch.manual_seed(0)
    middle = [part for _ in range(hidden - 1) for part in (nn.Linear(5, 5), activation())]
    return nn.Sequential(nn.Linear(inputs, 5), activation(), *middle, nn.Linear(5, 3))


def run(module, inputs=ERRORS):
    return pytest.approx(module(torch.tensor(inputs, dtype=torch.float32)).detach().numpy(), abs=1e-5)


def export(module, path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(module, (torch.zeros(1, 6),), path, dynamo=False)


@pytest.mark.parametrize(
    ("activation", "name"),
    [
        (nn.Tanh, "tanh"),
        (nn.ReLU, "ReLU"),
        (nn.ELU, "elu"),
        (nn.LeakyReLU, "leaky_relu"),
        (nn.SiLU, "silu"),
        (nn.Sigmoid, "sigmoid"),
    ],
)
def test_torch_safetensors_and_onnx(proposal, tmp_path, activation, name):
    module = perceptron(activation, hidden=6)  # so that layer 10 must come after layer 2
    torch.save(module.state_dict(), tmp_path / "a.pt")
    safetensors.torch.save_file(module.state_dict(), tmp_path / "a.safetensors")
    export(module, tmp_path / "a.onnx")
    for file in "a.pt", "a.safetensors":
        assert proposal(file, SIMPLE | {"activation": name}) == run(module)
    assert proposal("a.onnx", SIMPLE) == run(module)


class Wrapped(nn.Module):
    def __init__(self, ending):
        super().__init__()
        self.actor, self.critic, self.ending = perceptron(nn.ReLU), nn.Linear(6, 1), ending

    def forward(self, x):
        return self.ending(self.actor((x - torch.arange(6) / 10) / 0.3)), self.critic(x)


@pytest.mark.parametrize(
    "ending",
    [
        lambda y: 2 * torch.tanh(3 * y) + torch.tensor([0.1, 0.2, 0.3]),
        lambda y: 3 * (1 - 2 * y).clamp(0.7, 1.1),
    ],
)
def test_onnx_with_scalings_and_a_value_head(proposal, tmp_path, ending):
    export(module := Wrapped(ending), tmp_path / "a.onnx")
    assert proposal("a.onnx", SIMPLE) == run(lambda x: module(x)[0])


def test_a_checkpoint_with_a_critic_needs_its_layers_named(proposal, tmp_path):
    torch.save({"model": (module := Wrapped(None)).state_dict(), "epoch": 3}, tmp_path / "a.pth")
    with pytest.raises(InputError, match=r"layers:.*model\.actor\.0"):
        proposal("a.pth", SIMPLE | {"activation": "relu"})
    assert proposal("a.pth", SIMPLE | {"activation": "relu", "layers": "model.actor"}) == run(module.actor)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("PPO", {}),
        ("PPO", {"activation_fn": nn.ELU}),
        ("A2C", {"activation_fn": nn.ReLU}),
        ("SAC", {}),
        ("TD3", {}),
    ],
)
def test_stable_baselines(proposal, model, tmp_path, name, options):
    small = {"buffer_size": 10} if name in ("SAC", "TD3") else {}
    learner = getattr(stable_baselines3, name)(
        "MlpPolicy",
        gymnasium.make("Safeflie-v0"),
        policy_kwargs={"net_arch": [8, 8], **options},
        seed=0,
        **small,
    )
    learner.save(tmp_path / "a.zip")
    features = np.empty(SIZE, np.float32)
    fill_features(SITUATION.state, SITUATION.reference, 0, 30, SITUATION.bounds, features)
    action, _ = learner.predict(scale_features(features), deterministic=True)
    assert proposal("a.zip", "gymnasium") == pytest.approx(action * model.accelerations, abs=1e-5)


def test_roll_pitch_thrust_and_a_detailed_observation(proposal, tmp_path):
    torch.save((module := perceptron(inputs=7)).state_dict(), tmp_path / "a.pt")
    description = {
        "rate": 50,
        "activation": "tanh",
        "observation": [
            {"name": "position", "axes": "zx", "offset": [1, 2, 3], "scale": 2},
            {"name": "ref_position", "ahead": 0.1},
            {"name": "attitude", "axes": "xy"},
        ],
        "action": "roll-pitch-thrust",
        "squash": "tanh",
        "action_scale": [0.3, 0.3, 0.5],
        "action_offset": [0, 0, 1],
    }
    (x, _, z), lift = SITUATION.state[:, 0], SITUATION.state[:, 2] + [0, 0, 9.81]
    attitude = np.arcsin(-lift[1] / np.linalg.norm(lift)), np.arctan2(lift[0], lift[2])
    seen = torch.tensor(
        [(z - 3) / 2, (x - 1) / 2, *SITUATION.reference[5, 0], *attitude], dtype=torch.float32
    )
    roll, pitch, thrust = torch.tanh(module(seen)).detach().numpy() * [0.3, 0.3, 0.5] + [0, 0, 1]
    wanted = Rotation.from_euler("ZYX", [0, pitch, roll]).apply([0, 0, 9.81 * thrust]) - [0, 0, 9.81]
    assert proposal("a.pt", description) == pytest.approx(wanted, abs=1e-5)


class Residual(nn.Linear):
    def forward(self, x):
        return super().forward(x) + x[:, :3]


@pytest.mark.parametrize(
    ("file", "changes", "cause"),
    [
        ("whole.pt", {}, "state_dict"),
        ("plain.pt", {"activation": None}, "activation:"),
        ("plain.pt", {"observation": ["position"]}, "6 inputs.*gives 3"),
        ("plain.pt", {"observation": ["position", "velocty"]}, "did you mean 'velocity'"),
        (
            "plain.pt",
            {"observation": [{"name": "position", "ahead": 0.1}, "velocity"]},
            "cannot be taken ahead",
        ),
        ("norm.pt", {}, "no part of a linear layer"),
        ("nan.pt", {}, "NaN"),
        ("plain.onnx", {"activation": "relu"}, "uses tanh"),
        ("residual.onnx", {}, "joins 2 branches"),
        *((f"junk.{kind}", {}, "not ") for kind in ("onnx", "zip", "pt", "safetensors")),
        ("absent.pt", {}, "no such file"),
    ],
)
def test_what_cannot_be_read_exactly_is_refused(proposal, tmp_path, file, changes, cause):
    makers = {
        "whole.pt": lambda path: torch.save(perceptron(), path),
        "plain.pt": lambda path: torch.save(perceptron().state_dict(), path),
        "norm.pt": lambda path: torch.save(
            nn.Sequential(nn.LayerNorm(6), nn.Linear(6, 3)).state_dict(), path
        ),
        "nan.pt": lambda path: torch.save({"weight": torch.full((3, 6), torch.nan)}, path),
        "plain.onnx": lambda path: export(perceptron(), path),
        "residual.onnx": lambda path: export(Residual(6, 3), path),
        "absent.pt": lambda path: None,
    }
    makers.get(file, lambda path: path.write_text("junk, and more junk"))(tmp_path / file)
    with pytest.raises(InputError, match=cause):
        proposal(file, SIMPLE | {"activation": "tanh"} | changes)


def test_a_wrong_sign_is_pointed_out_and_a_right_one_flies(cli, tmp_path):
    law = nn.Linear(6, 3, bias=False)
    law.weight.data = torch.cat([8 * torch.eye(3), -4 * torch.eye(3)], dim=1)
    export(law, tmp_path / "pd.onnx")
    (tmp_path / "wrong.yaml").write_text(yaml.safe_dump(SIMPLE | {"action_scale": [1, -1, 1]}))
    assert "along y" in import_policy(tmp_path / "pd.onnx", tmp_path / "wrong.yaml", Config())[1][0]
    (tmp_path / "pd.yaml").write_text(yaml.safe_dump(SIMPLE))
    imported = cli("import-policy", "pd.onnx", "--describe", "pd.yaml", "--out", "pd.safetensors", "--json")
    assert json.loads(imported.stdout)["notices"] == []
    flown = cli(
        "fly",
        "--controller",
        "pd.safetensors",
        "--json",
        "--set",
        "task.type=hover",
        "--set",
        "task.duration=2",
    )
    assert json.loads(flown.stdout)["rmse"] < 0.01


def test_the_example_description_fits_a_network_of_eight_inputs(tmp_path):
    torch.save(perceptron(inputs=8).state_dict(), tmp_path / "actor.pt")
    policy, _ = import_policy(
        tmp_path / "actor.pt", Path(__file__).parents[3] / "examples" / "description.yaml", Config()
    )
    assert (policy.info.action, policy.info.interface.inputs) == ("roll-pitch-thrust", 8)
