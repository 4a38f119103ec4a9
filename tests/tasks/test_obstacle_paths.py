"""Obstacles on paths, as a user writes them, flies them, trains among them and reads their log."""

import numpy as np
import pytest

import safeflie
from safeflie.core.errors import InputError
from safeflie.logs.export import export_csv
from safeflie.tasks.obstacle_paths import ways_of
from safeflie.training.drones import Drones

HALL = {"arena": {"min": [-2, -2, 0.3], "max": [2, 2, 1.8]}, "task": {"type": "hover", "duration": 6}}
BALL = {"type": "sphere", "radius": 0.15, "speed": 1.0}
PILLAR = {"type": "cylinder", "centre": [1.5, 1.5], "radius": 0.1}


def across(time):
    return 0.8 * time - 8, 0, 1.05


def test_a_path_is_found_from_the_config_that_names_it(tmp_path, monkeypatch):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/wand.py").write_text("def swing(t):\n    return t, 2\n")
    (tmp_path / "lab/cart.csv").write_text("t;x;y;z;yaw_deg\n0;0;0;1;0\n4;1;0;1;90\n")
    (tmp_path / "lab/lab.yaml").write_text(
        "obstacles:\n"
        "  - {type: cylinder, centre: {Path: wand.py:swing, body: wand}, radius: 0.1, speed: 1}\n"
        "  - {type: box, centre: {path: cart.csv}, size: [0.1, 0.1, 0.1], speed: 1}\n"
    )
    monkeypatch.chdir(tmp_path)
    config = safeflie.load_config("lab/lab.yaml")
    ways = ways_of(config, cameras=False)
    assert ways["wand"](3) == ((3, 2, 0), 0) and list(ways_of(config, cameras=True)) == ["obstacle 2"]
    assert np.hstack(ways["obstacle 2"](99)) == pytest.approx([1, 0, 1, np.pi / 2])


@pytest.mark.parametrize(
    ("obstacle", "message"),
    [
        ({"type": "sphere", "radius": 0.1, "centre": {"path": across}}, "needs a speed"),
        (BALL | {"centre": {"road": "x"}}, "centre needs numbers"),
        (BALL | {"centre": [0, 0, 1], "speed": -1}, "speed"),
        (BALL | {"centre": {"body": "wand"}}, "give it a path too"),
        (BALL | {"centre": {"path": "missing.csv"}}, "missing.csv"),
        (BALL | {"centre": {"path": lambda t: (1, 2)}}, "instead of x, y and z"),
        (BALL | {"centre": {"path": lambda t: 1 / t}}, "raised ZeroDivisionError"),
        (
            BALL | {"centre": {"path": {"t": [0, 1], "x": [0, 2], "y": [1, 1], "z": [1, 1]}}},
            "past its speed of 1",
        ),
        ({"type": "wall", "point": [1, 0, 0], "normal": [1, 0, 0], "speed": 1}, "a wall has no speed"),
    ],
)
def test_a_bad_one_is_refused_on_the_ground(obstacle, message):
    with pytest.raises(InputError, match=message):
        safeflie.fly(safeflie.load_config(obstacles=[obstacle], **HALL), log=None)


def test_its_motion_is_in_obs_the_log_the_export_and_the_replay(tmp_path):
    seen = []

    def controller(obs):
        seen.append(obs.obstacles)
        return 8 * (obs.ref_position - obs.position) - 5 * obs.velocity

    config = safeflie.load_config(obstacles=[BALL | {"centre": {"path": across}}, PILLAR], **HALL)
    summary = safeflie.fly(config, controller=controller, log=tmp_path / "a.mcap")
    assert summary["outcome"] == "completed" and summary["causes"]["giving_way"]
    ball, pillar = seen[-1]
    assert ball.velocity == pytest.approx([0.8, 0, 0], abs=0.05) and not pillar.velocity.any()

    log = safeflie.read_log(tmp_path / "a.mcap")
    assert log.signals["obstacle1_true_x"] == pytest.approx(0.8 * log.records["t"] - 8)
    assert np.nanmax(np.abs(log.signals["obstacle1_x"] - log.signals["obstacle1_true_x"])) < 0.3
    export_csv(log.records, tmp_path / "a.csv", log.signals)
    assert "obstacle1_true_x" in (tmp_path / "a.csv").read_text().partition("\n")[0]
    assert safeflie.replay(tmp_path / "a.mcap", controller=controller)["reproduced"]


def test_a_path_that_fails_in_flight_is_an_obstacle_lost():
    def brief(time):
        return (-1.5, 0, 1) if time < 5 else None

    summary = safeflie.fly(
        safeflie.load_config(obstacles=[BALL | {"centre": {"path": brief}}], **HALL), log=None
    )
    assert [fault.partition(":")[0] for fault in summary["faults"]] == ["obstacle_lost"]


def test_training_drones_give_way_too(model):
    def to_and_fro(time):
        return 2.5 * np.sin(0.35 * time), 0, 1.05

    config = safeflie.load_config(obstacles=[BALL | {"centre": {"path": to_and_fro}}], **HALL)
    rng = np.random.default_rng(0)
    drones = Drones(config, model, 4, rng)
    for index in range(4):
        while not drones.can_certify(start := drones.sample_start(rng)):
            pass
        drones.start(index, start)
    causes, violations = 0, 0
    for _ in range(250):
        ball = drones.control.surroundings.obstacles[0].centre
        at_it = np.sign(ball - drones.sim.drones["position"])
        violations += drones.step(drones.certify(at_it)[0]).violated.sum()
        causes |= np.bitwise_or.reduce(drones.filter.causes)
    assert causes & safeflie.Cause.GIVING_WAY and not violations
