"""Whole on-device runs: in the simulator, and in real time against the virtual drone."""

import json
import subprocess

import numpy as np
import pytest

import safeflie
from safeflie.app.session.flying import fly, prepare
from safeflie.core.config import load_config
from safeflie.core.errors import InputError
from safeflie.core.records.fields import Phase, columns
from safeflie.core.records.status import Status
from safeflie.flight.recording import AT
from safeflie.flight.replay import replay
from safeflie.logs.reader import read_log
from safeflie.training.device.flights import train_on_device
from safeflie.training.progress import read_progress
from tests.hardware.rig import SAFEFLIE, as_options, judge, touchdown, virtual_drone, wait_for

SHORT = [
    "train.device.minutes=0.75",
    "train.device.episode=2",
    "train.device.updates=0.1",
    "train.gradient.updates=0.02",
    "train.sac.warm_up=0",
    "task.duration=2",
]


def flying(meddle=lambda mission, row: None):
    def fly_it(config, log, make_mission):
        setup = prepare(config)
        mission = make_mission(setup)
        return fly(setup, log, mission, on_row=[lambda row: meddle(mission, row)])

    return fly_it


def landed_gently(records):
    down = records[records["phase"] == Phase.TOUCHDOWN]
    to_the_floor = down[: np.argmax(down["true_z"] < 0.02)]
    return records["phase"][-1] == Phase.LANDED and np.abs(to_the_floor["true_vz"]).max() < 0.3


def test_a_killed_learner_lands_the_drone_and_the_run_resumes(tmp_path):
    def kill(mission, row):
        if row[AT["task_t"]] == 0 and len(read_progress(tmp_path)) == 2:
            mission.link.process.kill()

    config = load_config(settings=SHORT)
    first = train_on_device(config, tmp_path, False, flying(kill))
    assert (first["outcome"], first["episodes"]) == ("aborted", 2)
    assert "the learner ended" in first["faults"][0]
    assert landed_gently(read_log(tmp_path / "flight-001.mcap").records)

    second = train_on_device(config, tmp_path, True, flying())
    assert (second["outcome"], second["violations"], len(second["logs"])) == ("completed", 0, 2)
    assert second["updates"] > first["updates"] > 0
    assert 34 < second["seconds"] <= 45
    log = read_log(tmp_path / "flight-002.mcap")
    records, task = log.records, log.records[log.records["phase"] == Phase.TASK]
    starts = np.flatnonzero(records["task_t"] == 0)
    assert len(starts) == sum(event.name == "episode" for event in log.events) == second["episodes"] - 2
    assert len(task) == second["steps"] - first["steps"]
    assert (task["status"] <= Status.BACKUP).all()
    # Each episode is flown to: it begins at rest, from a start of its own.
    assert (records["phase"][starts - 2] == Phase.TRANSIT).all()
    assert np.abs(columns(records[starts], "true_v")).max() < 0.15
    assert np.ptp(records["true_x"][starts]) > 0.3

    assert replay(log).reproduced

    again = train_on_device(config, tmp_path, True, None)  # a finished run does not fly
    assert again == second


@pytest.mark.parametrize(
    "setting",
    ["filter.enabled=false", "train.filter_actions=false", "train.safe_reset=false", "train.filter=a.py:b"],
)
def test_it_never_flies_unfiltered(tmp_path, setting):
    with pytest.raises(InputError, match="always flies behind the tube filter"):
        train_on_device(load_config(settings=[setting]), tmp_path, False, None)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("train.device.minutes=0.1", "at least"),
        ("train.initial_policy=none.safetensors", "no such file"),
        ("train.reward=none.py:r", "no such file"),
    ],
)
def test_bad_input_is_refused_on_the_ground(tmp_path, setting, cause):
    with pytest.raises(InputError, match=cause):
        train_on_device(load_config(settings=[setting]), tmp_path, False, flying())
    assert not list(tmp_path.glob("[!.]*"))


