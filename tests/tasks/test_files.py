"""Trajectory files as labs keep them, and tasks written in Python."""

from pathlib import Path

import numpy as np
import pytest

import safeflie
from safeflie.core.config import Config, load_config, to_plain
from safeflie.core.errors import InputError
from safeflie.tasks.references import Ramped
from safeflie.tasks.task import task_for

PUBLIC = Path(__file__).parents[3] / "shared" / "public"
NAMES = ",".join(["duration", *(f"{axis}^{power}" for axis in ("x", "y", "z", "yaw") for power in range(8))])
HALF_METRE = "2,0,0,0,0,1.09375,-1.3125,0.546875,-0.078125" + ",0" * 24


@pytest.fixture
def task(tmp_path):
    def make(text, *settings):
        python = "def " in text
        (path := tmp_path / ("mine.py" if python else "path.csv")).write_text(text)
        key = f"task.type={path}:mine" if python else f"task.waypoints={path}"
        return task_for(load_config(settings=[key, *settings]))

    return make


def at(reference, *times):
    return reference.sample(np.array(times, float))[:, 0]


@pytest.mark.parametrize("header", ["", "x,y,z\n", "p_x,p_y,p_z\n", "pos.x,pos.y,pos.z\n"])
def test_waypoints_under_any_usual_header_or_none(task, header):
    made = task(f"{header}0,-0.2,0.7\n0.4,-0.2,0.8\n")
    np.testing.assert_allclose(at(made.reference, 0, 99), [[0, -0.2, 0.7], [0.4, -0.2, 0.8]])
    assert np.isnan(at(made.heading, 0))


@pytest.mark.parametrize("text", [f"{NAMES},\n{HALF_METRE},\n", f"# {NAMES}\n{HALF_METRE}\n", HALF_METRE])
def test_polynomials_fly_from_the_hover_point_at_their_time_scale(task, text):
    made = task(text, "task.centre=[0, -0.2, 0.7]", "task.time_scale=2")
    np.testing.assert_allclose(at(made.reference, 0, 2, 4)[:, 0], [0, 0.25, 0.5])
    assert made.reference.sample(np.array([2.0]))[0, 1, 0] == pytest.approx(0.5 * 35 / 16 / 4)
    assert made.duration == 5
    assert task(text).start == pytest.approx(load_config().arena.centre)


@pytest.mark.skipif(not PUBLIC.exists(), reason="no public data")
def test_crazyswarms_own_figure_eight(task):
    path = PUBLIC / "crazyswarm2" / "figure8.csv"
    rows = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(33))
    made = task(path.read_text(), "task.centre=[0, 0, 1]")
    wanted = [np.polynomial.polynomial.polyval(0.3, rows[3, 1 + 8 * k : 9 + 8 * k]) for k in range(3)]
    np.testing.assert_allclose(at(made.reference, rows[:3, 0].sum() + 0.3)[0], np.add(wanted, [0, 0, 1]))


def test_timed_points_are_passed_on_time_from_the_first_second(task):
    made = task("t,x,y,z\n0,0,-0.25,0.75\n1,0.4,-0.25,0.75\n2,0,-0.25,0.75\n")
    assert at(Ramped(made.reference, made.start, made.ramp), 1)[0, 0] == pytest.approx(0.4)
    path = made.reference.sample(np.linspace(0, 1, 101))[:, :, 0]
    assert not path[0].any() and (path[:, 1] >= -1e-12).all()  # it leaves gently, and never turns back


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("yaw", 3.0, -3.0),
        ("Yaw [deg]", 171.887, -171.887),
        ("qx,qy,qz,qw", "0,0,.997495,.070737", "0,0,-.997495,.070737"),
    ],
)
def test_a_yaw_column_turns_the_short_way(task, name, first, second):
    text = f"t,x,y,z,{name}\n0,0,0,1,{first}\n2,0,0,1,{second}\n"
    assert at(task(text).heading, 0, 2) == pytest.approx([3, 2 * np.pi - 3], abs=1e-4)
    assert at(task(text, "task.yaw=0.5").heading, 1) == 0.5


