"""The stop and the arming under a real X server and window manager, with clicks and keys from outside the program.

Qt's own test events skip the pointer grabs and modality that can swallow a click, and have no key repeat.
"""

import os
import shutil
import subprocess
import sys

import pytest

TOOLS, PACKAGES = (
    ("Xvfb", "xdotool", "openbox", "xev", "xset"),
    "xvfb xdotool openbox x11-utils x11-xserver-utils",
)
pytestmark = [
    pytest.mark.acceptance,
    pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason=f"apt install {PACKAGES}"),
]


def output_on_a_screen(script, log):
    server = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1600x900x24"],
        stdout=subprocess.PIPE,
        text=True,
    )
    screen = os.environ | {"DISPLAY": f":{server.stdout.readline().strip()}", "QT_QPA_PLATFORM": "xcb"}
    manager = subprocess.Popen(["openbox"], env=screen)
    try:
        command = [sys.executable, "-m", f"tests.app.operator.{script}", log.path]
        done = subprocess.run(command, env=screen, capture_output=True, text=True, timeout=280)
    finally:
        for process in manager, server:
            process.terminate()
            process.communicate()
    assert done.returncode == 0, done.stdout + done.stderr
    print(done.stdout)
    return done.stdout


def test_the_first_click_or_key_stops_the_drone_whatever_is_open(log):
    said = output_on_a_screen("real_clicks", log)
    assert said.count("stopped") == 19 and "landed" in said


def test_a_hundred_holds_of_a_arm_a_hundred_times_and_short_ones_never(log):
    holds, taps, repeats, _unmarked = map(int, output_on_a_screen("real_keys", log).split())
    assert (holds, taps) == (100, 0) and repeats > 1000
