"""Whole flights on attitudes and body rates, with a turning nose."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from safeflie import Acceleration, Attitude, BodyRates, read_log
from safeflie.controllers.importing.convert import import_policy
from safeflie.controllers.user import UserController
from safeflie.core.config import load_config
from safeflie.core.errors import InputError
from safeflie.core.records.fields import columns
from safeflie.identification.simulator.model import model_for
from tests.adversary import GENES, Shaker, attempt, report, search
from tests.rough import flight, task_of

ROOT = Path(__file__).parents[2]
LSY = ROOT.parent / "shared" / "public" / "lsy_drone_racing" / "ppo_drone_racing.ckpt"
ROOMY = {"arena__min": [-2, -2, 0.3], "arena__max": [2, 2, 2]}

# From the shaker's acceleration and yaw rate, an action that is as far past the limits.
ACTIONS = {
    "acceleration": Acceleration,
    "attitude": lambda x, y, z, turn: Attitude(-y / 10, x / 10, 1 + z / 10, turn),
    "body-rates": lambda x, y, z, turn: BodyRates(-y / 2, x / 2, turn, 1 + z / 10),
}


def shaking_by(action, model):
    def make_pilot(genes):
        shaker = Shaker(genes)
        return UserController(lambda obs: [action(*shaker.wanted(obs.t))] * 10, model)

    return make_pilot


@pytest.mark.parametrize("flights", [pytest.param(250, marks=pytest.mark.acceptance), 1])
@pytest.mark.parametrize("kind", ACTIONS)
def test_no_kind_of_action_breaks_the_guarantee(model, kind, flights):
    make_pilot = shaking_by(ACTIONS[kind], model)
    if flights == 1:
        finds = [attempt(np.random.default_rng(0).choice([-0.8, 0.8], GENES), make_pilot)]
    else:
        finds = search(flights, 1, make_pilot)
        print(kind, report(finds))
    assert not any(find.summary["violations"] or find.summary["faults"] for find in finds), report(finds)


def test_a_geometric_controller_flies_a_circle_while_its_nose_turns():
    summary, records = flight(
        controller=f"{ROOT}/examples/geometric.py:track",
        task__type=f"{ROOT}/examples/my_task.py:turning_circle",
        task__duration=12,
        sim__start_yaw=2.0,
        sim__body_rotation=(
            0.02,
            -0.02,
            0,
        ),  # no drone can know how its markers are twisted about the vertical
        **ROOMY,
    )
    task = task_of(records)
    assert summary["rmse"] <= 0.04 and summary["violations"] == 0
    errors = np.abs(np.angle(np.exp(1j * (task["true_yaw"] - task["task_t"]))))
    assert errors.max() <= 0.2 and errors[task["task_t"] > 2].max() <= 0.08
    assert task["ref_yaw"] == pytest.approx(task["task_t"])


@pytest.mark.skipif(not LSY.exists(), reason="needs ../shared")
def test_the_lsy_policy_flies_from_its_description_at_any_heading(tmp_path):
    config = load_config(airframe="cf21-brushless")
    imported = import_policy(LSY, ROOT / "examples" / "lsy_drone_racing.yaml", config, model_for(config))
    (tmp_path / "lsy.safetensors").write_bytes(imported.to_bytes())
    settings = {
        "airframe": config.airframe,
        "controller": str(tmp_path / "lsy.safetensors"),
        "task__duration": 12,
    }
    summary, _ = flight(
        **settings, **ROOMY, task__type="circle", task__size=1, task__period=6, sim__start_yaw=2.5
    )
    assert summary["rmse"] <= 0.055 and not imported.report["notices"]
    assert flight(**settings)[0]["violations"] == 0


def test_a_policy_flies_on_its_tasks_own_observation_until_the_task_is_done(cli_here, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\n"
        "class Hop:\n"
        "    start = -0.4, -0.24, 0.74\n"
        "    def reference(self, t): return 0.4, -0.24, 0.74\n"
        "    def observation(self, obs): return np.append(obs.ref_position - obs.position, obs.velocity)\n"
        "    def reward(self, obs): return 2\n"
        "    def done(self, obs): return obs.position[0] > 0.3\n"
    )
    (tmp_path / "mine.yaml").write_text("rate: 50\nobservation: task\naction: acceleration\n")
    save_file({"weight": np.hstack([4 * np.eye(3), -4 * np.eye(3)])}, tmp_path / "law.safetensors")
    task = "--set", "task.type=mine.py:Hop"
    cli_here("import-policy", "law.safetensors", "--describe", "mine.yaml", "--out", "pd.safetensors", *task)
    summary, records = flight(controller=f"{tmp_path}/pd.safetensors", task__type=f"{tmp_path}/mine.py:Hop")
    path = columns(task_of(records), "true_")[:, 0]
    assert (summary["outcome"], path[0], path[-1]) == (
        "completed",
        *(pytest.approx(x, abs=0.04) for x in (-0.4, 0.3)),
    )
    assert summary["task_return"] == pytest.approx(2 * len(path), abs=2)
    (tmp_path / "mine.py").write_text(
        (tmp_path / "mine.py").read_text().replace("return 2", "return obs.speed")
    )
    with pytest.raises(InputError, match=r"Hop.reward raised AttributeError"):
        flight(task__type=f"{tmp_path}/mine.py:Hop")
    with pytest.raises(InputError, match="this task has none"):
        flight(controller=f"{tmp_path}/pd.safetensors")


def test_a_controller_that_turns_slow_in_flight_is_told_once(tmp_path, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr("safeflie.flight.steering.perf_counter", lambda: 0.03 * next(ticks))
    flight(log=tmp_path / "f.mcap", task__duration=1)
    (notice,) = [event.text for event in read_log(tmp_path / "f.mcap").events if event.name == "slow"]
    assert "30 ms of each 20 ms" in notice and "filter.lookahead=5" in notice
