"""Journeys through each state of the motors, as they look from across the room."""

import numpy as np
import pytest
from PyQt6.QtCore import QEvent, Qt, QTimer
from PyQt6.QtGui import QKeyEvent
from PyQt6.QtWidgets import QApplication, QLabel, QPushButton

from safeflie.app.operator import action_bar, calibration_panel, ground_link
from safeflie.app.operator.advice import NEXT_STEPS
from safeflie.app.operator.child import Child
from safeflie.app.operator.ground_link import GroundLink
from safeflie.app.session.messages import Failure, Preflight, Result
from safeflie.core.drone.backend import NO_POSE, Pose, Reading, Telemetry
from safeflie.core.drone.checks import Check
from safeflie.core.drone.model import save_model
from safeflie.core.errors import InputError, RunError
from safeflie.core.records.event import Event
from safeflie.core.records.fields import Phase
from safeflie.flight.supervisor import ON_GROUND, Fault, Signal
from tests.app.operator.test_lab_day import Standing
from tests.app.operator.test_operator import REAL, enabled, frame, land

ON, OFF, UNKNOWN = "MOTORS ON", "MOTORS OFF", "MOTORS ?"
RADIO = REAL | {"radio.uri": "radio://0/80/2M/E7E7E7E7E7"}
A = Qt.Key.Key_A


def motors(window):
    return window.header.motors.indicator


def glance(window):
    """What the motors' tile says and its colour, once it is seen to have the largest type on the screen."""
    window.refresh()
    tile, picture = window.header.motors, window.grab().toImage()
    words = [each.font().pixelSize() for each in window.findChildren((QLabel, QPushButton))]
    assert tile.type_size > 1.5 * max(*words, *(each.type_size for each in window.tiles))
    return motors(window).text, picture.pixelColor(tile.mapTo(window, tile.rect().center()).x(), 8).name()


@pytest.fixture
def wait(monkeypatch):
    """Lets a share of the time that arming takes go by, on the button's own clock."""
    now = [0.0]
    monkeypatch.setattr(action_bar, "monotonic", lambda: now[0])

    def wait_(window, share):
        now[0] += share * action_bar.HOLD_MS / 1e3
        window.bar.arm.findChild(QTimer).timeout.emit()

    return wait_


@pytest.fixture
def hold_a(qtbot, wait):
    def hold(window):
        qtbot.keyPress(window, A)
        wait(window, 1.01)
        qtbot.keyRelease(window, A)
        window.refresh()

    return hold


def test_from_offline_through_a_flight_to_the_ground(qtbot, hold_a, open_window, launched, log):
    window = open_window()
    window.resize(1, 1)
    off = glance(window)
    assert off[0] == OFF and motors(window).detail == "not connected"
    window.bar.connection.click()
    assert glance(window) == off and motors(window).detail == "connecting"
    frame(window, playback := launched[0], phase=Phase.IDLE)
    assert glance(window) == off and motors(window).detail == "on the ground"
    hold_a(window)
    armed = glance(window)
    assert armed[0] == OFF and motors(window).detail.startswith("ARMED for a flight by hand")
    qtbot.keyClick(window, Qt.Key.Key_T)
    on = glance(window)  # before any tick says so
    assert on[0] == ON and len({off[1], armed[1], on[1]}) == 3
    frame(window, playback, 50, phase=Phase.TASK)
    assert glance(window) == on
    land(window, playback, log)
    assert glance(window) == off and window.banner.isHidden()
    assert window.view.plots.isVisible() and len(window.view.plots.times) > 50


def test_they_are_on_in_every_phase_off_the_ground_unless_it_is_a_dry_run(watching):
    (real, flight), (dry, rehearsal) = watching(**RADIO), watching(**RADIO, dry_run=True)
    for phase in Phase:
        frame(real, flight, phase=phase)
        frame(dry, rehearsal, phase=phase)
        assert (motors(real).text, motors(dry).text) == (OFF if phase in ON_GROUND else ON, OFF), phase


def test_a_fault_looks_different_in_the_air_and_on_the_floor(watching, log):
    window, playback = watching()
    playback.say(Event(3.0, "fault", "low_battery", "3.1 V"))
    frame(window, playback, phase=Phase.DESCENT)
    assert (glance(window)[0], window.tiles[0].indicator.text) == (ON, "FAULT: LANDING")
    assert window.banner.alert[:2] == ("LOW BATTERY", "3.1 V") and "Keep clear" in window.banner.advice.text()
    land(window, playback, log, outcome="aborted", faults=["low_battery: 3.1 V"])
    assert (glance(window)[0], window.tiles[0].indicator.text) == (OFF, "DOWN AFTER FAULT")
    assert window.banner.advice.text() == "Next: Fit a charged battery."
    assert window.summary.lines.toPlainText().split()[:3] == ["✕", "Outcome", "aborted"]
    assert "low battery: 3.1 V" in window.summary.lines.toPlainText()
    window.banner.dismiss.click()
    window.refresh()
    assert window.banner.isHidden()


