import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QApplication, QDialog, QWidget

from safeflie.core.records.fields import Phase
from safeflie.flight.supervisor import Signal
from tests.app.operator.test_operator import LEFT, REAL, frame


@pytest.mark.parametrize("signal", [Signal.STOP, Signal.LAND])
def test_a_click_that_an_open_dropdown_is_sent_reaches_its_button(qtbot, watching, signal):
    window, playback = watching()
    button = window.bar.requests.get(signal, window.stop)
    frame(window, playback, phase=Phase.HOLD)
    window.setup.controller.showPopup()
    popup = QApplication.activePopupWidget()
    over_stop = popup.mapFromGlobal(button.mapToGlobal(button.rect().center()))
    qtbot.mousePress(popup, LEFT, pos=over_stop)
    qtbot.mouseRelease(popup, LEFT, pos=over_stop)
    assert playback.sent == [signal] and not popup.isVisible()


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


def test_the_viewer_does_not_come_back_over_a_flight_s_ending(watching):
    window, playback = watching()
    window.open_viewer()
    [viewer] = window.viewers
    frame(window, playback, phase=Phase.SPOOL)
    assert viewer.isHidden()
    frame(window, playback, phase=Phase.LANDED)
    assert viewer.isVisible() and viewer.isMinimized()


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
