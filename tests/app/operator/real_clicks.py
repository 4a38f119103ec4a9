"""Run by test_real_input on its own display: opens one thing after another, and has xdotool press the stop."""

import subprocess
import sys
import time
from pathlib import Path

from PyQt6.QtWidgets import QApplication, QDialog, QFileDialog, QInputDialog, QMenu, QToolTip

from safeflie.app.operator.window import OperatorWindow
from safeflie.app.widgets import theme
from safeflie.core.records.fields import Phase
from safeflie.flight.supervisor import Signal
from safeflie.logs.reader import read_log
from tests.app.playback import Playback

app = theme.application()
playback = Playback(read_log(Path(sys.argv[1])), backend="cflib")
window = OperatorWindow(playback.session.config)
window.resize(1200, 700)
window.show()
window.watch(playback.session)
others = []


def run(seconds, until=lambda: False):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and not until():
        app.processEvents()
        time.sleep(0.01)
    return until()


def centre(widget):
    return widget.mapToGlobal(widget.rect().center())


def click(widget):
    place = centre(widget)
    subprocess.run(["xdotool", "mousemove", str(place.x()), str(place.y()), "click", "1"], check=True)


def space():
    subprocess.run(["xdotool", "key", "space"], check=True)


def dropdown():
    click(window.setup.controller)
    assert run(10, QApplication.activePopupWidget)


def menu(over):
    opened = QMenu(window)
    opened.addActions([opened.addAction("entry " * 5) for _ in range(5)])
    opened.popup(over.mapToGlobal(over.rect().topLeft()))


def covering_dialog():
    dialog = QDialog(window)
    dialog.setGeometry(window.geometry())
    dialog.show()


def another_program():
    others.append(subprocess.Popen(["xev", "-geometry", "1600x900+0+0"], stdout=subprocess.DEVNULL))
    run(1)


def minimised():
    subprocess.run(["xdotool", "windowminimize", str(int(window.winId()))], check=True)
    run(1)
    assert run(10, lambda: window.guard.reachable)


CASES = {
    "a dropdown": dropdown,
    "a menu": lambda: menu(window.view.scenes),
    "a menu over the button": lambda: menu(window.stop),
    "a tooltip over the button": lambda: QToolTip.showText(centre(window.stop), "words " * 9),
    "a modal dialog": lambda: QInputDialog(window).open(),
    "a file dialog": lambda: QFileDialog(window).open(),
    "a dialog over the button": covering_dialog,
    "another program": another_program,
    "minimising": minimised,
}

try:
    assert run(20, window.isActiveWindow)
    playback.serve(5, Phase.HOLD)
    run(0.5)
    for name, get_in_the_way in CASES.items():
        for means, press in ("click", lambda: click(window.stop)), ("key", space):
            playback.sent.clear()
            get_in_the_way()
            run(0.6)
            press()
            assert run(10, lambda: Signal.STOP in playback.sent), f"the {means} was lost to {name}"
            print(f"stopped by {means} despite {name}")
            while popup := QApplication.activePopupWidget():
                popup.close()
            run(0.5)  # or the next click would be a double one

    dropdown()
    click(window.bar.requests[Signal.LAND])
    assert run(10, lambda: Signal.LAND in playback.sent), "Land's click was lost to a dropdown"
    print("landed by the first click despite a dropdown")

    playback.serve(5, Phase.STOPPED)
    run(0.5)
    others.append(subprocess.Popen(["xev"], stdout=subprocess.DEVNULL))
    assert run(10, lambda: not window.isActiveWindow())
    run(1)
    playback.sent.clear()
    space()
    run(1)
    assert not playback.sent
    print("stopped, and the keyboard is given back")
finally:
    for other in others:
        other.terminate()
