import sys

import pytest

from safeflie.app.widgets import display
from safeflie.core.errors import InputError, RunError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems bring what Qt needs")


def test_missing_libraries_are_named_with_the_command_that_installs_them(monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setattr(display, "_loads", lambda name: name not in ("libEGL.so.1", "libxcb-cursor.so.0"))
    with pytest.raises(RunError, match="sudo apt install libegl1 libxcb-cursor0\n"):
        display.require_qt()
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    with pytest.raises(RunError, match="sudo apt install libegl1\n"):
        display.require_qt()


def test_no_display_points_to_the_commands_that_need_none(monkeypatch):
    for name in "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM":
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(InputError, match="report"):
        display.require_qt()
