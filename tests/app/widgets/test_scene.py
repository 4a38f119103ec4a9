import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PyQt6.QtGui import QColor

from safeflie.app.analysis import palette
from safeflie.app.analysis.stage import planned_stage
from safeflie.app.widgets.drawing import round_range
from safeflie.app.widgets.scene import Scenes, Trail
from safeflie.core.config import Config


@pytest.fixture
def scenes(qtbot):
    widget = Scenes()
    qtbot.addWidget(widget)
    widget.resize(700, 600)
    widget.set_stage(planned_stage(Config(), np.full(3, 0.04)))
    widget.grab()
    return widget


def test_no_view_is_mirrored(scenes):
    solid, top, side = (view.project(np.eye(3)) - view.project(np.zeros(3)) for view in scenes.views)
    assert np.sign(top.round(6)).tolist() == [[1, 0], [0, -1], [0, 0]]  # pixels count downwards
    assert np.sign(side.round(6)).tolist() == [[1, 0], [0, 0], [0, -1]]
    assert np.linalg.det(solid[:2]) < 0 and solid[2, 1] < 0  # seen from above, x turns left into y


def test_the_trail_is_coloured_by_correction(scenes):
    points = np.array([[-0.6, -0.1, 0.8], [0, -0.1, 0.8], [0.6, -0.1, 0.8], [np.nan] * 3])
    scenes.show_motion([Trail(points, np.array([0, 0, 9, np.nan]))])
    top = scenes.views[1]
    image = top.grab().toImage()
    for x, colour in (-0.3, palette.RAMP[0]), (0.3, palette.RAMP[-1]):
        across, down = top.project(np.array([x, -0.1, 0.8]))
        assert image.pixelColor(int(across), int(down)) == QColor(colour)


def test_a_drone_that_leaves_stays_in_view(scenes):
    far = np.array([3.0, 2.0, 2.5])
    scenes.keep_in_view(far)
    scenes.grab()
    assert all(view.rect().contains(*view.project(far).astype(int).tolist()) for view in scenes.views)


@given(st.floats(-1e9, 1e9), st.floats(0, 1e9))
def test_a_round_range_holds_its_values(low, width):
    start, end = round_range(low, low + width)
    slack = 1e-6 * (end - start)
    assert start - slack <= low and low + width <= end + slack and start < end
