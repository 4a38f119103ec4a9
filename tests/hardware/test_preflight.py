import time

import numpy as np
import pytest

from safeflie.core.config import load_config
from safeflie.hardware import usb
from safeflie.hardware.mailbox import Mailbox
from safeflie.hardware.preflight import drone_checks, mocap_checks
from safeflie.hardware.radio import Report
from safeflie.hardware.settings import Target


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
        ({"state": 1}, {"airframe": "failed"}),
    ],
)
def test_the_drone(report, expected):
    healthy = {"battery": 4.1, "state": 14, "latency": 0.004, "heard": time.monotonic() + 60}
    checks = drone_checks(
        Report(**healthy | report), load_config(), Target("", "", 3.8, 3.7), False, np.empty(0)
    )
    assert findings(checks) == expected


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
    poses = np.array([(t, speed * t, 0, 0, *orientation, t) for t in np.arange(0, 0.7, period)])
    assert findings(mocap_checks(poses, Mailbox(), load_config())) == expected


def test_a_radio_that_cannot_be_opened_gets_the_udev_rule(monkeypatch, tmp_path):
    monkeypatch.setattr(usb, "find_radios", lambda: [tmp_path / "001"])
    assert "99-bitcraze.rules" in usb.usb_checks()[1].detail
    monkeypatch.setattr(usb, "find_radios", list)
    assert findings(usb.usb_checks()) == {"Crazyradio": "failed"}
