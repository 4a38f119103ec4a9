import json
import pickle
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from safeflie.app.session.calibrating import calibrate
from safeflie.app.session.flying import fly, prepare
from safeflie.core.config import Config, load_config, override
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.core.drone.model import load_model
from safeflie.core.drone.shaper import CALM_DAMPING
from safeflie.core.errors import InputError
from safeflie.core.records.fields import Phase, columns
from safeflie.flight.supervisor import Fault
from safeflie.identification import sources
from safeflie.identification.calibration import mission
from safeflie.identification.calibration.mission import STAGES, Calibration
from safeflie.identification.calibration.outcome import report_of
from safeflie.identification.calibration.plan import Report, calibration_config
from safeflie.identification.fitting.validation import as_attacked
from safeflie.identification.from_files import identify_files
from safeflie.logs.opening import open_logs
from safeflie.logs.reader import read_log
from safeflie.sim.draws import draw
from tests.drones import check_drifts, describe, trial, unknown_drone

HEAVY_AND_SLOW = 1
GAINS = (("pid_rate.roll_kp", 200.0),)
LAB = {"room": {"min": [-2, -2, 0], "max": [2, 2, 2]}}


@pytest.fixture(scope="module")
def hardest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    return trial(unknown_drone(HEAVY_AND_SLOW), folder), folder


def fly_next(config, log, on_row=lambda tick: None):
    setup = prepare(calibration_config(config))
    return fly(setup, log, Calibration(setup), on_row=[lambda row: on_row(setup.tick)])


def draft_from(log, folder):
    return identify_files([log], folder / "draft.yaml", picture=False)["model"]


def test_a_heavy_slow_drone_keeps_the_guarantee_once_calibrated(hardest):
    result, _ = hardest
    result.check()
    assert 0 < result.gap <= max(result.identified["margin"]) and result.speed >= 1.3
    # It is late and noisy, and its motors saturate as it is shaken: 9 and 14 cm.
    assert (np.array(result.identified["margin"]) < (0.11, 0.11, 0.16)).all()
    assert (
        sum(each["flight_seconds"] for each in result.calibration["flights"]) < 330
    )  # a battery lasts 420 s


def test_each_flight_starts_gently_and_every_command_is_certified(hardest):
    for kind in "survey", "range":
        records = read_log(hardest[1] / f"calibration.{kind}.mcap").records
        holding = records[records["phase"] == Phase.HOLD]
        sizes = np.hypot(*columns(holding, "certified_a").T[:2])
        assert sizes[holding["t"] < holding["t"][0] + STAGES[kind][0].seconds].max() < 0.6 * sizes.max()
    assert all(each["statuses"]["recovering"] == 0 for each in hardest[0].calibration["flights"])


def test_it_finds_the_hover_thrust_the_rotors_and_the_drag(hardest):
    found, airframe = hardest[0].identified, AIRFRAMES["cf21-plus"]
    mass = 1.1 * airframe.mass
    assert found["hover_thrust"] == pytest.approx(mass / airframe.mass * airframe.hover_thrust, rel=0.03)
    upright, smoothing = found["response"][2], 2 * CALM_DAMPING / found["shaping"]["frequency"]
    lag = found["delay"] + upright["lag"] + 2 * upright["damping"] / upright["frequency"] - smoothing
    assert lag == pytest.approx(0.06 + 0.13, abs=0.025)  # the latency and the motors
    assert found["response"][0]["drag"] == pytest.approx(airframe.drag[0] / mass, rel=0.15)
    # The vertical speeds are too low for more, beside the wander of the thrust.
    assert found["response"][2]["drag"] == pytest.approx(airframe.drag[1] / mass, rel=0.25)
    assert found["speed"][2] > 0.4 and found["yaw_rate"] > 1


def test_it_finds_how_the_markers_sit(hardest):
    config, found = unknown_drone(HEAVY_AND_SLOW), hardest[0].identified["markers"]
    drawn = draw(config.sim, seed=config.seed)
    assert found["offset"] == pytest.approx(drawn["markers_offset"][0], abs=0.006)  # through 1 mm of noise
    assert found["rotation"] == pytest.approx(drawn["body_rotation"][0], abs=np.radians(0.5))


def test_the_model_that_flies_is_the_one_that_was_rammed_against_the_walls(hardest, tmp_path):
    log, validated = read_log(hardest[1] / "calibration.mcap"), load_model(hardest[1] / "drone.yaml")
    assert log.model.proof is None and log.summary["min_clearance"] < max(hardest[0].identified["margin"])
    remarks = {"proof", "awaits", "sources", "caveats"}
    assert validated.model_dump(exclude=remarks) == log.model.model_dump(exclude=remarks)
    assert validated.proof.bound_use <= 0.9
    # Every log of a calibration at once gives a validated model too; the survey was shaped otherwise.
    together = identify_files([hardest[1]], tmp_path / "m.yaml", picture=False)
    assert together["proved"] and len(together["skipped"]) == 1


