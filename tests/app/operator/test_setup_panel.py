from PyQt6.QtWidgets import QInputDialog

from safeflie.app.operator.settings_dialog import SettingsDialog
from safeflie.core.config import Config, load_config
from safeflie.core.config.schema import keys_of


def choose(box, text):
    box.setCurrentIndex(box.findText(text))
    box.activated.emit(box.currentIndex())


def edit(window, **values):
    window.files.edit_all.click()
    dialog = window.findChildren(SettingsDialog)[-1]
    for row in range(dialog.table.rowCount()):
        if (key := dialog.table.item(row, 0).text().replace(".", "__")) in values:
            dialog.table.item(row, 1).setText(values[key])
    dialog.apply.click()
    return dialog


def test_choices_reach_the_config(qtbot, open_window):
    setup = open_window().setup
    choose(setup.controller, "lqr")
    choose(setup.lab, "rough")
    choose(setup.task, "circle")
    choose(setup.filter, "off")
    setup.duration.setValue(12)
    setup.lookahead.setValue(5)
    qtbot.keyClicks(setup.tag, "run 7")
    qtbot.keyClicks(setup.heading.lineEdit(), "-1,5")
    settings = "task={type: circle, duration: 12, yaw: -1.5}", "filter={enabled: false, lookahead: 5}"
    assert setup.config == load_config(
        None, [*settings, "sim.lab=rough", "controller=lqr", "log.tag=run 7", "operator.sound=no"]
    )


def test_a_mistyped_heading_is_marked_and_keeps_the_drone_down(qtbot, open_window):
    window = open_window()
    qtbot.keyClicks(window.setup.heading.lineEdit(), "90")
    window.flight.fly.click()
    window.refresh()
    assert window.setup.heading.property("bad") and window.session is None
    assert "radians" in window.banner.alert.cause


def test_files_for_the_controller_and_the_task(open_window, picks, monkeypatch, tmp_path):
    setup = open_window().setup
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("steer", True))
    picks(tmp_path / "mine.py")
    choose(setup.controller, "from a file…")
    assert setup.config.controller == f"{tmp_path}/mine.py:steer"
    assert setup.controller.currentText() == "mine.py:steer"
    choose(setup.task, "from a file…")
    assert setup.config.task.type == f"{tmp_path}/mine.py:steer"
    choose(setup.filter, "from a file…")
    setup.backstop.click()
    assert setup.config.filter.type == f"{tmp_path}/mine.py:steer" and not setup.config.filter.certifies
    choose(setup.task, "figure-eight")
    picks("")
    choose(setup.task, "waypoints")
    assert setup.task.currentText() == setup.config.task.type == "figure-eight"


def test_no_two_policies_have_one_name(open_window):
    setup = open_window().setup
    for folder in "/a/first", "/a/second", "/b/second":
        setup.set({"controller": f"{folder}/policy.safetensors"})
    names = [setup.controller.itemText(index) for index in range(setup.controller.count())]
    assert len(set(names)) == len(names) and setup.controller.currentText() == "b/second/policy.safetensors"


def test_the_checklist_follows_the_edits(open_window):
    window = open_window()
    choose(window.setup.backend, "cflib")
    assert (
        "✕ room" in window.flight.checklist.lines.toPlainText()
        and "Lab → Address" in window.flight.checklist.lines.toPlainText()
    )
    edit(
        window,
        room__min="[-2, -2, 0]",
        room__max="[2, 2, 2]",
        radio__uri="radio://0/80/2M",
        mocap__type="Vicon",
        mocap__host="localhost",
        mocap__body="cf1",
    )
    assert "✕ model" in window.flight.checklist.lines.toPlainText()
    choose(window.setup.controller, "lqr")
    choose(window.setup.task, "hover")
    assert (
        "✕" not in window.flight.checklist.lines.toPlainText() and window.setup.config.mocap.type == "vicon"
    )
    edit(window, room__min="", room__max="")
    assert window.setup.config.room is None


def test_obstacles_are_one_value_in_the_dialog(open_window):
    window = open_window("obstacles=[{type: sphere, centre: [0, 0, 1], radius: 0.1}]")
    edit(window, obstacles="[{type: cylinder, centre: [1, 0], radius: 0.2}]")
    assert [card.kind for card in window.lab.space.cards] == ["cylinder"]


def test_a_bad_value_keeps_the_dialog_open(open_window):
    window = open_window()
    dialog = edit(window, rate="500", seed="3")
    assert dialog.isVisible() and "rate" in dialog.problem.text() and window.setup.config.seed == 0


def test_the_dialog_has_every_key(open_window):
    dialog = SettingsDialog(open_window(), Config())
    listed = {dialog.table.item(row, 0).text() for row in range(dialog.table.rowCount())}
    keys = {key for key in keys_of(Config) if not key.startswith("obstacles.")}
    assert listed == {key for key in keys if not any(other.startswith(f"{key}.") for other in keys)}
    dialog.search.setText("MOTOR lag")
    assert not dialog.table.isRowHidden(
        next(r for r in range(999) if dialog.table.item(r, 0).text() == "sim.motor_lag")
    )
    assert dialog.table.isRowHidden(0)


def test_a_new_built_in_filter_is_on_the_list(open_window, monkeypatch):
    for module in "core.config.flight", "app.operator.setup_panel":
        monkeypatch.setattr(f"safeflie.{module}.BUILT_IN_FILTERS", ("tube", "barrier"))
    setup = open_window().setup
    choose(setup.filter, "barrier")
    assert setup.config.filter.type == "barrier"
