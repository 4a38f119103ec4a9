import math
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from safeflie.core.drone.backend import Pose
from safeflie.hardware import handheld
from safeflie.hardware.mailbox import Attitude, Frame, Mailbox, Report

# Where the hand has taken the drone after each step: nose, left, up and heading.
HEADING = 0.7
NOSE, LEFT = (
    np.array([math.cos(HEADING), math.sin(HEADING), 0]),
    np.array([-math.sin(HEADING), math.cos(HEADING), 0]),
)
STATIONS = np.cumsum([np.zeros(3), [0, 0, 0.3], 0.3 * NOSE, 0.3 * LEFT, np.zeros(3)], axis=0)
YAWS = [HEADING] * 4 + [HEADING + math.pi / 2]


def run_test(monkeypatch, axes=(0, 1, 2), scale=1, yaw_error=0.0, sense=1):
    mailbox, told, clock = Mailbox(), [], SimpleNamespace(now=0.0)

    def sleep(seconds):
        clock.now += seconds
        now, step = clock.now, min(len(told), 4)
        tilt = [0.35 * math.sin(9 * now), 0.35 * math.cos(7 * now)] if len(told) == 5 else [0, 0]
        orientation = Rotation.from_euler(
            "xyz", [*tilt, HEADING + sense * (YAWS[step] - HEADING) + yaw_error]
        )
        mailbox.frame.put(
            Frame(Pose(now, tuple(scale * STATIONS[step, list(axes)]), tuple(orientation.as_quat())))
        )
        mailbox.report.put(Report(attitude=Attitude(now, *tilt)))

    monkeypatch.setattr(handheld, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    monkeypatch.setattr(handheld, "ROCKING", 0.8)
    sleep(0)
    return list(handheld.hand_test(mailbox, told.append, threading.Event()))


def test_a_correct_lab_passes(monkeypatch):
    checks = run_test(monkeypatch)
    assert [check.name for check in checks][:4] == ["up", "heading", "left", "turn"]
    assert "failed" not in [check.verdict for check in checks]


@pytest.mark.parametrize(
    ("mistake", "name", "advice"),
    [
        ({"axes": (0, 2, 1)}, "up", "mocap.up"),
        ({"scale": 1000}, "up", "mocap.scale"),
        ({"axes": (1, 0, 2)}, "left", "swapped"),  # at this heading the swap hardly moves the nose
        ({"yaw_error": math.pi / 2}, "heading", "add +1.57 to the yaw of mocap.rotation"),
        ({"sense": -1}, "turn", "inverted"),
    ],
)
def test_each_mistake_is_named(monkeypatch, mistake, name, advice):
    last = run_test(monkeypatch, **mistake)[-1]
    assert (last.name, last.verdict) == (name, "failed") and advice in last.detail


def test_rocking_times_motion_capture_and_exposes_a_turned_body():
    def rock(times, late):
        return np.column_stack([times, 0.3 * np.sin(6 * (times - late)), 0.3 * np.cos(8 * (times - late))])

    seen, felt = rock(np.arange(0, 4, 0.01), 0.045), rock(np.arange(0, 4, 0.02), 0.002)
    tilt, latency = handheld.judge_rocking(seen, felt, 0.004)
    assert tilt.verdict == "ok" and latency.verdict == "warning" and latency.detail.startswith("45 ms")
    assert handheld.judge_rocking(seen[:, [0, 2, 1]], felt, 0.004)[0].verdict == "failed"


def test_a_pose_is_judged_from_the_nose_whatever_the_heading():
    facing_back = (0, 0, 1, 0)
    assert (
        handheld.judge_forward(Pose(0, (0, 0, 0), facing_back), Pose(1, (-0.3, 0, 0), facing_back)).verdict
        == "ok"
    )
