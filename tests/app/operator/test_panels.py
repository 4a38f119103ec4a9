"""Training and calibration, through the real commands and missions."""

import pytest

from safeflie.app.operator.child import Child
from safeflie.core.config import load_config
from safeflie.core.records.fields import Phase
from safeflie.logs.reader import read_log
from safeflie.training import progress
from safeflie.training.run_folder import POLICY
from tests.app.operator.test_flying import PATIENCE, click, until_over, until_phase


@pytest.mark.acceptance
def test_a_short_training_run_is_paused_resumed_and_flown(qtbot, open_window):
    pytest.importorskip("torch")
    window = open_window("train.steps=12000", "train.evaluations=1", "task.duration=1")
    panel = window.training
    window.tabs.setCurrentWidget(panel)
    click(qtbot, panel.start)
    qtbot.waitUntil(lambda: len(panel.rows) > 0 or not panel.run.running, timeout=PATIENCE)
    panel.pause.click()
    qtbot.waitUntil(lambda: not panel.run.running, timeout=PATIENCE)
    if panel.run.outcome != "completed":  # a quick machine may finish before the pause arrives
        assert panel.run.outcome == "interrupted", panel.run.error
        click(qtbot, panel.resume)
    qtbot.waitUntil(lambda: panel.status.text().startswith("Finished"), timeout=PATIENCE)
    assert panel.rows["steps"][-1] >= 12_000 and panel.rows["violations"][-1] == 0
    assert panel.progress.value() == 100 and not panel.resume.isEnabled()
    for curve, field, scale in zip(
        panel.plots.curves[1:], ("correction", "resets", "rmse"), (100, 1, 100), strict=True
    ):
        assert curve.getData()[1][-1] == scale * panel.rows[field][-1]

    click(qtbot, panel.fly)
    until_phase(qtbot, window, Phase.SPOOL)
    window.stop.click()
    until_over(qtbot, window)
    flown = read_log(window.session.log).files["policy.safetensors"]
    assert len(flown) == (panel.run.folder / "policy.safetensors").stat().st_size
    assert window.session.config.controller == str(panel.run.folder / "policy.safetensors")

    folder = panel.run.folder
    panel.open_run(folder.parent)
    assert panel.run is None and "no training run" in panel.status.text()
    panel.open_run(folder)
    assert (
        panel.rows["steps"][-1] >= 12_000
        and panel.fly.isEnabled()
        and panel.status.text().startswith("Finished")
    )


def test_a_run_is_plotted_paused_and_flown(open_window, launched, monkeypatch):
    monkeypatch.setattr(Child, "run", lambda *_: None)
    monkeypatch.setattr(Child, "interrupt", lambda child: child.succeeded.emit({"outcome": "interrupted"}))
    window = open_window()
    window.tabs.setCurrentWidget(panel := window.training)
    panel.start.click()
    (folder := panel.run.folder).mkdir(parents=True)
    (folder / POLICY).touch()
    rows = [progress.Progress(1000 * n, n, n / 4, 7, 0.1 / n, 5 * n, 0, 0.3 / n) for n in (1, 2)]
    (folder / progress.FILE).write_text(progress.HEADER + "".join(map(progress.to_line, rows)))
    panel.pause.click()
    window.refresh()
    assert [curve.getData()[1][-1] for curve in panel.plots.curves] == [7, 5, 10, 15]
    assert panel.progress.value() == 50 and panel.resume.isEnabled() and not window.grab().isNull()
    panel.fly.click()
    assert launched[0].config.controller == str(folder / POLICY)


def test_training_that_is_refused_says_why(qtbot, open_window):
    panel = open_window("filter.enabled=false").training
    panel.place.setCurrentIndex(1)
    panel.start.click()
    qtbot.waitUntil(lambda: panel.status.text().startswith("Failed"), timeout=PATIENCE)
    assert "behind the tube filter" in panel.status.text() or "torch" in panel.status.text()
    qtbot.waitUntil(panel.start.isEnabled, timeout=PATIENCE)
    assert not panel.fly.isEnabled()


def test_a_task_with_its_own_reward_is_judged_by_it(open_window, monkeypatch):
    result = {"outcome": "completed", "no_better_than_hovering": ["It earns less than hovering."]}
    monkeypatch.setattr(Child, "run", lambda child, *_: child.succeeded.emit(result))
    panel = open_window("task.type=goal").training
    panel.start.click()
    assert (
        panel.plots.charts[-1].title.startswith("Return")
        and panel.problem.text() == "It earns less than hovering."
    )


def test_a_finished_run_goes_on_when_its_steps_are_raised(open_window, monkeypatch):
    asked = []

    def train(child, command, config, *_):
        asked.append(load_config(config).train.steps)
        child.succeeded.emit({"outcome": "completed"})

    monkeypatch.setattr(Child, "run", train)
    panel = open_window("train.steps=1000").training
    panel.start.click()
    assert not panel.resume.isEnabled()
    panel.steps.setValue(5000)
    panel.refresh()
    panel.resume.click()
    assert asked == [1000, 5000] and not panel.resume.isEnabled()


def test_a_file_that_is_no_flight_makes_no_model(qtbot, open_window, tmp_path):
    panel = open_window().calibration
    (tmp_path / "notes.mcap").write_text("hello")
    panel.identify([tmp_path / "notes.mcap"])
    qtbot.waitUntil(panel.start.isEnabled, timeout=PATIENCE)
    assert "notes.mcap" in panel.findings.toPlainText() and not panel.use.isEnabled()


@pytest.mark.acceptance
@pytest.mark.timeout(900)
def test_training_on_the_drone_goes_on_after_a_battery_swap(qtbot, open_window):
    window = open_window("train.device.minutes=1", "train.device.episode=3", "task.duration=3")
    panel = window.training
    window.tabs.setCurrentWidget(panel)
    panel.place.setCurrentIndex(1)
    click(qtbot, panel.start)
    qtbot.waitUntil(lambda: len(panel.rows) >= 2 or not panel.run.running, timeout=PATIENCE)
    click(qtbot, panel.swap)
    qtbot.waitUntil(panel.resume.isEnabled, timeout=PATIENCE)
    assert window.session.phase == Phase.LANDED and "Swap the battery" in panel.status.text()
    episodes = len(panel.rows)
    click(qtbot, panel.resume)
    qtbot.waitUntil(lambda: not panel.run.running, timeout=PATIENCE)
    window.refresh()  # which lets go of the drone
    panel.refresh()
    assert panel.run.outcome == "completed" and len(panel.rows) > episodes and panel.fly.isEnabled()
    assert panel.rows["violations"][-1] == 0 and len(list(panel.run.folder.glob("*.mcap"))) == 2


@pytest.mark.acceptance
@pytest.mark.timeout(900)
def test_calibration_gives_a_model_that_the_next_flight_uses(qtbot, open_window):
    window = open_window("task.duration=2", "arena.min=[-1, -1, 0.5]", "arena.max=[1, 1, 1.5]")
    window.timer.setInterval(200)  # nobody watches these minutes of flight
    panel = window.calibration
    click(qtbot, panel.start)
    qtbot.waitUntil(lambda: bool(panel.findings.toPlainText()), timeout=2 * PATIENCE)
    assert "can be flown" in panel.findings.toPlainText()
    assert panel.picture.filled
    click(qtbot, panel.use)
    assert window.setup.config.filter.objective == "multi-step"
    click(qtbot, window.flight.fly)
    assert until_over(qtbot, window)["outcome"] == "completed"
    assert read_log(window.session.log).model.proof is not None