def test_a_blind_descent_ends_when_the_poses_return(watching):
    window, playback = watching()
    playback.say(Event(3.0, "fault", "pose_lost", "no usable pose"))
    frame(window, playback, phase=Phase.BLIND)
    view = window.view.scenes.views[0]
    assert "sinking blind" in window.banner.alert.advice and view.moving.trails[0].blind
    frame(window, playback, 60, phase=Phase.DESCENT)
    assert "seen again" in window.banner.alert.advice and not view.moving.trails[0].blind
    assert (motors(window).text, window.tiles[0].indicator.text) == (ON, "FAULT: LANDING")


@pytest.mark.parametrize(
    ("faults", "filtered", "step"),
    [
        (["contact"], True, "Measure the room"),
        (["contact"], False, "Switch the filter on"),
        (["low_battery", "contact"], True, "Fit a charged battery"),
    ],
)
def test_after_a_contact_the_drone_is_to_be_inspected(watching, log, faults, filtered, step):
    window, playback = watching(**{"filter.enabled": filtered})
    for name in faults:
        playback.say(Event(3.0, "fault", name, ""))
    land(window, playback, log, outcome="aborted", contacts=4)
    assert step in window.banner.alert.advice and "Check the propellers" in window.banner.alert.advice
    assert "✕ Contacts\n4 steps" in window.summary.lines.toPlainText()


def test_a_cautious_flight_is_explained_and_is_no_failure(watching, log):
    window, playback = watching()
    land(window, playback, log, outcome="cautious")
    assert (window.banner.alert.title, window.banner.alert.level) == ("CAUTIOUS FLIGHT", "caution")
    assert window.exit_status == 0 and "✕" not in window.summary.lines.toPlainText()


def test_every_fault_has_a_next_step():
    assert {fault.name.lower() for fault in Fault} <= set(NEXT_STEPS)


def test_a_stopped_drone_is_not_drawn_hovering(watching, log):
    window, playback = watching(**RADIO)
    frame(window, playback, 50)
    playback.say(Event(1.0, "fault", "emergency_stop", "emergency stop"))
    playback.say(Result(log.summary | {"outcome": "stopped"}))
    frame(window, playback, phase=Phase.STOPPED)
    assert glance(window)[0] == OFF and "has fallen" in motors(window).detail
    moving = window.view.scenes.views[0].moving
    assert moving.trails[0].caption.startswith("MOTORS CUT") and not len(moving.plan)
    assert (
        "off and on" in window.banner.advice.text() and "passed" not in window.flight.checklist.verdict.text()
    )


def test_off_is_not_said_of_a_flight_that_has_gone_silent_or_died(watching):
    window, playback = watching(**RADIO)
    frame(window, playback)
    playback.now += 1
    assert glance(window)[0] == UNKNOWN
    playback.say(Failure(RunError("the control process died")))
    assert glance(window)[0] == UNKNOWN and window.banner.alert.cause == "the control process died"


@pytest.mark.parametrize(
    ("settings", "mark"),
    [({}, "SIMULATED"), (REAL | {"radio.uri": "udp://127.0.0.1:19850"}, "VIRTUAL"), (RADIO, "REAL")],
)
def test_the_kind_of_drone_is_marked(watching, settings, mark):
    window, playback = watching(**settings)
    frame(window, playback)
    assert motors(window).title.startswith(f"{mark} DRONE")
    playback.say(Preflight([Check("virtual", "ok", "")]))  # whatever its address
    frame(window, playback)
    assert not motors(window).title.startswith("REAL")


def test_while_a_calibration_computes_nothing_can_be_armed(
    qtbot, hold_a, open_window, launched, log, monkeypatch
):
    fits = []
    monkeypatch.setattr(calibration_panel, "worth_fitting", lambda log: True)
    monkeypatch.setattr(Child, "run", lambda child, *arguments: fits.append(arguments[-1]))
    monkeypatch.setattr(Child, "running", property(lambda child: bool(fits)))
    monkeypatch.setattr(GroundLink, "connect", lambda *_: None)
    window = open_window("backend=cflib", "room={min: [-3, -3, 0], max: [3, 3, 3]}")
    window.tabs.setCurrentWidget(panel := window.calibration)
    panel.start.click()
    frame(window, launched[0], phase=Phase.IDLE)
    hold_a(window)
    assert motors(window).detail.startswith("ARMED for the calibration")
    qtbot.keyClick(window, Qt.Key.Key_T)
    frame(window, launched[0], phase=Phase.HOLD)
    assert (glance(window)[0], window.tiles[0].indicator.text) == (ON, "CALIBRATION FLIGHT")

    land(window, launched[0], log)
    for page in panel, window.flight:  # before the panel has heard of the landing, and after
        window.tabs.setCurrentWidget(page)
        hold_a(window)
        window.flight.fly.click()
        assert len(launched) == 1 and not enabled(window) and "hold A" not in window.hint.text()
        assert (glance(window)[0], window.tiles[0].indicator.text) == (OFF, "COMPUTING MODEL")
        panel.refresh()

    save_model(log.model.model_copy(update={"awaits": "range"}), draft := fits.pop())
    panel.findChild(Child).succeeded.emit({"model": str(draft), "next": "range"})
    panel.refresh()
    frame(window, launched[1], phase=Phase.IDLE)
    assert window.session.purpose == "calibration" and not (window.session.armed or launched[1].sent)


