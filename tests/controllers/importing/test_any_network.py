"""Graphs and callables of any shape propose what torch computes."""

import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy
import torch
from torch import nn

import safeflie
from safeflie import InputError
from safeflie.controllers.function import Function
from safeflie.controllers.graph import Graph
from safeflie.controllers.importing.convert import import_policy
from safeflie.core.config import Config
from safeflie.core.controller import ControllerError
from tests.controllers.importing.test_convert import (
    ERRORS,
    SIMPLE,
    SITUATION,
    export,
    perceptron,
    quietly,
    run,
)

STATE = ["position", "velocity", "orientation", "position_error"]
AHEAD = {"name": "position_error", "ahead": 0.06 * np.arange(10)}


class Convolving(nn.Module):
    """Shaped as DATT's."""

    observation = (*STATE, AHEAD)

    def __init__(self):
        super().__init__()
        self.reference = nn.Sequential(nn.Conv1d(3, 8, 3), nn.ReLU(), nn.Conv1d(8, 8, 3), nn.Flatten())
        layers = [part for inputs in (61, 64, 64) for part in (nn.Linear(inputs, 64), nn.ReLU())]
        self.actor = nn.Sequential(*layers, nn.Linear(64, 3))

    def forward(self, x):
        return self.of_parts(x[:, :13], x[:, 13:].reshape(-1, 10, 3))

    def of_parts(self, state, reference):
        return self.actor(torch.cat([state, self.reference(reference.transpose(1, 2))], dim=1))


class Normalising(nn.Sequential):
    """Shaped as SimpleFlight's."""

    observation = (AHEAD, "velocity", "rotation")

    def __init__(self):
        layers = [(nn.Linear(inputs, 256), nn.ELU(), nn.LayerNorm(256)) for inputs in (42, 256, 256)]
        super().__init__(nn.LayerNorm(42), *sum(layers, ()), nn.Linear(256, 3))


@pytest.fixture
def bring(model):
    torch.manual_seed(0)
    return lambda network, **changes: import_policy(network, SIMPLE | changes, Config(), model)


@pytest.mark.parametrize(("kind", "inputs"), [(Convolving, 43), (Normalising, 42)])
def test_published_shapes_by_onnx_and_as_modules(bring, model, tmp_path, kind, inputs):
    module, seen = kind(), []
    export(module, tmp_path / "a.onnx", inputs=inputs)
    bring(tmp_path / "a.onnx", observation=kind.observation).save(tmp_path / "a.safetensors")

    def in_torch(x):
        seen.append(x)
        return module(torch.from_numpy(x)[None])

    wanted = bring(in_torch, observation=kind.observation).controller(model).propose(SITUATION, 10)
    assert wanted == run(module, np.array(seen[-10:]))
    of_module = bring(module, observation=kind.observation)
    assert isinstance(of_module.core, Graph) and 0 <= of_module.report["distance"] < 1e-5 and module.training
    for policy in safeflie.load_policy(tmp_path / "a.safetensors"), pickle.loads(pickle.dumps(of_module)):
        assert policy.controller(model).propose(SITUATION, 10) == pytest.approx(wanted, abs=1e-5)
        assert policy(torch.tensor(np.array(seen))) == run(module, np.array(seen))


def test_several_inputs_in_order_or_by_name(bring, model, tmp_path):
    module, path = Convolving(), tmp_path / "a.onnx"
    wanted = bring(module, observation=module.observation).controller(model).propose(SITUATION, 10)
    module.forward, names = module.of_parts, ["State", "ahead"]
    given, batches = (torch.zeros(1, 13), torch.zeros(1, 10, 3)), {name: {0: "batch"} for name in names}
    quietly(
        lambda: torch.onnx.export(module, given, path, input_names=names, dynamic_axes=batches, dynamo=False)
    )
    for network, observation in [
        (path, module.observation),
        (path, {"ahead": AHEAD, "State": STATE}),
        (lambda state, ahead: module(state, ahead.reshape(1, 10, 3)), {"first": STATE, "second": AHEAD}),
    ]:
        proposals = bring(network, observation=observation).controller(model).propose(SITUATION, 10)
        assert proposals == pytest.approx(wanted, abs=1e-5)
    with pytest.raises(InputError, match="'ahead' is not observed"):
        bring(path, observation=STATE)
    with pytest.raises(InputError, match="no input 'state'; its inputs are State"):
        bring(path, observation={"state": STATE, "ahead": AHEAD})


@pytest.mark.parametrize("own", [True, False])
def test_a_normaliser_comes_before_a_graph_and_one_squash_after(bring, tmp_path, own):
    module = perceptron()
    export(nn.Sequential(module, nn.Tanh()) if own else module, tmp_path / "a.onnx")
    normaliser = {"mean": np.arange(6), "std": 2, "clip": 1}
    bring(tmp_path / "a.onnx", squash="tanh", normaliser=normaliser).save(tmp_path / "a.safetensors")
    wanted = run(lambda x: module(((x - torch.arange(6)) / 2).clamp(-1, 1)).tanh())
    assert safeflie.load_policy(tmp_path / "a.safetensors")(ERRORS) == wanted


