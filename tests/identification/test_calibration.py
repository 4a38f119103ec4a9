import json
import pickle

import numpy as np
import pytest

from safeflie.app.session.flying import fly, prepare
from safeflie.core.config import Config, override
from safeflie.core.drone.airframes import AIRFRAMES
from safeflie.core.drone.model import load_model
from safeflie.core.errors import InputError
from safeflie.core.records.fields import Phase, columns
from safeflie.identification.calibration.mission import STAGES, Calibration, calibration_config, passed_slews
from safeflie.identification.from_files import identify_files
from safeflie.logs.reader import read_log
from tests.drones import calibrate, trial, unknown_drone
from tests.hardware.rig import judge, virtual_drone

HEAVY_AND_SLOW = 1


@pytest.fixture(scope="module")
def hardest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibration")
    return trial(HEAVY_AND_SLOW, folder), read_log(folder / f"{HEAVY_AND_SLOW}.mcap")


def check(result):
    assert result.calibration["outcome"] == result.rammed["outcome"] == "completed"
    assert result.calibration["violations"] == result.rammed["violations"] == 0
    assert 0 < result.gap <= 0.06
    assert result.speed >= 1


def test_a_heavy_slow_drone_can_be_rammed_at_the_walls_once_calibrated(hardest):
    check(hardest[0])


@pytest.mark.acceptance
@pytest.mark.timeout(1800)
def test_twenty_unknown_drones(tmp_path):
    results = [trial(index, tmp_path) for index in range(20)]
    refused = [result for result in results if result.rammed is None]
    assert len(refused) <= 2
    assert all(result.identified["reasons"] and not result.calibration["violations"] for result in refused)
    for result in results:
        if result.rammed is not None:
            check(result)


def test_the_flight_starts_gently_and_every_command_is_certified(hardest):
    records = hardest[1].records
    holding = records[records["phase"] == Phase.HOLD]
    sizes = np.abs(columns(holding, "certified_a")[:, 0])
    assert sizes[holding["t"] < holding["t"][0] + STAGES[0].seconds].max() < 0.35 * sizes.max()
    assert hardest[0].calibration["statuses"]["recovering"] == 0


def test_it_stops_growing_where_the_motors_saturate_and_the_model_stays_below(hardest):
    result, log = hardest
    assert any("lost lift" in event.text for event in log.events)
    assert max(result.identified["slew"][:2]) < max(passed_slews(log.events)) < STAGES[-1].slew


def test_it_finds_the_hover_thrust_and_the_lag(hardest):
    found = hardest[0].identified
    assert found["hover_thrust"] == pytest.approx(1.1 * AIRFRAMES["cf21-plus"].hover_thrust, rel=0.01)
    assert found["response"][2]["lag"] + found["delay"] == pytest.approx(0.13 + 0.06, abs=0.025)


def test_calibrating_again_starts_from_the_model(hardest):
    path = hardest[0].identified["model"]
    again = calibration_config(override(unknown_drone(HEAVY_AND_SLOW), {"model": path}))
    known, wide = load_model(path), load_model(again.model)
    assert (wide.hover_thrust, wide.x.response) == (known.hover_thrust, known.x.response)
    assert wide.x.authority.slew > known.x.authority.slew


def test_the_filter_is_on_whatever_the_config_says_and_a_dry_run_is_refused():
    assert calibration_config(override(Config(), {"filter.enabled": False})).filter.enabled
    assert pickle.dumps(Calibration)
    with pytest.raises(InputError, match="dry run"):
        calibration_config(override(Config(), {"dry_run": True}))


def test_an_overloaded_drone_is_told_so():
    setup, events = prepare(calibration_config(override(unknown_drone(9), {"sim.mass_error": 0.27}))), []
    assert fly(setup, None, Calibration(setup), on_event=[events.append])["outcome"] == "aborted"
    assert any("too heavy" in event.text for event in events)


def test_the_command_calibrates_and_identifies_in_one_step(cli, tmp_path):
    done = cli("calibrate", "--log", "c.mcap", "--out", "m.yaml", "--json")
    result = json.loads(done.stdout)
    assert done.returncode == 0 and result["violations"] == 0 and result["bound_use"] < 1
    assert max(result["identified"]["margin"]) < 0.05
    flown = fly(override(Config(), {"model": tmp_path / "m.yaml", "controller": "pid", "task.duration": 5}))
    assert flown["violations"] == 0 and flown["bound_use"] < 1
    assert cli("calibrate", "--out", "m.yaml").returncode == 2


@pytest.mark.acceptance
@pytest.mark.parametrize("rate", [25, 100])
def test_other_rates(rate, tmp_path):
    assert calibrate(override(unknown_drone(10), {"rate": rate}), tmp_path / "c.mcap")["violations"] == 0
    assert identify_files([tmp_path / "c.mcap"], tmp_path / "m.yaml")["flyable"]
    assert load_model(tmp_path / "m.yaml").rate == rate


@pytest.mark.acceptance
@pytest.mark.timeout(600)
def test_the_virtual_drone_is_calibrated_through_cflib_and_only_when_armed(cli, tmp_path):
    with virtual_drone(tmp_path / "rig", "sim.mass_error=0.05") as rig:
        assert cli("calibrate", rig.file, "--json").returncode == 2
        unknown = "--set", "model=null"
        done = cli("calibrate", rig.file, *unknown, "--arm", "--log", "c.mcap", "--out", "m.yaml", "--json")
        assert done.returncode == 0, done.stderr
        flown = rig.fly("--set", f"model={tmp_path / 'm.yaml'}")
        truth = rig.truth()
    assert flown["outcome"] == "completed"
    for records in read_log(tmp_path / "c.mcap").records, flown["flight"].records:
        with np.errstate(invalid="ignore"):
            assert judge(truth, records, rig.config)[0] == 0
