import pytest
from PyQt6.QtWidgets import QFileDialog, QInputDialog

from safeflie.app.operator.settings_dialog import SettingsDialog
from safeflie.core.config import Config, load_config
from safeflie.core.config.schema import keys_of


def choose(box, text):
    box.setCurrentIndex(box.findText(text))
    box.activated.emit(box.currentIndex())


@pytest.fixture
def picks(monkeypatch):
    def pick(path):
        for name in "getOpenFileName", "getSaveFileName":
            monkeypatch.setattr(QFileDialog, name, lambda *_, **__: (str(path), ""))

    return pick


def edit(window, **values):
    window.setup.edit_all.click()
    dialog = window.findChildren(SettingsDialog)[-1]
    for row in range(dialog.table.rowCount()):
        if (key := dialog.table.item(row, 0).text().replace(".", "__")) in values:
            dialog.table.item(row, 1).setText(values[key])
    dialog.apply.click()
    return dialog


def test_choices_are_saved_and_opened_again(qtbot, open_window, picks, tmp_path):
    setup = open_window().setup
    choose(setup.controller, "lqr")
    choose(setup.task, "circle")
    setup.duration.setValue(12)
    setup.lookahead.setValue(5)
    qtbot.keyClicks(setup.tag, "run 7")
    picks(tmp_path / "mine")
    setup.save.click()
    saved = load_config(tmp_path / "mine.yaml")
    assert saved == setup.config
    assert (saved.controller, saved.task.type, saved.task.duration, saved.log.tag) == (
        "lqr",
        "circle",
        12,
        "run 7",
    )

    setup.lookahead.setValue(1)
    setup.save.click()
    assert "already exists" in setup.problem.text() and load_config(tmp_path / "mine.yaml") == saved
    picks(tmp_path / "mine.yaml")
    setup.open.click()
    assert setup.config == saved and setup.lookahead.value() == 5 and setup.problem.isHidden()


def test_a_bad_file_changes_nothing(open_window, picks, tmp_path):
    setup = open_window().setup
    before = setup.config
    (tmp_path / "bad.yaml").write_text("filter: {lookahed: 3}")
    picks(tmp_path / "bad.yaml")
    setup.open.click()
    assert "filter.lookahead" in setup.problem.text() and setup.config == before


def test_files_for_the_controller_and_the_task(open_window, picks, monkeypatch, tmp_path):
    setup = open_window().setup
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("steer", True))
    picks(tmp_path / "mine.py")
    choose(setup.controller, "from a file…")
    assert setup.config.controller == f"{tmp_path}/mine.py:steer"
    assert setup.controller.currentText() == "mine.py:steer"
    picks("")
    choose(setup.task, "waypoints")
    assert setup.task.currentText() == setup.config.task.type == "figure-eight"


def test_the_checklist_follows_the_edits(open_window):
    window = open_window()
    choose(window.setup.backend, "cflib")
    assert "✕ room" in window.findings.toPlainText() and "radio.uri" in window.findings.toPlainText()
    edit(
        window,
        room__min="[-2, -2, 0]",
        room__max="[2, 2, 2]",
        radio__uri="radio://0/80/2M",
        mocap__type="Vicon",
        mocap__host="localhost",
        mocap__body="cf1",
    )
    assert "✕" not in window.findings.toPlainText() and window.setup.config.mocap.type == "vicon"
    edit(window, room__min="", room__max="")
    assert window.setup.config.room is None


def test_a_bad_value_keeps_the_dialog_open(open_window):
    window = open_window()
    dialog = edit(window, rate="500", seed="3")
    assert dialog.isVisible() and "rate" in dialog.problem.text() and window.setup.config.seed == 0


def test_the_dialog_has_every_key(open_window):
    dialog = SettingsDialog(open_window(), Config())
    listed = {dialog.table.item(row, 0).text() for row in range(dialog.table.rowCount())}
    keys = set(keys_of(Config))
    assert listed == {key for key in keys if not any(other.startswith(f"{key}.") for other in keys)}
    dialog.search.setText("MOTOR lag")
    assert not dialog.table.isRowHidden(
        next(r for r in range(999) if dialog.table.item(r, 0).text() == "sim.motor_lag")
    )
    assert dialog.table.isRowHidden(0)