def test_weights_beside_a_graph_are_taken_in_and_a_policy_file_can_name_none(bring, tmp_path, monkeypatch):
    export(module := perceptron(), path := tmp_path / "a.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="a.data", size_threshold=0)
    bring(path).save(tmp_path / "whole")
    monkeypatch.chdir(tmp_path)
    with safetensors.safe_open("whole", "numpy") as file:
        safetensors.numpy.save_file({"onnx": np.fromfile(path, np.uint8)}, "pointing", file.metadata())
    with pytest.raises(InputError, match="not a graph that onnxruntime can run"):
        safeflie.load_policy("pointing")
    (tmp_path / "a.data").unlink()
    assert safeflie.load_policy("whole")(ERRORS) == run(module)


class Branching(nn.Linear):
    def forward(self, x):
        return super().forward(x) * (2 if x[0, 0] > 50 else 1)


def test_a_module_that_a_trace_would_change_runs_in_torch(bring, tmp_path):
    policy, far = bring(module := Branching(6, 3)), np.full((1, 6), 60.0)
    assert isinstance(policy.core, Function) and "runs in torch" in policy.report["notices"][0]
    assert policy(far) == run(module, far)
    with pytest.raises(InputError, match=r"--controller FILE\.py:NAME"):
        policy.save(tmp_path / "a.safetensors")
    assert not (tmp_path / "a.safetensors").exists()


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (lambda x: np.random.default_rng().normal(size=3), "deterministic=True"),
        (lambda x, past=[]: past.append(1) or [len(past)] * 3, "first `state`"),
        (nn.Linear(5, 3), "must take the 6 numbers"),
        (lambda x: x, "6 outputs, but 3"),
        (lambda x: x[:3] * np.nan, "NaN"),
        (nn.Linear, "is a class"),
        (object(), "model.predict"),
    ],
)
def test_a_callable_that_cannot_fly_is_told_a_way(bring, network, cause):
    with pytest.raises(InputError, match=cause):
        bring(network)


def test_a_callable_that_fails_in_flight_is_the_controllers_fault(bring, model):
    answer = [0, 0, 0]
    controller = bring(lambda x: answer).controller(model)
    for answer[:], cause in ([0, 0], "2 outputs"), (["a"], "raised ValueError"):
        with pytest.raises(ControllerError, match=cause):
            controller.propose(SITUATION, 10)


@pytest.mark.parametrize(("rate", "due"), [(25, [0, 2, 4, 6, 8]), (30, [0, 2, 4, 5, 7, 9]), (50, range(10))])
def test_a_slower_policy_is_held_and_its_history_counts_its_own_steps(bring, model, rate, due):
    observation = [{"name": "ref_position", "ago": [0, 1]}]
    weights = {"weight": np.hstack([np.eye(3), -0.5 * np.eye(3)])}
    references = SITUATION.reference[list(due), 0]
    answers = references - 0.5 * np.vstack([references[:1], references[:-1]])
    wanted = answers[np.searchsorted(due, range(10), "right") - 1]
    controller = bring(weights, observation=observation, rate=rate).controller(model)
    for tick in range(10):
        proposals = controller.propose(SITUATION._replace(reference=SITUATION.reference[tick:]), 10 - tick)
        assert proposals == pytest.approx(wanted[tick:], abs=1e-5)


def test_a_module_and_a_function_fly_and_replay(tmp_path):
    law = nn.Linear(3, 3, bias=False)
    law.weight.data = 2 * torch.eye(3)
    description = {"rate": 10, "observation": ["position_error"], "action": "velocity"}
    settings = {"task.type": "hover", "task.duration": 1}
    for network in law, lambda error: 2 * error:
        policy, log = safeflie.import_policy(network, description), tmp_path / f"{network is law}.mcap"
        result = safeflie.fly(settings, log, controller=policy)
        assert (result["outcome"], result["violations"]) == ("completed", 0) and result["rmse"] < 0.05
        assert safeflie.replay(log, controller=None if network is law else policy)["reproduced"]
    with pytest.raises(InputError, match=r"safeflie\.import_policy"):
        safeflie.fly(settings, controller=law)


@pytest.mark.parametrize(("name", "inputs"), [("datt", 43), ("simpleflight", 42)])
def test_the_published_descriptions_fit_their_networks_widths(model, name, inputs):
    description = Path(__file__).parents[3] / "examples" / f"{name}.yaml"
    assert import_policy(lambda x: x[:4], description, Config(), model).report["widths"] == [inputs, 4]
