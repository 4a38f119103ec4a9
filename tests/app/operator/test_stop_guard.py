import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QApplication, QDialog, QWidget

from safeflie.core.records.fields import Phase
from safeflie.flight.supervisor import Signal
from tests.app.operator.test_operator import LEFT, REAL, frame


def test_a_click_that_an_open_dropdown_is_sent_stops_the_drone(qtbot, watching):
    window, playback = watching()
    frame(window, playback, phase=Phase.HOLD)
    window.setup.controller.showPopup()
    popup = QApplication.activePopupWidget()
    over_stop = popup.mapFromGlobal(window.stop.mapToGlobal(window.stop.rect().center()))
    qtbot.mousePress(popup, LEFT, pos=over_stop)
    qtbot.mouseRelease(popup, LEFT, pos=over_stop)
    assert playback.sent == [Signal.STOP] and not popup.isVisible()


@pytest.mark.parametrize("modal", [False, True])
def test_no_dialog_stays_open_in_flight(watching, modal):
    window, playback = watching()
    dialog = QDialog(window)
    dialog.setModal(modal)
    dialog.show()
    frame(window, playback, phase=Phase.IDLE)
    assert dialog.isVisible()
    frame(window, playback, phase=Phase.SPOOL)
    assert not dialog.isVisible()
    frame(window, playback, phase=Phase.LANDED)
    assert dialog.isVisible() != modal


@pytest.mark.parametrize(("settings", "held"), [(REAL, True), ({}, False), (REAL | {"dry_run": True}, False)])
def test_the_keyboard_is_held_from_arming_to_landing_for_real_motors(qtbot, watching, settings, held):
    window, playback = watching(**settings)
    frame(window, playback, phase=Phase.IDLE)
    assert QWidget.keyboardGrabber() is None
    playback.session.arm()
    window.refresh()
    qtbot.keyClick(window, Qt.Key.Key_T)
    for phase in Phase.IDLE, Phase.TASK, Phase.BLIND:
        frame(window, playback, phase=phase)
        assert (QWidget.keyboardGrabber() is window) == held
    frame(window, playback, phase=Phase.LANDED)
    assert QWidget.keyboardGrabber() is None
