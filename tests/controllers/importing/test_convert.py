"""An imported policy proposes what its source computes, for every kind of source."""

import argparse
import contextlib
import json
import os
import warnings
from pathlib import Path

import gymnasium
import msgpack
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import stable_baselines3
import torch
import yaml
from scipy.spatial.transform import Rotation
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize
from torch import nn

import safeflie.training.gym  # registers the environments
from safeflie.controllers.features import SIZE, fill_features
from safeflie.controllers.graph import Graph
from safeflie.controllers.importing.convert import import_policy
from safeflie.controllers.policy import load_policy
from safeflie.core.config import Config
from safeflie.core.controller import Situation
from safeflie.core.errors import InputError
from safeflie.training.scaling import scale_features

RNG = np.random.default_rng(0)
SITUATION = Situation(0.0, RNG.normal(0, 0.3, (3, 6)), RNG.normal(0, 0.3, (45, 3, 3)), Config().arena.region)
ERRORS = np.concatenate([SITUATION.reference[0, 0] - SITUATION.state[:, 0], SITUATION.state[:, 1]])
SIMPLE = {"rate": 50, "observation": ["position_error", "velocity"], "action": "acceleration"}


@pytest.fixture
def imported(model, tmp_path):
    def load(weights, description):
        policy = import_policy(tmp_path / weights, description, Config(), model)
        (tmp_path / "policy.safetensors").write_bytes(policy.to_bytes())
        return load_policy(tmp_path / "policy.safetensors").controller(model)

    return load


@pytest.fixture
def proposal(imported):
    return lambda weights, description: imported(weights, description).propose(SITUATION, 10)[0]


def perceptron(activation=nn.Tanh, inputs=6, hidden=2):
    torch.manual_seed(0)
    middle = [part for _ in range(hidden - 1) for part in (nn.Linear(5, 5), activation())]
    return nn.Sequential(nn.Linear(inputs, 5), activation(), *middle, nn.Linear(5, 3))


def run(module, inputs=ERRORS):
    return pytest.approx(module(torch.tensor(inputs, dtype=torch.float32)).detach().numpy(), abs=1e-5)


def quietly(function):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function()


def export(module, path, *state, inputs=6):
    quietly(lambda: torch.onnx.export(module, (torch.zeros(1, inputs), *state), path, dynamo=False))


class Recurrent(nn.Module):
    def __init__(self, kind, layers=2):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.core, self.last = nn.Linear(6, 7), kind(7, 9, layers), nn.Linear(9, 3)

    def forward(self, x, *state):
        given = (state if len(state) > 1 else state[0],) if state else ()
        y, state = self.core(torch.relu(self.first(x))[None], *given)
        return self.last(y[-1]), *(state if isinstance(state, tuple) else [state])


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
    fill_features(SITUATION.state, SITUATION.reference, 0, 30, SITUATION.region.bounds, features)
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


