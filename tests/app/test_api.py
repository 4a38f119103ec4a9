"""Python objects, arrays and dicts in `fly`, `train`, `calibrate` and `replay`."""

import gc
import runpy
import subprocess
import sys
import threading
import weakref
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import safeflie
from safeflie import InputError
from safeflie.core.files import objects
from safeflie.core.records.fields import Phase, columns
from safeflie.tasks.task import task_maker
from tests.hardware.rig import virtual_drone

SHORT = {"task.duration": 1}
PointMass = runpy.run_path(Path(__file__).parents[2] / "examples" / "my_backend.py")["PointMass"]


def integrating(gain):
    total = np.zeros(3)

    def track(obs):
        nonlocal total
        total = total + 0.02 * (obs.ref_position - obs.position)
        return gain * (obs.ref_position - obs.position) + 4 * (obs.ref_velocity - obs.velocity) + total

    return track


def task_of(log):
    records = safeflie.read_log(log).records
    return records[records["phase"] == Phase.TASK]


def test_closures_fly_and_neither_the_trial_nor_the_look_ahead_disturbs_them(tmp_path):
    height, most = 0.7, 0.3
    parts = {"task": lambda t: (0.2 * t, -0.25, height), "filter": lambda obs, u: np.clip(u, -most, most)}
    for own_filter, log in (None, tmp_path / "ours.mcap"), (parts["filter"], tmp_path / "a.mcap"):
        result = safeflie.fly(SHORT, log, controller=integrating(6), task=parts["task"], filter=own_filter)
        task = task_of(log)
        error, speed = (columns(task, f"ref_{of}") - columns(task, of) for of in ("", "v"))
        wanted = 6 * error + 4 * speed + 0.02 * error.cumsum(axis=0)
        np.testing.assert_allclose(columns(task, "proposed_a"), wanted, atol=1e-5)
    assert result["outcome"] == "completed" and task["ref_z"][-1] == pytest.approx(height, abs=0.02)
    assert np.abs(columns(task, "certified_a")).max() <= most + 1e-3 < np.abs(wanted).max()

    assert b"nonlocal total" in safeflie.read_log(log).files["controller.py"]
    assert "<python>:track" in result["notices"][-3] and "not the values" in result["notices"][-3]
    assert safeflie.replay(log, controller=integrating(6), **parts)["reproduced"]
    assert not safeflie.replay(log, controller=integrating(5), **parts)["reproduced"]
    with pytest.raises(InputError, match=r"keeps its source.*never run from a log"):
        safeflie.replay(log, **parts)


def test_the_log_and_its_replay_say_when_the_code_could_not_be_kept(tmp_path):
    from safeflie.flight.replay import replay

    text, log = "lambda obs: 5 * (obs.ref_position - obs.position) - 4 * obs.velocity", tmp_path / "a.mcap"
    safeflie.fly(SHORT, log, controller=eval(text))  # as typed at a prompt
    flown = safeflie.read_log(log)
    assert any("code could not be kept" in event.text for event in flown.events)
    with pytest.raises(InputError, match="could not be kept"):
        replay(flown)
    with pytest.raises(InputError, match="Python object in another run"):
        safeflie.fly(flown.config.model_copy(update={"controller": "<python>:gone"}))
    (tmp_path / "mine.py").write_text(f"act = {text}")
    again = replay(flown, [f"{tmp_path}/mine.py:act"])
    assert again.reproduced and "could not be kept" in again.notices[0]


def test_an_object_itself_flies_and_is_let_go_of_afterwards():
    class Recording:
        def __init__(self):
            self.times = []

        def __call__(self, obs):
            self.times.append(obs.t)
            return safeflie.Position(*obs.ref_position)

    controller = Recording()
    result = safeflie.fly(SHORT, controller=controller, task="hover")
    assert controller.times == pytest.approx(0.02 * np.arange(result["task_steps"]))
    gone = weakref.ref(controller)
    del controller
    gc.collect()
    assert gone() is None