def test_a_drone_that_gives_way_under_attack_is_attacked_again_on_a_wider_model(hardest, tmp_path):
    draft = draft_from(hardest[1] / "calibration.range.mcap", tmp_path)
    assert load_model(draft).proof is None
    worse = {"model": draft, "sim.latency": 0.1}
    result = calibrate(
        override(unknown_drone(HEAVY_AND_SLOW), worse), tmp_path / "m.yaml", tmp_path / "c.mcap"
    )
    first, last = (read_log(result["flights"][index]["log"]) for index in (0, -1))
    assert len(result["flights"]) == 2 and report_of(first).kind == report_of(last).kind == "proof"
    model = load_model(tmp_path / "m.yaml")
    assert last.model.axes != first.model.axes and (model.grounded or model.axes == last.model.axes)


def test_a_validation_at_lower_limits_covers_no_more_than_those(hardest):
    draft = read_log(hardest[1] / "calibration.mcap").model
    assert as_attacked(draft, Config()) == draft
    cut = as_attacked(draft, load_config(limits={"tilt": 0.35, "speed": 1}, filter={"slew": 15}))
    assert cut.speeds.max() == 1 and cut.sideways < 9.81 * np.tan(0.35) < draft.sideways
    assert [axis.authority.slew for axis in cut.axes] == [15] * 3


def test_a_validation_that_is_cut_short_gives_no_model(hardest, tmp_path):
    config = override(
        unknown_drone(HEAVY_AND_SLOW), {"model": draft_from(hardest[1] / "calibration.range.mcap", tmp_path)}
    )
    fly_next(config, tmp_path / "c.mcap", lambda tick: tick.t > 20 and tick.fail(Fault.INTERRUPTED, "Ctrl-C"))
    result = identify_files([tmp_path / "c.mcap"], tmp_path / "m.yaml")
    assert "cut short" in result["reasons"][0] and not (tmp_path / "m.yaml").exists()


def test_a_validation_is_of_the_drone_that_flew_it_and_of_no_other(hardest, tmp_path, monkeypatch):
    """Neither the drone of the attacked model nor that of a log beside it."""
    proof, other = hardest[1] / "calibration.mcap", hardest[1] / "calibration.range.mcap"

    def relabelled(*arguments):
        logs, drafted = open_logs(*arguments).logs, {"drones": ("another",)}
        logs = [replace(log, model=log.model.model_copy(update=drafted)) for log in logs]
        logs = [replace(log, summary={"chip": log.path.name, "gains": GAINS}) for log in logs]
        return SimpleNamespace(logs=logs, failures={})

    monkeypatch.setattr(sources, "open_logs", relabelled)
    monkeypatch.setattr(sources.Source, "drone", property(lambda each: each.log.path.name))
    result = identify_files([proof, other], tmp_path / "m.yaml", picture=False)
    model = load_model(tmp_path / "m.yaml")
    assert (model.proof.chip, model.drones, model.gains) == (proof.name, (proof.name,), GAINS)
    assert other.name in result["skipped"][0]


def test_ctrl_c_during_a_landing_ends_the_calibration(tmp_path):
    def interrupted(config, log, make_mission):
        assert not list(tmp_path.glob("*.mcap")), "it takes off again"
        setup = prepare(config)
        tick = setup.tick
        on_row = [lambda row: tick.phase == Phase.TOUCHDOWN and tick.fail(Fault.INTERRUPTED, "Ctrl-C")]
        return fly(setup, log, Calibration(setup), on_row=on_row)

    result = calibrate(Config(), tmp_path / "m.yaml", tmp_path / "c.mcap", interrupted)
    assert report_of(read_log(tmp_path / "c.mcap")).finished
    assert result["identified"] is None and not (tmp_path / "m.yaml").exists()


@pytest.mark.parametrize(("fault", "flights"), [(Fault.POSE_LOST, 4), (Fault.LOW_BATTERY, 1)])
def test_a_flight_that_a_passing_fault_cuts_short_is_flown_again_but_not_for_ever(tmp_path, fault, flights):
    seeds = []

    def troubled(config, log, make_mission):
        seeds.append((config.seed, config.sim.drone_seed))
        setup = prepare(config)
        tick = setup.tick
        on_row = [lambda row: tick.phase == Phase.CLIMB and tick.fail(fault, "on purpose")]
        return fly(setup, log, make_mission(setup), on_row=on_row)

    result = calibrate(Config(), tmp_path / "m.yaml", tmp_path / "c.mcap", troubled)
    assert result["identified"] is None and len(list(tmp_path.glob("*.mcap"))) == flights
    assert seeds == [(seed, 0) for seed in range(flights)]


