import pytest
from PyQt6.QtWidgets import QFileDialog

from safeflie.app.operator.window import OperatorWindow
from safeflie.app.widgets import theme
from safeflie.core.config import load_config
from tests.app.playback import Playback, short_log


@pytest.fixture(scope="session")
def log(tmp_path_factory):
    return short_log(tmp_path_factory.mktemp("window") / "flight.mcap")


@pytest.fixture
def open_window(qtbot, monkeypatch):
    """Opens a window on a config, and at the end lands whatever it still flies."""
    monkeypatch.setattr("safeflie.app.operator.action_bar.HOLD_MS", 50)
    windows = []

    def open_(*settings, config=None, log=None, file=None):
        theme.application()
        window = OperatorWindow(
            config or load_config(None, ["controller=pid", "operator.sound=false", *settings]), log, file
        )
        windows.append(window)
        window.resize(1366, 728)
        window.show()
        return window

    yield open_
    for window in windows:
        window.leave()
        window.leave()
        if window.session and not isinstance(window.session.process, Playback):
            window.session.process.join(60)
        window.deleteLater()


@pytest.fixture
def watching(open_window, log):
    """A window on recorded ticks. Nothing moves unless the test calls `refresh`."""

    def watch(purpose="manual", **settings):
        playback = Playback(log, purpose, **settings)
        window = open_window(config=playback.session.config)
        window.timer.stop()
        window.watch(playback.session)
        return window, playback

    return watch


@pytest.fixture
def launched(monkeypatch, log):
    """The playbacks that stand in for each flight that the window begins."""
    playbacks = []

    def launch(config, path, make_mission, consent):
        playbacks.append(playback := Playback(log))
        playback.config, playback.consent = config, consent
        return playback

    monkeypatch.setattr("safeflie.app.operator.connection.FlightProcess", launch)
    monkeypatch.setattr(
        "safeflie.app.operator.session.STALE", float("inf")
    )  # ticks come when a test serves them
    return playbacks


@pytest.fixture
def picks(monkeypatch):
    """Says what the next file dialog answers."""

    def pick(path):
        for name in "getOpenFileName", "getSaveFileName":
            monkeypatch.setattr(QFileDialog, name, lambda *_, **__: (str(path), ""))

    return pick
