"""Preflight's judgement of a server. tests/ros holds a stand-in to it through real rclpy."""

import pytest

from safeflie.core.config import load_config
from safeflie.core.drone.firmware import FirmwareState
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
    def run(*settings, sent="", oriented=True, **seen):
        (file := tmp_path / "crazyflies.yaml").write_text(
            "robots: {cf: {enabled: true}}\n"
            f"all: {{firmware_params: {{stabilizer: {{estimator: 2, controller: 1}}, {sent}}}}}"
        )
        config = load_config(
            None, ["backend=crazyswarm2", f"crazyswarm2={{backend: cpp, file: {file}}}", *settings]
        )
        survey = Survey("cpp", FRESH, {"pose": 10, "status": 1}, [], FirmwareState(14))._replace(**seen)
        checks, onboard, _ = audit(survey, config, oriented)
        return {check.name: check.detail for check in checks if check.verdict == "failed"}, onboard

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
    assert judge(sent=sent, oriented=oriented) == ({}, onboard)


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
