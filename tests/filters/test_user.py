from pathlib import Path

import numpy as np
import pytest

from safeflie.app.session.flying import prepare
from safeflie.core.config import load_config, override
from safeflie.core.config.consent import Consent
from safeflie.core.errors import InputError
from safeflie.core.records.cause import Cause
from safeflie.core.records.fields import Phase, columns
from safeflie.core.records.status import Status
from safeflie.filters.choice import make_filter, training_filter
from safeflie.flight.permission import check_consent
from safeflie.flight.replay import replay
from safeflie.logs.reader import read_log
from tests.filters.tube.stepping import BOXED
from tests.rough import flight, task_of

EXAMPLE = Path(__file__).parents[2] / "examples" / "cbf.py"
RAMMING = {"controller": f"{EXAMPLE}:ram", "task__type": "hover", "task__duration": 3}


@pytest.fixture
def mine(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(
        "def lax(obs, proposal): return proposal\n"
        "def halve(obs, proposal): return proposal / 2\n"
        "def gives_up(obs, proposal): return None\n"
        "def short(obs, proposal): return [0, 0]\n"
        "def late(obs, proposal): return proposal if obs.t < 0.5 else 1 / 0\n"
        "class Counts:\n"
        "    calls = 0\n"
        "    def __call__(self, obs, proposal):\n"
        "        self.calls += 1\n"
        "        return [self.calls / 100, 0, 0]\n"
    )
    return path


def test_the_backstop_keeps_a_useless_filter_safe_and_the_log_tells_them_apart(mine):
    summary, records = flight(filter__type=f"{mine}:halve", **RAMMING)
    task = task_of(records)
    assert (summary["outcome"], summary["violations"]) == ("completed", 0)
    assert (task["status"] == Status.CORRECTED).all()
    assert summary["causes"]["user_filter"] == len(task) and summary["causes"]["wall"] > 20
    inputs = prepare(load_config()).tick.filter.inputs
    np.testing.assert_allclose(columns(task, "user_a"), inputs.clip(columns(task, "proposed_a")) / 2)
    assert np.isnan(records["user_ax"][records["phase"] != Phase.TASK]).all()


def test_without_the_backstop_nothing_is_certified_and_violations_count(mine):
    summary, records = flight(filter__type=f"{mine}:halve", filter__backstop=False, **RAMMING)
    task = task_of(records)
    assert (task["status"] == Status.UNFILTERED).all() and summary["violations"] > 0
    np.testing.assert_array_equal(columns(task, "certified_a"), columns(task, "user_a"))
    assert (task["cause"].astype(int) & Cause.USER_FILTER).all() and summary["correction_norm"] > 0


def test_without_the_backstop_a_real_drone_needs_consent(mine):
    config = load_config(backend="cflib", filter={"type": f"{mine}:lax"})
    check_consent(config, Consent())
    with pytest.raises(InputError, match="--confirm-unfiltered"):
        check_consent(override(config, {"filter.backstop": False}), Consent())


def test_a_filter_that_fails_in_flight_ends_in_a_landing(mine):
    summary, records = flight(filter__type=f"{mine}:late", task__duration=3)
    assert "ZeroDivisionError" in summary["faults"][0] and summary["violations"] == 0
    assert records["phase"][-1] == Phase.LANDED


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("{}:short", r"mine.py:short returned \[0, 0\]"),
        ("{}:laz", "did you mean 'lax'"),
        ("tub", "must be tube or"),
    ],
)
def test_a_mistake_shows_on_the_ground(mine, name, message):
    with pytest.raises(InputError, match=message):
        prepare(load_config(controller="lqr", filter={"type": name.format(mine)}))


def test_a_replay_runs_only_the_copy_that_the_user_names(mine, tmp_path):
    flight(log=tmp_path / "a.mcap", filter__type=f"{mine}:Counts", task__duration=1)
    log = read_log(tmp_path / "a.mcap")
    assert log.files["filter.py"] == mine.read_bytes()
    with pytest.raises(InputError, match="Code is never run from a log"):
        replay(log)
    replayed = replay(log, [f"{mine}:Counts"], {"filter.type": f"{mine}:halve", "filter.backstop": False})
    other = task_of(replayed.other)
    assert replayed.reproduced
    offered = prepare(load_config()).tick.filter.inputs.clip(columns(other, "proposed_a"))
    np.testing.assert_allclose(columns(other, "user_a"), offered / 2)


def test_each_drone_and_episode_has_its_own_object_and_no_answer_brakes(mine):
    states, proposals = np.zeros((2, 3, 6)), np.zeros((2, 1, 3))
    safety = training_filter(load_config(train={"filter": f"{mine}:Counts"}), BOXED, 2)
    safety.certify(states, proposals, int)
    safety.reset(1)
    assert safety.certify(states, proposals, int)[0][:, 0].tolist() == [0.02, 0.01]

    states[:, 0, 1] = 0.1
    safety = make_filter(load_config(filter={"type": f"{mine}:gives_up", "backstop": False}), BOXED, 2)
    assert safety.certify(states, proposals, int)[0][0].tolist() == pytest.approx([-0.3, 0, 0])
    assert not safety.can_certify(states[0], observe=int)


def test_a_flight_says_that_train_filter_is_not_flown(mine):
    notices = prepare(load_config(controller="lqr", train={"filter": f"{mine}:lax"})).notices
    assert any("filter.type" in notice for notice in notices)


def test_the_example_barrier_holds_a_gentle_controller_off_a_pillar():
    pillar = {"type": "cylinder", "centre": [0.6, -0.3], "radius": 0.05}
    barrier = {"type": f"{EXAMPLE}:barrier", "backstop": False}
    summary, _ = flight(filter=barrier, obstacles=[pillar], task={"period": 15, "duration": 5})
    assert summary["violations"] == 0 and summary["causes"]["user_filter"] > 20
