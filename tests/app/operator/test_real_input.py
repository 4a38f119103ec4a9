"""The emergency stop under a real X server and window manager, with clicks and keys from outside the program.

Qt's own test events skip the pointer grabs and modality that once swallowed the click.
"""

import os
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.acceptance
TOOLS = "Xvfb", "xdotool", "openbox", "xev"


@pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason="apt install xvfb xdotool openbox x11-utils")
def test_the_first_click_or_key_stops_the_drone_whatever_is_open(log):
    server = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1600x900x24"],
        stdout=subprocess.PIPE,
        text=True,
    )
    screen = os.environ | {"DISPLAY": f":{server.stdout.readline().strip()}", "QT_QPA_PLATFORM": "xcb"}
    manager = subprocess.Popen(["openbox"], env=screen)
    try:
        command = [sys.executable, "-m", "tests.app.operator.real_clicks", log.path]
        done = subprocess.run(command, env=screen, capture_output=True, text=True, timeout=240)
    finally:
        for process in manager, server:
            process.terminate()
            process.communicate()
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("stopped") == 19
