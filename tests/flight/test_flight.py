"""Whole flights in lockstep: take-off, task, landing, and what a failing controller leads to."""

from itertools import groupby

import numpy as np
import pytest

from safeflie.app.session.desk import Attended
from safeflie.app.session.flying import fly, prepare
from safeflie.core.config import load_config
from safeflie.core.drone.backend import Pose
from safeflie.core.errors import InputError
from safeflie.core.records.fields import FIELDS, Phase, columns
from safeflie.core.records.status import Status
from safeflie.flight.missions import FlyUntilHeld
from safeflie.flight.supervisor import Signal
from safeflie.logs.reader import read_log
from safeflie.sim.backend import SimBackend
from tests.flight.truth import is_down
from tests.rough import flight, task_of


def phases(records):
    return [Phase(phase).name.lower() for phase, _ in groupby(records["phase"].astype(int))]


def assert_landed_gently(records, **settings):
    assert records["phase"][-1] == Phase.LANDED
    assert is_down(load_config(**settings), records)
    assert records["true_vz"][records["phase"] == Phase.TOUCHDOWN].min() > -0.4


@pytest.mark.parametrize("controller", ["pid", "lqr"])
@pytest.mark.parametrize(("lab", "rmse"), [("ideal", 0.065), ("good", 0.08)])
def test_a_flight_takes_off_tracks_and_lands(controller, lab, rmse):
    result, records = flight(controller=controller, task__duration=10, sim__lab=lab)
    order = [
        "idle",
        "spool",
        "probe",
        "climb",
        "transit",
        "hold",
        "task",
        "hold",
        "descent",
        "touchdown",
        "landed",
    ]
    assert phases(records) == order
    assert (result["outcome"], result["violations"], result["task_steps"]) == ("completed", 0, 500)
    assert result["rmse"] < rmse
    assert_landed_gently(records, sim={"lab": lab})
    uncertified = np.isin(
        records["phase"], [Phase.IDLE, Phase.SPOOL, Phase.PROBE, Phase.TOUCHDOWN, Phase.LANDED]
    )
    np.testing.assert_array_equal(records["status"] == Status.UNFILTERED, uncertified)


def test_the_summary_agrees_with_the_definitions():
    result, records = flight(task__duration=7)
    task = task_of(records)
    errors = np.linalg.norm(columns(task, "true_") - columns(task, "ref_"), axis=1)
    assert result["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert result["return"] == pytest.approx(np.exp(-2 * errors**2).sum())
    assert result["input_rate_norm"] == pytest.approx(
        50 * np.linalg.norm(np.diff(columns(task, "certified_a"), axis=0))
    )
    assert result["correction_norm"] == pytest.approx(np.linalg.norm(task["correction"]))
    assert result["correction_max"] == task["correction"].max()
    late = task_of(records, after=2)
    np.testing.assert_allclose(
        late["ref_y"], -0.25 - 0.25 * np.sin(4 * np.pi / 5 * late["task_t"]), atol=1e-12
    )


def test_a_seed_fixes_the_flight():
    first, again, other = (flight(task__duration=1, seed=seed)[1] for seed in (1, 1, 2))
    for name in FIELDS:
        if not name.endswith("_us"):
            np.testing.assert_array_equal(first[name], again[name], name)
    assert first["true_x"][-1] != other["true_x"][-1]


def test_it_takes_off_away_from_the_arena_and_transits():
    sim = {"start": [1.6, 0.6, 0], "start_yaw": 3.1}
    result, records = flight(task__duration=1, sim=sim)
    assert (result["outcome"], result["violations"]) == ("completed", 0)
    assert records["true_x"][records["phase"] == Phase.TRANSIT][0] > 1.5
    assert_landed_gently(records, sim=sim)


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("(float('nan'), 0, 0)", "nan"),
        ("(0, 0)", "three finite numbers"),
        ("None", "None"),
        ("__import__('sys').exit(3)", "SystemExit"),
    ],
)
def test_a_failing_controller_hands_over_to_the_baseline_which_lands(tmp_path, answer, why):
    (tmp_path / "bad.py").write_text(f"def act(obs):\n    return {answer} if obs.t > 0.8 else (9, 0, 0)\n")
    result, records = flight(log=tmp_path / "log.mcap", controller=f"{tmp_path}/bad.py:act")
    assert (result["outcome"], result["violations"], result["statuses"]["recovering"]) == ("aborted", 0, 0)
    assert phases(records)[-4:] == ["task", "descent", "touchdown", "landed"]
    assert records["true_x"].max() < 0.95  # it was at speed, and braked inside the arena
    assert_landed_gently(records)
    (fault,) = [event for event in read_log(tmp_path / "log.mcap").events if event.kind == "fault"]
    assert fault.name == "controller_failed"
    assert why in fault.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"arena.max": [0.95, -0.44, 0.95]}, r"too small for the tube: it spans 0\.035 m"),
        ({"sim.start": [1.94, 0, 0]}, r"0\.00 m from the room's wall along x, and needs 0\.25 m"),
        ({"room.min": [-1, -1, 0], "room.max": [1, 1, 0.9]}, "does not fit in the room"),
    ],
)
def test_what_cannot_be_certified_is_refused_on_the_ground(settings, message):
    with pytest.raises(InputError, match=message):
        flight(**settings)


def test_a_drone_too_heavy_to_lift_gives_up_and_says_why():
    result, records = flight(sim__mass_error=0.6)
    assert result["outcome"] == "aborted"
    assert "did not lift" in result["faults"][0]
    assert records["thrust_command"][-1] == 0


@pytest.mark.parametrize(("noise", "cause", "highest"), [(0, "repeated", 0.05), (3e-4, "another body", 0.6)])
def test_a_pose_that_does_not_rise_does_not_launch_the_drone(monkeypatch, noise, cause, highest):
    """The stream freezes, or follows another drone that stands on the floor."""
    read, rng = SimBackend.read, np.random.default_rng(0)

    def misread(backend, time):
        position = tuple(np.array([0, -0.2, 0.015]) + rng.normal(0, noise, 3))
        return read(backend, time)._replace(pose=Pose(time, position, (0.0, 0.0, 0.0, 1.0)))

    monkeypatch.setattr(SimBackend, "read", misread)
    result, records = flight()
    assert cause in result["faults"][0]
    assert (records["true_z"] + np.maximum(records["true_vz"], 0) ** 2 / 19.6).max() < highest


@pytest.mark.parametrize(("after", "outcome"), [(0.5, "cut short"), (1.2, "completed")])
def test_an_operator_who_lands_before_the_task_is_done_cuts_it_short(after, outcome):
    setup, began = prepare(load_config(settings=["controller=lqr", "task.duration=1"])), []
    mission = Attended(FlyUntilHeld(setup), setup.tick.config, go=True)

    def press_land(row):
        began.extend([setup.tick.t] * (setup.tick.phase == Phase.TASK))
        if began and setup.tick.t > began[0] + after:
            mission.orders.append(lambda tick: tick.request(Signal.LAND))

    assert fly(setup, mission=mission, on_row=[press_land])["outcome"] == outcome