def test_training_says_whether_it_computes_resets_or_flies(open_window, watching, monkeypatch):
    monkeypatch.setattr(Child, "run", lambda *_: None)
    (window := open_window()).training.start.click()
    assert (glance(window)[0], window.tiles[0].indicator.text) == (OFF, "COMPUTING POLICY")

    window, playback = watching("training")
    for number in 1, 2:
        playback.say(Event(0.0, "request", "go_to"))
        frame(window, playback, 5, phase=Phase.TRANSIT)
        assert (motors(window).text, window.tiles[0].indicator.text) == (ON, f"RESET {number}")
        playback.say(Event(0.0, "notice", "episode", f"episode {number}"))
        frame(window, playback, 5, phase=Phase.TASK)
        assert window.tiles[0].indicator.text.startswith(f"EPISODE {number},")
    assert np.sum(window.view.scenes.views[0].moving.trails[0].resetting) == 10


def test_a_landed_drone_is_not_called_unseen_before_the_cameras_have_had_time(
    qtbot, watching, log, monkeypatch
):
    monkeypatch.setattr(ground_link, "Standby", Standing)
    monkeypatch.setattr(Standing, "status", lambda _: Reading(NO_POSE, Telemetry()))
    monkeypatch.setattr(ground_link, "target_of", lambda config: None)
    window, playback = watching(**RADIO)
    land(window, playback, log)
    qtbot.waitUntil(lambda: window.connection.ground.following, timeout=60_000)
    for patience, words in (60, "looking…"), (0, "not seen"):
        monkeypatch.setattr(ground_link, "FIRST_POSE", patience)
        window.refresh()
        assert window.tiles[2].indicator.text == words


def test_the_path_stays_while_the_cameras_follow_the_landed_drone(watching, log):
    window, playback = watching()
    frame(window, playback, 50)
    land(window, playback, log)
    view = window.view.scenes.views[0]
    path = view.moving.trails[0].points
    for pose, caption in (Pose(1.0, (1, 0, 0.02), (0, 0, 0, 1)), "x +1.00"), (NO_POSE, ""):
        window.view.show_pose(pose)
        [trail] = view.moving.trails
        assert trail.caption[:7] == caption and not view.grab().isNull()
        assert np.array_equal(trail.points[: len(path)], path)


def test_a_refusal_is_forgotten_by_the_next_flight(open_window, launched, log):
    window = open_window()
    window.bar.connection.click()
    launched[0].say(Failure(InputError("lower filter.lookahead")))
    window.refresh()
    assert (window.tiles[0].indicator.text, window.banner.alert.cause) == ("REFUSED", "lower Fly → M")
    window.bar.connection.click()
    land(window, launched[1], log)
    assert window.tiles[0].indicator.text == "LANDED" and window.banner.isHidden()


class Stamped(QKeyEvent):
    def __init__(self, kind, key, stamp):
        super().__init__(kind, key, Qt.KeyboardModifier.NoModifier)
        self.timestamp = lambda: stamp


def test_unmarked_key_repeat_neither_breaks_a_hold_nor_repeats_a_request(watching, wait):
    window, playback = watching()
    frame(window, playback, phase=Phase.IDLE)
    press, release = QEvent.Type.KeyPress, QEvent.Type.KeyRelease

    def send(key, *events):
        for kind, stamp in events:
            QApplication.sendEvent(window, Stamped(kind, key, stamp))

    for stamp in range(1, 20, 2):  # taps, however quick, do not add up to a hold
        send(A, (press, stamp))
        wait(window, 0.21)
        send(A, (release, stamp + 1))
    send(A, (press, 100))
    for stamp in range(101, 106):
        assert not playback.session.armed
        send(A, (release, stamp), (press, stamp))
        wait(window, 0.21)
    assert playback.session.armed
    frame(window, playback, phase=Phase.TASK)
    send(Qt.Key.Key_H, (press, 200), (release, 201), (press, 201))
    assert playback.sent == [Signal.HOLD]
