"""Run by test_real_input on its own display: xdotool holds A again and again, while the X server repeats it."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

from PyQt6.QtCore import QEvent, QEventLoop, QObject, QTimer
from PyQt6.QtGui import QKeyEvent

from safeflie.app.operator.window import OperatorWindow
from safeflie.app.widgets import theme
from safeflie.core.records.fields import Phase
from safeflie.logs.reader import read_log
from tests.app.playback import Playback

counts = Counter()  # of presses, by whether Qt took them for repeats


class Presses(QObject):
    def eventFilter(self, watched, event):
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            counts[event.isAutoRepeat()] += 1
        return False


def run(seconds):
    QTimer.singleShot(round(1000 * seconds), (loop := QEventLoop()).quit)
    loop.exec()


def arms(seconds):
    """Whether a hold of that length does."""
    playback.session.arm(False)
    run(0.1)
    hand = subprocess.Popen(["xdotool", "keydown", "a", "sleep", str(seconds), "keyup", "a"])
    while hand.poll() is None:
        run(0.02)
    run(0.05)
    return playback.session.armed


app = theme.application()
playback = Playback(read_log(Path(sys.argv[1])), backend="cflib")
window = OperatorWindow(playback.session.config)
window.show()
window.watch(playback.session)
window.timer.timeout.connect(lambda: playback.serve(2, Phase.IDLE))
window.windowHandle().installEventFilter(presses := Presses())
while not window.isActiveWindow():
    run(0.1)
subprocess.run(["xset", "r", "on", "r", "rate", "200", "40"], check=True)
holds, taps = sum(arms(1.1) for _ in range(100)), sum(arms(0.4) for _ in range(10))
print(holds, taps, counts[True], counts[False] - 110)
