import json
import math
import time

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from safeflie.core.config import load_config
from safeflie.core.drone.backend import Pose
from safeflie.core.drone.model import Markers
from safeflie.core.errors import InputError, RunError
from safeflie.core.geometry.berth import check_berth
from safeflie.hardware.firmware import thrust_map_check
from safeflie.hardware.mailbox import Frame, Report
from safeflie.hardware.preflight import drone_checks, mocap_checks, reaction_check
from safeflie.hardware.radios import Target, cflib, usb
from safeflie.hardware.sources import Sighting

pytestmark = pytest.mark.filterwarnings("ignore:The supervisor subsystem")


def findings(checks):
    return {check.name: check.verdict for check in checks if check.verdict != "ok"}


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ({}, {}),
        ({"battery": 3.75}, {"battery": "warning"}),
        ({"battery": 3.6}, {"battery": "failed"}),
        ({"latency": 0.02}, {"radio": "warning"}),
        ({"heard": 0}, {"radio": "failed"}),
        ({"felt": ()}, {"accelerometer": "failed"}),
        ({"felt": (9.9, 9.95, 10)}, {"accelerometer": "failed"}),
        ({"up": (0, 0, 0)}, {"accelerometer": "failed"}),
        ({"state": 68}, {"drone": "failed"}),
        ({"state": 30}, {"drone": "failed"}),
        ({"state": 0}, {"drone": "failed"}),  # its gyro, and not the wrong airframe
        ({"state": 1}, {"airframe": "failed"}),
    ],
)
def test_the_drone(monkeypatch, report, expected):
    monkeypatch.setattr(time, "monotonic", lambda: 10.0)
    healthy = {
        "battery": 4.1,
        "state": 14,
        "latency": 0.004,
        "heard": 10,
        "up": (0, 0, 1),
        "felt": (9.92, 9.96, 10),
    }
    assert (
        findings(drone_checks(Report(**healthy | report), load_config(), Target("", ""), False)) == expected
    )


@pytest.mark.parametrize(
    ("period", "speed", "orientation", "expected"),
    [
        (0.01, 0, (0, 0, 1, 0), {}),
        (0.04, 0, (0, 0, 0, 1), {"motion capture": "failed"}),
        (0.2, 0, (0, 0, 0, 1), {"motion capture": "failed"}),
        (0.01, 0.3, (0, 0, 0, 1), {"standing still": "failed"}),
        (0.01, 0, (0.707, 0, 0, 0.707), {"level": "failed"}),
    ],
)
def test_motion_capture(period, speed, orientation, expected):
    frames = [Frame(Pose(t, (speed * t, 0, 0), orientation), t) for t in np.arange(0, 0.7, period)]
    assert findings(mocap_checks(frames, "", load_config())) == expected


@pytest.mark.parametrize(
    ("settings", "name", "verdict", "words"),
    [
        (["virtual.protocol=9"], "firmware", "failed", "2025.02 is unknown"),
        (["virtual.release=2026.08 +12"], "firmware", "failed", "radio.release"),
        (["virtual.release=2025.12"], "firmware", "warning", "12 % more"),
        (["virtual.release=2025.09.1", "airframe=cf21-brushless"], "firmware", "failed", "with the battery"),
        (["virtual.stock_build=true", "airframe=cf21-thrust-upgrade"], "firmware", "failed", "built without"),
        (["virtual.decks=[lighthouse, flow]"], "decks", "failed", "a Lighthouse deck and a Flow"),
        (["virtual.decks=[loco]", "virtual.protocol=10"], "decks", "failed", "Loco"),
    ],
)
def test_firmware_and_decks_are_read_from_the_drone(make_bench, settings, name, verdict, words):
    (check,) = make_bench(*settings).preflight().values()
    assert (check.name, check.verdict) == (name, verdict) and words in check.detail


def test_a_named_release_a_kit_build_and_a_deck_that_is_kept_out_of_the_filter_pass(make_bench):
    bench = make_bench(
        "virtual.release=2026.08 +12", "virtual.decks=[lighthouse]", "airframe=cf21-thrust-upgrade"
    )
    bench.virtual.parameters["lighthouse.fwdToEstimator"] = 0
    assert bench.preflight({"radio.release": 2026.08}) == {}


@pytest.mark.parametrize(("yaw", "name"), [(0, "up"), (0.5, "attitude"), (math.pi, "attitude")])
def test_a_y_up_stream_is_named_at_any_heading(make_bench, yaw, name):
    bench, stream = make_bench(f"sim.start_yaw={yaw}"), Rotation.from_euler("x", -90, degrees=True)
    bench.disguise = lambda seen: Sighting(
        tuple(stream.apply(seen.position)),
        tuple((stream * Rotation.from_quat(seen.orientation) * stream.inv()).as_quat()),
    )
    check = bench.preflight()[name]
    assert check.verdict == "failed" and "mocap.up is not z" in check.detail
    assert bench.preflight({"mocap.up": "y"}) == {}


def test_a_body_that_was_defined_askew_is_refused_with_the_rotation_that_mends_it(make_bench):
    bench = make_bench("sim.body_rotation=[0.1, -0.08, 0]", "sim.floor_slope=[0.04, 0.02]")
    detail = bench.preflight()["attitude"].detail
    advised = json.loads(detail[detail.index("[") : detail.index("]") + 1])
    assert advised == pytest.approx([0.1, -0.08, 0], abs=0.012)
    assert bench.preflight({"mocap.rotation": advised}) == {}