def test_one_of_two_drones_is_picked(task):
    text = "id,x[m],y[m],z[m],t[s]\n4,0,-0.2,0.7,0\n4,0.4,-0.2,0.8,3\n7,-0.5,-0.3,0.7,0\n"
    with pytest.raises(InputError, match=r"2 drones \(4, 7\).*task.drone=4"):
        task(text)
    assert task(text, "task.drone=7").start == pytest.approx([-0.5, -0.3, 0.7])
    assert task("id,x,y,z\n1,0,0,1\n2,1,0,1\n").duration > 2  # these ids number the points
    assert task("id,x,y,z\nhome,0,0,1\ndoor,1,0,1\n").duration > 2


def test_a_column_of_its_own_name_comes_before_those_of_others(task):
    made = task("timestamp,t,p_x,x,y,z\n90,0,5,0,0,1\n91,2,5,0.3,0,1\n")
    assert (made.duration, at(made.reference, 2)[0, 0]) == (3, pytest.approx(0.3))


def eight(times):
    """Position, velocity and acceleration, of a path that begins at speed."""
    size, w = np.array([0.8, 0.15, 0.12]), 2 * np.pi / 5 * np.array([1, 2, 2])
    waves = [size * w**order * np.sin(w * times[:, None] + order * np.pi / 2) for order in range(3)]
    return np.stack(waves, axis=1) + np.outer([1, 0, 0], [0, -0.25, 0.75])


def following(waypoints, **settings):
    return task_for(load_config(task={"waypoints": waypoints, **settings}))


