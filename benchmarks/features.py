"""Every feature through the command line, Python and the windows, at its usual size and at ten times it.

    python benchmarks/features.py [start | fly | logs | compare | calibrate | train | gym | others ...]

Seconds on the wall, with warm caches. A command is timed from launch to exit, Python in a process that has made the
call before, and a window from the click until the result is on screen. Rate and horizon stop at their limits.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import _tools
import numpy as np
from _tools import header, row, seconds

import safeflie

NAMES = itertools.count()
NONE = "–"


def fresh(suffix=""):
    return Path(f"{next(NAMES)}{suffix}").resolve()


@cache  # Qt's application lives only as long as something holds it
def application():
    from safeflie.app.widgets import theme

    return theme.application()


def until(condition):
    while not condition():
        application().processEvents()
        time.sleep(0.002)


def operator_window(config):
    from safeflie.app.operator.window import OperatorWindow

    application()
    window = OperatorWindow(config)
    window.resize(1366, 768)
    window.show()
    return window


def warm(action):
    action()
    return seconds(action)


def start():
    header("Start-up", "Seconds")
    command = [sys.executable, "-m", "safeflie"]
    row("`safeflie --help`", seconds(lambda: subprocess.run([*command, "--help"], capture_output=True), 5))
    flight = [*command, "fly", "--headless"]
    cold = os.environ | {"SAFEFLIE_CACHE": str(fresh())}
    row(
        "The very first flight, which compiles",
        seconds(lambda: subprocess.run(flight, env=cold, capture_output=True), 1),
    )
    other = [*flight, "--set=sim.motor_lag=0.08"]
    row(
        "The first on another simulated drone, which is identified",
        seconds(lambda: subprocess.run(other, env=cold, capture_output=True), 1),
    )


def wide_policy(width):
    """The LQR, with idle units added to make two hidden layers."""
    from safeflie.controllers.lqr import lqr_law
    from safeflie.controllers.policy import Policy, PolicyInfo
    from safeflie.controllers.sums import summed
    from safeflie.core.config import Config
    from safeflie.identification.simulator.model import model_for

    model, rng = model_for(Config()), np.random.default_rng(0)
    shapes = (width - 3, 33), (width - 3, width - 3), (3, width - 3)
    idle = [(rng.normal(0, 1e-6, shape), np.zeros(shape[0])) for shape in shapes]
    info = PolicyInfo(rate=model.rate, limits=tuple(model.accelerations))
    (path := fresh(".safetensors")).write_bytes(
        Policy(summed(idle, [(lqr_law(model), np.zeros(3))]), info).to_bytes()
    )
    return path


def in_window(config):
    """Seconds from the click to the first tick, and the tick's median and p99 in the first 5 s of the task."""
    window, began = operator_window(config), time.perf_counter()
    window.flight.fly.click()
    until(lambda: len(window.session.recent) or window.session.over)
    first = time.perf_counter() - began
    until(lambda: window.session.over or window.session.recent["task_t"][-1] > 5)
    records = window.session.recent
    window.stop.click()
    until(lambda: window.session.over)
    window.close()
    return first, *map(round, np.percentile(records["tick_us"][records["task_t"] > 0], [50, 99]))


def fly():
    header(
        "A logged flight",
        "Command",
        "Python",
        "Times real time",
        "Window, to the first tick",
        "Its median tick, µs",
        "Its p99, µs",
    )
    for name, settings in {
        "The default: 30 s, 50 Hz, M = 10, 64 wide": [],
        "300 s": ["task.duration=300"],
        "Policy 640 wide": [f"controller={wide_policy(640)}"],
        "A controller in Python": [f"controller={_tools.ROOT}/examples/my_controller.py:track"],
        "PID": ["controller=pid"],
        "PID, horizon 3 s": ["controller=pid", "filter.horizon=3"],
        "PID, 100 Hz": ["controller=pid", "rate=100"],
        "PID, horizon 3 s and 100 Hz": ["controller=pid", "filter.horizon=3", "rate=100"],
    }.items():
        config = safeflie.load_config(settings=settings)
        result = safeflie.fly(config, fresh(".mcap"))
        assert (result["outcome"], result["violations"]) == ("completed", 0)
        command = seconds(lambda settings=settings: _tools.safeflie("fly", settings=settings))
        python = seconds(lambda config=config: safeflie.fly(config, fresh(".mcap")))
        row(name, command, python, round(result["flight_seconds"] / python), *in_window(config))


def logs():
    from safeflie.flight.replay import replay
    from safeflie.logs.export import export_csv

    header("One log", "Command", "Python")
    for duration in 30, 300:
        safeflie.fly(safeflie.load_config(settings=[f"task.duration={duration}"]), log := fresh(".mcap"))
        row(f"Read, {duration} s", NONE, warm(lambda log=log: safeflie.read_log(log)))
        row(
            f"`export`, {duration} s",
            seconds(lambda log=log: _tools.safeflie("export", log, fresh(".csv"))),
            warm(lambda log=log: export_csv(safeflie.read_log(log).records, fresh(".csv"))),
        )
        row(
            f"`replay`, {duration} s",
            seconds(lambda log=log: _tools.safeflie("replay", log)),
            warm(lambda log=log: replay(safeflie.read_log(log))),
        )