def test_a_body_that_was_defined_anew_since_its_calibration_is_refused(make_bench, model):
    bench = make_bench("sim.body_rotation=[0.06, -0.03, 0.05]")
    for rotation, refused in ((0.06, -0.03, 0.05), []), ((0, 0, 0), ["attitude"]):
        calibrated = model.model_copy(update={"markers": Markers(rotation=rotation)})
        assert list(bench.preflight(model=calibrated)) == refused


def test_a_steep_floor_is_refused(make_bench):
    assert list(make_bench("sim.floor_slope=[0.1, 0]").preflight()) == ["floor"]


@pytest.mark.parametrize("seed", range(3))
def test_a_sound_drone_in_the_roughest_lab_is_admitted_every_time(make_bench, seed):
    worst = ["sim.body_rotation=[0.07, 0, 0.087]", "sim.floor_slope=[0, 0.0524]", "sim.markers_mass=0.006"]
    bench = make_bench("sim.lab=rough", "sim.mocap_rate=60", f"seed={seed}", *worst)
    assert [bench.preflight() for _ in range(3)] == [{}] * 3


def test_gains_are_advised_on_without_a_model_and_must_be_those_of_one(make_bench, model):
    bench = make_bench()
    bench.virtual.parameters["pid_rate.roll_kp"] = 200
    (check,) = bench.preflight().values()
    assert check.verdict == "warning" and "pid_rate.roll_kp is 200, not 250" in check.detail
    gains = dict(bench.fly(changes={"dry_run": True, "task.duration": 0.1})["gains"])
    assert bench.preflight(model=model.model_copy(update={"gains": tuple(gains.items())})) == {}
    for other in {"pid_rate.roll_kp": 250}, {"firmware.revision0": 1}:
        bench.model = model.model_copy(update={"gains": tuple((gains | other).items())})
        with pytest.raises(RunError, match=f"not arming. gains: {next(iter(other))} is"):
            bench.fly()


@pytest.mark.parametrize(
    ("airframe", "parameters", "verdict"),
    [
        ("cf21-thrust-upgrade", {"ctrlLee.mass": 0.0325}, "ok"),
        ("cf21-thrust-upgrade", {"ctrlLee.mass": 0.04}, "warning"),
        ("cf21-plus", {"ctrlLee.mass": 0.0325}, "failed"),
        ("cf21-brushless", {"ctrlLee.mass": 0.0393, "firmware.modified": 1}, "warning"),
    ],
)
def test_a_build_whose_thrust_map_cannot_be_told_is_admitted_with_a_warning(airframe, parameters, verdict):
    assert thrust_map_check("2026.08", parameters, airframe).verdict == verdict


def test_a_start_needs_its_berth_from_all_but_the_table_that_it_stands_on(make_bench):
    table = "{type: box, centre: [1.4, 0, 0.2], size: [0.4, 0.4, 0.4]}"
    room = load_config(None, [f"obstacles=[{table}]"]).room_space()
    for start in (1.4, 0, 0.42), (0.87, 0, 0.02), (-1.62, 0, 0.02):
        check_berth(room, start)
    for start, near in ((0.9, 0, 0.02), "0.23 m from"), ((-1.65, 0, 0.02), "0.23 m from the room's wall"):
        with pytest.raises(InputError, match=near):
            check_berth(room, start)
    assert make_bench(f"obstacles=[{table}]", "sim.start=[1.4, 0, 0.4]").preflight() == {}


def test_a_real_flight_is_refused_without_its_berth(make_bench):
    with pytest.raises(RunError, match="start: the drone cannot take off"):
        make_bench("sim.start=[-1.7, 0, 0]").fly()


@pytest.mark.parametrize(("uri", "warned"), [("0/80/2M", False), ("0/110/2M", True), ("0/80/250K/E7", True)])
def test_what_a_crazyradio_2_cannot_send_is_named(monkeypatch, uri, warned):
    monkeypatch.setattr(cflib, "usb_checks", list)
    assert bool(cflib.host_checks(load_config(None, [f"radio.uri=radio://{uri}"]))) == warned


def test_the_room_must_hold_what_the_drone_covers_before_a_failsafe_acts():
    def check(speed, delay):
        walls = ["arena={min: [-1, -1, 0.5], max: [1, 1, 1.5]}", "room={min: [-2, -1.6, 0], max: [2, 2, 3]}"]
        return reaction_check(delay, load_config(None, [*walls, f"limits.speed={speed}"]), None)

    assert check(4, 0.12).verdict == check(2, 0.2).verdict == "ok"
    assert check(4, 0.2).verdict == "failed" and "along y, 0.80 m" in check(4, 0.2).detail


def test_a_radio_that_cannot_be_opened_gets_the_udev_rule(monkeypatch, tmp_path):
    monkeypatch.setattr(usb, "find_radios", lambda: [tmp_path / "001"])
    assert "99-bitcraze.rules" in usb.usb_checks()[1].detail
    monkeypatch.setattr(usb, "find_radios", list)
    assert findings(usb.usb_checks()) == {"Crazyradio": "failed"}
