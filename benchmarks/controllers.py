"""Policies and controllers from elsewhere.

python benchmarks/controllers.py [published | geometric | recurrent | networks | speed ...]
"""

import time
import timeit
from pathlib import Path
from tempfile import TemporaryDirectory

import _tools
import numpy as np
from _tools import ROOT, header, row

from safeflie.controllers.choice import at_a_hover, choose_controller
from safeflie.controllers.importing.convert import import_policy
from safeflie.core.config import load_config
from safeflie.core.records.fields import columns
from safeflie.identification.simulator.model import model_for
from tests.controllers.test_flights import LSY, ROOMY
from tests.rough import flight, task_of

CIRCLE = ROOMY | {"task__type": "circle", "task__size": 1, "task__period": 6}
FOLDER = TemporaryDirectory()


def imported(weights, description):
    """The policy file, from a description or its path."""
    out = Path(FOLDER.name, f"{Path(weights).stem}.safetensors")
    config = load_config()
    out.write_bytes(import_policy(Path(weights), description, config, model_for(config)).to_bytes())
    return str(out)


def published():
    if not LSY.exists():
        print(f"skipped: lsy_drone_racing's policy is not at {LSY}")
        return
    policy = imported(LSY, ROOT / "examples" / "lsy_drone_racing.yaml")
    header("lsy_drone_racing on", "Circle, cm", "Unfiltered, cm", "Violations in the default arena")
    for airframe in "cf21-brushless", "cf21-plus":
        drone = {"controller": policy, "airframe": airframe}
        errors = [100 * flight(**drone, **CIRCLE, filter__enabled=on)[0]["rmse"] for on in (True, False)]
        row(airframe, *errors, flight(**drone)[0]["violations"])


def geometric():
    summary, records = flight(
        controller=f"{ROOT}/examples/geometric.py:track",
        task__type=f"{ROOT}/examples/my_task.py:turning_circle",
        **ROOMY,
    )
    task = task_of(records)
    errors = np.abs(np.angle(np.exp(1j * (task["true_yaw"] - task["task_t"]))))
    header("Geometric controller: RMSE, cm", "Largest heading error, rad", "After 2 s", "Violations")
    row(100 * summary["rmse"], errors.max(), errors[task["task_t"] > 2].max(), summary["violations"])


def recurrent():
    """Each network imitates a PD law, so that it flies. Torch then runs on the observations of that flight."""
    import torch

    def outputs(net, inputs):
        return net[2](net[1](torch.tanh(net[0](inputs)))[0])

    header("Recurrent policy", "M", "Steps", "Largest difference from torch")
    for kind in torch.nn.GRU, torch.nn.LSTM:
        torch.manual_seed(0)
        net = torch.nn.ModuleList([torch.nn.Linear(6, 64), kind(64, 64), torch.nn.Linear(64, 3)])
        optimiser = torch.optim.Adam(net.parameters(), 1e-2)
        for seen in 0.6 * torch.randn(150, 6, 32, 6):
            optimiser.zero_grad()
            (outputs(net, seen) - 0.8 * seen[..., :3] - 1.2 * seen[..., 3:]).square().mean().backward()
            optimiser.step()
        torch.save(net.state_dict(), weights := Path(FOLDER.name, "recurrent.pt"))
        observation = [{"name": "position_error", "scale": 0.1}, {"name": "velocity_error", "scale": 0.3}]
        policy = imported(
            weights, {"rate": 50, "activation": "tanh", "action": "acceleration", "observation": observation}
        )
        for lookahead in 1, 10:
            task = task_of(flight(controller=policy, filter__lookahead=lookahead)[1])
            errors = [
                (columns(task, f"ref_{of}") - columns(task, of)) / scale
                for of, scale in (("", 0.1), ("v", 0.3))
            ]
            wanted = outputs(net, torch.tensor(np.hstack(errors), dtype=torch.float32)).detach().numpy()
            row(kind.__name__, lookahead, len(task), np.abs(wanted - columns(task, "proposed_a")).max())


def cost(controller, situation, count):
    """Of a tick's proposals, µs."""
    controller.reset()
    batches = timeit.repeat(
        lambda: controller.propose(situation, count), timer=time.thread_time, repeat=10, number=50
    )
    return 1e6 * min(batches) / 50


def networks():
    """Random weights in the shapes of two published policies. A function is what runs if no export is possible."""
    import torch

    from tests.controllers.importing.test_any_network import Convolving, Normalising
    from tests.controllers.importing.test_convert import export

    header("Shaped as", "Given as", "Distance from torch", "M = 10, µs")
    model = model_for(config := load_config())
    for name, kind, inputs in ("DATT's", Convolving, 43), ("SimpleFlight's", Normalising, 42):
        torch.manual_seed(0)
        export(module := kind(), graph := Path(FOLDER.name, f"{inputs}.onnx"), inputs=inputs)
        description = {"rate": 50, "observation": kind.observation, "action": "body-rates"}
        for form, network in ("ONNX", graph), ("a module", module), ("a function", module.forward):
            policy = import_policy(network, description, config, model, original=module)
            took = cost(policy.controller(model), at_a_hover(config, model, 0.1), 10)
            row(name, form, f"{policy.report['distance']:.1e}", took)


def speed():
    header("Controller", "M = 1, µs", "M = 10, µs")
    examples = "my_controller.py:track", "my_controller.py:Integrating", "geometric.py:track"
    names = ["policy", *(f"{ROOT}/examples/{name}" for name in examples)]
    for name in (
        [*names, imported(LSY, ROOT / "examples" / "lsy_drone_racing.yaml")] if LSY.exists() else names
    ):
        model = model_for(config := load_config(controller=name))
        controller = choose_controller(config, model).controller
        row(Path(name).name, *(cost(controller, at_a_hover(config, model, 0.1), count) for count in (1, 10)))


if __name__ == "__main__":
    for part in _tools.chosen([published, geometric, recurrent, networks, speed]):
        part()