@pytest.mark.parametrize(("rate", "time_digits"), [(50, 2), (100, 6), (120, 3), (240, 3), (240, 2)])
def test_a_dense_rounded_path_is_smoothed_within_its_rounding(rate, time_digits):
    times = np.arange(5 * rate + 1) / rate
    points = eight(times)[:, 0].round(3)
    made = following({"t": times.round(time_digits), **dict(zip("xyz", points.T, strict=True))})
    assert np.abs(made.reference.sample(times)[:, 0] - points).max() <= 1e-3
    errors = np.abs(made.reference.sample(times[:-1]) - eight(times[:-1])).max(axis=2)
    assert (errors[rate // 4 : -rate // 4].max(axis=0) < [5e-4, 0.005, 0.08]).all()
    assert errors[0, 1] < 0.02  # a moving start keeps its speed, and is ramped in


def test_smoothing_cuts_no_corner_and_leaves_a_start_at_rest():
    times = np.arange(401) / 100
    x = (0.5 - 0.5 * np.cos(np.minimum(times, 2))).round(3)  # it stops dead
    made = following({"t": times, "x": x, "y": 0 * x, "z": 1 + 0 * x})
    flown = Ramped(made.reference, made.start, made.ramp)
    assert np.abs(at(flown, *times)[:, 0] - x).max() <= 1e-3 + 1e-9


def test_close_points_with_no_times_are_flown_as_a_curve():
    angles = np.linspace(0, 2 * np.pi, 700)
    points = np.column_stack([0.5 * np.cos(angles), 0.5 * np.sin(angles), 1 + 0 * angles]).round(3)
    made = following(points)
    samples = made.reference.sample(np.linspace(0, made.duration, 500))
    assert made.duration < 9 and np.hypot(*samples[:, 0, :2].T) == pytest.approx(0.5, abs=0.01)
    assert samples[[0, -1], 0] == pytest.approx(points[[0, -1]], abs=0.01)
    assert (np.linalg.norm(samples[:, 1:], axis=2).max(axis=0) <= [0.801, 1.01]).all()


def test_units_in_names_and_a_repeated_row(task):
    made = task("time_ms,x_cm,y_m,z,yaw_deg\n0,0,0,1,0\n1000,20,0,1,45\n1000,20,0,1,45\n2000,40,0,1,90\n")
    assert (made.duration, made.notices(9)) == (3, [])
    assert at(made.reference, 1, 2)[:, 0] == pytest.approx([0.2, 0.4])
    assert at(made.heading, 2) == pytest.approx(np.pi / 2)


@pytest.mark.parametrize("total", ["Total,,1.5,0,2,", ",Total:,,,,", "Sum,2,1.5,0,2,3"])
def test_what_is_left_out_is_named(task, total):
    made = task(f"name,t,x,y,z,Speed\nhome,0,0.5,0,1,1\ndoor,2,1,0,1,2\n{total}\n")
    columns, row = made.notices(9)
    assert "not used: name, speed" in columns and "line 4" in row and at(made.reference, 9)[0, 0] == 1


def test_arrays_and_dicts_serve_as_files_do_and_the_centre_moves_them():
    points = np.array([[0, 0, 1], [0.4, 0.2, 1], [1, 0, 2]])
    columns = dict(zip(("x [cm]", "y", "z"), (points * [100, 1, 1]).T, strict=True))
    for given in points, points.tolist(), columns, np.rec.fromarrays(points.T, names="x,y,z"):
        config = Config(**to_plain(load_config(task={"waypoints": given, "centre": (0, 0, 1)})))  # as logged
        assert at(task_for(config).reference, 0, 99) == pytest.approx(points[::2] - [0.5, 0.1, 0.5])
    for given in np.zeros((2, 4)), {"x": [0, 1], "y": [0], "z": [1, 1]}, 5:
        with pytest.raises(InputError, match="named columns of equal length"):
            following(given)


def test_forward_is_along_the_path():
    made = task_for(load_config(settings=["task.type=circle", "task.period=4", "task.yaw=Forward"]))
    np.testing.assert_allclose(made.heading.sample(np.array([0.5])), [[3 * np.pi / 4, np.pi / 2]])


def test_a_function_gives_position_and_yaw_with_their_derivatives(task):
    made = task("from math import *\ndef mine(t): return sin(t), 0, 1 + (t >= 1), (2 * t + pi) % tau - pi")
    np.testing.assert_allclose(
        made.reference.sample(np.array([1.0]))[0].T,
        [[np.sin(1), np.cos(1), -np.sin(1)], [0, 0, 0], [2, 0, 0]],
        atol=1e-5,
    )
    np.testing.assert_allclose(made.heading.sample(np.arange(0, 9, 0.02))[:, 1], 2)


def test_a_class_brings_its_rules_and_follows_the_seed(task):
    text = """
class mine:
    duration, start, observation, action = 4, (0, 0, 1), ["position"], "attitude"
    def __init__(self, rng, config): self.goal = rng.uniform(config.arena.min, config.arena.max)
    def reference(self, t): return self.goal
    def reward(self, obs): return 1 / obs
    def done(self, obs): return obs > 1
"""
    made = task(text)
    assert (made.duration, made.start.tolist(), made.rules.reward(4), made.rules.done(2)) == (
        4,
        [0, 0, 1],
        0.25,
        True,
    )
    assert (at(made.reference, 0) == at(task(text).reference, 3)).all()
    assert (at(made.reference, 0) != at(task(text, "seed=1").reference, 0)).all()
    with pytest.raises(InputError, match=r"mine.reward raised ZeroDivisionError.*line 6"):
        made.rules.reward(0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0,0,0,1\n1,0,0,1\n", "header"),
        ("x,y,z,yaw\n0,0,1,90\n", "line 2.*degrees"),
        (f"{HALF_METRE}\n{HALF_METRE}\n", "line 2.*does not begin where"),
        (f"{NAMES.replace('y^3', 'y3')}\n{HALF_METRE}\n", r"y\^3"),
        ("def mine(t): return 0, 0", "three finite numbers"),
        ("def mine(t): return 0, 0, 1 / (t < 9)", "ZeroDivisionError"),
        ("def mine(t): return 0, 0, float('nan') if t >= 9 else 1", "at t = 9"),
    ],
)
def test_what_is_in_doubt_is_refused_on_the_ground(task, text, cause):
    with pytest.raises(InputError, match=cause):
        task(text)


@pytest.mark.parametrize(
    "rate", [100, *(pytest.param(rate, marks=pytest.mark.acceptance) for rate in (50, 60, 120, 200, 240))]
)
def test_a_path_rounded_to_millimetres_flies_as_the_exact_one(rate):
    def flown(digits):
        times = np.arange(10 * rate + 1) / rate
        points = eight(times)[:, 0].round(digits)
        waypoints = {"t": times.round(digits), **dict(zip("xyz", points.T, strict=True))}
        return safeflie.fly({"controller": "lqr", "task.duration": 9.5}, task=waypoints)  # it ends at speed

    exact, rounded = flown(12), flown(3)
    print(f"{rate} Hz: {100 * exact['rmse']:.2f} cm exact, {100 * rounded['rmse']:.2f} cm rounded")
    assert (rounded["outcome"], rounded["violations"]) == ("completed", 0)
    assert rounded["rmse"] == pytest.approx(exact["rmse"], abs=0.003)
