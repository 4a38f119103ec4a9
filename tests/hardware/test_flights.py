"""Whole flights of the virtual drone, in real processes and real time. They need an idle machine."""

import math
import time

import numpy as np
import pytest

from safeflie.app.session.flying import fly
from safeflie.core.config import override
from safeflie.core.records.fields import Phase
from safeflie.flight.replay import replay
from tests.hardware.rig import as_options, finish, judge, virtual_drone

pytestmark = pytest.mark.acceptance

CLOSE = 0.01  # m between the RMSEs


def assert_flies_as_in_simulation(rig):
    result = rig.fly()
    assert (result["status"], result.get("outcome")) == (0, "completed"), result["screen"]
    direct = fly(override(rig.config, {"backend": "sim"}))["rmse"]
    records = result["flight"].records
    violations, rmse = judge(rig.truth(), records, rig.config)
    print(f"RMSE {rmse:.4f} true, {result['rmse']:.4f} reported, {direct:.4f} direct")
    assert violations == result["violations"] == 0
    assert rmse == pytest.approx(direct, abs=CLOSE) and result["rmse"] == pytest.approx(direct, abs=CLOSE)
    for name in "battery", "firmware_state", "link_latency", "lift", "gyro_z":
        assert np.isfinite(records[name]).all()
    assert records["battery"][records["phase"] == Phase.TASK].max() < records["battery"][0] - 0.3


def test_a_flight_from_yaw_90_and_a_second_without_restarting_anything(tmp_path):
    with virtual_drone(tmp_path, f"sim.start_yaw={math.pi / 2}") as rig:
        assert_flies_as_in_simulation(rig)
        time.sleep(1.5)  # longer than the watchdog would wait
        assert_flies_as_in_simulation(rig)
        assert "locked" not in rig.screen


def test_a_flight_from_yaw_180_on_protocol_10_with_a_y_up_stream(tmp_path):
    with virtual_drone(tmp_path, f"sim.start_yaw={math.pi}", "virtual.protocol=10", "mocap.up=y") as rig:
        assert_flies_as_in_simulation(rig)


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    "settings",
    [
        *(["controller=policy", "task.duration=30", f"sim.start_yaw={yaw}"] for yaw in (0, 1.5708, 3.1416)),
        ["airframe=cf21-brushless"],
        ["airframe=cf21-brushless", "virtual.protocol=10"],
        ["rate=25"],
        ["rate=100"],
        ["sim.mocap_rate=120"],
    ],
    ids=" ".join,
)
def test_other_drones_rates_and_the_shipped_policy(tmp_path, settings):
    with virtual_drone(tmp_path, *settings) as rig:
        assert_flies_as_in_simulation(rig)


def test_an_uncalibrated_drone_flies_on_conservative_limits(tmp_path):
    with virtual_drone(tmp_path, "sim.mass_error=0.08") as rig:
        result = rig.fly(*as_options(["model=null", "controller=lqr", "task.type=hover"]))
        assert result["outcome"] == "completed" and "not calibrated" in result["screen"]
        assert judge(rig.truth(), result["flight"].records, rig.config)[0] == 0


def test_no_motor_turns_without_a_go_in_a_dry_run_or_after_a_failed_preflight(tmp_path):
    with virtual_drone(tmp_path, "task.duration=0.5", "virtual.battery=3.65") as rig:
        unasked = finish(rig.launch())
        assert unasked["status"] == 2 and "--arm" in unasked["screen"]
        unfiltered = rig.fly("--set", "filter.enabled=false")
        assert unfiltered["status"] == 2 and "--confirm-unfiltered" in unfiltered["screen"]
        flat = rig.fly()
        assert (
            flat["status"] == 1 and "not arming. battery: 3.65 V" in flat["screen"] and flat["flight"] is None
        )

        dry = finish(rig.launch("--dry-run"))
        assert (dry["status"], dry["task_steps"] > 10) == (0, True), dry["screen"]
        task = dry["flight"].records[dry["flight"].records["phase"] == Phase.TASK]
        assert (task["thrust_command"] > 0.5).all() and (task["z"] < 0.02).all()
        assert not rig.truth()["thrust"].any() and "locked" not in rig.screen


def test_it_gives_way_to_a_body_that_motion_capture_follows_and_watches_one_that_stands(tmp_path):
    path = tmp_path / "wand.csv"
    path.write_text("t,x,y,z\n0,-2.5,0,1\n5,-2.5,0,1\n15,2.5,0,1\n")
    wand = f"{{type: sphere, centre: {{body: wand, path: {path}}}, radius: 0.1, speed: 1.5}}"
    obstacles = f"obstacles=[{wand}, {{type: box, centre: {{body: crate}}, size: [0.2, 0.2, 0.2]}}]"
    arena = "arena={min: [-1, -1, 0.5], max: [1, 1, 1.5]}"
    with virtual_drone(tmp_path, obstacles, arena, "task.type=hover", "task.duration=8") as rig:
        result = rig.fly()
    assert (result["status"], result.get("outcome")) == (0, "completed"), result["screen"]
    log = result["flight"]
    assert result["causes"]["giving_way"] and np.ptp(log.signals["obstacle1_x"][20:]) > 4
    assert np.ptp(log.signals["obstacle2_x"][20:]) < 0.01 and replay(log).reproduced