@pytest.mark.acceptance
def test_a_learner_that_diverges_lands_the_drone(tmp_path):
    (tmp_path / "huge.py").write_text("def reward(obs):\n    return 3e38\n")
    config = load_config(settings=[*SHORT, f"train.reward={tmp_path}/huge.py:reward"])
    summary = train_on_device(config, tmp_path / "run", False, flying())
    assert "diverged" in summary["faults"][0]
    assert landed_gently(read_log(summary["logs"][0]).records)
    assert (
        train_on_device(load_config(settings=SHORT), tmp_path / "run", True, flying())["outcome"]
        == "completed"
    )


@pytest.mark.acceptance
def test_real_time_through_cflib_with_a_battery_swap(tmp_path):
    out = tmp_path / "run"

    def launch(rig, *options):
        settings = as_options(["train.device.minutes=0.9", "train.device.episode=5"])
        command = [
            *SAFEFLIE,
            "train",
            rig.file,
            "--on-device",
            "--out",
            out,
            "--arm",
            "--json",
            *settings,
            *options,
        ]
        rig.launched.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE))
        return rig.launched[-1]

    def judged(rig, process):
        summary = json.loads(process.communicate()[0])
        truth = rig.truth()
        assert judge(truth, read_log(summary["logs"][-1]).records, rig.config)[0] == 0
        assert touchdown(truth, rig.config)[0] < 0.5
        return summary

    with virtual_drone(tmp_path / "first") as rig:
        process = launch(rig)
        wait_for(lambda: len(read_progress(out)) >= 1 or process.poll() is not None, "an episode")
        rig.inject("battery-low")
        first = judged(rig, process)
    assert (first["outcome"], process.returncode) == ("low battery", 1), first
    with virtual_drone(tmp_path / "second") as rig:  # a swap switches the drone off and on
        second = judged(rig, launch(rig, "--resume"))
    assert (second["outcome"], second["violations"]) == ("completed", 0), second
    assert second["updates"] > first["updates"] > 0


@pytest.mark.acceptance
def test_among_obstacles_with_a_reward_and_an_end_of_its_own_it_resets_round_them_and_replays(tmp_path):
    (tmp_path / "task.py").write_text(
        "class Far:\n"
        "    duration = 3\n"
        "    def __init__(self, rng): self.x = rng.choice([-0.8, 0.8])\n"
        "    def reference(self, t): return self.x, 0.0, 1.0\n"
        "    def reward(self, obs): return -abs(obs.position[0] - self.x)\n"
        "    def done(self, obs): return obs.t > 1\n"
    )
    settings = [*SHORT, f"task.type={tmp_path}/task.py:Far", "train.device.minutes=1", "sim.start=[1,0.8,0]"]
    arena, post = (
        {"min": (-1.2, -1, 0.5), "max": (1.2, 1, 1.5)},
        {"type": "cylinder", "centre": (0, 0), "radius": 0.2},
    )
    config = load_config(settings=settings, arena=arena, obstacles=[post])
    summary = safeflie.train(config, tmp_path / "run", on_device=True)
    log = read_log(summary["logs"][0])
    task = log.records[log.records["phase"] == Phase.TASK]
    assert (summary["outcome"], summary["violations"], summary["updates"] > 0) == ("completed", 0, True)
    assert task["true_x"].min() < -0.5 < 0.5 < task["true_x"].max() and task["task_t"].max() < 1.1
    assert np.nanmax(read_progress(tmp_path / "run")["return"]) < 0
    assert replay(log, [f"{tmp_path}/task.py:Far"]).reproduced


def test_nor_behind_a_users_filter_alone(tmp_path):
    config = load_config(settings=["filter.type=a.py:b", "filter.backstop=false"])
    with pytest.raises(InputError, match=r"filter\.backstop"):
        train_on_device(config, tmp_path, False, None)
