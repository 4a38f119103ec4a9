import pytest

from safeflie.app.viewer.viewer import Viewer
from safeflie.app.widgets import theme


@pytest.fixture
def viewer(qtbot):
    theme.application()
    window = Viewer()
    qtbot.addWidget(window)
    window.resize(1366, 728)
    window.show()
    window.activateWindow()
    qtbot.waitUntil(window.isActiveWindow, timeout=60_000)
    return window
