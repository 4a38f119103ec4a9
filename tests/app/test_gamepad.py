import os
import queue
import struct

import pytest

from safeflie.app.session import gamepad
from safeflie.core.config.hardware import OperatorConfig
from safeflie.core.errors import InputError


def test_buttons_arm_land_and_stop_and_an_unplugged_pad_lands(tmp_path, monkeypatch):
    monkeypatch.setattr(gamepad, "ARM_HOLD", 0.2)
    os.mkfifo(device := tmp_path / "js0")
    pad_end = os.open(device, os.O_RDWR)
    seen = queue.Queue()
    actions = [lambda name=name: seen.put(name) for name in ("arm", "land", "stop")]
    pad = gamepad.Gamepad(OperatorConfig(gamepad=device), *actions, seen.put)

    def event(value, kind, number):
        return struct.pack("IhBB", 0, value, kind, number)

    # A button that was down on opening, a stick, and a mere tap on the arm button do nothing.
    os.write(pad_end, event(1, 0x81, 7) + event(900, 2, 1) + event(1, 1, 7) + event(0, 1, 7) + event(1, 1, 1))
    assert seen.get(timeout=10) == "stop"
    with pytest.raises(queue.Empty):
        seen.get(timeout=0.4)
    os.write(pad_end, event(1, 1, 0) + event(1, 1, 7))
    assert [seen.get(timeout=10), seen.get(timeout=10)] == ["land", "arm"]
    os.close(pad_end)
    assert seen.get(timeout=10) == "land" and "gone" in seen.get(timeout=10)
    pad.close()


def test_a_named_gamepad_must_be_there(tmp_path):
    with pytest.raises(InputError, match="cannot read the gamepad"):
        gamepad.Gamepad(OperatorConfig(gamepad=tmp_path / "js0"), print, print, print, print)