@pytest.mark.parametrize(
    ("file", "changes", "cause"),
    [
        ("whole.pt", {}, "whole pickled module.*safeflie.import_policy"),
        ("plain.pt", {"activation": None}, "activation:"),
        ("plain.pt", {"observation": ["position"]}, "6 inputs.*gives 3"),
        ("plain.pt", {"observation": ["position", "velocty"]}, "did you mean 'velocity'"),
        (
            "plain.pt",
            {"observation": [{"name": "position", "ahead": 0.1}, "velocity"]},
            "cannot be taken ahead",
        ),
        ("norm.pt", {}, "no part of a linear layer.*safeflie.import_policy"),
        ("nan.pt", {}, "NaN"),
        ("plain.onnx", {"observation": ["position"]}, r"\[1, 6\], but the description gives 3"),
        ("plain.onnx", {"layers": "actor"}, "leave `layers` out"),
        ("plain.pt", {"rate": 500}, "Say `rate: 100`"),
        ("plain.pt", {"action": "motor_rpm"}, "motor commands cannot be flown"),
        ("plain.pt", {"observation": ["position", "rotor_speeds"]}, "stay on board"),
        ("plain.pt", {"outputs": ["x", "y", "z", "yaw_rate"]}, "3 outputs, but 4"),
        ("plain.pt", {"outputs": ["x", "x", "z"]}, "each of x, y, z once"),
        ("script.pt", {}, "TorchScript"),
        ("forgetful.onnx", {}, "state as an input"),
        ("listed.pt", {}, "looks like an observation normaliser"),
        ("batch.pt", {}, "running_mean is no part"),
        ("normalised.pt", {}, "looks like an observation normaliser"),
        *((f"junk.{kind}", {}, "not ") for kind in ("onnx", "zip", "pt", "safetensors", "npz", "msgpack")),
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
        "script.pt": lambda path: quietly(lambda: torch.jit.script(perceptron()).save(path)),
        "forgetful.onnx": lambda path: export(Recurrent(nn.GRU), path),
        "normalised.pt": lambda path: torch.save(
            {"net": perceptron().state_dict(), "obs_mean": np.ones(6)}, path
        ),
        "listed.pt": lambda path: torch.save(
            {"net": perceptron().state_dict(), "scaler": {"mu": [0.5] * 6}}, path
        ),
        "batch.pt": lambda path: torch.save(
            nn.Sequential(nn.Linear(6, 5), nn.BatchNorm1d(5, affine=False), nn.Linear(5, 3)).state_dict(),
            path,
        ),
        "absent.pt": lambda path: None,
    }
    makers.get(file, lambda path: path.write_text("junk, and more junk"))(tmp_path / file)
    with pytest.raises(InputError, match=cause):
        proposal(file, SIMPLE | {"activation": "tanh"} | changes)


def test_a_wrong_sign_is_pointed_out_and_a_right_one_flies(cli_here, model, tmp_path):
    law = nn.Linear(6, 3, bias=False)
    law.weight.data = torch.cat([8 * torch.eye(3), -4 * torch.eye(3)], dim=1)
    export(law, tmp_path / "pd.onnx")
    (tmp_path / "wrong.yaml").write_text(yaml.safe_dump(SIMPLE | {"action_scale": [1, -1, 1]}))
    assert (
        "along y"
        in import_policy(tmp_path / "pd.onnx", tmp_path / "wrong.yaml", Config(), model).report["notices"][0]
    )
    (tmp_path / "pd.yaml").write_text(yaml.safe_dump(SIMPLE))
    imported = cli_here(
        "import-policy", "pd.onnx", "--describe", "pd.yaml", "--out", "pd.safetensors", "--json"
    )
    assert json.loads(imported.stdout)["notices"] == [] and json.loads(imported.stdout)["distance"] < 1e-5
    hover = {"task.type": "hover", "task.duration": 1}
    flown = safeflie.fly(hover, controller=tmp_path / "pd.safetensors")
    by_hand = safeflie.fly(
        hover, controller=lambda obs: 8 * (obs.ref_position - obs.position) - 4 * obs.velocity
    )
    assert flown["outcome"] == "completed" and flown["rmse"] == pytest.approx(by_hand["rmse"], abs=1e-4)


def test_the_example_description_fits_a_network_of_eight_inputs(model, tmp_path):
    torch.save(perceptron(inputs=8).state_dict(), tmp_path / "actor.pt")
    policy = import_policy(
        tmp_path / "actor.pt", Path(__file__).parents[3] / "examples" / "description.yaml", Config(), model
    )
    assert (policy.info.action, policy.info.interface.inputs) == ("roll-pitch-thrust", 8)


def wandering(steps=40):
    """Situations, and what SIMPLE observes of each."""
    for state in np.random.default_rng(1).normal(0, 0.5, (steps, *SITUATION.state.shape)):
        seen = np.concatenate([SITUATION.reference[0, 0] - state[:, 0], state[:, 1]])
        yield SITUATION._replace(state=state), seen.astype(np.float32)


@pytest.mark.parametrize("count", [1, 10])
@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
def test_a_recurrent_network_keeps_step_with_its_source(imported, model, tmp_path, kind, count):
    module, state = Recurrent(kind), [torch.zeros(2, 1, 9) for _ in range(1 + (kind is nn.LSTM))]
    torch.save(module.state_dict(), tmp_path / "a.pt")
    export(module, tmp_path / "a.onnx", *state)
    controllers = [imported("a.pt", SIMPLE | {"activation": "relu"}), imported("a.onnx", SIMPLE)]

    def whole(x, state):
        outputs, *state = module(x, *state)
        return outputs, state

    for network, first in (whole, state), *([(module, state[0])] if kind is nn.GRU else []):
        policy = import_policy(network, SIMPLE, Config(), model, first)
        assert isinstance(policy.core, Graph) == (network is module)
        controllers.append(policy.controller(model))
    for situation, seen in wandering():
        wanted, *state = module(torch.tensor(seen)[None], *state)
        for controller in controllers:
            assert controller.propose(situation, count)[0] == pytest.approx(wanted[0].tolist(), abs=1e-5)


class Six(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (6,))
    action_space = gymnasium.spaces.Box(-1, 1, (3,))

    def reset(self, seed=None, options=None):
        self.rows = (seen for _, seen in wandering(99))
        return next(self.rows), {}

    def step(self, action):
        return next(self.rows), 0.0, False, False, {}


@pytest.mark.parametrize("frames", [1, 3])
def test_a_vec_normalize_is_applied_or_asked_for(imported, tmp_path, frames):
    normalised = VecNormalize(DummyVecEnv([Six]), clip_obs=1.5)
    env = VecFrameStack(normalised, frames)
    learner = stable_baselines3.PPO("MlpPolicy", env, n_steps=16, batch_size=16, n_epochs=1, seed=0).learn(16)
    learner.policy.action_net.weight.data *= 50
    learner.save(tmp_path / "a.zip")
    normalised.save(tmp_path / "stats.pkl")
    stacked = {"of": SIMPLE["observation"], "ago": list(range(frames))[::-1]}
    description = SIMPLE | {"observation": [stacked], "history": "zeros"}
    with pytest.raises(InputError, match="behind a VecNormalize"):
        imported("a.zip", description)
    controller = imported("a.zip", description | {"normaliser": str(tmp_path / "stats.pkl")})
    normalised.training = False
    seen = env.reset()
    for situation, _ in wandering(8):
        action, _ = learner.predict(seen, deterministic=True)
        assert controller.propose(situation, 10)[0] == pytest.approx(action[0], abs=1e-5)
        seen, *_ = env.step(action)


@pytest.mark.parametrize("normalised", [False, True])
def test_an_off_policy_learner_is_asked_for_a_normaliser_only_if_it_had_one(imported, tmp_path, normalised):
    env = DummyVecEnv([lambda: gymnasium.make("Safeflie-v0")])
    learner = stable_baselines3.SAC(
        "MlpPolicy", VecNormalize(env) if normalised else env, buffer_size=99, seed=0
    )
    learner.learn(30).save(tmp_path / "a.zip")
    with pytest.raises(InputError, match="VecNormalize") if normalised else contextlib.nullcontext():
        assert imported("a.zip", "gymnasium").propose(SITUATION, 1).shape == (1, 3)


class Exported(nn.Module):
    """As Stable-Baselines3's guide exports a policy."""

    def __init__(self, policy, deterministic):
        super().__init__()
        self.policy, self.deterministic = policy, deterministic

    def forward(self, observation):
        return self.policy(observation, deterministic=self.deterministic)


@pytest.mark.parametrize("name", ["PPO", "SAC"])
def test_stable_baselines_exported_to_onnx(proposal, tmp_path, name):
    small = {"buffer_size": 10} if name == "SAC" else {}
    learner = getattr(stable_baselines3, name)(
        "MlpPolicy", Six(), policy_kwargs={"net_arch": [8]}, seed=0, **small
    )
    export(Exported(learner.policy, True), tmp_path / "a.onnx")
    assert proposal("a.onnx", SIMPLE) == pytest.approx(
        learner.predict(ERRORS, deterministic=True)[0], abs=1e-5
    )
    export(Exported(learner.policy, False), tmp_path / "a.onnx")
    with pytest.raises(InputError, match="deterministic=True"):
        proposal("a.onnx", SIMPLE)


class Clamped(nn.Module):
    """Its normaliser is applied as rl_games does."""

    def __init__(self):
        super().__init__()
        self.net = perceptron()
        self.register_buffer("running_mean", torch.linspace(-1, 1, 6))
        self.register_buffer("running_var", torch.linspace(0.01, 1, 6))

    def forward(self, x):
        return self.net(((x - self.running_mean) / torch.sqrt(self.running_var + 1e-5)).clamp(-1, 1))


def test_a_clamped_normaliser(proposal, tmp_path):
    export(module := Clamped(), tmp_path / "a.onnx")
    torch.save(module.state_dict(), tmp_path / "a.pt")
    normaliser = {"mean": "running_mean", "variance": "running_var", "epsilon": 1e-5, "clip": 1}
    assert proposal("a.onnx", SIMPLE) == run(module)
    assert proposal("a.pt", SIMPLE | {"activation": "tanh", "normaliser": normaliser}) == run(module)


def test_rsl_rls_normaliser_is_found_in_its_checkpoint(proposal, tmp_path):
    module, mean, std = Wrapped(None), torch.linspace(-1, 1, 6)[None], torch.linspace(0.1, 1, 6)[None]
    statistics = {"_mean": mean, "_var": std**2, "_std": std, "count": torch.tensor(9)}
    checkpoint = {
        "model_state_dict": {"std": torch.ones(3), **module.state_dict()},
        "obs_norm_state_dict": statistics,
        "privileged_obs_norm_state_dict": statistics | {"_mean": -mean},
    }
    torch.save(checkpoint, tmp_path / "a.pt")
    wanted = run(lambda x: module.actor((x - mean[0]) / (std[0] + 0.01)))
    assert proposal("a.pt", SIMPLE | {"activation": "relu", "layers": "actor"}) == wanted


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("options", [{}, {"pickle_protocol": 5}, {"_use_new_zipfile_serialization": False}])
def test_a_checkpoint_of_anything_is_read_and_none_of_it_runs(proposal, tmp_path, options):
    module = perceptron()
    weights = dict(module.state_dict())
    weights["0.weight"] = np.asfortranarray(weights["0.weight"].numpy())
    weights["2.weight"] = nn.Parameter(weights["2.weight"].T.contiguous().T)
    others = {
        "seen": np.zeros(6),
        "best": np.float64(1),
        "args": argparse.Namespace(a={1}),
        "flags": torch.ones(2) > 0,
    }
    torch.save({"actor": weights, "trap": Trap(tmp_path / "sprung"), **others}, tmp_path / "a.pt", **options)
    assert proposal("a.pt", SIMPLE | {"activation": "tanh"}) == run(module)
    assert not (tmp_path / "sprung").exists()


FLAX_CASE = Path(__file__).parents[4] / "shared" / "cases" / "flax.safetensors"


@pytest.mark.parametrize("numbered", [range(12), range(11, -1, -1)])
def test_flax_parameters_in_either_order(proposal, model, tmp_path, numbered):
    module, description = perceptron(hidden=11), SIMPLE | {"activation": "tanh"}
    layers = {
        f"Dense_{number}": {
            "bias": layer.bias.detach().numpy(),
            "kernel": layer.weight.detach().numpy().T.copy(),
        }
        for number, layer in zip(numbered, module[::2], strict=True)
    }
    tree = {"params": dict(sorted(layers.items()))}
    flat = {f"params/{name}/{part}": array for name in layers for part, array in layers[name].items()}
    safetensors.numpy.save_file(flat, tmp_path / "a.safetensors")
    np.savez(tmp_path / "a.npz", **flat)
    (tmp_path / "a.msgpack").write_bytes(
        msgpack.packb(
            tree, default=lambda a: msgpack.ExtType(1, msgpack.packb((a.shape, a.dtype.name, a.tobytes())))
        )
    )
    for file in "a.safetensors", "a.npz", "a.msgpack":
        assert proposal(file, description) == run(module)
    assert import_policy(tree, description, Config(), model)(ERRORS) == run(module)


@pytest.mark.skipif(not FLAX_CASE.exists(), reason="needs ../shared")
def test_the_flax_case(model):
    arrays, wanted = safetensors.numpy.load_file(FLAX_CASE), ERRORS
    for number in 2, 1, 0:
        wanted = wanted @ arrays[f"params.Dense_{number}.kernel"] + arrays[f"params.Dense_{number}.bias"]
        wanted = np.tanh(wanted) if number else wanted
    policy = import_policy(FLAX_CASE, FLAX_CASE.with_suffix(".yaml"), Config(), model)
    assert policy(ERRORS) == pytest.approx(wanted, abs=1e-5)


def test_the_original_shows_a_wrong_activation(model):
    module = perceptron(nn.ELU)
    right, wrong = (
        import_policy(
            module.state_dict(), SIMPLE | {"activation": name}, Config(), model, original=module
        ).report
        for name in ("elu", "relu")
    )
    assert right["distance"] < 1e-5 and wrong["distance"] > 0.01 and "`activation`" in wrong["notices"][0]
