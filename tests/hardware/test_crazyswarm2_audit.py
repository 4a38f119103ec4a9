"""Preflight's judgement of a server. tests/ros holds a stand-in to it through real rclpy."""

import pytest

from safeflie.core.config import load_config
from safeflie.core.drone.firmware import IMU, FirmwareState
from safeflie.core.errors import InputError
from safeflie.hardware.radios.crazyswarm2.audit import Survey, audit

FRESH = {  # as 2026.08 starts
    "stabilizer.estimator": 1,
    "stabilizer.controller": 1,
    "locSrv.extQuatStdDev": 0.0045,
    "kalman.dragB_x": 0,
    "kalman.dragB_y": 0,
    "deck.bcFlow2": 0,
    "health.propTestThreshold": 0,
}
OLD = {name: value for name, value in FRESH.items() if "drag" not in name}
DRAG = "kalman: {dragB_x: 0.425, dragB_y: 0.425}"
WEAK = "locSrv: {extQuatStdDev: 0.5e-1}"


@pytest.fixture
def judge(tmp_path):
    def run(*settings, sent="", orientation="seen", tracking="vendor", imu=IMU, **seen):
        (file := tmp_path / "crazyflies.yaml").write_text(
            "robots: {cf: {enabled: true, type: cf21}}\n"
            f"robot_types: {{cf21: {{motion_capture: {{tracking: {tracking}, dynamics: quick}}}}}}\n"
            f"all: {{firmware_params: {{stabilizer: {{estimator: 2, controller: 1}}, {sent}}},\n"
            f"  firmware_logging: {{custom_topics: {{safeflie_imu: {{frequency: 50, vars: {list(imu)}}}}}}}}}"
        )
        config = load_config(
            None, ["backend=crazyswarm2", f"crazyswarm2={{backend: cpp, file: {file}}}", *settings]
        )
        survey = Survey("cpp", FRESH, {"pose": 10, "status": 1}, [], FirmwareState(14))._replace(**seen)
        checks, identity = audit(survey, config, orientation)
        return {check.name: check.detail for check in checks if check.verdict == "failed"}, identity.onboard

    return run


@pytest.mark.parametrize(
    ("sent", "oriented", "onboard"),
    [
        ("", True, "poses"),
        (WEAK, True, "positions"),
        (f"{WEAK}, {DRAG}", True, "drag"),
        (DRAG, False, "drag"),
        (
            "kalman: {dragB_x: 0.0135, dragB_y: 0.0135}",
            False,
            "positions",
        ),  # in N s/m, as the firmware's comment says
    ],
)
def test_the_settings_say_what_aids_the_onboard_filter(judge, sent, oriented, onboard):
    assert judge(sent=sent, orientation="seen" if oriented else "absent") == ({}, onboard)


@pytest.mark.parametrize(
    ("settings", "seen", "name", "words"),
    [
        ([], {"backend": "cflib"}, "server", "crazyswarm2.backend: cflib"),
        ([], {"rivals": ["teleop"]}, "other pilots", "teleop:=False"),
        ([], {"rates": {"pose": 2, "status": 1}}, "pose topic", "too slow"),
        ([], {"rates": {"pose": 10, "status": 0.4}}, "status topic", "too slow"),
        ([], {"parameters": {}}, "firmware", "query_all_values_on_connect"),
        ([], {"parameters": FRESH | {"deck.bcFlow2": 1}}, "decks", "Flow"),
        ([], {"parameters": FRESH | {"stabilizer.controller": 2}}, "flight mode", "another controller"),
        ([], {"parameters": FRESH | {"flightmode.stabModeYaw": 1}}, "flight mode", "stabModeYaw: 0"),
        ([], {"parameters": OLD}, "poses", "before 2025.09.1"),
        ([], {"state": FirmwareState.CRASHED}, "crash", "off and on"),
        ([], {"orientation": "fixed"}, "orientation", "fly away"),
        ([], {"tracking": "librigidbodytracker"}, "tracker", "past 2 m/s; raise max_velocity to 2.5"),
        (["crazyswarm2.file=null", "crazyswarm2.name=cf"], {}, "flight mode", "controller is unknown"),
        (["mocap.rotation=[0, 0, 1.57]"], {}, "frame", "as they are"),
        (["airframe=cf21-thrust-upgrade"], {}, "firmware", "thrust map"),
    ],
)
def test_each_refusal_is_named(judge, settings, seen, name, words):
    failed, _ = judge(*settings, **seen)
    assert list(failed) == [name] and words in failed[name]


def test_a_named_release_settles_what_the_parameters_leave_open(judge):
    assert judge("radio.release=2025.09.1", parameters=OLD) == ({}, "poses")


def test_the_trackers_limit_is_read_from_the_file_beside_the_servers(judge, tmp_path):
    (tmp_path / "motion_capture.yaml").write_text(
        "/motion_capture_tracking: {ros__parameters: {dynamics_configurations: {quick: {max_velocity: [4, 4, 3]}}}}"
    )
    assert judge(tracking="librigidbodytracker")[0] == {}
    assert "past 3 m/s" in judge("limits.speed=3", tracking="librigidbodytracker")[0]["tracker"]


def test_a_file_that_does_not_log_the_imu_in_our_order_is_refused(judge):
    with pytest.raises(InputError, match=r"add `safeflie_imu: .*vars: \[acc.x, acc.y"):
        judge(imu=IMU[::-1])
