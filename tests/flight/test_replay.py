from dataclasses import replace

import numpy as np
import pytest

from safeflie.core.errors import InputError
from safeflie.core.records.event import Event
from safeflie.core.records.fields import Phase, columns
from safeflie.core.records.status import Status
from safeflie.filters.choice import make_filter
from safeflie.flight.replay import replay
from tests.app.playback import short_log
from tests.rough import task_of

SOURCE = """
from pathlib import Path
Path(__file__).with_suffix(".ran").touch()
def steer(obs):
    assert obs.t < {until}
    return 8 * (obs.ref_position - obs.position) - 4 * obs.velocity + (0, 3, 0)
"""


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return short_log(tmp_path_factory.mktemp("replay") / "pid.mcap")


@pytest.mark.parametrize("settings", [{}, {"controller": "policy"}, {"filter__predict": "plan"}])
def test_commands_come_out_bit_for_bit(tmp_path, settings):
    flown = short_log(tmp_path / "flight.mcap", **settings)
    replayed = replay(flown)
    assert replayed.differences.max() == 0 and np.ptp(replayed.records["pitch_command"]) > 0.1
    assert replayed.records["status"].tolist() == flown.records["status"].tolist()


def test_a_changed_pose_is_noticed_at_its_tick(log):
    records = log.records.copy()
    tick = np.argmax(records["phase"] == Phase.TASK) + 20
    records["pose_x"][tick] += 0.001
    replayed = replay(replace(log, records=records))
    assert not replayed.reproduced and np.flatnonzero(replayed.differences)[0] == tick


def test_only_the_release_that_flew_a_log_is_sure_to_replay_it(log):
    replayed = replay(replace(log, metadata={**log.metadata, "package_version": "0.0.9"}))
    assert "flown by safeflie 0.0.9" in replayed.notices[0] and not replay(log).notices


def test_waypoints_come_from_the_log(tmp_path):
    (path := tmp_path / "way.csv").write_text("x,y,z\n0,-0.2,0.7\n0.3,-0.2,0.8\n")
    flown = short_log(tmp_path / "flight.mcap", task__waypoints=path)
    path.unlink()
    assert replay(flown).reproduced


@pytest.mark.parametrize("until", [99, 1])
def test_a_user_s_code_runs_only_from_a_file_that_the_user_names(tmp_path, until):
    (flew := tmp_path / "mine.py").write_text(SOURCE.format(until=until))
    flown = short_log(tmp_path / "flight.mcap", controller=f"{flew}:steer")
    assert flown.summary["outcome"] == ("completed" if until == 99 else "aborted")
    (ran := tmp_path / "mine.ran").unlink()
    for changes in None, {"filter.lookahead": 1}:
        with pytest.raises(InputError, match=r"mine\.py:steer.*--controller"):
            replay(flown, changes=changes)
    (copy := tmp_path / "copy.py").write_text(SOURCE.format(until=until) + "# tidied\n")
    replayed = replay(flown, [f"{copy}:steer"])
    assert replayed.reproduced and "differs from the source" in replayed.notices[0] and not ran.exists()


def test_the_same_filter_gives_the_same_opinion(log):
    other = replay(log, changes={"filter.lookahead": 10}).other
    np.testing.assert_allclose(columns(other, "certified_a"), columns(log.records, "certified_a"), atol=1e-5)


def test_another_filter_answers_at_the_recorded_states(log, model):
    recorded = task_of(log.records)
    unfiltered = task_of(replay(log, changes={"filter.enabled": False}).other)
    clipped = make_filter(log.config, model).inputs.clip(columns(recorded, "proposed_a"))
    assert columns(unfiltered, "certified_a").tolist() == clipped.tolist()

    one_step = task_of(replay(log, changes={"filter.lookahead": 1}).other)
    assert columns(one_step, "").tolist() == columns(recorded, "").tolist()
    assert (one_step["status"] <= Status.CORRECTED).all()
    # Of all certifiable inputs, the one-step filter picks the nearest to the proposal.
    assert (one_step["correction"] <= recorded["correction"] + 1e-3).all()
    assert one_step["correction"].sum() < 0.8 * recorded["correction"].sum()


def test_what_cannot_be_replayed_is_refused(log):
    for broken, changes, said in [
        (log, {"sim.wind": [1, 0, 0]}, "has been flown"),
        (log, {"filter.lookahed": 1}, "filter.lookahead"),
        (replace(log, records=log.records[300:]), None, "mid-air"),
        (replace(log, events=[Event(0.1, "request", "push", "[1")]), None, "damaged"),
        (replace(log, events=[Event(0.1, "request", "assign", "")]), None, "learns as it flies"),
        (replace(log, config=log.config.model_copy(update={"controller": "policy"})), None, "lacks policy"),
    ]:
        with pytest.raises(InputError, match=said):
            replay(broken, changes=changes)


def test_the_command(cli, log, tmp_path):
    done = cli("replay", log.path, "--set", "filter.lookahead=1", "--out", "other.csv")
    assert done.returncode == 0 and "bit for bit" in done.stdout and "with the changes" in done.stdout
    assert len((tmp_path / "other.csv").read_text().splitlines()) == len(log.records) + 1