def test_a_stage_that_is_broken_off_sets_the_limits_below_it(hardest, tmp_path, monkeypatch):
    config = override(
        unknown_drone(HEAVY_AND_SLOW), {"model": draft_from(hardest[1] / "calibration.survey.mcap", tmp_path)}
    )
    fly_next(
        config,
        tmp_path / "c.mcap",
        lambda tick: monkeypatch.setattr(mission, "MOST_BOUND_USE", 0 if 55 < tick.t < 56 else 0.6),
    )
    report, found = (
        report_of(read_log(tmp_path / "c.mcap")),
        identify_files([tmp_path / "c.mcap"], tmp_path / "m.yaml", picture=False),
    )
    assert report.finished and len(report.broken_off) == 1
    assert found["next"] == "proof" and found["slew"][0] == pytest.approx(STAGES["range"][-2].slew * 25)


def test_a_drone_that_bears_no_stage_is_told_so(tmp_path, monkeypatch):
    monkeypatch.setattr(mission, "MOST_BOUND_USE", 0)
    found = calibrate(Config(), tmp_path / "m.yaml", tmp_path / "c.mcap")["identified"]
    assert "gentlest stage" in found["reasons"][0] and not (tmp_path / "m.yaml").exists()


def test_calibrating_again_starts_afresh_but_for_the_hover_thrust(hardest):
    path = hardest[1] / "drone.yaml"
    survey = load_model(calibration_config(override(unknown_drone(HEAVY_AND_SLOW), {"model": path})).model)
    assert survey.hover_thrust == load_model(path).hover_thrust and survey.proof is None


def test_it_takes_the_room_that_its_speed_needs_well_inside_the_walls_and_clear_of_obstacles():
    slow, fast = (calibration_config(load_config(limits={"speed": speed}, **LAB)).arena for speed in (0.8, 2))
    assert slow.max[1] - slow.min[1] < 2 and fast.min[:2] == (-1.5, -1.5) and fast.max[:2] == (1.5, 1.5)
    pillar = {"type": "cylinder", "centre": [1, 0], "radius": 0.2}
    assert calibration_config(load_config(obstacles=[pillar], **LAB)).arena.max[0] == pytest.approx(
        0.4, abs=0.01
    )
    with pytest.raises(InputError, match="empty box"):
        calibration_config(load_config(obstacles=[pillar | {"centre": [0, 0], "radius": 1}], **LAB))


def test_our_filter_is_on_whatever_the_config_says_and_a_dry_run_is_refused():
    assert calibration_config(override(Config(), {"filter.enabled": False})).filter.enabled
    assert pickle.dumps(Calibration)
    with pytest.raises(InputError, match="dry run"):
        calibration_config(override(Config(), {"dry_run": True}))


def test_an_overloaded_drone_is_told_so(tmp_path):
    result = calibrate(
        override(unknown_drone(9), {"sim.mass_error": 0.27}), tmp_path / "m.yaml", tmp_path / "c.mcap"
    )
    assert result["outcome"] == "aborted" and not (tmp_path / "m.yaml").exists()
    assert any("too heavy" in event.text for event in read_log(tmp_path / "c.mcap").events)


def test_the_command_calibrates_and_the_drone_may_drift_afterwards(cli_here, tmp_path):
    done = cli_here("calibrate", "--log", "c.mcap", "--out", "m.yaml", "--json")
    result = json.loads(done.stdout)
    assert done.returncode == 0 and result["violations"] == 0 and len(result["flights"]) == 3
    assert max(result["identified"]["margin"]) < 0.055 and result["identified"]["proved"]
    assert result["identified"]["speed"][2] > 0.5
    identify_files([tmp_path / "c.mcap"], tmp_path / "again.yaml", picture=False)
    assert load_model(tmp_path / "again.yaml") == load_model(tmp_path / "m.yaml")
    with pytest.raises(InputError, match="already exists"):
        calibrate(Config(), tmp_path / "m.yaml")
    check_drifts(tmp_path / "m.yaml", seed=0)


@pytest.mark.acceptance
def test_twenty_unknown_drones(tmp_path_factory):
    results = [trial(unknown_drone(index), tmp_path_factory.mktemp("drone")) for index in range(20)]
    print(*map(describe, results), sep="\n")
    for result in results:
        result.check()


@pytest.mark.acceptance
@pytest.mark.parametrize(
    "settings", [{"rate": 25}, {"rate": 100}, {"sim.onboard": "drag"}, {"sim.onboard": "positions"}], ids=str
)
def test_other_rates_and_other_aiding(settings, tmp_path):
    result = trial(override(unknown_drone(9), settings), tmp_path)
    print(describe(result))
    result.check()


@pytest.mark.acceptance
def test_the_first_flight_guide_on_a_simulator_that_we_did_not_write(tmp_path):
    backend = f"{Path(__file__).with_name('rotorpy_drone.py')}:RotorPy"
    result = trial(load_config(backend=backend, sim={"start_yaw": 2.4}, **LAB), tmp_path)
    print(describe(result))
    result.check()


def test_a_report_of_the_earlier_release_is_read():
    stored = '{"kind":"range","finished":true,"gave_way":false,"borne":null,"strained":[[4.0,9.5]]}'
    assert Report.model_validate_json(stored).broken_off == ((4.0, 9.5),)
