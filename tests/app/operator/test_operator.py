"""The window on recorded ticks: what it shows, and what it lets the operator do."""

import resource
import sys
from pathlib import Path

import numpy as np
import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QApplication, QMessageBox

from safeflie.app.operator.session import ARMED_FOR, HISTORY
from safeflie.app.session.messages import Preflight
from safeflie.core.drone.checks import Check
from safeflie.core.records.event import Event
from safeflie.core.records.fields import Phase
from safeflie.core.records.status import Status
from safeflie.flight.supervisor import Signal

LEFT = Qt.MouseButton.LeftButton
REAL = {"backend": "cflib"}


def enabled(window):
    bar = window.bar
    buttons = {"connection": bar.connection, "arm": bar.arm} | {
        s.name.lower(): b for s, b in bar.requests.items()
    }
    return {name for name, button in buttons.items() if button.isEnabled()}


def frame(window, playback, *arguments, **fields):
    playback.serve(*arguments, **fields)
    window.refresh()


@pytest.mark.parametrize("phase", list(Phase))
def test_only_valid_actions_are_enabled_and_the_stop_always_is(watching, phase):
    window, playback = watching()
    frame(window, playback, phase=phase)
    expected = {
        Phase.IDLE: {"connection", "arm"},
        Phase.SPOOL: {"land"},
        Phase.CLIMB: {"land"},
        Phase.TRANSIT: {"land"},
        Phase.HOLD: {"start", "land"},
        Phase.TASK: {"hold", "land"},
        Phase.LANDED: {"connection"},
        Phase.STOPPED: {"connection"},
    }
    assert enabled(window) == expected.get(phase, set())
    assert (
        window.setup.lookahead.isEnabled() == (phase == Phase.HOLD) and not window.setup.backend.isEnabled()
    )
    window.stop.click()
    assert playback.sent == [Signal.STOP]


def test_arming_is_deliberate_and_lapses(qtbot, watching):
    window, playback = watching()
    frame(window, playback, phase=Phase.IDLE)
    qtbot.mouseClick(window.bar.arm, LEFT)
    qtbot.keyClick(window, Qt.Key.Key_T)
    qtbot.wait(1000)
    assert not playback.session.armed and not playback.sent

    qtbot.keyPress(window, Qt.Key.Key_A)
    qtbot.waitUntil(lambda: playback.session.armed, timeout=60_000)
    qtbot.keyRelease(window, Qt.Key.Key_A)
    frame(window, playback, phase=Phase.IDLE)
    assert "take_off" in enabled(window) and window.tiles[0].indicator.text == "ARMED"
    playback.now += ARMED_FOR + 1
    frame(window, playback, phase=Phase.IDLE)
    assert enabled(window) == {"connection", "arm"}


def test_a_failed_check_blocks_arming_and_heads_the_list(watching):
    window, playback = watching()
    playback.session.config = playback.session.config.model_copy(update=REAL)
    playback.say(Preflight([Check("radio", "ok", "2 ms"), Check("battery", "failed", "3.5 V; charge it")]))
    frame(window, playback, phase=Phase.IDLE)
    assert "arm" not in enabled(window)
    assert "✕ battery  3.5 V; charge it" in window.findings.toPlainText().split("✓")[0]


def test_a_mission_can_be_landed_but_not_steered(watching):
    window, playback = watching("training")
    frame(window, playback, phase=Phase.TASK)
    assert enabled(window) == {"land"}


def test_holding_takes_over_a_flight_that_flies_itself(watching):
    window, playback = watching("task")
    frame(window, playback, phase=Phase.HOLD)
    assert enabled(window) == {"land"}
    playback.say(Event(9.0, "request", "hold"))
    frame(window, playback, phase=Phase.HOLD)
    assert enabled(window) == {"start", "land"}


def test_pushes_add_up_and_end_with_their_keys(qtbot, watching, log):
    window, playback = watching()
    frame(window, playback, phase=Phase.HOLD)
    qtbot.keyPress(window.setup.lookahead, Qt.Key.Key_Left)
    qtbot.keyPress(window, Qt.Key.Key_PageUp)
    frame(window, playback, phase=Phase.TASK)
    qtbot.keyRelease(window, Qt.Key.Key_Left)
    qtbot.keyRelease(window, Qt.Key.Key_PageUp)
    x, _, z = log.model.accelerations
    assert playback.sent == [(-x, 0, 0), (-x, 0, z), (0, 0, z), (0, 0, 0)]


