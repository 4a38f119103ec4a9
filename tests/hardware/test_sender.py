from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from safeflie.core.drone.backend import Command, Pose
from safeflie.hardware import sender
from safeflie.hardware.mailbox import Setpoint

POSE = Pose(0, (0, 0, 1), (0, 0, 0, 1))


@pytest.mark.parametrize(("rate", "packet_time"), [(50, 0.002), (50, 0.021), (100, 0.011), (50, 0.03)])
def test_setpoints_on_a_slow_link_starve_neither_the_watchdog_nor_the_positions(
    monkeypatch, rate, packet_time
):
    clock, radio = SimpleNamespace(now=100.0), Mock()
    monkeypatch.setattr(sender, "time", SimpleNamespace(monotonic=lambda: clock.now))
    link = sender.Sender(radio, Mock(), Mock(asked=False))
    link.engaged, link.source = (
        True,
        lambda: Setpoint(int(clock.now * rate) / rate, Command(0, 0, 0, 0.6), POSE),
    )
    while clock.now < 102:
        clock.now += packet_time if link.send_one() else 0.001
    assert radio.feed_watchdog.call_count >= 8
    assert radio.send_pose.call_count >= 8
    assert radio.send_setpoint.call_count >= 35
