"""Go-to-goal and the race through gates."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import safeflie
from safeflie.app.session.summary_text import summary_rows
from safeflie.core.config import load_config
from safeflie.core.errors import InputError
from safeflie.tasks.gates import Marshal, gates_of
from safeflie.tasks.task import task_for, task_maker

EXAMPLES = Path(__file__).parents[2] / "examples"


def seen(position, velocity=(0, 0, 0)):
    return SimpleNamespace(t=0.0, position=position, ref_position=position, velocity=np.array(velocity))


def test_starts_and_goals_are_free_and_arriving_at_rest_ends_it():
    config, rng = load_config(EXAMPLES / "goal.yaml"), np.random.default_rng(0)
    for task in map(task_maker(config), [rng] * 20):
        goal = task.reference.sample(np.zeros(1))[0, 0]
        assert config.free_space().clearance([task.start, goal]).min() >= 0.2
        towards = (goal - task.start) / np.linalg.norm(goal - task.start)
        assert task.rules.reward(seen(task.start, 0.5 * towards)) == pytest.approx(0.5)
        assert [task.rules.done(one) for one in (seen(task.start), seen(goal, towards), seen(goal))] == [
            0,
            0,
            1,
        ]
    with pytest.raises(InputError, match="in an obstacle"):
        task_for(load_config(EXAMPLES / "goal.yaml", ["task.centre=[0.2, 0.5, 1]"]))


@pytest.mark.parametrize(("duration", "arrived"), [(15, True), (1, False)])
def test_the_summary_says_whether_it_arrived(duration, arrived):
    settings = ["task.start=[-1.2, -1.2, 1]", "task.centre=[-0.2, -1.2, 1]", f"task.duration={duration}"]
    summary = safeflie.fly(load_config(EXAMPLES / "goal.yaml", settings))
    assert (summary["arrived"], summary["task_steps"] < 50 * duration) == (arrived, arrived)
    assert summary["arrival_time"] == pytest.approx(
        summary["task_steps"] / 50 if arrived else np.nan, 0.05, nan_ok=True
    )


@pytest.mark.parametrize(("aside", "earned"), [(0.0, 40), (0.4, 0)])
def test_the_racing_line_passes_every_gate_and_only_passing_counts(aside, earned):
    config = load_config(EXAMPLES / "gates.yaml")
    task = task_maker(config)(np.random.default_rng(0))
    samples = task.reference.sample(np.arange(0, task.duration, 0.02))
    assert config.free_space().clearance(samples[:, 0]).min() > 0.2
    assert (np.linalg.norm(samples[:, 1:], axis=2).max(axis=0) <= [1.01, 1.51]).all()
    steps = [
        (task.rules.reward(one), task.rules.done(one)) for one in map(seen, samples[:, 0] + [0, 0, aside])
    ]
    assert (sum(reward for reward, _ in steps), any(done for _, done in steps)) == (earned, bool(earned))


def track(*obstacles, **task):
    gates = [{"type": "gate", "centre": [x, 0, 1], "size": [0.6, 0.6]} for x in (0, 1.8)]
    arena = {"min": [-2.5, -1.5, 0.3], "max": [2.5, 1.5, 2]}
    return load_config(arena=arena, obstacles=[*gates, *obstacles], task={"type": "gates", **task})


def test_gates_count_in_their_order_and_forwards_at_the_moment_of_crossing():
    marshal = Marshal(gates_of(track()))
    for time, x in enumerate([1, 2, -0.5, 1.5, 2.1]):  # the second, back through both, then as they should be
        marshal.see(time, np.array([x, 0, 1]))
    assert marshal.times == pytest.approx([2.25, 3.5])


@pytest.mark.parametrize("start", [None, (-2, 1, 0.6), (0.5, 0, 1)])
def test_a_race_begins_before_its_first_gate_or_where_it_is_told_and_goes_round_a_post(start):
    config = track({"type": "cylinder", "centre": [1.1, 0], "radius": 0.1}, start=start, period=12)
    task, marshal = task_for(config), Marshal(gates_of(config))
    path = task.reference.sample(times := np.arange(0, 12, 0.02))[:, 0]
    assert task.start == pytest.approx(start or (-0.8, 0, 1), abs=0.01)
    assert config.free_space().clearance(path).min() > 0.1
    assert sum(map(marshal.see, times, path)) == 2


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (load_config(settings=["task.type=gates"]), "at least one gate"),
        (track(start=(0, 0.33, 1)), "task.start .* in an obstacle"),
        (track({"type": "sphere", "centre": [0.2, 0, 1], "radius": 0.1}), "cannot be flown through"),
        (track({"type": "box", "centre": [0.9, 0, 1], "size": [0.02, 4, 4]}), "no way from .* to "),
    ],
)
def test_a_race_that_cannot_be_run_is_refused(config, cause):
    with pytest.raises(InputError, match=cause):
        task_for(config)


def test_the_track_of_lsy_drone_racing_is_flown_through_every_gate():
    summary = safeflie.fly(load_config(EXAMPLES / "race.yaml"))
    assert (summary["outcome"], summary["violations"], summary["notices"]) == ("completed", 0, [])
    assert summary["gates_passed"] == summary["gates"] == 4
    assert 0 < summary["task_steps"] / 50 - summary["lap_time"] < 1
    assert dict(summary_rows(summary))["Gates passed"] == f"4 of 4, in {summary['lap_time']:.2f} s"