def test_arrays_and_dicts_serve_for_lists_and_files(model, tmp_path):
    post = {"type": "cylinder", "centre": np.array([0.8, -0.4]), "radius": np.float32(0.0625)}
    config = safeflie.load_config({"arena": {"max": np.ones(3)}, "obstacles": [post]}, {"seed": np.int64(3)})
    assert (config.arena.max, config.obstacles[0].radius, config.seed) == ((1, 1, 1), 0.0625, 3)
    for given in model, model.model_dump(mode="json"):
        assert safeflie.load_model(safeflie.override(config, {"model": given}).model) == model
    assert safeflie.override(config, {"train": config.train}) == config

    rows = np.array([[0, -0.25, 0.7], [0.3, -0.25, 0.7]])
    result = safeflie.fly(None, tmp_path / "a.mcap", task=rows, filter={"lookahead": 2})
    assert task_of(result["log"])["ref_x"][-1] == pytest.approx(0.3)
    assert safeflie.read_log(result["log"]).config.filter.lookahead == 2
    assert "srcdoc" in safeflie.report(result)._repr_html_()
    with pytest.raises(InputError, match="left no log"):
        safeflie.report([result | {"log": None}])


def test_a_simulator_is_a_class_a_function_or_itself():
    config = safeflie.load_config({"task.duration": 1, "task.type": "hover", "controller": "lqr"})
    flown = [safeflie.fly(config, backend=one) for one in (PointMass, partial(PointMass), PointMass(config))]
    assert flown[0]["outcome"] == "completed" and len({one["rmse"] for one in flown}) == 1
    with pytest.raises(InputError, match="simulated = True"):
        safeflie.fly(config, backend=lambda config: object())


def test_each_flight_of_a_calibration_gets_a_new_simulator(monkeypatch):
    from safeflie.app.session.backends import open_backend

    def two_flights(config, *_):
        return [open_backend(config, None) for _ in range(2)]

    monkeypatch.setattr("safeflie.app.session.calibrating.calibrate", two_flights)
    first, second = safeflie.calibrate(backend=(given := PointMass(safeflie.Config())))
    assert len({id(one.position) for one in (given, first, second)}) == 3
    given.lock = threading.Lock()
    with pytest.raises(InputError, match="pass its class"):
        safeflie.calibrate(backend=given)


def test_each_episode_has_its_own_copy_of_a_task():
    class Counting:
        steps = 0

        def reference(self, t):
            return 0, -0.25, 0.75

        def reward(self, obs):
            self.steps += 1
            return self.steps

    draw = task_maker(safeflie.load_config({"task.type": Counting()}))
    first, second = (draw(np.random.default_rng(0)).rules.reward for _ in range(2))
    assert [first(None), first(None), second(None)] == [1, 2, 1]


def test_closures_train(tmp_path):
    bonus, asked = 7.0, []
    config = SHORT | {"train.steps": 256, "train.evaluations": 1, "train.ppo.environments": 2}
    result = safeflie.train(
        config,
        tmp_path,
        task=lambda t: (0.1 * t, -0.25, 0.75),
        reward=lambda obs: bonus,
        filter=lambda obs, proposal: asked.append(obs.t) or proposal,
    )
    assert result["return"] == pytest.approx(bonus * 50, abs=bonus) and len(asked) >= result["steps"]


def test_objects_reach_a_process_that_we_start_or_are_refused_here():
    gain, lock = 3, threading.Lock()
    sent, stuck = objects.hold(lambda x: gain * x), objects.hold(lambda x: lock)
    assert sent.name != stuck.name
    child = f"from safeflie.core.files import objects as o; o.adopt(input()); print(o.find({sent.name!r})(2))"
    packed = objects.pack(["hover", sent.name])
    assert subprocess.check_output([sys.executable, "-c", child], input=packed, text=True) == "6\n"
    with pytest.raises(InputError, match="cannot be sent to another process"):
        objects.pack([stuck.name])


def test_dir_lists_the_api():
    assert {"fly", "Position", "Velocity", "SafetyFilter"} <= set(dir(safeflie))
    assert all(getattr(safeflie, name) for name in dir(safeflie))


@pytest.mark.acceptance
def test_closures_fly_and_train_on_the_virtual_drone(tmp_path):
    with virtual_drone(tmp_path / "lab", "task.duration=2") as rig:
        path = {"task": lambda t: (0.1 * t, -0.25, 0.75), "arm": True}
        flown = safeflie.fly(rig.config, tmp_path / "a.mcap", controller=integrating(6), **path)
        assert (flown["outcome"], flown["violations"]) == ("completed", 0), flown["faults"]
        config = safeflie.override(rig.config, {"train.device.minutes": 0.5, "train.device.episode": 1})
        run = safeflie.train(config, tmp_path / "run", on_device=True, reward=lambda obs: -obs.t, **path)
        assert (run["outcome"], run["violations"]) == ("completed", 0), run["faults"]