def compare():
    from safeflie.app.viewer.viewer import Viewer

    def view(folder):
        app, viewer = application(), Viewer()
        viewer.resize(1366, 768)
        viewer.show()
        viewer.open_files([folder])
        app.processEvents()
        app.processEvents()
        return viewer

    header("Flights of 30 s", "Command", "Python", "Window")
    for count in 4, 40:
        folder = fresh()
        for seed in range(count):
            config = safeflie.load_config(settings=[f"filter.lookahead={(1, 10)[seed % 2]}"], seed=seed)
            safeflie.fly(config, folder / f"{seed}.mcap")
        row(
            f"Table of {count}",
            seconds(lambda folder=folder: _tools.safeflie("report", folder)),
            warm(lambda folder=folder: safeflie.report(folder).data),
            warm(lambda folder=folder: view(folder).close()),
        )
        viewer = view(folder)
        row(
            f"Report on {count}, with figures",
            seconds(lambda folder=folder: _tools.safeflie("report", folder, "--out", fresh(".html"))),
            warm(lambda folder=folder: safeflie.report(folder, fresh(".html"))),
            warm(lambda viewer=viewer: viewer._showing(2).write(fresh(".html"))),
        )
        viewer.close()


def calibrate():
    from safeflie.identification.from_files import identify_files
    from tests.recordings import recording, write
    from tests.rough import Rough, flight

    def from_window(log):
        window = operator_window(safeflie.Config())
        window.calibration.identify([log])
        until(lambda: window.calibration.result)
        window.close()

    header("Calibration", "Command", "Python", "Window")
    row(
        "`calibrate --out`, simulated",
        warm(lambda: _tools.safeflie("calibrate", "--out", fresh(".yaml"))),
        NONE,
        "real time",
    )
    for minutes in 5, 50:
        flight(Rough("bang-bang"), log := fresh(".mcap"), task__duration=60 * minutes, filter__lookahead=1)
        table, columns = write(Path.cwd(), recording(60 * minutes), fresh(".csv").name)
        for kind, file, options in ("log", log, []), ("CSV", table, ["--columns", columns]):
            row(
                f"`identify`, a {kind} of {minutes} minutes",
                seconds(
                    lambda given=(file, *options): _tools.safeflie(
                        "identify", "--out", fresh(".yaml"), *given
                    )
                ),
                warm(lambda file=file, options=options: identify_files([file], fresh(".yaml"), *options[1:])),
                NONE if options else seconds(lambda file=file: from_window(file)),
            )


def train():
    from safeflie.training.simulation import train

    def from_window(config):
        window = operator_window(config)
        window.training.start.click()
        until(lambda: not window.training.run.running)
        assert window.training.run.outcome == "completed", window.training.run.error
        window.close()

    header("Training, with two evaluations", "Command", "Python", "Window", "Steps a second")
    train(safeflie.load_config(settings=["train.steps=1024"]), fresh())
    for name, settings in {
        "PPO, 100,000 steps, 32 drones, 64 wide": [],
        "320 drones": ["train.ppo.environments=320"],
        "640 wide": ["train.hidden=[640,640]"],
        "M = 1": ["train.lookahead=1"],
        "SAC, 10,000 steps": ["train.algorithm=sac", "train.steps=10000"],
    }.items():
        settings = ["train.steps=100000", "train.evaluations=2", *settings]
        config, results = safeflie.load_config(settings=settings), []
        row(
            name,
            seconds(
                lambda s=settings, r=results: r.append(_tools.safeflie("train", "--out", fresh(), settings=s))
            ),
            seconds(lambda config=config: train(config, fresh(), parallel=True)),
            seconds(lambda config=config: from_window(config)),
            f"{results[0]['steps_per_second']:,.0f}",
        )
    minute = ["train.device.minutes=1"]
    command = seconds(lambda: _tools.safeflie("train", "--on-device", "--out", fresh(), settings=minute))
    row("One minute on a simulated drone", command, NONE, "real time", NONE)


def gym():
    import gymnasium

    def steps_a_second(environment, shape, steps):
        actions = np.random.default_rng(0).uniform(-1, 1, (steps, *shape))
        environment.reset(seed=0)

        def run():
            for action in actions:
                _, _, terminated, truncated, _ = environment.step(action)
                if len(shape) == 1 and (terminated or truncated):
                    environment.reset()

        return f"{actions.size / 3 / warm(run):,.0f}"

    header("Gymnasium, filtered, under random actions", "Steps a second")
    row("One drone", steps_a_second(gymnasium.make("safeflie.training.gym:Safeflie-v0"), (3,), 5000))
    for count in 32, 320:
        row(
            f"{count} drones",
            steps_a_second(gymnasium.make_vec("Safeflie-v0", count), (count, 3), 32_000 // count),
        )


def others():
    import torch

    from safeflie.controllers.importing.convert import import_policy

    header("Other commands", "Command", "Python")
    description = _tools.ROOT / "examples" / "description.yaml"
    for width in 64, 640:
        linear, tanh = torch.nn.Linear, torch.nn.Tanh
        network = torch.nn.Sequential(
            linear(8, width), tanh(), linear(width, width), tanh(), linear(width, 3)
        )
        torch.save(network.state_dict(), weights := fresh(".pt"))
        options = weights, "--describe", description, "--out"
        row(
            f"`import-policy`, {width} wide",
            seconds(
                lambda options=options: _tools.safeflie("import-policy", *options, fresh(".safetensors"))
            ),
            warm(
                lambda weights=weights: import_policy(
                    weights, description, safeflie.Config(), safeflie.model_for(safeflie.Config())
                )
            ),
        )
    row(
        "`study cartpole`, 90 runs",
        warm(lambda: _tools.safeflie("study", "cartpole", "--out", fresh())),
        NONE,
    )
    for repeats in 4, 40:
        options = "study", "policies", "--policy=policy", f"--repeats={repeats}", "--out"
        row(
            f"`study policies`, {repeats} flights",
            seconds(lambda o=options: _tools.safeflie(*o, fresh())),
            NONE,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["SAFEFLIE_LOGS"] = scratch
        for part in _tools.chosen([start, fly, logs, compare, calibrate, train, gym, others]):
            part()
