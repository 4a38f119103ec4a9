import math

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from safeflie.core.config import load_config
from safeflie.core.drone.backend import Pose
from safeflie.hardware.mailbox import Frame, Report
from safeflie.hardware.preflight import drone_checks, mocap_checks, reaction_check
from safeflie.hardware.radios import Target, usb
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
        ({"state": 68}, {"drone": "failed"}),
        ({"state": 30}, {"drone": "failed"}),
        ({"state": 0}, {"drone": "failed"}),  # its gyro, and not the wrong airframe
        ({"state": 1}, {"airframe": "failed"}),
    ],
)
def test_the_drone(report, expected):
    healthy = {"battery": 4.1, "state": 14, "latency": 0.004, "heard": math.inf}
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


@pytest.mark.parametrize(("roll", "verdict"), [(0.06, "warning"), (0.12, "failed")])
def test_a_body_that_was_defined_askew_is_measured(make_bench, roll, verdict):
    check = make_bench().preflight({"mocap.rotation": [roll, 0, 0]})["attitude"]
    assert check.verdict == verdict and f"add [-{roll:.2f}" in check.detail.replace(
        "-0.059", "-0.06"
    ).replace("-0.119", "-0.12")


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
