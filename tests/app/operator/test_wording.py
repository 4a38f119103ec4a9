import pytest
from PyQt6.QtWidgets import QAbstractButton, QLabel

from safeflie.app.operator.wording import CONTROLS, in_window_words


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Run `safeflie calibrate` first", "Run Calibrate → Fly the calibration first"),
        ("only `controller: lqr` may", "only Fly → Controller = lqr may"),
        ("try --set sim.latency=0 or --dry-run", "try All settings → sim.latency = 0 or Fly → dry run"),
        ("set radio.uri.", "set Lab → Address."),
        ("the controller in /my/radio.uri or 'mocap.body' is limits.speed", None),
    ],
)
def test_messages_name_the_controls_and_leave_the_rest(message, shown):
    assert in_window_words(message) == (shown or message)


def test_each_control_that_is_named_is_on_its_tab(open_window):
    window = open_window()
    pages = {window.tabs.tabText(index): [window.tabs.widget(index)] for index in range(window.tabs.count())}
    pages["Lab"].append(window.lab.space)
    for tab, control in (each.split(" → ") for each in CONTROLS.values()):
        words = [
            each.text()
            for page in pages.get(tab, ())
            for each in page.findChildren((QAbstractButton, QLabel))
        ]
        words += window.training.place.itemText(1), dict(window.setup.fields)["mocap.port"].placeholderText()
        name = control.split(", ")[-1].lower()
        assert tab == "All settings" or any(each.lower().startswith(name) for each in words), control