def test_a_real_drone_is_not_pushed(qtbot, watching):
    window, playback = watching(**REAL)
    frame(window, playback, phase=Phase.HOLD)
    qtbot.keyClick(window, Qt.Key.Key_Left)
    assert not playback.sent


def test_a_change_that_the_flight_refuses_is_not_shown_as_made(watching):
    window, playback = watching()
    frame(window, playback, phase=Phase.HOLD)
    window.setup.lookahead.setValue(3)
    assert playback.sent == [{"filter.lookahead": 3}] and window.setup.config.filter.lookahead == 10
    playback.say(Event(1.0, "notice", "refused", "<b>no</b>"))
    window.refresh()
    assert window.setup.lookahead.value() == 10 and "<b>no</b>" in window.news.toPlainText()


def test_stale_data_looks_stale(watching):
    window, playback = watching()
    frame(window, playback, 300)
    fresh = [part.grab().toImage() for part in (window.plots, window.scenes)]
    assert window.tiles[1].indicator.level == "good"
    playback.now += 2
    window.refresh()
    assert {tile.indicator.level for tile in window.tiles} == {"stale"}
    assert all(
        part.grab().toImage() != was for part, was in zip((window.plots, window.scenes), fresh, strict=True)
    )
    frame(window, playback)
    assert window.tiles[1].indicator.level == "good"


@pytest.mark.parametrize(
    ("fields", "tile", "shown"),
    [
        ({"status": Status.PASSED}, 1, ("passing", "good")),
        ({"status": Status.BACKUP}, 1, ("BACKUP", "caution")),
        ({"status": Status.RECOVERING}, 1, ("RECOVERING", "bad")),
        ({"status": Status.UNFILTERED}, 1, ("OFF", "bad")),
        ({"violation": 1}, 1, ("VIOLATION", "bad")),
        ({"bound_use": 1.2}, 1, ("PAST BOUND", "caution")),
        ({"pose_time": np.nan}, 2, ("LOST", "bad")),
        ({"bound_use": np.nan}, 2, ("REJECTED", "caution")),
        ({"link_age": 0.01, "link_latency": 0.004}, 3, ("4.0 ms", "good")),
        ({"link_age": 1.0}, 3, ("LOST", "bad")),
        ({"battery": 3.8}, 4, ("3.80 V", "good")),
        ({"battery": 3.1}, 4, ("3.10 V", "bad")),
        ({"battery": 3.8, "link_age": 1.0}, 4, ("3.80 V", "stale")),
    ],
)
def test_tiles(watching, fields, tile, shown):
    window, playback = watching(**REAL)
    frame(window, playback, 5, **fields)
    assert window.tiles[tile].indicator == shown


def test_the_plots_hold_the_last_seconds_whatever_the_controller_proposes(watching):
    window, playback = watching()
    frame(window, playback, 2000, proposed_ay=1e300, proposed_az=-np.inf)
    times, values = window.plots.curves[0][1].getData()
    assert times[-1] == 0 and times[0] == pytest.approx(-HISTORY, abs=0.03)
    assert values.tolist() == playback.session.recent["certified_ax"].tolist()
    assert not window.grab().isNull()


def test_a_real_drone_flies_unfiltered_only_after_a_dialog(open_window):
    window = open_window("backend=cflib", "filter.enabled=false")
    window.fly.click()
    box = window.findChild(QMessageBox)
    assert window.session is None and box.defaultButton() is box.button(QMessageBox.StandardButton.Cancel)
    box.reject()
    assert window.session is None and not window.news.toPlainText()


def test_it_fits_a_small_laptop(open_window):
    least = open_window().minimumSizeHint()
    assert least.width() <= 1280 and least.height() <= 680


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "frames", [60, pytest.param(54_000, marks=[pytest.mark.acceptance, pytest.mark.timeout(3600)])]
)
def test_memory_stays_flat(watching, frames):
    window, playback = watching()

    def run(count):
        """Returns the resident bytes, which count what Qt allocates too."""
        for _ in range(count):
            playback.say(Event(0.0, "notice", "setup", "news"))
            frame(window, playback, 2)
            QApplication.processEvents()
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    playback.serve(600)
    before, after = run(30), run(frames)
    assert after - before < 15e6 and len(playback.session.recent) <= 502 and window.news.blockCount() <= 300
