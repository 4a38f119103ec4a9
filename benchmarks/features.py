"""How long each command takes, from launch to exit: `python benchmarks/features.py [start | commands | gym ...]`.

Times are processor seconds, of the command and its children, so other work on the machine hardly shows in them.
"""

import itertools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import _tools
import numpy as np
from _tools import ROOT, clocks, header, row

NAMES = itertools.count()


def fresh(suffix=""):
    return Path(f"{next(NAMES)}{suffix}").resolve()


def took(*arguments, **variables):
    began, command = clocks(), [sys.executable, "-m", "safeflie", *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, (arguments, done.stderr)
    return float((clocks() - began)[1])


def start():
    header("Start-up", "Seconds")
    row("`safeflie --help`", took("--help"))
    flight, cold = ("fly", "--headless"), {"SAFEFLIE_CACHE": str(fresh())}
    row("The very first flight, which compiles", took(*flight, **cold))
    row("The first on another drone, which is identified", took(*flight, "--set=sim.motor_lag=0.08", **cold))


def commands():
    """The quicker of two runs, as the first may compile."""
    import torch

    linear, tanh = torch.nn.Linear, torch.nn.Tanh
    network = torch.nn.Sequential(linear(8, 64), tanh(), linear(64, 64), tanh(), linear(64, 3))
    torch.save(network.state_dict(), weights := fresh(".pt"))
    logs = [fresh(".mcap") for _ in range(4)]
    for seed, log in enumerate(logs):
        took("fly", "--headless", "--seed", seed, "--log", log)
    described = "--describe", ROOT / "examples" / "description.yaml"

    header("Command", "Seconds")
    for name, arguments, suffix in (  # each ends with the file that it writes, if any
        ("`fly --headless`, 30 s", ("fly", "--headless", "--log"), ".mcap"),
        ("`fly --headless`, 300 s", ("fly", "--headless", "--set=task.duration=300", "--log"), ".mcap"),
        ("`replay` of 30 s", ("replay", logs[0]), None),
        ("`export` of 30 s", ("export", logs[0]), ".csv"),
        ("`report` on four flights, with figures", ("report", *logs, "--out"), ".html"),
        ("`import-policy`", ("import-policy", weights, *described, "--out"), ".safetensors"),
        ("`calibrate`, simulated", ("calibrate", "--out"), ".yaml"),
        ("`study cartpole`", ("study", "cartpole", "--out"), ""),
    ):
        row(name, min(took(*arguments, *([] if suffix is None else [fresh(suffix)])) for _ in range(2)))


def gym():
    import gymnasium

    def steps_a_second(environment, shape, steps):
        actions = np.random.default_rng(0).uniform(-1, 1, (steps, *shape))
        environment.reset(seed=0)
        environment.step(actions[0])
        began = clocks()
        for action in actions:
            _, _, terminated, truncated, _ = environment.step(action)
            if len(shape) == 1 and (terminated or truncated):
                environment.reset()
        return f"{actions.size / 3 / (clocks() - began)[1]:,.0f}"

    header("Gymnasium, filtered, under random actions", "Steps a second")
    row("One drone", steps_a_second(gymnasium.make("safeflie.training.gym:Safeflie-v0"), (3,), 10_000))
    row("32 drones", steps_a_second(gymnasium.make_vec("Safeflie-v0", 32), (32, 3), 1000))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["SAFEFLIE_LOGS"] = scratch
        for part in _tools.chosen([start, commands, gym]):
            part()
